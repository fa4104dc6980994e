"""A group on three brokers."""

from contextlib import closing

import pytest
from confluent_kafka import ElectionType
from confluent_kafka.admin import NewTopic
from grpc import StatusCode

from tests.support import DEADLINE, Feed, assert_exactly, assert_rows, wait_until
from tests.support.group import settle
from tools.kafka import Cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), size=3) as cluster:
        yield cluster


def test_members_follow_a_coordinator_that_moves_between_running_brokers(cluster, launch):
    with closing(Feed(cluster.address)) as feed:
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


def test_a_partition_with_no_leader_fails_its_snapshots_and_troubles_no_other_topic(cluster, serve):
    feed = Feed(cluster.address)
    sound, frail = feed.create("equity.tbbo", 4), feed.topic("futures.tbbo")
    feed.admin.create_topics([NewTopic(frail, 1, replica_assignment=[[3]])])[frail].result(DEADLINE)
    wait_until(lambda: feed.is_led(frail, 1), "a leader")
    members = [serve("--group", feed.name, feed=feed, ready=False) for _ in range(2)]
    settle(members, 5)
    feed.trades(frail, ["ES"])
    others = [member.subscribe(topics=[sound], all_symbols=True) for member in members]
    troubled = [member.subscribe(topics=[frail], all_symbols=True) for member in members]

    cluster.brokers[2].stop()
    for stream in troubled:
        stream.until(lambda s=stream: "cannot read" in str(s.notices("SOURCE_DOWN")), "the cause")
    for call in [member.snapshot(topics=[frail], all_symbols=True) for member in members]:
        assert call.end() == StatusCode.UNAVAILABLE
    sent = feed.trades(sound, "ABCDEF")
    for stream in others:
        assert_exactly(stream.take(len(sent)), sent)
        assert frail not in str(stream.notices("SOURCE_DOWN"))
    for member in members:
        member.kill()
