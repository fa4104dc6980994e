"""A gateway that Kafka leaves with nothing to do asks only now and then, and is soon back."""

import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from tests.support import Feed, assert_exactly, wait_until
from tests.support.kafka_proxy import KafkaProxy
from tools.kafka.acls import Acls


@pytest.fixture
def guarded_feed(sasl_kafka):
    with closing(Feed(sasl_kafka.address)) as feed:
        yield feed


@pytest.fixture
def as_user(sasl_kafka, guarded_feed):
    """The flags of a client that ACLs bind."""
    settings = sasl_kafka.sasl.client_settings().items()
    source = "--brokers", sasl_kafka.sasl_address, "--topics", guarded_feed.patterns
    return *source, *(word for name, value in settings for word in ("-X", f"{name}={value}"))


def watch(observe, seconds=2):
    """What `observe` gives, every 20 ms for a while."""
    seen = []
    for _ in range(50 * seconds):
        seen.append(observe())
        time.sleep(0.02)
    return seen


def threads(gateway, prefix):
    """How often each thread with such a name has gone to sleep, by its id."""
    sleeps = {}
    for thread in Path(f"/proc/{gateway.pid}/task").iterdir():
        with suppress(OSError):
            status = dict(
                line.split(":", 1) for line in (thread / "status").read_text().splitlines()
            )
            if status["Name"].strip().startswith(prefix):
                sleeps[thread.name] = int(status["voluntary_ctxt_switches"])
    return sleeps


def test_a_dead_broker_is_tried_a_few_times_a_second(feed, serve):
    topic = feed.create()
    with closing(KafkaProxy(feed.brokers)) as proxy:
        gateway = serve("--brokers", proxy.address, "--lanes", 1)
        stream = gateway.subscribe(all_symbols=True)
        gateway.wait_for_metric("tickgate_consumer_lag_records", 0)
        proxy.stop()
        stream.notice("SOURCE_DOWN")
        before, start = threads(gateway, "rdk:broker"), time.monotonic()
        after = watch(lambda: threads(gateway, "rdk:broker"))[-1]
        # A connection's thread sleeps a few times at each attempt.
        most = max(count - before.get(thread, 0) for thread, count in after.items())
        assert most / (time.monotonic() - start) < 60

        proxy.start()
        sent = feed.trades(topic, ["AAPL"])
        assert_exactly(stream.take(1), sent)
        gateway.stop()


def test_a_member_that_is_denied_its_group_stays_logged_in(
    sasl_kafka, guarded_feed, as_user, serve
):
    guarded_feed.create()
    acls = Acls(sasl_kafka)
    acls.deny(guarded_feed.name, kind="GROUP")
    gateway = serve(*as_user, "--group", guarded_feed.name, ready=False)
    wait_until(lambda: "cannot describe group" in gateway.log, "a warning")

    before = set(threads(gateway, "rdk:main"))  # One for each Kafka client.
    assert before
    assert set().union(*watch(lambda: threads(gateway, "rdk:main"))) == before
    acls.grant(guarded_feed.name, kind="GROUP")
    gateway.wait_until_ready()


def test_replays_of_a_topic_that_may_not_be_read_hold_no_reader(
    sasl_kafka, guarded_feed, as_user, serve
):
    then = int(time.time()) - 7 * 86_400
    window = {"start_time": Timestamp(seconds=then), "end_time": Timestamp(seconds=then + 60)}
    denied, healthy = (guarded_feed.create(f"{name}.equity.tbbo", 1) for name in "ab")
    sent = {topic: guarded_feed.trades(topic, ["AAPL"], time=then) for topic in (denied, healthy)}
    gateway = serve(*as_user, "--replay-readers", 1)

    def replay(topic):
        return gateway.open(topics=[topic], all_symbols=True, **window)

    acls = Acls(sasl_kafka)
    acls.deny(denied, "READ")
    waiting = [replay(denied) for _ in range(3)]
    busy = watch(lambda: gateway.status().totals.replay_readers_busy, seconds=3)
    assert sum(busy) < len(busy) / 2
    assert_exactly(replay(healthy).all(), sent[healthy])

    acls.grant(denied)
    wait_until(lambda: replay(denied).end().name == "OK", "the topic to be served again")
    assert_exactly(replay(denied).all(), sent[denied])
    for stream in waiting:
        stream.close()
