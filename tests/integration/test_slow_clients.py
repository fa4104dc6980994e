"""A client that stops reading hurts only itself, in the way that it chose."""

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, wait_until

SYMBOLS = [f"W{n}" for n in range(20)]


@pytest.fixture(scope="module")
def gateway(module_serve, topics):
    return module_serve("--max-outbox-bytes", "64KiB", "--max-ring-bytes", "1MiB")


@pytest.fixture
def stall(gateway, module_feed, topics):
    """Opens a stream and leaves it unread while 8 MB of its records pass."""

    def stall(**request):
        stream = gateway.subscribe(
            small_window=True, topics=[topics.tbbo], symbols=SYMBOLS, **request
        )
        sent = module_feed.trades(topics.tbbo, SYMBOLS, each=400, padding=1000)
        gateway.wait_for(sent)
        streams.append(stream)
        return stream, sent

    streams = []
    yield stall
    for stream in streams:
        stream.close()


def test_by_default_it_catches_up_from_kafka_and_is_told(gateway, module_feed, topics, stall):
    stream, sent = stall()
    gateway.wait_for_metric("tickgate_streams_behind", 1)
    assert_exactly(stream.take(len(sent)), sent)
    stream.notice("CAUGHT_UP")
    assert stream.kinds.index("BEHIND") < stream.kinds.index("CAUGHT_UP")
    gateway.wait_for_metric("tickgate_streams_behind", 0)
    sent += module_feed.trades(topics.tbbo, SYMBOLS[:1])
    assert_exactly(stream.take(len(sent)), sent)
    assert not stream.notices("GAP")


def test_it_may_ask_for_the_latest_of_each_row_instead(stall):
    stream, sent = stall(on_slow=pb.ON_SLOW_CONFLATE)
    latest = {record.key: record.offset for record in sent}
    stream.until(lambda: {u.symbol: u.offset for u in stream.updates} == latest, "the latest rows")
    got = {(update.partition, update.offset) for update in stream.updates}
    assert_exactly(stream.updates, [r for r in sent if (r.partition, r.offset) in got])
    assert len(stream.updates) < len(sent) / 2
    assert sum(1 + update.skipped for update in stream.updates) == len(sent)


def test_it_may_ask_to_be_disconnected_and_can_then_resume(gateway, topics, stall):
    stream, sent = stall(on_slow=pb.ON_SLOW_DISCONNECT)
    assert stream.end() == StatusCode.RESOURCE_EXHAUSTED
    assert "slow" in stream.details
    assert len(stream.updates) < len(sent)
    rest = gateway.open(topics=[topics.tbbo], symbols=SYMBOLS, resume=stream.cursor)
    assert_exactly(stream.updates + rest.take(len(sent) - len(stream.updates)), sent)
    rest.close()


def test_records_that_expire_while_it_is_behind_are_a_gap(module_feed, topics, stall):
    stream, sent = stall()
    kept = {record.partition: record for record in sent}
    for last in kept.values():
        module_feed.delete_records(topics.tbbo, last.partition, before=last.offset)
    stream.notice("CAUGHT_UP")
    gaps = stream.notices("GAP")
    assert gaps

    def gone(record):
        where = [g for g in gaps if g.partition == record.partition]
        return any(g.first_offset <= record.offset < g.end_offset for g in where)

    remaining = [record for record in sent if not gone(record)]
    assert set(kept.values()) <= set(remaining)
    assert_exactly(stream.take(len(remaining)), remaining)


def test_one_that_never_reads_costs_a_fast_one_nothing_and_memory_stays_flat(feed, serve):
    topic = feed.create()
    gateway = serve("--max-outbox-bytes", "4MiB", "--max-ring-bytes", "1MiB")
    asleep = gateway.subscribe(small_window=True, all_symbols=True)
    fast = gateway.subscribe(all_symbols=True)
    sent, sizes = [], []
    for _ in range(60):
        sent += feed.trades(topic, SYMBOLS, each=10, padding=10_000)
        fast.take(len(sent))
        sizes.append(gateway.rss())
    assert_exactly(fast.updates, sent)
    assert not fast.notices("BEHIND")
    assert sizes[-1] - max(sizes[:15]) < 32 << 20, "90 MB passed in that time"
    assert gateway.status().totals.buffered_bytes <= 5 << 20

    asleep.close()
    fast.close()
    wait_until(lambda: gateway.metric("tickgate_streams") == 0, "the streams to be dropped")


def test_catching_up_is_not_judged_by_offsets_that_another_stream_asked_for_earlier(feed, serve):
    topic, doomed = feed.create(), feed.create("options.snaps_1s", 1)
    gateway = serve("--max-outbox-bytes", "64KiB")
    stream = gateway.subscribe(small_window=True, all_symbols=True)
    feed.delete(doomed)  # Ends a source, and leaves nothing to cover again.
    wait_until(lambda: len(gateway.status().topics) == 1, "the topic to go")
    stream.until(lambda: sum(not r.notices for r in stream.responses) >= 3, "heartbeats")
    gateway.subscribe(all_symbols=True, start_time={"seconds": 1}).close()
    sent = feed.trades(topic, SYMBOLS)
    stream.take(len(sent))
    sent += feed.trades(topic, SYMBOLS, each=400, padding=1000)
    gateway.wait_for(sent)
    assert_exactly(stream.take(len(sent)), sent)
    assert "BEHIND" in stream.kinds
    assert not stream.notices("GAP")
