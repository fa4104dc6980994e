"""What keeping the history cache costs ingest, and live clients."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing

from bench import cache
from bench.cpu import Meter
from bench.harness import Bench
from bench.registry import Figure, Sample, benchmark
from bench.suite import ingest

_CALM_RATE = 20_000
_CALM_SECONDS = 10


class _Side:
    """A gateway with topics of its own, so that it is idle while the other side is measured."""

    def __init__(self, bench: Bench, name: str, earlier: int) -> None:
        self._bench, self._name = bench, name
        self.state = bench.path("state")
        busy, calm = (bench.topic(f"{name}.{n}.tbbo", cache.PARTITIONS) for n in ("busy", "calm"))
        flags = cache.flags(self.state) if name == "on" else ("--state-dir", self.state)
        self._gateway = bench.gateway([busy, calm], *flags)
        self._busy = bench.load(busy, symbols=cache.SYMBOLS, linger_ms=ingest.LINGER_MS)
        self._calm = bench.load(calm, symbols=cache.SYMBOLS)
        for load in self._busy, self._calm:
            load.fill(cache.SYMBOLS)
        self._first_ns = time.time_ns()
        self._busy.fill(earlier)
        self._settle()

    def measure(self) -> Sample:
        bench, gateway = self._bench, self._gateway
        records = bench.scaled(cache.RECORDS // 10 if bench.quick else cache.RECORDS)
        # A client of few symbols, so that nearly all of the CPU is ingest's.
        with closing(bench.clients(self._busy, gateway, pick=20)) as client:
            bench.warm_up(self._busy, ingest.RATE, client)
            self._settle()
            meter = Meter(gateway)
            rate = self._busy.send(bench.scaled(ingest.RATE), records)
            busy = client.report(self._busy.sent)
            self._settle()  # Work that the cache has put off counts too.
            record_us = meter.micros_per(gateway, records)
        with closing(bench.clients(self._calm, gateway)) as client:
            bench.warm_up(self._calm, _CALM_RATE, client)
            (calm,) = bench.drive(self._calm, _CALM_RATE, _CALM_SECONDS, client)
        self._settle()
        sample = {
            "us": record_us,
            "rate": rate,
            "busy_p99_ms": busy.p99_ms,
            "calm_p99_ms": calm.p99_ms,
            "behind": busy.behind + calm.behind,
        }
        return {f"{self._name}_{key}": value for key, value in sample.items()}

    def _settle(self) -> None:
        self._gateway.wait_consumed(self._busy.sent + self._calm.sent)
        if self._name == "on":
            cache.wait_filled(self._gateway, self._first_ns)
        else:
            cache.wait_idle(self._gateway)


def _samples(bench: Bench, earlier: int) -> Iterator[Sample]:
    with bench.scope():
        on, off = (_Side(bench, name, earlier) for name in ("on", "off"))
        for run in range(bench.runs):
            first, second = (on, off) if run % 2 else (off, on)
            sample = first.measure() | second.measure()
            yield sample | {
                f"{key}_ratio": sample[f"on_{key}"] / sample[f"off_{key}"]
                for key in ("us", "busy_p99_ms", "calm_p99_ms")
            }
    shutil.rmtree(on.state)


def _figures(label: str) -> tuple[Figure, ...]:
    return (
        Figure("us_ratio", f"{label}: CPU against no cache", "times", at_most=1.5),
        Figure("on_us", "Gateway's CPU per record with the cache", "µs"),
        Figure("off_us", "Without it", "µs"),
        Figure(
            "busy_p99_ms_ratio",
            f"A live client's p99 at {ingest.RATE:,}/s, against no cache",
            "times",
            at_most=1.2,
        ),
        Figure("on_busy_p99_ms", "Its p99 with the cache", "ms"),
        Figure(
            "calm_p99_ms_ratio",
            f"A live client's p99 at {_CALM_RATE:,}/s, against no cache",
            "times",
            at_most=1.2,
        ),
        Figure("on_calm_p99_ms", "Its p99 with the cache", "ms"),
        Figure("on_behind", "`BEHIND` notices with the cache", "", at_most=0),
    )


@benchmark("caching", *_figures("Ingest of 3 million records into the history cache"))
def caching(bench: Bench) -> Iterator[Sample]:
    yield from _samples(bench, earlier=0)


@benchmark("caching_large", *_figures("Ingest into a cache that holds 30 million"))
def caching_large(bench: Bench) -> Iterator[Sample]:
    yield from _samples(bench, bench.scaled(cache.LARGE_RECORDS))
