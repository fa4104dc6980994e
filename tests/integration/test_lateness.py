"""Live means now: whatever makes an update late is announced."""

import time
from datetime import timedelta

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, flowing, wait_until
from tests.support.group import owner, settle

MAX_LAG = 2


@pytest.fixture(scope="module")
def topic(module_feed):
    return module_feed.create("equity.tbbo", 2)


@pytest.fixture(scope="module")
def members(module_serve, module_feed, topic):
    """In the order of their partitions."""
    flags = "--group", module_feed.name, "--session-timeout", "60s", "--max-lag", f"{MAX_LAG}s"
    members = [module_serve(*flags, ready=False) for _ in range(2)]
    settle(members, 2)
    return [owner(members, topic, partition) for partition in range(2)]


def test_what_a_paused_gateway_sends_late_is_not_called_live(feed, serve):
    topic = feed.create()
    gateway = serve("--max-lag", f"{MAX_LAG}s", "--max-outbox-bytes", "64KiB")
    stream = gateway.subscribe(all_symbols=True, on_slow=pb.ON_SLOW_DISCONNECT)
    with flowing(feed, topic, "ABCDEF") as sent:
        stream.take(1)
        gateway.pause()
        late = feed.trades(topic, "ABCDEF", each=500, padding=1000)
        time.sleep(MAX_LAG + 0.5)
        gateway.resume()
        stream.notice("CAUGHT_UP")
        stream.until(lambda: stream.responses[-1].updates, "a live update")
        assert stream.responses[-1].phase == pb.PHASE_LIVE
    assert_exactly(stream.take(len(sent + late)), sent + late)
    assert stream.kinds.index("BEHIND") < stream.kinds.index("CAUGHT_UP")
    live = {(update.partition, update.offset) for update in stream.in_phase("LIVE")}
    assert not live & {(record.partition, record.offset) for record in late}


def test_a_member_that_was_paused_neither_blames_its_client_nor_calls_old_rows_live(
    module_feed, members, topic, symbol
):
    how = {"max_delay": timedelta(seconds=0.5), "on_slow": pb.ON_SLOW_DISCONNECT}
    relayed = members[0].subscribe(symbols=[symbol], **how)
    conflated = members[0].subscribe(symbols=[symbol + "C"], conflate_interval=timedelta(seconds=6))
    rows = module_feed.trades(topic, [symbol + "C"], partition=0)
    conflated.take(1)
    members[0].pause()
    sent = []
    try:
        rows += module_feed.trades(topic, [symbol + "C"], partition=0)
        until = time.monotonic() + MAX_LAG + 0.5
        while time.monotonic() < until:
            sent += module_feed.trades(topic, [symbol], each=5, padding=10_000, partition=1)
            time.sleep(0.02)
    finally:
        members[0].resume()
    assert_exactly(relayed.take(len(sent)), sent)
    assert_exactly(conflated.take(2), rows)
    assert conflated.in_phase("LIVE") == conflated.updates[:1]
    conflated.notice("CAUGHT_UP")


def test_a_quiet_or_back_dated_feed_is_not_lag(module_feed, members, topic, symbol):
    stream = members[0].subscribe(symbols=[symbol])
    time.sleep(MAX_LAG + 0.5)
    sent = []
    for partition in range(2):
        for seconds in -86_400, 1_800, 0:
            when = time.time() + seconds
            sent += module_feed.trades(topic, [symbol], time=when, partition=partition)
    assert_exactly(stream.take(len(sent)), sent)
    assert stream.in_phase("LIVE") == stream.updates
    assert not stream.notices("BEHIND")
    assert all(abs(r.time_ns - time.time_ns()) < 60e9 for r in stream.responses)


def test_a_member_that_hangs_is_told_of_before_it_is_given_up(module_feed, members, topic, symbol):
    stream = members[0].subscribe(symbols=[symbol])
    members[1].pause()
    try:
        sent = module_feed.trades(topic, [symbol], partition=1)
        late_at = time.monotonic() + MAX_LAG + 0.5
        assert "does not answer" in stream.notice("SOURCE_DOWN").message
        assert members[1].address in stream.notice("SOURCE_DOWN").message
        time.sleep(max(late_at - time.monotonic(), 0))
    finally:
        members[1].resume()
    assert_exactly(stream.take(1), sent)
    assert stream.in_phase("REPLAY") == stream.updates
    stream.notice("SOURCE_UP")
    stream.notice("CAUGHT_UP")


def test_rows_that_waited_for_a_new_owner_are_not_called_live(feed, serve):
    topic = feed.create("equity.tbbo", 2)
    flags = "--group", feed.name, "--session-timeout", "6s", "--max-lag", f"{MAX_LAG}s"
    members = [serve(*flags, ready=False) for _ in range(2)]
    settle(members, 2)
    ours, theirs = (owner(members, topic, partition) for partition in range(2))
    stream = ours.subscribe(symbols=["A"], conflate_interval=timedelta(seconds=0.1))
    feed.trades(topic, ["A"], partition=1)
    stream.take(1)
    theirs.kill()
    sent = feed.trades(topic, ["A"], partition=1)
    assert_exactly(stream.take(2)[1:], sent)
    assert stream.in_phase("REPLAY") == stream.updates[1:]
    stream.notice("CAUGHT_UP")


def test_max_delay_makes_a_client_slow_however_little_waits(module_feed, members, topic, symbol):
    how = {"max_delay": timedelta(seconds=0.2), "on_slow": pb.ON_SLOW_DISCONNECT}
    stream = members[0].subscribe(small_window=True, symbols=[symbol], **how)
    assert stream.responses[0].applied == ["max_delay"]

    def is_behind():  # 20 kB at a time is far from the outbox's 8 MiB.
        module_feed.trades(topic, [symbol], padding=20_000, partition=0)
        return members[0].metric("tickgate_streams_behind")

    wait_until(is_behind, "the stream to count as slow", seconds=30)
    assert stream.end() == StatusCode.RESOURCE_EXHAUSTED
    assert "max_delay" in stream.details


def test_a_group_conflates_a_split_key_once(module_feed, members, topic, symbol):
    interval = 0.5
    stream = members[0].subscribe(symbols=[symbol], conflate_interval=timedelta(seconds=interval))
    sent = []
    for n in range(100):
        sent += module_feed.trades(topic, [symbol], partition=n % 2)
        time.sleep(0.02)
    final = sent[-1].partition, sent[-1].offset
    stream.until(lambda: final in [(u.partition, u.offset) for u in stream.updates], "the last")
    over = time.monotonic() + 3 * interval
    stream.until(lambda: time.monotonic() > over, "two more ticks")
    assert len(sent) / 2 < sum(1 + update.skipped for update in stream.updates) <= len(sent)
    times = [response.time_ns / 1e9 for response in stream.responses for _ in response.updates]
    assert len(times) <= 2 + (times[-1] - times[0]) / interval
    assert (stream.updates[-1].partition, stream.updates[-1].offset) == final
