"""What kafka/ promises and only Apache Kafka can show. probe.cc is the program under test."""

import signal
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.support import Feed, wait_until
from tests.support.wait import DEADLINE

PROBE = Path(__file__).parents[2] / "bazel-bin/tests/kafka/probe"
NO_EPOCH = -1
SHORT_SESSION_MS = 3000


class Probe:
    def __init__(self, brokers):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([PROBE, brokers], text=True, **pipes)

    def answer(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def ask(self, *words):
        status, *answer = self.answer(*words).split()
        assert status == "ok", answer
        return answer

    def wait_to_own(self, count):
        wait_until(lambda: len(self.ask("owned")) == count, f"{count} partitions")

    def close(self):
        if self.process.returncode is not None:
            return
        self.process.send_signal(signal.SIGCONT)
        try:
            self.process.communicate(timeout=10)
        finally:
            self.process.kill()
        assert self.process.returncode == 0


@pytest.fixture
def probe():
    with ExitStack() as stack:
        yield lambda feed: stack.enter_context(closing(Probe(feed.brokers)))


def committed(feed):
    asked = feed.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(feed.name)])
    return {p.partition: p.offset for p in asked[feed.name].result(DEADLINE).topic_partitions}


def test_positions_are_checked_against_the_log(feed, probe):
    topic = feed.create(partitions=1)
    for second in (10, 20, 30, 40):
        feed.send(topic, "A", b"x", time=second)
    feed.delete_records(topic, 0, before=2)
    ask = probe(feed).ask

    assert ask("read", topic, 0, 3, 0) == ["3:0:1", "end=4"]
    assert ask("read", topic, 0, 1, 0) == ["out_of_range"]
    assert ask("read", topic, 0, 9, NO_EPOCH) == ["out_of_range"]
    assert ask("read", topic, 0, 9, 0) == ["truncated=4"]
    assert ask("read", topic, 0, 3, 7) == ["truncated=0"]
    assert ask("read", topic, 0, 2, NO_EPOCH) == ["2:0:1", "3:0:1", "end=4"]
    assert ask("offsets", topic, 0, 30_001) == ["2", "4", "4", "3"]
    assert ask("offsets", topic, 0, 40_001) == ["2", "4", "4", "-1"]


def test_a_record_far_larger_than_the_prefetch_is_read(feed, probe):
    size = 16 << 20
    topic = feed.create(partitions=1, config={"max.message.bytes": str(2 * size)})
    producer = feed.producer({"message.max.bytes": 2 * size})
    feed.send_all(topic, [("A", b"x"), ("A", b"x" * size), ("A", b"x")], producer=producer)

    answer = probe(feed).ask("read", topic, 0, 0, NO_EPOCH)
    assert answer == ["0:0:1", f"1:0:{size}", "2:0:1", "end=3"]


def test_members_share_commit_and_fence(feed, probe):
    topic = feed.create(partitions=4)
    first, second = probe(feed), probe(feed)
    first.ask("join", feed.name, f"market_data.{feed.name}.*", 30_000)
    first.wait_to_own(4)
    first.ask("remember")
    log = feed.create("signals.log", partitions=1)
    first.ask("transact", log, 0, 5, NO_EPOCH)
    wait_until(lambda: committed(feed) == {0: 5}, "the transaction's offset")

    second.ask("join", feed.name, f"market_data.{feed.name}.*", 30_000)
    second.wait_to_own(2)
    assert sorted(first.ask("owned") + second.ask("owned")) == [f"{topic}/{p}" for p in range(4)]
    group = feed.admin.describe_consumer_groups([feed.name])[feed.name].result(DEADLINE)
    assert [len(member.assignment.topic_partitions) for member in group.members] == [2, 2]

    assert first.answer("transact", log, 0, 6, NO_EPOCH).startswith("error ABORTED")
    wait_until(lambda: len(set(first.ask("offsets", log, 0, 0)[1:3])) == 1, "the abort's marker")
    *records, end = first.ask("read", log, 0, 0, NO_EPOCH)
    assert records == ["0:0:5"]
    assert end == f"end={feed.end_offsets(log, 1)[0]}"

    first.ask("commit", topic, 3, 42, NO_EPOCH)
    first.close()
    assert committed(feed) == {0: 5, 3: 42}
    group = feed.admin.describe_consumer_groups([feed.name])[feed.name].result(DEADLINE)
    assert len(group.members) == 1
    second.wait_to_own(4)
    feed.create("equity.later", partitions=1)
    second.wait_to_own(5)


def test_a_member_paused_past_its_session_joins_again(feed, probe):
    topic = feed.create(partitions=2)
    paused, other = probe(feed), probe(feed)
    for member in (paused, other):
        member.ask("join", feed.name, topic, SHORT_SESSION_MS)
    for member in (paused, other):
        member.wait_to_own(1)

    paused.process.send_signal(signal.SIGSTOP)
    other.wait_to_own(2)
    paused.process.send_signal(signal.SIGCONT)
    other.wait_to_own(1)
    paused.wait_to_own(1)


def test_clients_outlive_the_broker_and_a_recreated_topic(private_kafka, probe):
    feed = Feed(private_kafka.address)
    topic = feed.create(partitions=1)
    feed.send(topic, "A", b"old")
    stays, goes = probe(feed), probe(feed)
    for group, member in enumerate((stays, goes)):
        member.ask("join", f"{feed.name}-{group}", topic, SHORT_SESSION_MS)
        member.wait_to_own(1)

    private_kafka.kill()
    goes.ask("commit", topic, 0, 1, NO_EPOCH)
    goes.close()
    stays.wait_to_own(0)
    private_kafka.start()
    stays.wait_to_own(1)

    # The restart has raised the leader epoch, and the new topic's will be lower.
    feed.send(topic, "A", b"old", producer=feed.producer())
    record, _ = stays.ask("read", topic, 0, 1, 0)
    assert int(record.split(":")[1]) > 0
    assert stays.ask("read", topic, 0, 2, 0) == ["truncated=1"]
    feed.delete(topic)
    feed.create(partitions=1)
    feed.send(topic, "A", b"newer")
    assert stays.ask("read", topic, 0, 0, NO_EPOCH) == ["0:0:5", "end=1"]
    assert stays.ask("offsets", topic, 0, 0) == ["0", "1", "1", "0"]
    feed.close()
