"""Requests to a gateway that holds many rows: what they cost, and whom they hold up."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from tickgate.v1 import market_data_pb2 as pb

from bench import calls
from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import SYMBOLS, Bench
from bench.processes import Gateway, Load
from bench.registry import Figure, Sample, benchmark
from tests.support import run_tickgate

_SIZES = {"small": 100_000, "large": 1_000_000}
_LIVE_RATE = 5_000
_LONGEST_SECONDS = 300
_PROBE_PAUSE_SECONDS = 0.05
_HOLD = "tickgate_lane_longest_hold_seconds"


def _filled(bench: Bench, rows: int) -> tuple[Gateway, Load]:
    """A gateway with that many rows on one topic, and their producer."""
    topic = bench.topic(f"rows{rows}.tbbo")
    gateway = bench.gateway([topic])
    load = bench.load(topic, symbols=rows)
    load.fill(rows)
    gateway.wait_consumed(rows)
    return gateway, load


def _micros_per_call(gateway: Gateway, symbols: Sequence[str], until: int) -> float:
    meter = Meter(gateway)
    for symbol in symbols:
        calls.seconds_to_notice(gateway, symbol, until)
    return meter.micros_per(gateway, len(symbols))


@benchmark(
    "unknown",
    Figure(
        "ratio",
        "Subscribing to an unknown symbol among 300,000: CPU against a known one",
        "times",
        at_most=5,
    ),
    Figure("unknown_us", "Gateway's CPU for an unknown one", "µs"),
    Figure("known_us", "For a known one", "µs"),
)
def unknown(bench: Bench) -> Iterator[Sample]:
    gateway, _ = _filled(bench, bench.scaled(300_000))
    known = calls.first_symbols(gateway, bench.scaled(200))
    _micros_per_call(gateway, known, pb.NOTICE_KIND_SUBSCRIBED)  # Warms up.
    for run in range(bench.runs):
        # Each has a near match, and is asked for only once.
        misspelt = [f"{symbol}{run}" for symbol in known]
        known_us = _micros_per_call(gateway, known, pb.NOTICE_KIND_SUBSCRIBED)
        unknown_us = _micros_per_call(gateway, misspelt, pb.NOTICE_KIND_UNKNOWN_SYMBOL)
        yield {"ratio": unknown_us / known_us, "unknown_us": unknown_us, "known_us": known_us}


def _list_symbols(gateway: Gateway) -> int:
    """Runs `tickgate symbols`, and counts them."""
    done = run_tickgate("symbols", "--json", "--gateway", gateway.address, seconds=_LONGEST_SECONDS)
    if done.returncode:
        raise BenchError(f"tickgate symbols failed: {done.stderr.strip()}")
    return done.stdout.count("\n")


def _listing_ms(gateway: Gateway, times: int) -> float:
    rows = gateway.status().totals.rows
    meter = Meter(gateway)
    for _ in range(times):
        if (listed := _list_symbols(gateway)) != rows:
            raise BenchError(f"{listed} of {rows} symbols were listed")
    return meter.micros_per(gateway, times) / 1e3


@benchmark(
    "listing",
    Figure("ratio", "`tickgate symbols`, a million rows against 100,000: CPU", "times", at_most=12),
    Figure("small_ms", "Gateway's CPU for 100,000", "ms"),
    Figure("large_ms", "For a million", "ms"),
)
def listing(bench: Bench) -> Iterator[Sample]:
    small, large = (_filled(bench, bench.scaled(rows))[0] for rows in _SIZES.values())
    for _ in range(bench.runs):
        small_ms, large_ms = _listing_ms(small, times=5), _listing_ms(large, times=1)
        yield {"ratio": large_ms / small_ms, "small_ms": small_ms, "large_ms": large_ms}


def _subscribe_ms(gateway: Gateway, symbol: str, done: Callable[[], bool]) -> list[float]:
    """Times one Subscribe after another."""
    times: list[float] = []
    while not (times and done()):
        time.sleep(_PROBE_PAUSE_SECONDS)
        times.append(1e3 * calls.seconds_to_notice(gateway, symbol, pb.NOTICE_KIND_SUBSCRIBED))
    return times


def _after(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end


@benchmark(
    "snapshots",
    Figure(
        "subscribe_ratio",
        "During 16 snapshots of a million rows: another client's mean time to subscribe",
        "times",
        at_most=3,
    ),
    Figure("longest_with_ms", "Its longest with them", "ms"),
    Figure("longest_without_ms", "Its longest without them", "ms"),
    Figure(
        "live_ratio", "A live client's p99 during the snapshots, against none", "times", at_most=3
    ),
    Figure("live_with_ms", "Its p99 with them", "ms"),
    Figure("live_without_ms", "Its p99 without them", "ms"),
    Figure("unavailable", "Snapshots that ended with `UNAVAILABLE`", "", at_most=0),
    Figure("seconds", "Until the last had ended", "s"),
)
def snapshots(bench: Bench) -> Iterator[Sample]:
    rows, rate = bench.scaled(_SIZES["large"]), bench.scaled(_LIVE_RATE)
    gateway, load = _filled(bench, rows)
    (symbol,) = calls.first_symbols(gateway, 1)
    live = bench.clients(load, gateway)
    bench.warm_up(load, _LIVE_RATE, live)
    with calls.background_process() as readers:
        for _ in range(bench.runs):
            with load.sending(rate):
                calm_ms = _subscribe_ms(gateway, symbol, _after(bench.seconds(6)))
            calm = live.report(load.sent)
            with load.sending(rate, _LONGEST_SECONDS):
                start = time.monotonic()
                reading = readers.submit(calls.snapshots_together, gateway.address, 16)
                disturbed_ms = _subscribe_ms(gateway, symbol, reading.done)
                seconds = time.monotonic() - start
            disturbed = live.report(load.sent)
            if set(counts := reading.result()) - {0, rows}:
                raise BenchError(f"snapshots of {rows} rows had {counts}")
            yield {
                "subscribe_ratio": statistics.mean(disturbed_ms) / statistics.mean(calm_ms),
                "longest_with_ms": max(disturbed_ms),
                "longest_without_ms": max(calm_ms),
                "live_ratio": disturbed.p99_ns / calm.p99_ns,
                "live_with_ms": disturbed.p99_ms,
                "live_without_ms": calm.p99_ms,
                "unavailable": counts.count(0),
                "seconds": seconds,
            }


def _tried(totals: pb.Totals) -> int:
    """Checkpoints. One that a busy machine did not write in time has still read the rows."""
    return totals.checkpoints + totals.checkpoint_failures


def _holds_at(bench: Bench, rows: int) -> Sample:
    """Does all that touches every row, at once. It has no `hold_ms` if there is no such gauge."""
    rate = bench.scaled(_LIVE_RATE)
    with bench.scope(), calls.background_process() as reader:
        topics = [bench.topic("tbbo"), bench.topic("futures.tbbo")]
        state = "--state-dir", bench.path("state"), "--checkpoint-interval", "1s"
        gateway = bench.gateway(topics, "--lanes", 1, "--max-rows", rows, *state)
        # Every record of this one has a new key, so that rows are evicted throughout.
        inventor = bench.load(topics[0], symbols=rows + rate * _LONGEST_SECONDS)
        inventor.fill(rows)
        gateway.wait_consumed(rows)
        ticks = bench.load(topics[1], symbols=bench.scaled(SYMBOLS) // 10)
        live = bench.clients(ticks, gateway)
        bench.warm_up(ticks, _LIVE_RATE, live)

        before = gateway.status().totals
        holds: list[float] = []

        def note_holds() -> None:
            holds.extend(seconds for _, seconds in gateway.metrics().series(_HOLD))

        def evicted_and_checkpointed() -> bool:
            now = gateway.status().totals
            return now.rows_evicted > before.rows_evicted and _tried(now) > _tried(before)

        note_holds()
        with inventor.sending(rate, _LONGEST_SECONDS), ticks.sending(rate, _LONGEST_SECONDS):
            done, overdue = _after(bench.seconds(10)), _after(_LONGEST_SECONDS / 2)
            while not (done() and evicted_and_checkpointed()):
                if overdue():
                    raise BenchError("the gateway took no checkpoint, or evicted no row")
                snapshot = reader.submit(calls.snapshot_rows, gateway.address)
                calls.seconds_to_notice(gateway, "AAAA0", pb.NOTICE_KIND_UNKNOWN_SYMBOL)
                if min(_list_symbols(gateway), snapshot.result()) < rows // 2:
                    raise BenchError("a listing or a snapshot lacked most rows")
                note_holds()
        sample = {"p99_ms": live.report(ticks.sent).p99_ms}
        return sample | ({"hold_ms": 1e3 * max(holds)} if holds else {})


@benchmark(
    "holds",
    Figure(
        "ratio",
        "Longest hold of a lane's mutex, a million rows against 100,000",
        "times",
        at_most=3,
    ),
    Figure("small_hold_ms", "With 100,000 rows", "ms"),
    Figure("large_hold_ms", "With a million", "ms"),
    Figure("small_p99_ms", "A live client's p99 meanwhile, with 100,000 rows", "ms"),
    Figure("large_p99_ms", "With a million", "ms"),
)
def holds(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        sample = {
            f"{size}_{key}": value
            for size, rows in _SIZES.items()
            for key, value in _holds_at(bench, bench.scaled(rows)).items()
        }
        if "small_hold_ms" in sample:
            sample["ratio"] = sample["large_hold_ms"] / sample["small_hold_ms"]
        yield sample
