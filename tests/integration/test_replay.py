"""Streams that start at a time in the past."""

import time

from google.protobuf.timestamp_pb2 import Timestamp
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, flowing

# Further back than a gateway looks at start, so these records come from Kafka.
T0 = int(time.time()) - 7200


def at(seconds):
    return Timestamp(seconds=T0 + seconds)


def write_at(feed, topic, times, symbol="A", partition=0):
    return [feed.trades(topic, [symbol], time=T0 + t, partition=partition)[0] for t in times]


def test_a_window_includes_its_start_excludes_its_end_and_ends_with_ok(feed, serve):
    topic = feed.create(partitions=2)
    first = write_at(feed, topic, range(0, 100, 10))
    second = write_at(feed, topic, range(5, 100, 10), partition=1)
    write_at(feed, topic, [40], symbol="OTHER")
    gateway = serve()
    stream = gateway.open(symbols=["A"], start_time=at(20), end_time=at(50))
    assert_exactly(stream.all(), first[2:5] + second[2:5])
    assert stream.in_phase("REPLAY") == stream.updates
    assert not stream.notices("GAP")
    assert gateway.open(symbols=["A"], start_time=at(1000), end_time=at(2000)).all() == []


def test_record_times_that_go_backwards_are_filtered_one_by_one(feed, serve):
    topic = feed.create(partitions=1)
    times = [0, 25, 10, 30, 55, 45, 19, 70, 49, 500]
    sent = write_at(feed, topic, times)
    stream = serve().open(symbols=["A"], start_time=at(20), end_time=at(50))
    assert_exactly(stream.all(), [r for r, t in zip(sent, times, strict=True) if 20 <= t < 50])


def test_a_replay_joins_a_running_feed_without_a_seam(feed, serve):
    topic = feed.create()
    names = [f"J{n}" for n in range(10)]
    feed.trades(topic, names, time=T0 - 10)
    history = feed.trades(topic, names, each=2000, time=T0)
    gateway = serve()
    with flowing(feed, topic, names) as recent:
        stream = gateway.subscribe(symbols=names, start_time=at(0))
        stream.notice("CAUGHT_UP")
        stream.until(lambda: stream.in_phase("LIVE"), "live updates")
    assert_exactly(stream.take(len(history + recent)), history + recent)
    phases = [response.phase for response in stream.responses if response.updates]
    assert phases == sorted(phases)


def test_a_quiet_symbol_is_caught_up_too(gateway, module_feed, topics, symbol):
    write_at(module_feed, topics.tbbo, [1, 2, 3], "NOISY")
    stream = gateway.subscribe(symbols=[symbol], start_time=at(0))
    stream.notice("CAUGHT_UP")
    sent = module_feed.trades(topics.tbbo, [symbol])
    assert_exactly(stream.take(1), sent)


def test_with_a_cursor_the_start_time_only_filters(gateway, module_feed, topics, symbol):
    write_at(module_feed, topics.bars, [50], symbol)
    cursor = gateway.subscribe(topics=[topics.bars], symbols=[symbol]).cursor
    cursor.positions[f"{topics.bars}/0"].next_offset = module_feed.end_offsets(topics.bars, 1)[0]
    sent = write_at(module_feed, topics.bars, [10, 60], symbol)
    stream = gateway.open(topics=[topics.bars], symbols=[symbol], resume=cursor, start_time=at(20))
    assert_exactly(stream.take(1), sent[1:])


def test_a_window_that_is_cut_off_goes_on_from_its_cursor(feed, serve):
    topic = feed.create()
    sent = feed.trades(topic, "ABCDEF", each=1000, padding=1000, time=T0)
    gateway = serve()
    request = {"all_symbols": True, "start_time": at(0), "end_time": at(1)}
    first = gateway.open(**request)
    assert len(first.take(1)) < len(sent)
    first.close()
    assert_exactly(first.updates + gateway.open(**request, resume=first.cursor).all(), sent)


def test_a_start_before_retention_is_said_and_only_then(feed, serve):
    topic = feed.create(partitions=1)
    sent = write_at(feed, topic, range(0, 1000, 100))
    feed.delete_records(topic, 0, before=4)
    gateway = serve()
    stream = gateway.open(symbols=["A"], start_time=at(100), end_time=at(1000))
    assert_exactly(stream.all(), sent[4:])
    (gap,) = stream.notices("GAP")
    assert (gap.gap_reason, gap.topic, gap.end_offset) == (pb.GAP_REASON_BEFORE_RETENTION, topic, 4)

    # A client that is cut off before the notice is still owed it.
    cursor = stream.responses[0].cursor
    again = gateway.open(symbols=["A"], start_time=at(100), end_time=at(1000), resume=cursor)
    assert_exactly(again.all(), sent[4:])
    assert again.notices("GAP") == [gap]

    stream = gateway.open(symbols=["A"], start_time=at(550), end_time=at(1000))
    assert_exactly(stream.all(), sent[6:])
    assert not stream.notices("GAP")


def test_a_replay_skips_partitions_that_the_gateway_saw_without_the_symbol(feed, serve):
    topic = feed.create(partitions=2)
    gateway = serve("--max-ring-bytes", "0")
    sent = feed.trades(topic, ["A"], each=10, partition=0)
    gateway.wait_for(sent + feed.trades(topic, ["B"], each=5000, partition=1))
    stream = gateway.subscribe(symbols=["A"], start_time=at(0))
    stream.notice("CAUGHT_UP")
    assert_exactly(stream.updates, sent)
    assert 0 < gateway.status().totals.replay_records_scanned < 5000


def test_replays_that_are_not_read_hold_up_nobody_and_report_progress(feed, serve):
    topic = feed.create()
    history = feed.trades(topic, "ABCDEF", each=2000, padding=1000, time=T0)
    gateway = serve("--replay-readers", 1, "--max-outbox-bytes", "256KiB")
    request = {"all_symbols": True, "start_time": at(0)}
    stalled = [gateway.subscribe(small_window=True, **request) for _ in range(3)]

    live = gateway.subscribe(all_symbols=True)
    recent = feed.trades(topic, "ABCDEF")
    assert_exactly(live.take(6), recent)
    assert_exactly(gateway.subscribe(**request).take(len(history) + 6), history + recent)

    slow = stalled[0]
    while not any(notice.records_done for notice in slow.notices("BEHIND")):
        assert len(slow.updates) < len(history), "the replay never told of its progress"
        time.sleep(0.2)
        slow.take(len(slow.updates) + 1)
    assert slow.notices("BEHIND")[-1].records_left > 0
    assert_exactly(slow.take(len(history) + 6), history + recent)
