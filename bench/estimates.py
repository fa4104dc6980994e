"""What follows on paper from the measured costs."""

import math
from collections.abc import Mapping

from bench.harness import SYMBOLS
from bench.results import Result
from bench.table import markdown, number

CORES = 16
DEFAULT_LANES = 2  # On that many cores: see gateway/sizing.cc.
GOAL = 2_000_000
_STAGES = {
    "fetch": ("Fetch and decompress", "a thread per lane and broker"),
    "read": ("Copy into batches", "a thread per lane"),
    "decode": ("Decode and encode", "a thread per shard"),
    "release": ("Update rows, match and release", "one batch at a time per lane"),
    "rest": ("Writers, gRPC and the rest", "many threads"),
}
_SERIAL = ("fetch", "read", "release")


def _millions(cost_us: float, threads: float = 1) -> str:
    return f"{number(threads / cost_us)} million/s" if cost_us > 0 else ""


def _stage_costs(results: Mapping[str, Result]) -> dict[str, float]:
    """Microseconds per record.

    The shards' threads both decode and release. The gateway times each by the wall clock, which
    also runs while a thread waits for a core, so each is capped by what the threads' CPU allows.
    """

    def measured(stage: str) -> float:
        return results["shards"].median(f"{stage}_us")

    least_decode = results["decode"].median("tbbo_clean") / 1e3
    release = measured("release")
    if measured("shard") > least_decode:
        release = min(release, measured("shard") - least_decode)
    return {
        "fetch": measured("fetch"),
        "read": measured("read"),
        "decode": min(measured("shard_busy"), measured("shard")),
        "release": release,
        "rest": measured("write") + measured("other"),
        "total": measured("total"),
    }


def saturation(results: Mapping[str, Result]) -> str:
    cost = _stage_costs(results)
    rows = [
        (name, threads, f"{number(cost[stage])} µs", _millions(cost[stage]))
        for stage, (name, threads) in _STAGES.items()
    ]
    slowest = max(_SERIAL, key=cost.__getitem__)
    top_share = 1 / sum(1 / rank for rank in range(1, SYMBOLS + 1))
    limits = [
        (f"All {CORES} cores, at {number(cost['total'])} µs", _millions(cost["total"], CORES)),
        (
            f"The default {DEFAULT_LANES} lanes: {_STAGES[slowest][0].lower()}",
            _millions(cost[slowest], DEFAULT_LANES),
        ),
        (
            f"The busiest symbol, {top_share:.0%} of the feed, on one shard",
            _millions(cost["decode"] * top_share),
        ),
    ]
    lanes = math.ceil(GOAL * cost[slowest] / 1e6)
    return "\n\n".join(
        (
            markdown(("Stage", "Runs on", "Per record", "One thread carries"), rows),
            markdown(("Limit", "Records"), limits),
            f"The lowest limit decides. {GOAL:,} records a second need `--lanes {lanes}` or more.",
        )
    )


def sizing(results: Mapping[str, Result]) -> str:
    def median(name: str, key: str) -> float:
        return results[name].median(key)

    record_us = median("typed", "gateway_us")
    delivery_us = 1 / median("fanout", "typed_millions")
    response_us = median("many", "response_us")
    costs = [
        ("A record that no stream wants", f"{number(median('ingest', 'gateway_us'))} µs", "ingest"),
        ("A record that is wanted typed", f"{number(record_us)} µs", "typed"),
        ("A typed delivery, in large responses", f"{number(delivery_us)} µs", "fanout"),
        (
            "A raw delivery, likewise",
            f"{number(1 / median('fanout', 'raw_millions'))} µs",
            "fanout",
        ),
        ("A small response", f"{number(response_us)} µs", "many"),
        ("A row", f"{number(median('restart', 'row_bytes'))} bytes", "restart"),
        ("A stream and its connection", f"{number(median('many', 'stream_kib'))} KiB", "many"),
        ("A busy gateway with 10,000 rows", f"{number(median('typed', 'peak_mib'))} MiB", "typed"),
    ]
    records, deliveries, responses = 500_000, 5_000_000, 20_000
    cores = (records * record_us + deliveries * delivery_us + responses * response_us) / 1e6
    return "\n\n".join(
        (
            markdown(("What", "Costs", "From"), [(*row, f"`{name}`") for *row, name in costs]),
            f"For example, {records:,} typed records, {deliveries:,} deliveries and {responses:,} "
            f"responses a second come to {number(cores)} cores.",
        )
    )
