"""A replay is in order of Kafka time, and the same wherever its records come from."""

import random
import struct
import time

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, flowing, trade, wait_until
from tests.support.group import settle
from tests.support.history import SCANNED, at, load, stamps

NOW = int(time.time()) * 1000
THEN = NOW - 86_400_000  # Beyond the look-back.
WINDOW = {"start_time": at(THEN + 1_000), "end_time": at(THEN + 59_000)}
SYMBOLS = [f"S{n}" for n in range(40)]


def ticks(count, start, span, seed):
    """With many equal times, and some symbols far busier than others."""
    draw = random.Random(seed)
    for n in range(count):
        symbol = SYMBOLS[min(draw.randrange(40), draw.randrange(40))]
        yield start + n * span // count // 10 * 10, symbol, trade(symbol, n)


@pytest.fixture(scope="module")
def day(module_feed):
    """The window's records, in order."""
    trades, bars = module_feed.create(partitions=5), module_feed.create("equity.bars_1s", 3)
    records = load(module_feed, trades, ticks(30_000, THEN, 60_000, 1))
    records += load(module_feed, bars, ticks(600, THEN, 60_000, 2))
    return sorted(one for one in records if THEN + 1_000 <= one.ms < THEN + 59_000)


@pytest.fixture(scope="module")
def cold(module_serve, day):
    return module_serve("--max-outbox-bytes", "256KiB")


def test_a_window_is_the_same_from_kafka_the_ring_the_cache_and_a_group(
    module_feed, module_serve, day, cold, tmp_path
):
    config = tmp_path / "config.yaml"
    topics = sorted({one.topic for one in day})
    config.write_text("topic_settings:\n" + "".join(f"  {t}: {{look_back: 2d}}\n" for t in topics))
    ring = module_serve("--config", config, ready=False)
    flags = "--group", module_feed.name, "--history-bytes", "64MiB", "--state-dir"
    members = [module_serve(*flags, tmp_path / name, ready=False) for name in "ab"]
    settle(members, 8)

    def is_cached():
        starts = [t.history_start_ns for m in members for t in m.status().topics if t.partitions]
        return all(0 < start < (THEN + 10_000) * 10**6 for start in starts)

    wait_until(is_cached, "the members' caches")
    ring.wait_until_ready()

    for gateway in cold, ring, *members:
        replay = gateway.open(all_symbols=True, **WINDOW)
        assert stamps(replay.all()) == day
        assert "time_order" in replay.responses[0].applied
        assert not replay.notices("OUT_OF_ORDER")
        some = gateway.open(symbols=["S3", "S30"], format=pb.FORMAT_RAW, **WINDOW)
        assert stamps(some.all()) == [one for one in day if one.symbol in ("S3", "S30")]
        assert (gateway.metric(SCANNED) > 0) == (gateway is cold)
    for gateway in ring, *members:
        gateway.close()


def test_a_replay_that_reconnects_goes_on_in_the_same_order(day, cold):
    got, cursor = [], pb.Cursor()
    for _ in range(5):
        stream = cold.open(all_symbols=True, resume=cursor, **WINDOW)
        got += stream.take(1_500)
        cursor = stream.cursor
        stream.close()
    assert len(got) < len(day)
    assert stamps(got + cold.open(all_symbols=True, resume=cursor, **WINDOW).all()) == day


def test_columns_are_in_order_across_topics(day, cold):
    def rows(**how):
        stream = cold.open(symbols=SYMBOLS[:3], format=pb.FORMAT_COLUMNS, **WINDOW, **how)
        stream.all()
        for table in (table for response in stream.responses for table in response.columns):
            (offsets,) = (column.data for column in table.columns if column.name == "offset")
            yield from ((table.topic, offset) for (offset,) in struct.iter_unpack("<q", offsets))

    want = [(one.topic, one.offset) for one in day if one.symbol in SYMBOLS[:3]]
    assert list(rows()) == want
    grouped = list(rows(columns_by_topic=True))
    assert grouped != want
    assert sorted(grouped) == sorted(want)


def test_a_second_request_scans_only_where_its_symbol_was_met(day, module_serve):
    gateway = module_serve()
    topic = max(one.topic for one in day)
    scans = []
    for symbol in "S1", "S2":
        replay = gateway.open(topics=[topic], symbols=[symbol], **WINDOW)
        want = [one for one in day if (one.topic, one.symbol) == (topic, symbol)]
        assert stamps(replay.all()) == want
        assert not replay.notices("UNKNOWN_SYMBOL")
        scans.append(gateway.metric(SCANNED) - sum(scans))
    assert 29_000 < scans[0] <= 30_000
    assert scans[1] < 1.1 * sum((o.topic, o.partition) == (topic, want[0].partition) for o in day)
    never = gateway.open(topics=[topic], symbols=["NEVER"], **WINDOW)
    assert (never.all(), never.kinds) == ([], ["SUBSCRIBED", "UNKNOWN_SYMBOL"])
    assert gateway.metric(SCANNED) == sum(scans)
    gateway.close()


def test_a_window_that_the_gateway_has_read_is_scanned_no_further_than_its_end(feed, serve):
    topic = feed.create(partitions=3)
    records = load(feed, topic, ticks(12_000, NOW - 120_000, 120_000, 3))
    gateway = serve("--max-ring-bytes", 0)
    start = NOW - 100_000
    replay = gateway.open(symbols=["S0"], start_time=at(start), end_time=at(start + 1_000))
    second = sorted(one for one in records if start <= one.ms < start + 1_000)
    assert stamps(replay.all()) == [one for one in second if one.symbol == "S0"]
    assert gateway.metric(SCANNED) <= len(second)


def test_files_loaded_one_after_another_are_told_of_where_the_selection_steps_back(feed, serve):
    topic, other = feed.create(partitions=1), feed.create("futures.tbbo", 1)

    def file_of(symbol, to):
        return load(feed, to, ((THEN + n * 10_000, symbol, trade(symbol)) for n in range(50)))

    gateway = serve()
    first, second, apart = file_of("A", topic), file_of("B", topic), file_of("C", other)
    gateway.wait_for(second + apart)
    for symbol, rows, kinds in ("C", apart[29:30], []), ("B", [], ["OUT_OF_ORDER"]):
        as_of = gateway.snapshot(symbols=[symbol], at=at(THEN + 300_000))
        assert (stamps(as_of.all()), as_of.kinds[:-1]) == (rows, kinds)
    window = {"start_time": at(THEN), "end_time": at(THEN + 500_000)}
    sorted_ones = gateway.open(symbols=["B", "C"], **window)
    assert stamps(sorted_ones.all()) == sorted(second + apart)
    assert not sorted_ones.notices("OUT_OF_ORDER")

    both = gateway.open(symbols=["A", "B"], **window)
    assert stamps(both.all()) == first + second
    (notice,) = both.notices("OUT_OF_ORDER")
    assert (notice.topic, notice.partition, notice.first_offset) == (topic, 0, 50)
    assert notice.step_back_ns == 490 * 10**9


def test_a_replay_joins_live_in_order_and_a_future_record_holds_nothing_up(feed, serve):
    topic = feed.create(partitions=4)
    sent = feed.trades(topic, ["FUTURE"], time=time.time() + 1_800, partition=0)
    past = load(feed, topic, ticks(5_000, THEN, 60_000, 4))
    gateway = serve()
    with flowing(feed, topic, "ABCDEF") as live:
        stream = gateway.subscribe(all_symbols=True, start_time=at(THEN))
        stream.notice("CAUGHT_UP")
        replayed = stamps(stream.updates)
        stream.take(len(replayed) + 20)
    assert replayed[0].symbol == "FUTURE"
    assert replayed[1 : len(past) + 1] == sorted(past)
    assert [one.ms for one in replayed[1:]] == sorted(one.ms for one in replayed[1:])
    assert stream.in_phase("REPLAY") == stream.updates[: len(replayed)]
    updates = stream.take(len(sent + past + live))
    assert_exactly([update for update in updates if update.symbol not in SYMBOLS], sent + live)


def test_a_stalled_replay_of_many_partitions_holds_no_more_than_its_outbox(feed, serve):
    topic = feed.create(partitions=550)
    keys = [f"K{n}" for n in range(3_000)]
    records = load(feed, topic, ((THEN + n, keys[n % 3_000], trade("K", n)) for n in range(45_000)))
    gateway = serve("--max-outbox-bytes", "2MiB")
    replay = gateway.subscribe(
        small_window=True,
        all_symbols=True,
        format=pb.FORMAT_RAW,
        start_time=at(THEN),
        end_time=at(THEN + 45_000),
    )
    held = []
    for count in range(1, 45_000, 3_000):
        replay.take(count)
        held.append(gateway.metric("tickgate_buffered_bytes"))
    assert 1 << 19 < max(held) < 2.25 * (1 << 20)  # With the response that is being written.
    assert stamps(replay.all()) == sorted(records)
