"""A cursor holds on any gateway and after any restart, and GAP names what Kafka no longer has."""

import time

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, flowing

SYMBOLS = [f"R{n}" for n in range(12)]


def cursor_at(topic, partition, **position):
    return pb.Cursor(positions={f"{topic}/{partition}": position}, as_of_ns=time.time_ns())


def cursor_now(gateway, **request):
    stream = gateway.subscribe(**request)
    stream.close()
    return stream.cursor


def test_a_resumed_stream_gets_what_it_missed_then_goes_live(gateway, module_feed, topics, symbol):
    request = {"topics": [topics.tbbo], "symbols": [symbol]}
    first = gateway.subscribe(**request)
    module_feed.trades(topics.tbbo, [symbol], each=5)
    first.take(5)
    first.close()
    missed = module_feed.trades(topics.tbbo, [symbol], each=5)
    gateway.wait_for(missed)

    second = gateway.subscribe(**request, resume=first.cursor, snapshot=True)
    second.notice("CAUGHT_UP")
    live = module_feed.trades(topics.tbbo, [symbol])
    second.take(6)
    assert_exactly(second.in_phase("REPLAY"), missed)
    assert_exactly(second.in_phase("LIVE"), live)
    assert not second.in_phase("SNAPSHOT")


def test_reconnecting_after_every_response_loses_and_repeats_nothing(gateway, module_feed, topics):
    request = {"topics": [topics.tbbo], "symbols": SYMBOLS}
    cursor, updates = cursor_now(gateway, **request), []
    with flowing(module_feed, topics.tbbo, SYMBOLS) as sent:
        for _ in range(40):
            stream = gateway.open(**request, resume=cursor)
            updates += stream.take(1)
            stream.close()
            cursor = stream.cursor
    updates += gateway.open(**request, resume=cursor).take(len(sent) - len(updates))
    assert_exactly(updates, sent)


def test_an_updates_offset_and_epoch_make_a_position(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(topics=[topics.bars], symbols=[symbol])
    sent = module_feed.trades(topics.bars, [symbol], each=10)
    fourth = stream.take(10)[3]
    cursor = cursor_at(
        topics.bars, 0, next_offset=fourth.offset + 1, leader_epoch=fourth.leader_epoch
    )
    resumed = gateway.subscribe(topics=[topics.bars], symbols=[symbol], resume=cursor)
    assert_exactly(resumed.take(6), sent[4:])


def test_a_cursor_can_be_reused_with_other_symbols(gateway, module_feed, topics):
    cursor = cursor_now(gateway, topics=[topics.tbbo], symbols=["BEFORE"])
    sent = module_feed.trades(topics.tbbo, ["BEFORE", "AFTER"], each=3, partition=0)
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=["AFTER"], resume=cursor)
    assert_exactly(stream.take(3), sent[1::2])


def test_a_quiet_streams_positions_are_refreshed(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(topics=[topics.bars], symbols=[symbol])
    other = module_feed.trades(topics.bars, ["OTHER"])[0]
    positions = stream.cursor.positions
    stream.until(lambda: positions[f"{topics.bars}/0"].next_offset > other.offset, "a position")
    assert not stream.updates


def test_a_partition_that_the_cursor_would_have_covered_is_read_whole(
    gateway, module_feed, topics, symbol
):
    old = time.time() - 3600
    sent = module_feed.trades(topics.tbbo, [symbol], each=2, partition=2, time=old)
    cursor = cursor_now(gateway, topics=[topics.tbbo], symbols=[symbol])
    del cursor.positions[f"{topics.tbbo}/2"]
    cursor.ClearField("position_count")  # As in a cursor of the first release.
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=[symbol], resume=cursor)
    assert_exactly(stream.take(2), sent)


@pytest.mark.parametrize("all_topics", [False, True])
def test_a_topic_new_to_a_cursor_is_read_from_its_time_unless_it_had_all_topics(
    gateway, module_feed, topics, symbol, all_topics
):
    older = module_feed.trades(topics.imbalance, [symbol], time=time.time() - 3600)
    cursor = cursor_now(gateway, topics=[topics.bars], symbols=[symbol])
    cursor.all_topics = all_topics
    newer = module_feed.trades(topics.imbalance, [symbol], time=time.time() + 0.01)
    gateway.wait_for(newer)
    stream = gateway.subscribe(
        topics=[topics.bars, topics.imbalance], symbols=[symbol], resume=cursor
    )
    stream.notice("CAUGHT_UP")
    assert_exactly(stream.updates, older + newer if all_topics else newer)


@pytest.mark.parametrize(
    ("key", "next_offset"),
    [("{}", 0), ("{}/first", 0), ("{}/-1", 0), ("{}/0", -5), ("{}/0", 10**12)],
)
def test_a_cursor_that_makes_no_sense_is_refused(gateway, topics, key, next_offset):
    cursor = {"positions": {key.format(topics.bars): {"next_offset": next_offset}}}
    stream = gateway.open(topics=[topics.bars], all_symbols=True, resume=cursor)
    assert stream.end(20) == StatusCode.INVALID_ARGUMENT
    assert topics.bars in stream.details


def test_a_position_past_the_end_of_the_same_topic_is_a_truncation(
    gateway, module_feed, topics, symbol
):
    request = {"topics": [topics.bars], "symbols": [symbol]}
    end = module_feed.trades(topics.bars, [symbol])[0].offset + 1
    cursor = cursor_now(gateway, **request)
    cursor.positions[f"{topics.bars}/0"].next_offset = end + 50
    stream = gateway.subscribe(**request, resume=cursor)
    gap = stream.notice("GAP")
    assert (gap.gap_reason, gap.first_offset) == (pb.GAP_REASON_TRUNCATED, end)
    assert gap.end_offset == end + 50
    sent = module_feed.trades(topics.bars, [symbol])
    assert_exactly(stream.take(1), sent)


def test_a_killed_gateway_is_resumed_after_its_restart_and_on_a_replica(feed, serve):
    topic = feed.create()
    gateway, replica = serve(), serve()
    first = gateway.subscribe(all_symbols=True)
    with flowing(feed, topic, SYMBOLS) as sent:
        first.take(100)
        gateway.kill()
        assert first.end() == StatusCode.UNAVAILABLE
        second = gateway.start().subscribe(all_symbols=True, resume=first.cursor)
        second.until(lambda: second.in_phase("LIVE"), "live updates")
        gateway.kill()
        second.end()
        third = replica.subscribe(all_symbols=True, resume=second.cursor)
    earlier = first.updates + second.updates
    assert_exactly(earlier + third.take(len(sent) - len(earlier)), sent)
    assert "GAP" not in second.kinds + third.kinds


def test_a_cursor_from_a_replica_that_is_further_on_repeats_nothing(feed, serve):
    topic = feed.create(partitions=1)
    ahead, behind = serve(), serve("--session-timeout", "60s")
    first = ahead.subscribe(all_symbols=True)
    behind.subscribe(all_symbols=True).close()
    behind.pause()
    sent = feed.trades(topic, SYMBOLS, each=1000)
    first.take(len(sent))
    second = behind.open(all_symbols=True, resume=first.cursor)
    behind.resume()
    later = feed.trades(topic, SYMBOLS)
    assert_exactly(second.take(len(later)), later)
    assert not second.notices("GAP")


def test_records_deleted_under_a_cursor_are_a_gap_and_the_rest_follow(feed, serve):
    topic = feed.create(partitions=2)
    gateway = serve()
    cursor = cursor_now(gateway, all_symbols=True)
    gateway.stop()
    cut, whole = (feed.trades(topic, ["A"], each=10, partition=p) for p in (0, 1))
    feed.delete_records(topic, 0, before=6)

    stream = gateway.start().subscribe(all_symbols=True, resume=cursor)
    assert_exactly(stream.take(14), cut[6:] + whole)
    (gap,) = stream.notices("GAP")
    assert (gap.topic, gap.partition, gap.first_offset, gap.end_offset) == (topic, 0, 0, 6)
    assert gap.gap_reason == pb.GAP_REASON_RETENTION
    at = next(n for n, response in enumerate(stream.responses) if gap in response.notices)
    assert not stream.responses[at].updates
    assert stream.responses[at].cursor.positions[f"{topic}/0"].next_offset == 6
    assert not any(u.partition == 0 for r in stream.responses[:at] for u in r.updates)
    gateway.wait_for_metric("tickgate_gaps_total", 1)


def test_records_deleted_before_the_gateway_read_them_are_a_gap_on_a_live_stream(feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve("--session-timeout", "60s")
    stream = gateway.subscribe(all_symbols=True)
    gateway.pause()
    # A fetch that is already waiting may take the first of these.
    sent = feed.trades(topic, ["A"], each=5)
    sent += feed.trades(topic, ["A"], each=15)
    feed.delete_records(topic, 0, before=15)
    gateway.resume()
    gap = stream.notice("GAP")
    assert (gap.gap_reason, gap.end_offset) == (pb.GAP_REASON_RETENTION, 15)
    assert_exactly(stream.take(gap.first_offset + 5), sent[: gap.first_offset] + sent[15:])


@pytest.mark.parametrize("records", [3, 30], ids=["shorter", "longer"])
def test_a_recreated_topic_is_a_gap_and_is_then_read_whole(feed, serve, records):
    topic = feed.create(partitions=1)
    gateway = serve()
    live = gateway.subscribe(topics=[topic], all_symbols=True)
    feed.trades(topic, ["OLD"], each=10)
    live.take(10)
    cursor = pb.Cursor()
    cursor.CopyFrom(live.cursor)

    feed.delete(topic)
    feed.create(partitions=1)
    sent = feed.trades(topic, ["NEW"], each=records)
    resumed = gateway.subscribe(topics=[topic], all_symbols=True, resume=cursor)
    for stream, earlier in (live, 10), (resumed, 0):
        gap = stream.notice("GAP")
        assert (gap.gap_reason, gap.first_offset) == (pb.GAP_REASON_TOPIC_RECREATED, 10)
        assert_exactly(stream.take(earlier + records)[earlier:], sent)
        assert {update.symbol for update in stream.updates[earlier:]} == {"NEW"}
        where = f"{topic}/0"
        assert stream.cursor.positions[where].topic_id != cursor.positions[where].topic_id
    assert [row.symbol for row in gateway.snapshot(all_symbols=True).all()] == ["NEW"]
