"""A group on three brokers."""

from confluent_kafka import ElectionType

from tests.support import DEADLINE, Feed, assert_rows, wait_until
from tests.support.group import settle
from tools.kafka import Cluster


def test_members_follow_a_coordinator_that_moves_between_running_brokers(tmp_path, launch):
    with Cluster(tmp_path, size=3) as cluster:
        feed = Feed(cluster.address)
        topic = feed.create("equity.tbbo", 4)
        flags = ("serve", "--brokers", cluster.address, "--group", feed.name)
        first = launch(*flags)

        def coordinator():
            topics = feed.admin.list_topics(timeout=DEADLINE).topics
            (partition,) = topics["__consumer_offsets"].partitions.values()
            return partition

        preferred = coordinator().leader
        broker = cluster.brokers[preferred - 1]
        broker.stop()
        second = launch(*flags)  # It only ever knows the stand-in.
        settle([first, second], 4)
        wait_until(lambda: len(second.status().group.members) == 2, "it to see the group")
        broker.start()
        wait_until(lambda: len(coordinator().isrs) == 3, "the broker to be in sync")
        feed.admin.elect_leaders(ElectionType.PREFERRED).result(DEADLINE)
        wait_until(lambda: coordinator().leader == preferred, "the coordinator to move back")

        members = [first, second, launch(*flags)]
        settle(members, 4)
        sent = feed.trades(topic, [f"S{n}" for n in range(20)], each=1)
        for member in members:
            wait_until(lambda m=member: len(m.status().group.members) == 3, "each to see all")
        wait_until(lambda: len(second.snapshot(all_symbols=True).all()) == 20, "the rows")
        assert_rows(second.snapshot(all_symbols=True).all(), sent)
        for member in members:
            member.stop()
