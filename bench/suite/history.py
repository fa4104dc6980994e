"""Reading the past: from the history cache, against a scan, a plain snapshot and the release."""

import shutil
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from tickgate.v1 import market_data_pb2 as pb

from bench import cache, calls, symbol_frames
from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import CONTRACTS, Bench
from bench.processes import LONG_SECONDS, Gateway
from bench.registry import Figure, Sample, benchmark
from tools import release

# 3 million records then span a trading day. A prime, so that times do not compress unduly well.
_TICK_RATE = 127
_AGE_SECONDS = 3600  # Of the newest record, which is thus beyond the look-back.
_DEPTH = 200
_ROOT = "SPXW"
_FEW = 5  # Requests of a kind that takes long.


def _symbol(rank: int) -> str:
    """As Feed::Symbol in bench/tools/feed.cc, for the ranks that have four letters."""
    return "".join(ascii_uppercase[rank // 26**place % 26] for place in range(4))


def _ranks(bench: Bench, kind: int) -> range:
    """Each kind of request has its own symbols, so that none finds what another has just read."""
    count = _FEW if bench.quick else 20
    first = bench.scaled(100) + kind * count
    return range(first, first + count)


def _scanned(gateway: Gateway) -> int:
    return gateway.status().totals.replay_records_scanned


class _Past:
    """A topic of old records, and the state folder of a gateway that read them as they came."""

    def __init__(self, bench: Bench, state: Path, name: str, records: int, chain: bool) -> None:
        self._bench, self._state = bench, state
        self.topic = bench.topic(name, cache.PARTITIONS)
        self.load = bench.load(self.topic, chain=chain, symbols=cache.SYMBOLS)
        rate = CONTRACTS if chain else _TICK_RATE
        self.to_ns = (int(time.time()) - _AGE_SECONDS) * 10**9
        self.from_ns = self.to_ns - (records // rate + 1) * 10**9
        with bench.scope():
            gateway = bench.gateway([self.topic], *cache.flags(state))
            self.load.backdate(rate, records, self.from_ns)
            gateway.wait_consumed(records)
            cache.wait_filled(gateway, self.from_ns)

    def disk_bytes(self) -> int:
        return sum(file.stat().st_blocks * 512 for file in (self._state / "history").iterdir())

    @contextmanager
    def restarted(self) -> Iterator[Gateway]:
        """A new process on the state folder."""
        with self._bench.scope():
            gateway = self._bench.gateway([self.topic], *cache.flags(self._state))
            cache.wait_filled(gateway, self.from_ns)
            yield gateway

    @contextmanager
    def uncached(self, program: Path | None = None) -> Iterator[Gateway]:
        """A new gateway that knows nothing of the records."""
        with self._bench.scope():
            gateway = self._bench.gateway([self.topic], program=program)
            cache.wait_idle(gateway)
            if rows := gateway.status().totals.rows:
                raise BenchError(f"the look-back reached the records, and found {rows} rows")
            yield gateway

    def replay(self, gateway: Gateway, **selection: Any) -> tuple[float, int]:
        """The gateway's CPU in milliseconds for the whole span, and the updates that it sent."""
        with closing(self._bench.clients(self.load, first=0, **selection)) as client:
            meter = Meter(gateway)
            window = self.from_ns, self.to_ns
            client.ask("replay", gateway.address, *window, within_seconds=LONG_SECONDS)
            cpu_ms = 1e3 * meter.seconds(gateway)
            return cpu_ms, client.report(self.load.sent).deliveries

    def snapshots(self, symbols: Sequence[str], at: bool = False, depth: int = 0) -> list[Any]:
        """A request for each symbol. With `at`, their times are spread over the second half."""
        requests = []
        for nth, symbol in enumerate(symbols):
            request = pb.GetSnapshotRequest(topics=[self.topic], symbols=[symbol], depth=depth)
            if at:
                back_ns = (self.to_ns - self.from_ns) * (nth + 1) // (2 * len(symbols))
                request.at.FromNanoseconds(self.to_ns - back_ns)
            requests.append(request)
        return requests


@contextmanager
def _past(bench: Bench, name: str, records: int, chain: bool = False) -> Iterator[_Past]:
    state = bench.path("state")
    try:
        with bench.scope():
            yield _Past(bench, state, name, bench.scaled(records), chain)
    finally:
        shutil.rmtree(state, ignore_errors=True)


def _cached_symbols(bench: Bench, ticks: _Past, gateway: Gateway) -> Sample:
    scanned = _scanned(gateway)
    cpu_ms, rows = zip(*(ticks.replay(gateway, row=rank) for rank in _ranks(bench, 0)), strict=True)
    return {
        "cached_ms": statistics.mean(cpu_ms),
        "first_ms": cpu_ms[0],
        "rows": statistics.mean(rows),
        "row_us": 1e3 * sum(cpu_ms) / sum(rows),
        "cached_scanned": _scanned(gateway) - scanned,
    }


def _against_plain(
    gateway: Gateway, past: _Past, name: str, symbols: Sequence[str], rows: int, **how: Any
) -> Sample:
    """`rows` is what a plain snapshot of a symbol has."""
    plain = past.snapshots(symbols)
    calls.time_snapshots(gateway, plain[:1], rows)  # Warms the client up.
    plain_ms, plain_cpu_ms = calls.time_snapshots(gateway, plain, rows)
    scanned = _scanned(gateway)
    ms, cpu_ms = calls.time_snapshots(
        gateway, past.snapshots(symbols, **how), rows * how.get("depth", 1)
    )
    return {
        f"{name}_ratio": ms / plain_ms,
        f"{name}_ms": ms,
        f"{name}_cpu_ms": cpu_ms,
        f"{name}_plain_ms": plain_ms,
        f"{name}_plain_cpu_ms": plain_cpu_ms,
        f"{name}_scanned": _scanned(gateway) - scanned,
    }


def _frames(bench: Bench, ticks: _Past, gateway: Gateway) -> Sample:
    ends = bench.feed.end_offsets(ticks.topic, cache.PARTITIONS)
    symbols = [_symbol(rank) for rank in _ranks(bench, 3)[:_FEW]]
    wanted = [
        symbol_frames.Wanted(
            ticks.topic, row.symbol, ticks.from_ns / 1e9, row.partition, ends[row.partition]
        )
        for row in gateway.snapshot(topics=[ticks.topic], symbols=symbols).all()
    ]
    ours_ms, kafka_ms = symbol_frames.compare(gateway.address, bench.brokers, wanted)
    return {"frame_speedup": kafka_ms / ours_ms, "frame_ms": ours_ms, "frame_kafka_ms": kafka_ms}


def _read_ticks(bench: Bench, ticks: _Past) -> Sample:
    def replay_us(gateway: Gateway) -> float:
        cpu_ms, updates = ticks.replay(gateway)
        return 1e3 * cpu_ms / updates

    with ticks.restarted() as gateway:
        sample = _cached_symbols(bench, ticks, gateway)
        at, deep = ([_symbol(rank) for rank in _ranks(bench, kind)] for kind in (1, 2))
        sample |= _against_plain(gateway, ticks, "at", at, 1, at=True)
        sample |= _against_plain(gateway, ticks, "depth", deep, 1, depth=_DEPTH)
        sample |= _frames(bench, ticks, gateway)
        sample["ordered_cached_us"] = replay_us(gateway)
    with ticks.uncached() as gateway:
        sample["scan_ms"], _ = ticks.replay(gateway, row=_ranks(bench, 0)[0])
        sample["scan_scanned"] = _scanned(gateway)
    with ticks.uncached() as gateway:
        sample["ordered_us"] = replay_us(gateway)
    with ticks.uncached(release.binary()) as gateway:
        sample["unordered_us"] = replay_us(gateway)
    return sample | {
        "scan_ratio": sample["cached_ms"] / sample["scan_ms"],
        "first_ratio": sample["first_ms"] / sample["scan_ms"],
        "ordered_ratio": sample["ordered_us"] / sample["unordered_us"],
        "ordered_cached_ratio": sample["ordered_cached_us"] / sample["unordered_us"],
        "disk_ratio": ticks.disk_bytes() / ticks.load.payload_bytes,
    }


def _read_chain(chain: _Past) -> Sample:
    with chain.restarted() as gateway:
        sample = _against_plain(gateway, chain, "chain", [_ROOT] * _FEW, CONTRACTS, at=True)
    return sample | {"chain_disk_ratio": chain.disk_bytes() / chain.load.payload_bytes}


def _samples(bench: Bench, records: int) -> Iterator[Sample]:
    with (
        _past(bench, "tbbo", records) as ticks,
        _past(bench, "snaps_1s", records, chain=True) as chain,
    ):
        for _ in range(bench.runs):
            yield _read_ticks(bench, ticks) | _read_chain(chain)


def _snapshot_figures(name: str, label: str, at_most: int) -> tuple[Figure, ...]:
    return (
        Figure(f"{name}_ratio", f"{label}: time against a plain snapshot", "times", at_most),
        Figure(f"{name}_ms", "Its time", "ms"),
        Figure(f"{name}_scanned", "Kafka records scanned for it", "", at_most=0),
    )


def _figures(records: str) -> tuple[Figure, ...]:
    return (
        Figure(
            "scan_ratio",
            f"One symbol among {records} records, cached, after a restart: CPU against a scan",
            "times",
            at_most=1 / 50,
        ),
        Figure(
            "first_ratio",
            "The first request after a restart: CPU against a scan",
            "times",
            at_most=1 / 50,
        ),
        Figure("cached_ms", "Gateway's CPU from the cache", "ms"),
        Figure("scan_ms", "Gateway's CPU for the scan", "ms"),
        Figure("row_us", "Gateway's CPU per row from the cache", "µs"),
        *_snapshot_figures("at", "`at` for one symbol, cached", 3),
        *_snapshot_figures("depth", f"`depth` {_DEPTH} for one symbol, cached", 3),
        *_snapshot_figures("chain", f"`at` for {CONTRACTS:,} contracts, cached", 5),
        Figure(
            "disk_ratio", "The cache on disk against the payloads, tbbo", "times", at_most=1 / 3
        ),
        Figure(
            "chain_disk_ratio",
            "The cache on disk against the payloads, options",
            "times",
            at_most=1 / 3,
        ),
        Figure(
            "ordered_ratio",
            "An ordered replay of all symbols from Kafka: CPU against the release's unordered one",
            "times",
            at_most=1.5,
        ),
        Figure(
            "ordered_cached_ratio",
            "An ordered replay from the cache: CPU against the release's unordered one",
            "times",
            at_most=1.5,
        ),
        Figure("ordered_us", "Gateway's CPU per record of an ordered replay from Kafka", "µs"),
        Figure(
            "frame_speedup",
            "One symbol into a DataFrame, cached: speed against confluent-kafka on its partition",
            "times",
            at_least=10,
        ),
        Figure("frame_ms", "Its time with `history`", "ms"),
        Figure("frame_kafka_ms", "Its time with confluent-kafka", "ms"),
    )


@benchmark("history", *_figures("3 million"))
def history(bench: Bench) -> Iterator[Sample]:
    yield from _samples(bench, cache.RECORDS)


@benchmark(
    "history_large",
    *_figures("30 million"),
    Figure(
        "row_ratio", "One symbol's history: CPU per row against 3 million", "times", at_most=1.5
    ),
)
def history_large(bench: Bench) -> Iterator[Sample]:
    with _past(bench, "small.tbbo", cache.RECORDS) as small:
        for sample in _samples(bench, cache.LARGE_RECORDS):
            with small.restarted() as gateway:
                small_us = _cached_symbols(bench, small, gateway)["row_us"]
            yield sample | {"row_ratio": sample["row_us"] / small_us, "small_row_us": small_us}
