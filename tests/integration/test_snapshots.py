"""Latest rows: alone, ahead of live updates, and conflated."""

import time
from datetime import timedelta

from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, assert_rows, flowing, option


def test_a_snapshot_has_the_latest_record_of_each_topic_and_symbol(
    gateway, module_feed, topics, symbol
):
    trades = module_feed.trades(topics.tbbo, [symbol, f"{symbol}.X", f"X{symbol}"], each=3)
    bars = module_feed.trades(topics.bars, [symbol], each=2)
    gateway.wait_for(trades + bars)
    stream = gateway.snapshot(symbol_prefixes=[symbol])
    assert_rows(stream.all(), trades[-3:-1] + bars[-1:])
    assert stream.in_phase("SNAPSHOT") == stream.updates
    end = stream.responses[-1].notices[-1]
    assert (end.kind, end.rows, end.rows_evicted) == (pb.NOTICE_KIND_SNAPSHOT_END, 3, False)

    later = module_feed.trades(topics.tbbo, [symbol])
    assert_exactly(gateway.open(symbols=[symbol], resume=stream.cursor).take(1), later)


def test_a_snapshot_of_an_unknown_symbol_is_empty_and_says_why(gateway, symbol):
    stream = gateway.snapshot(symbols=[symbol])
    assert stream.all() == []
    assert [notice.symbol for notice in stream.notices("UNKNOWN_SYMBOL")] == [symbol]


def test_a_snapshot_joins_a_running_feed_without_a_gap_or_a_repeat(gateway, module_feed, topics):
    names = [f"JOIN{n}" for n in range(30)]
    first = module_feed.trades(topics.tbbo, names)
    gateway.wait_for(first)
    streams = []
    with flowing(module_feed, topics.tbbo, names) as rest:
        for _ in range(10):
            streams.append(gateway.subscribe(topics=[topics.tbbo], symbols=names, snapshot=True))
            streams[-1].take(len(names) + 1)
    for stream in streams:
        rows = {row.symbol: row.offset for row in stream.in_phase("SNAPSHOT")}
        assert sorted(rows) == sorted(names)
        after = [record for record in first + rest if record.offset > rows[record.key]]
        assert_exactly(stream.take(len(names) + len(after))[len(names) :], after)


def test_a_large_snapshot_waits_for_a_client_that_starts_reading_late(feed, serve):
    topic = feed.create()
    names = [f"L{n}" for n in range(10_000)]
    rows = feed.trades(topic, names, padding=1000)
    stream = serve().open(all_symbols=True, snapshot=True)
    time.sleep(5)
    live = feed.trades(topic, names[:10])
    stream.take(len(rows) + len(live))
    assert_rows(stream.in_phase("SNAPSHOT"), rows)
    assert_exactly(stream.updates[len(rows) :], live)
    end = stream.notice("SNAPSHOT_END")
    with_cursor = next(r for r in stream.responses if r.cursor.ByteSize())
    assert end in with_cursor.notices
    assert len(with_cursor.cursor.positions) == 3


def test_a_tombstone_is_delivered_and_removes_its_row(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=[symbol])
    module_feed.trades(topics.tbbo, [symbol])
    module_feed.send(topics.tbbo, symbol, None)
    deleted = stream.take(2)[1]
    assert (deleted.deleted, deleted.symbol, deleted.WhichOneof("body")) == (True, symbol, None)
    assert gateway.snapshot(symbols=[symbol]).all() == []

    back = module_feed.trades(topics.tbbo, [symbol])
    gateway.wait_for(back)
    assert_rows(gateway.snapshot(symbols=[symbol]).all(), back)


def test_of_a_key_on_two_partitions_the_later_in_kafka_time_wins(
    gateway, module_feed, topics, symbol
):
    now = time.time()
    later = module_feed.trades(topics.tbbo, [symbol], partition=0, time=now - 1)
    earlier = module_feed.trades(topics.tbbo, [symbol], partition=3, time=now - 2)
    gateway.wait_for(later + earlier)
    assert_rows(gateway.snapshot(symbols=[symbol]).all(), later)
    gateway.wait_for([module_feed.send(topics.tbbo, symbol, None, partition=1, time=now)])
    assert gateway.snapshot(symbols=[symbol]).all() == []


def test_a_new_gateway_restores_rows_from_each_topics_look_back(feed, serve):
    ticks, days = feed.create("equity.tbbo", 1), feed.create("equity.bars_1d", 1)
    yesterday = time.time() - 86_400
    feed.trades(ticks, ["STALE"], time=yesterday)
    rows = feed.trades(ticks, ["FRESH"]) + feed.trades(days, ["DAILY"], time=yesterday)
    gateway = serve()
    stream = gateway.snapshot(all_symbols=True)
    assert_rows(stream.all(), rows)
    assert yesterday < stream.notice("SNAPSHOT_END").complete_since_ns / 1e9 < time.time() - 60

    live = gateway.subscribe(all_symbols=True)
    sent = feed.trades(ticks, ["FRESH"])
    assert_exactly(live.take(1), sent)


def test_conflation_sends_a_row_once_an_interval_and_ends_on_the_latest(
    gateway, module_feed, topics
):
    names = [f"CONF{n}" for n in range(5)]
    interval = timedelta(seconds=0.3)
    started = time.monotonic()
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=names, conflate_interval=interval)
    with flowing(module_feed, topics.tbbo, names) as sent:
        stream.take(4 * len(names))
    sent += module_feed.trades(topics.tbbo, names, each=100)
    latest = {record.key: record.offset for record in sent}
    stream.until(lambda: {u.symbol: u.offset for u in stream.updates} == latest, "the latest rows")
    intervals = (time.monotonic() - started) / interval.total_seconds()
    assert len(stream.updates) <= (intervals + 1) * len(names)
    assert sum(1 + update.skipped for update in stream.updates) == len(sent)
    got = {(update.partition, update.offset) for update in stream.updates}
    assert_exactly(stream.updates, [r for r in sent if (r.partition, r.offset) in got])


def test_conflation_keeps_a_row_per_contract(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(symbols=[symbol], conflate_interval=timedelta(seconds=0.2))
    quotes = [
        (symbol, option(symbol, "2035-01-19", "C", strike, price=price))
        for price in range(50)
        for strike in (100, 105, 110)
    ]
    module_feed.send_all(topics.options, quotes)
    latest = {100: 49, 105: 49, 110: 49}
    stream.until(
        lambda: {u.option.strike: u.option.price for u in stream.updates} == latest, "three rows"
    )
    assert len(stream.updates) < len(quotes)


def test_a_cursor_never_passes_a_row_that_conflation_still_holds(gateway, module_feed, topics):
    request = {"topics": [topics.bars], "symbols": ["HELD"]}
    stream = gateway.subscribe(**request, conflate_interval=timedelta(seconds=50))
    sent = module_feed.trades(topics.bars, ["HELD"], each=2)
    gateway.wait_for(sent)
    sent += module_feed.trades(topics.bars, ["HELD"])
    gateway.wait_for(sent)
    seen = len(stream.responses)
    stream.until(lambda: len(stream.responses) >= seen + 3, "three more responses")
    stream.close()
    resumed = gateway.subscribe(**request, resume=stream.cursor)
    resumed.notice("CAUGHT_UP")
    assert resumed.updates[-1].offset == sent[-1].offset
