"""Old records that Kafka is slow to give hold up only the replays that need them."""

import struct
import time
from contextlib import closing

import pytest
from confluent_kafka import TopicCollection
from google.protobuf.timestamp_pb2 import Timestamp

from tests.support import DEADLINE, assert_exactly, wait_until
from tests.support.kafka_proxy import FETCH, KafkaProxy

THEN = int(time.time()) - 7 * 86_400  # Beyond the look-back, so only Kafka has these records.
WINDOW = {"start_time": Timestamp(seconds=THEN), "end_time": Timestamp(seconds=THEN + 60)}


@pytest.fixture
def proxy(brokers):
    with closing(KafkaProxy(brokers)) as proxy:
        yield proxy


def old_topic(feed, name, later=0):
    """Returns the topic and the records of WINDOW. Thousands of `later` ones have to be sampled."""
    topic = feed.create(f"{name}.equity.tbbo", partitions=1)
    sent = feed.trades(topic, ["AAPL"], each=5, time=THEN)
    feed.trades(topic, ["AAPL"], each=later, time=THEN + 3600)
    return topic, sent


def slow_down(feed, proxy, topic, seconds):
    found = feed.admin.describe_topics(TopicCollection([topic]))[topic].result(DEADLINE).topic_id
    halves = found.get_most_significant_bits(), found.get_least_significant_bits()
    proxy.slow[struct.pack(">qq", *halves)] = seconds


def replay(gateway, topic):
    return gateway.open(topics=[topic], all_symbols=True, **WINDOW)


@pytest.mark.parametrize(("seconds", "gives_up"), [(5.5, False), (0.3, True)])
def test_a_replay_gets_through_a_slow_first_fetch(feed, serve, proxy, seconds, gives_up):
    topic, sent = old_topic(feed, "tiered", later=6000 if gives_up else 0)
    gateway = serve("--brokers", proxy.address)
    slow_down(feed, proxy, topic, seconds)
    proxy.gives_up = gives_up

    assert_exactly(replay(gateway, topic).all(), sent)
    assert proxy.slow_fetches > 0


def test_replays_that_get_nothing_leave_readers_for_the_others(feed, serve, proxy):
    stuck = [old_topic(feed, f"stuck{n}", later=6000 * (n % 2))[0] for n in range(6)]
    topic, sent = old_topic(feed, "local", later=6000)
    gateway = serve("--brokers", proxy.address, "--replay-readers", 2)
    for one in stuck:
        slow_down(feed, proxy, one, 10 * DEADLINE)
    waiting = [replay(gateway, one) for one in stuck[::2]]

    def load():
        totals = gateway.status().totals
        return totals.replay_readers_busy, totals.replays_waiting

    wait_until(lambda: load() == (1, 2), "the slow replays to make do with one reader")
    waiting += [replay(gateway, one) for one in stuck[1::2]]
    before = proxy.slow_fetches
    wait_until(lambda: proxy.slow_fetches > before, "a slow sample")
    healthy = replay(gateway, topic)
    healthy.end(seconds=25)  # Less than the gateway's patience with a single one of the others.
    assert_exactly(healthy.all(), sent)
    assert load() == (1, 2)


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ((), {"tickgate-lane-0", "tickgate-replay"}),
        (("-X", "client.id=desk"), {"desk", "desk-replay"}),
    ],
)
def test_replays_have_a_client_id_of_their_own_for_quotas(feed, serve, proxy, flags, ids):
    topic, sent = old_topic(feed, "any")
    gateway = serve("--brokers", proxy.address, "--lanes", 1, *flags)

    def fetchers():
        return {client for client, key in proxy.requests.copy() if key == FETCH}

    assert wait_until(fetchers, "a live fetch") == {min(ids)}
    assert_exactly(replay(gateway, topic).all(), sent)
    assert fetchers() == ids
