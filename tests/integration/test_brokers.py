"""Brokers that are slow, old or crowded, and topics that are recreated under a gateway."""

import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka.admin import NewTopic

from tests.support import DEADLINE, Feed, assert_exactly, wait_until
from tests.support.group import settle
from tests.support.kafka_proxy import KafkaProxy

LONG_AGO = {"seconds": 1}


@pytest.fixture
def proxied():
    """proxied(feed, topic_ids=True) gives a KafkaProxy to the feed's broker."""
    with ExitStack() as stack:
        yield lambda feed, **how: stack.enter_context(closing(KafkaProxy(feed.brokers, **how)))


def test_slow_look_ups_by_time_delay_only_their_own_replays(feed, proxied, serve):
    topic = feed.create(partitions=2)
    proxy = proxied(feed)
    gateway, stopping = (serve("--brokers", proxy.address) for _ in range(2))
    live = gateway.subscribe(all_symbols=True)
    sent = feed.trades(topic, "ABCDEF")
    tiered = {"seconds": 1_234_567_890}
    proxy.hold_look_ups(tiered["seconds"])
    slow = [each.open(all_symbols=True, start_time=tiered) for each in [gateway] * 4 + [stopping]]
    wait_until(lambda: proxy.held == 5, "the look-ups")

    assert_exactly(gateway.subscribe(all_symbols=True, start_time=LONG_AGO).take(6), sent)
    stopping.stop(seconds=10)
    # For longer than it takes to find that Kafka is down, or to give up on a new request.
    until = time.monotonic() + 6
    live.until(lambda: not gateway.ready or time.monotonic() > until, "six seconds")
    assert gateway.ready
    assert not live.notices("SOURCE_DOWN")
    assert proxy.held == 5

    proxy.release()
    for replay in slow[:4]:
        assert_exactly(replay.take(6), sent)


def test_a_topic_recreated_unseen_repeats_no_record(feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve("--session-timeout", "60s")
    stream = gateway.subscribe(topics=[topic], all_symbols=True)
    sent = feed.trades(topic, ["OLD"], each=5)
    stream.take(5)
    # Kafka's client and the gateway race to find the new topic, and the client mostly wins.
    for count in 10, 20, 40:
        gateway.pause()
        feed.delete(topic)
        feed.create(partitions=1)
        had, sent = len(sent), feed.trades(topic, [f"NEW{count}"], each=count)
        earlier, gaps = len(stream.updates), len(stream.notices("GAP"))
        gateway.resume()
        gap = stream.notice("GAP", gaps + 1)
        assert (gap.first_offset, len(stream.updates)) == (had, earlier)
        assert_exactly(stream.take(earlier + count)[earlier:], sent)


def test_without_topic_ids_it_warns_and_finds_the_recreations_that_it_can(feed, proxied, serve):
    seen, unseen = feed.create(partitions=1), feed.create("futures.tbbo", 1)
    gateway = serve("--brokers", proxied(feed, topic_ids=False).address)
    assert "give no topic ids" in gateway.log
    streams = [gateway.subscribe(topics=[name], all_symbols=True) for name in (seen, unseen)]
    for name, stream in zip((seen, unseen), streams, strict=True):
        feed.trades(name, ["OLD"], each=10)
        stream.take(10)

    feed.delete(seen)
    assert "deleted" in streams[0].notice("SOURCE_DOWN").message
    gateway.pause()
    feed.delete(unseen)
    feed.create(partitions=1)
    feed.create("futures.tbbo", 1)
    # The first is known to have been away. Only its shorter log gives the second away.
    sent = feed.trades(seen, ["NEW"], each=30), feed.trades(unseen, ["NEW"], each=3)
    gateway.resume()
    for stream, records in zip(streams, sent, strict=True):
        assert_exactly(stream.take(10 + len(records))[10:], records)
        assert len(stream.notices("GAP")) == 1
    assert [row.symbol for row in gateway.snapshot(all_symbols=True).all()] == ["NEW", "NEW"]


def test_a_crowded_cluster_is_listed_seldom_and_a_new_topic_is_still_read_whole(
    sasl_kafka, proxied, serve
):
    with closing(Feed(sasl_kafka.address)) as feed:
        feed.create(partitions=1)
        crowd = [NewTopic(f"other.{feed.name}.{n}", 1) for n in range(1000)]
        for created in feed.admin.create_topics(crowd).values():
            created.result(DEADLINE)
        proxy = proxied(feed)
        member = serve("--brokers", proxy.address, "--group", feed.name, feed=feed)
        settle([member], 1)
        stream = member.subscribe(all_symbols=True)

        since = len(proxy.metadata_sizes)
        wait_until(lambda: len(proxy.metadata_sizes) > since + 8, "more metadata")
        sizes = proxy.metadata_sizes[since:]
        assert sum(size > 30 * len(crowd) for size in sizes) < len(sizes) / 2

        topic = feed.create("futures.tbbo", 2)
        sent = feed.trades(topic, "ABCDEF", time=time.time() - 86_400)
        # Before the member would list the topics by itself.
        assert_exactly(stream.take(len(sent), seconds=20), sent)
        member.close()
