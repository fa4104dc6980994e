"""Many clients at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import SYMBOLS, Bench
from bench.processes import MAX_P99_MS
from bench.registry import Figure, Sample, benchmark

# Records a second, each a quarter above the last.
LADDER = [int(round(1000 * 1.25**step, -2)) for step in range(32)]
_FIRST_RUNG = 11
_STEP_SECONDS = 2
_HIGHEST = f"Highest input rate with p99 within {MAX_P99_MS} ms"


@dataclass(frozen=True)
class Step:
    rate: int
    per_cpu_second: float


def highest(attempt: Callable[[int], Step | None], rung: int) -> Step:
    """The highest rate on the ladder that counts, searched for from `rung`.

    The climb ends at two failures in a row, so that one hiccup of the machine does not end it.
    """
    best, failures = None, 0
    for rate in LADDER[rung:]:
        step = attempt(rate)
        best, failures = step or best, 0 if step else failures + 1
        if failures == 2:
            break
    best = best or next(filter(None, map(attempt, reversed(LADDER[:rung]))), None)
    if best is None:
        raise BenchError(f"not even {LADDER[0]} records a second were carried in time")
    return best


def _best_step(bench: Bench, kind: str, rung: int) -> Step:
    with bench.scope():
        topic = bench.topic()
        gateway = bench.gateway([topic])
        load = bench.load(topic)
        raw, light = kind == "raw", kind != "stock"
        clients = bench.clients(load, gateway, clients=bench.scaled(100), raw=raw, light=light)

        def attempt(rate: int) -> Step | None:
            meter = Meter(gateway)
            (report,) = bench.drive(load, rate, _STEP_SECONDS, clients)
            step = Step(rate, report.deliveries / meter.seconds(gateway))
            counts = rate <= LADDER[_FIRST_RUNG] if bench.quick else report.counts
            print(f"  {kind} at {rate:,}/s: p99 {report.p99_ms:.1f} ms, {report.behind} BEHIND")
            return step if counts else None

        bench.warm_up(load, LADDER[rung], clients)
        return highest(attempt, rung)


@benchmark(
    "fanout",
    Figure(
        "typed_millions", "Every record to 100 clients: typed deliveries per CPU-second", "million"
    ),
    Figure("raw_millions", "Raw deliveries per CPU-second", "million"),
    Figure("typed_rate", f"{_HIGHEST}, typed", "/s"),
    Figure("raw_rate", f"{_HIGHEST}, raw", "/s"),
    Figure("stock_rate", f"{_HIGHEST}, typed to stock C++ clients", "/s"),
)
def fanout(bench: Bench) -> Iterator[Sample]:
    rungs = dict.fromkeys(("typed", "raw", "stock"), _FIRST_RUNG)
    for _ in range(bench.runs):
        sample: Sample = {}
        for kind, rung in rungs.items():
            step = _best_step(bench, kind, rung)
            rungs[kind] = LADDER.index(step.rate)
            sample[f"{kind}_rate"] = step.rate
            sample[f"{kind}_millions"] = step.per_cpu_second / 1e6
        yield sample


def _many(bench: Bench, light: bool) -> Sample:
    rate, streams = 20_000, bench.scaled(1000)
    with bench.scope():
        topic = bench.topic()
        gateway = bench.gateway([topic])
        load = bench.load(topic)
        load.fill(SYMBOLS)
        gateway.wait_consumed(load.sent)
        without_streams = gateway.rss()
        clients = bench.clients(load, gateway, clients=streams, pick=20, light=light)
        stream_kib = (gateway.rss() - without_streams) / streams / 1024
        bench.warm_up(load, rate, clients)

        responses = gateway.status().totals.responses_sent
        meter = Meter(gateway, clients)
        (report,) = bench.drive(load, rate, 6, clients)
        percent, seconds = meter.percent_of_core(gateway), meter.seconds(gateway)
        clients_percent = meter.percent_of_core(clients)
        responses = gateway.status().totals.responses_sent - responses
        return {
            "p50_ms": report.p50_ns / 1e6,
            "p99_ms": report.p99_ms,
            "behind": report.behind,
            "peak_mib": gateway.peak_mib(),
            "percent": percent,
            "clients_percent": clients_percent,
            "response_us": seconds * 1e6 / responses,
            "stream_kib": stream_kib,
            "deliveries": report.deliveries,
            "responses": responses,
        }


@benchmark(
    "many",
    Figure("p99_ms", "1,000 clients of 20 symbols at 20,000/s: p99", "ms", at_most=MAX_P99_MS),
    Figure("p50_ms", "Its median", "ms"),
    Figure("behind", "`BEHIND` notices", "", at_most=0),
    Figure("peak_mib", "Peak memory", "MiB", at_most=512),
    Figure("percent", "Gateway's CPU", "% of a core"),
    Figure("clients_percent", "Clients' CPU", "% of a core"),
    Figure("response_us", "Gateway's CPU per response, ingest included", "µs"),
    Figure("stream_kib", "Memory per stream and its connection", "KiB"),
    Figure("stock_p99_ms", "1,000 stock C++ clients at 20,000/s: p99", "ms", at_most=MAX_P99_MS),
    Figure("stock_behind", "`BEHIND` notices to the stock clients", "", at_most=0),
    Figure("stock_clients_percent", "Their CPU", "% of a core"),
)
def many(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        sample = _many(bench, light=True)
        yield sample | {f"stock_{key}": value for key, value in _many(bench, light=False).items()}
