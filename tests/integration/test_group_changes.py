"""Members come and go, and clients lose nothing."""

import json
from collections import Counter
from contextlib import closing

import pytest
from confluent_kafka import Consumer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from grpc import StatusCode

from tests.support import DEADLINE, assert_exactly, assert_rows, flowing, wait_until
from tests.support.group import owned, owner, settle

SYMBOLS = [f"G{n}" for n in range(40)]


@pytest.fixture
def join(feed, serve, tmp_path_factory):
    """Starts a member with an empty disk."""

    def join(*flags):
        timing = "--session-timeout", "4s", "--checkpoint-interval", "500ms"
        disk = "--state-dir", tmp_path_factory.mktemp("state")
        return serve("--group", feed.name, *timing, *disk, *flags, ready=False)

    return join


def test_members_join_leave_and_die_under_load(feed, join):
    topic = feed.create(partitions=10)
    first = join().wait_until_ready()
    stream = first.subscribe(all_symbols=True)

    def settled(*members):
        settle(members, 10)
        written = len(sent)
        stream.take(written + len(SYMBOLS))
        lags = first.metrics().series("tickgate_consumer_lag_records")
        assert {(topic, int(labels["partition"])) for labels, _ in lags} == owned(first)
        assert min(value for _, value in lags) >= 0

    with flowing(feed, topic, SYMBOLS) as sent:
        second, third = join(), join()
        settled(first, second, third)
        second.stop()
        settled(first, third)
        third.kill()
        settled(first)
    assert_exactly(stream.take(len(sent)), sent)
    assert not stream.notices("GAP")


def test_the_round_robin_assignor_spreads_each_topic_and_loses_nothing(feed, join):
    topics = [feed.create(name, 6) for name in ("equity.tbbo", "equity.bars_1s", "futures.tbbo")]
    flags = "-X", "partition.assignment.strategy=roundrobin"
    members = [join(*flags).wait_until_ready()]
    stream = members[0].subscribe(all_symbols=True)
    with flowing(feed, topics[0], SYMBOLS) as sent:
        for _ in range(2):
            members.append(join(*flags))
            settle(members, 18)
        for member in members:
            assert Counter(topic for topic, _ in owned(member)) == dict.fromkeys(topics, 2)
        members.pop().stop()
        settle(members, 18)
        members[1].pause()
        settle(members[:1], 18)
        members[1].resume()
        settle(members, 18)
    assert_exactly(stream.take(len(sent)), sent)
    assert not stream.notices("GAP")
    latest = {record.key: record for record in sent}
    for member in members:
        assert_rows(member.snapshot(all_symbols=True).all(), latest.values())
        wait_until(lambda m=member: m.status().totals.checkpoints, "a checkpoint")


def test_a_foreign_consumer_is_named_and_nothing_is_served_in_part(feed, join):
    topic = feed.create(partitions=4)
    member = join().wait_until_ready()
    stream = member.subscribe(all_symbols=True)
    settings = {
        "bootstrap.servers": feed.brokers,
        "group.id": feed.name,
        "client.id": "stray-notebook",
        "partition.assignment.strategy": "cooperative-sticky",
        "heartbeat.interval.ms": 200,
    }
    with closing(Consumer(settings)) as foreign:
        foreign.subscribe([topic])
        wait_until(lambda: (foreign.poll(0.1), foreign.assignment())[1], "it to take partitions")
        wait_until(lambda: "stray-notebook" in str(member.status().group.problems), "its name")
        assert "stray-notebook" in member.log
        refused = [member.open(all_symbols=True), member.snapshot(all_symbols=True)]
        stream.notice("SOURCE_DOWN")
        sent = feed.trades(topic, SYMBOLS, each=3)
        for call in refused:
            assert call.end() == StatusCode.UNAVAILABLE
            assert "stray-notebook" in call.details
            assert not call.updates
        # It reads and commits what it took, which must not make the gateway skip anything.
        wait_until(lambda: foreign.poll(0.1), "it to read")
    stream.notice("SOURCE_UP")
    assert_exactly(stream.take(len(sent)), sent)
    member.wait_for_metric("tickgate_group_problems", 0)


def test_a_member_with_other_topics_is_named(feed, join):
    topic = feed.create()
    member = join()
    odd = join("--topics", topic)
    wait_until(lambda: odd.address in str(member.status().group.problems), "its address")


class Chain:
    """The real SPXW chain, in a topic that keeps nothing: only the group's store has its rows."""

    def __init__(self, feed, quotes):
        self.topic = feed.create("options.snaps_1s", 4)
        self._feed = feed
        self._store = f"tickgate.state.{feed.name}"
        self._quotes = [json.loads(payload) for key, payload in quotes if key == "SPXW"]
        self._latest = {}
        self._rounds = 0

    def write(self, part=slice(None)):
        """Quotes some contracts anew."""
        self._rounds += 1
        quotes = [{**quote, "round": self._rounds} for quote in self._quotes[part]]
        sent = self._feed.send_all(self.topic, [("SPXW", quote) for quote in quotes])
        self._latest.update(zip((quote["chain"] for quote in quotes), sent, strict=True))
        self._last, self._last_payload = sent[-1], json.dumps(quotes[-1]).encode()

    def leave_to_the_store(self):
        """Waits for a checkpoint, then deletes the records, so that no replay can stand in."""
        wait_until(lambda: any(self._last_payload in v for v in self._stored()), "a checkpoint")
        self._feed.delete_records(self.topic, self._last.partition, self._last.offset + 1)

    def compact_the_store(self):
        eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0.001"}
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in eager.items()
        ]
        resource = ConfigResource("topic", self._store, incremental_configs=entries)
        self._feed.admin.incremental_alter_configs([resource])[resource].result(DEADLINE)
        before = sum(map(len, self._stored()))

        def has_shrunk():
            self.write(slice(1))  # A segment is closed, and so compacted, by a later write.
            return sum(map(len, self._stored())) < before * 0.8

        wait_until(has_shrunk, "compaction")

    def owner(self, members):
        return owner(members, self.topic, self._last.partition)

    def assert_whole(self, members):
        settle(members, 4)
        assert len(self._latest) == 12_762
        for member in members:
            assert_rows(member.snapshot(symbols=["SPXW"]).all(), self._latest.values())

    def _stored(self):
        return [message.value() or b"" for message in self._feed.read(self._store, 1)]


def test_a_real_chain_stays_whole_through_every_kind_of_move(feed, join, spx_chain):
    chain = Chain(feed, spx_chain)
    members = [join(), join(), join()]
    settle(members, 4)
    chain.write()
    chain.leave_to_the_store()
    chain.assert_whole(members)

    stopped = chain.owner(members)
    members.remove(stopped)
    stopped.stop()
    chain.assert_whole(members)

    # It sleeps with rows that it has yet to save, and wakes after they have been superseded.
    sleeper = chain.owner(members)
    chain.write(slice(1000))
    sleeper.pause()
    chain.assert_whole([member for member in members if member is not sleeper])
    chain.write()
    chain.leave_to_the_store()
    sleeper.resume()
    chain.assert_whole(members)

    chain.compact_the_store()
    chain.leave_to_the_store()
    for member in members:
        member.kill()
    chain.assert_whole([join()])
