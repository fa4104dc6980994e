"""Readers that are slow, gateways that are late, and clocks that are wrong."""

import threading
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import tickgate
from tickgate import _client, _clock
from tickgate._subscription import Subscription

from tests.python.helpers import rows, take, take_rows
from tests.support import DEADLINE, assert_exactly, option, wait_until

pytestmark = pytest.mark.filterwarnings("error::tickgate.StaleWarning")


def becomes(stream, state):
    wait_until(lambda: stream.state == state, f"the state {state}")


def received(stream, count):
    """Waits until the client holds that many unread updates."""

    def held():
        batches = stream._receiver.inbox.batches.copy()
        return sum(b.left + sum(piece.rows for piece in b.columns) for b in batches)

    wait_until(lambda: held() == count, f"{count} updates to arrive")


@contextmanager
def pouring(feed, topic, symbols):
    """Writes 2,000 trades a second. The list of records is complete after the block."""
    sent, stop = [], threading.Event()

    def write():
        producer, started = feed.producer(), time.monotonic()
        while not stop.wait(0.01) and (seconds := time.monotonic() - started) < DEADLINE:
            due = range(len(sent), int(2000 * seconds))
            names = [symbols[n % len(symbols)] for n in due]
            sent.extend(feed.trades(topic, names, producer=producer))

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield sent
        finally:
            stop.set()
        writing.result()


@pytest.mark.filterwarnings("ignore::tickgate.UnknownSymbolWarning")
def test_a_slow_reader_that_conflates_stays_within_ten_seconds(md, shared_feed, tbbo):
    symbols = [f"SLOW{n}" for n in range(100)]
    stream = md.subscribe(tbbo, symbols, on_slow="conflate")
    got, states, latest = [], set(), 0
    with pouring(shared_feed, tbbo, symbols) as sent, pytest.warns(tickgate.StaleWarning):
        # Without conflation it would be over 11 s late by the end.
        for update in stream.updates(duration=15):
            time.sleep(0.002)
            got.append(update)
            states.add(stream.state)
            latest = max(latest, time.time() - update.kafka_time_ns / 1e9)
    assert latest < 10
    assert "late" in states

    # Every record is accounted for, once and in order, whoever conflated it.
    owed = len(sent) - sum(1 + update.skipped for update in got)
    with warnings.catch_warnings(action="ignore", category=tickgate.StaleWarning):
        while owed > 0:
            got += take(stream, 1)
            owed -= 1 + got[-1].skipped
    places = {(r.partition, r.offset): r for r in sent}
    assert_exactly(got, [places[u.partition, u.offset] for u in got])
    counts = Counter()
    for update in got:
        counts[update.symbol] += 1 + update.skipped
    assert counts == Counter(record.key for record in sent)


def test_a_cursor_inside_what_was_conflated_is_exact(md, shared_feed, tbbo, symbol):
    symbols = [symbol(), symbol(), symbol()]
    stream = md.subscribe(tbbo, symbols, on_slow="conflate", max_delay=1)
    sent = shared_feed.trades(tbbo, symbols, each=4, partition=0)
    received(stream, 12)
    becomes(stream, "late")
    with pytest.warns(tickgate.StaleWarning, match="max_delay=1 s late.*skipping"):
        [first] = take(stream, 1)
    assert (first.offset, first.skipped, stream.state) == (sent[-3].offset, 3, "late")
    with md.subscribe(tbbo, symbols, resume=stream.cursor) as resumed:
        assert_exactly(take(resumed, 2), sent[-2:])
    assert_exactly(take(stream, 2), sent[-2:])
    becomes(stream, "live")


@pytest.mark.filterwarnings("ignore::tickgate.UnknownSymbolWarning")
def test_updates_and_frames_are_conflated_alike_and_keep_a_tombstone(md, shared_feed):
    topic = shared_feed.topic("options.snaps_1s")
    streams = [
        md.subscribe(topic, "LATE", on_slow="conflate", max_delay=1, format=form)
        for form in ("typed", "columns")
    ]
    call, put = (option("LATE", "2035-01-19", side, 100) for side in "CP")
    payloads = [call, put, None, "not JSON", call, call]
    sent = shared_feed.send_all(topic, [("LATE", payload) for payload in payloads])
    for stream in streams:
        received(stream, len(sent))
        becomes(stream, "late")
    due = [(sent[n].offset, skipped) for n, skipped in [(1, 0), (2, 0), (3, 0), (5, 2)]]
    with pytest.warns(tickgate.StaleWarning):
        assert [(u.offset, u.skipped) for u in take(streams[0], 4)] == due
    with pytest.warns(tickgate.StaleWarning):
        assert [(r.offset, r.skipped) for r in rows(take_rows(streams[1], 4))] == due
    later = shared_feed.send(topic, "LATE", put)
    with md.subscribe(topic, "LATE", resume=streams[1].cursor) as resumed:
        assert_exactly(take(resumed, 1), [later])


def test_a_late_reader_is_told_in_the_middle_of_a_response(md, shared_feed, tbbo, symbol):
    name = symbol()
    stream = md.subscribe(tbbo, name, max_delay=1)
    sent = shared_feed.trades(tbbo, [name], each=50)
    received(stream, 50)
    updates = iter(stream.updates(duration=DEADLINE))
    with pytest.warns(tickgate.StaleWarning, match="max_delay=1 s late") as told:
        got = [next(updates)]
        becomes(stream, "late")
        assert stream.delay > 1
        got += (next(updates) for _ in sent[1:])
    assert len(told) == 1
    assert_exactly(got, sent)
    becomes(stream, "live")
    assert stream.delay < 1


def test_a_late_reader_that_asked_for_it_is_disconnected(md, gateway, shared_feed, tbbo, symbol):
    name = symbol()
    stream = md.subscribe(tbbo, name, on_slow="disconnect", max_delay=1)
    sent = shared_feed.trades(tbbo, [name], each=3)
    received(stream, 3)
    becomes(stream, "late")
    for _ in range(2):
        with pytest.raises(tickgate.LimitError, match="max_delay"):
            take(stream, 1)
    assert stream.state == "failed"
    gateway.wait_for_metric("tickgate_streams", 0)
    with md.subscribe(tbbo, name, resume=stream.cursor) as resumed:
        assert_exactly(take(resumed, 3), sent)


def test_a_replay_and_a_wait_between_frames_are_not_slowness(md, shared_feed, tbbo, symbol):
    name = symbol()
    spaced = md.subscribe(tbbo, name, on_slow="conflate", max_delay=0.2, format="columns")
    sent = shared_feed.trades(tbbo, [name], each=3)
    replay = md.subscribe(tbbo, name, start="-1h", end="now", on_slow="conflate", max_delay=0.2)
    received(spaced, 3)
    wait_until(lambda: min(replay.delay, spaced.delay) > 0.4, "the updates to wait")
    assert_exactly(take(replay, 3), sent)
    assert_exactly(rows(next(spaced.frames(every=DEADLINE))), sent)


def test_the_lag_of_a_gateway_shows_and_disconnects_nobody(feed, serve):
    topic = feed.create(partitions=1)
    feed.trades(topic, ["AAPL"])
    gateway = serve("--max-lag", "1s")
    with tickgate.connect(gateway.address, silence=DEADLINE) as md:
        stream = md.subscribe(topic, "AAPL", on_slow="disconnect", max_delay=1)
        gateway.pause()
        sent = feed.trades(topic, ["AAPL"], each=3)
        time.sleep(1.5)
        gateway.resume()
        received(stream, 3)
        assert stream.state in ("replaying", "late")
        becomes(stream, "late")
        with pytest.warns(tickgate.StaleWarning):
            assert_exactly(take(stream, 3), sent)
        becomes(stream, "live")


def test_only_an_explicit_max_delay_fails_on_an_older_gateway(md, tbbo, symbol, monkeypatch):
    check = Subscription._check_first

    def as_released(subscription, response):
        response.ClearField("applied")
        response.ClearField("time_ns")
        check(subscription, response)

    monkeypatch.setattr(Subscription, "_check_first", as_released)
    name = symbol()
    with pytest.raises(tickgate.Error, match="too old to honour max_delay"):
        md.subscribe(tbbo, name, max_delay=5)
    with md.subscribe(tbbo, name, on_slow="conflate", start=1e9, end="now") as stream:
        assert len(list(stream)) == 1


@pytest.mark.parametrize("ahead", [3, -3])
def test_a_wrong_clock_here_changes_no_answer(ahead, md, shared_feed, tbbo, symbol, monkeypatch):
    wrong = SimpleNamespace(
        time_ns=lambda: time.time_ns() + ahead * 10**9, monotonic_ns=time.monotonic_ns
    )
    for module in _client, _clock:
        monkeypatch.setattr(module, "time", wrong)
    name = symbol()
    live = md.subscribe(tbbo, name, max_delay=2)
    sent = shared_feed.trades(tbbo, [name], each=3, time=time.time() - 1)
    assert_exactly(take(live, 3), sent)
    assert live.state == "live" and live.delay < 2
    assert_exactly(rows(md.history(tbbo, name, start="-1m", end="now")), sent)
    assert_exactly(list(md.subscribe(tbbo, name, start="-1m", end="now")), sent)


def lateness(*responses):
    """Of the last of these (gateway's time, time of arrival) pairs."""
    clock = _clock.GatewayClock()
    return [at - clock.local(round(stamp * 1e9), at, *how) for stamp, at, *how in responses][-1]


@pytest.mark.parametrize(
    ("responses", "late"),
    [
        ([(9000, 50), (9001, 51)], 0),
        ([(9000, 50), (9001, 58)], 7),
        ([(9000, 52), (9003, 53), (9004, 58)], 4),  # The first was not the quickest.
        ([(9000, 50), (9031, 51), (9032, 52)], 0),  # Its clock is set ahead.
        ([(9000, 50), (8971, 51), (8972, 52)], 0),  # And back.
        ([(9000, 50), (9004, 60), (9002, 61)], 9),  # A backlog need not be in order of time.
        ([(9000 + n * 0.9999, 50 + n) for n in range(0, 86_400, 10)], 0),  # It runs slow.
        ([(9000, 50, True), (8996, 50)], 4),  # A notice has overtaken them.
        ([(0, 50), (0, 58)], 0),  # It gives no times.
    ],
)
def test_lateness_does_not_depend_on_the_clocks(responses, late):
    assert lateness(*responses) == pytest.approx(late, abs=0.01)
