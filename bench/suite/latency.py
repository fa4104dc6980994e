"""From the time at which a record was due to its arrival at a client."""

import time
from collections.abc import Iterator

from bench.harness import CONTRACTS, Bench
from bench.processes import MAX_P99_MS, Report
from bench.registry import Figure, Sample, benchmark

RATES = (1_000, 5_000, 20_000, 50_000)
_TARGET_RATES = (1_000, 20_000)
_BUSY_RATE = 20_000
_MAX_P99_US = 1000 * MAX_P99_MS


def _curve(bench: Bench, side: str) -> Sample:
    """The two sides take turns, so that neither takes the other's core."""
    with bench.scope():
        topic = bench.topic()
        load = bench.load(topic, linger_ms=0)
        if side == "gateway":
            client = bench.clients(load, bench.gateway([topic]))
        else:
            client = bench.bare_consumer(load)
        bench.warm_up(load, _BUSY_RATE, client)
        sample: Sample = {}
        for rate in RATES:
            (report,) = bench.drive(load, rate, 4 if rate in _TARGET_RATES else 2, client)
            sample[f"{side}_p50_us_{rate}"] = report.p50_ns / 1e3
            sample[f"{side}_p99_us_{rate}"] = report.p99_ns / 1e3
            sample[f"{side}_behind_{rate}"] = report.behind
        return sample


def _figures(rate: int) -> Iterator[Figure]:
    for key, name, limit, most_us in ("p50", "median", 1.5, None), ("p99", "p99", 2, _MAX_P99_US):
        label = f"At {rate:,}/s: {name}, against a direct consumer"
        yield Figure(f"{key}_ratio_{rate}", label, "times", at_most=limit)
        yield Figure(
            f"gateway_{key}_us_{rate}", f"At {rate:,}/s: {name} through the gateway", "µs", most_us
        )
        yield Figure(f"added_{key}_us_{rate}", "Of which the gateway adds", "µs")
    yield Figure(f"gateway_behind_{rate}", "`BEHIND` notices", "", at_most=0)


@benchmark("latency", *(figure for rate in _TARGET_RATES for figure in _figures(rate)))
def latency(bench: Bench) -> Iterator[Sample]:
    for run in range(bench.runs):
        first, second = ("gateway", "direct") if run % 2 else ("direct", "gateway")
        sample = _curve(bench, first) | _curve(bench, second)
        for rate in RATES:
            for key in "p50", "p99":
                gateway, direct = (sample[f"{s}_{key}_us_{rate}"] for s in ("gateway", "direct"))
                sample[f"{key}_ratio_{rate}"] = gateway / direct
                sample[f"added_{key}_us_{rate}"] = gateway - direct
        yield sample


def _comparison(label: str) -> tuple[Figure, ...]:
    return (
        Figure("ratio", label, "times", at_most=2),
        Figure("with_ms", "Its p99 with them", "ms"),
        Figure("without_ms", "Its p99 without them", "ms"),
        Figure("behind", "Its `BEHIND` notices", "", at_most=0),
    )


def _compare(disturbed: Report, calm: Report) -> Sample:
    return {
        "ratio": disturbed.p99_ns / calm.p99_ns,
        "with_ms": disturbed.p99_ms,
        "without_ms": calm.p99_ms,
        "behind": disturbed.behind + calm.behind,
    }


@benchmark(
    "stall",
    *_comparison("A live client's p99 while 10 clients stall and 2 replay"),
    Figure("overflows", "Outboxes that overflowed meanwhile", ""),
)
def stall(bench: Bench) -> Iterator[Sample]:
    rate = bench.scaled(_BUSY_RATE)
    for _ in range(bench.runs):
        with bench.scope():
            topic = bench.topic()
            gateway = bench.gateway([topic])
            load = bench.load(topic)
            replayers = bench.clients(load, clients=2)
            from_ns = time.time_ns() - 10**9
            load.fill(bench.scaled(500_000))
            gateway.wait_consumed(history := load.sent)
            to_ns = time.time_ns()
            live = bench.clients(load, gateway)
            bench.warm_up(load, _BUSY_RATE, live)
            (calm,) = bench.drive(load, _BUSY_RATE, 4, live)

            # Raw updates are the larger, so these outboxes overflow within the window.
            stalled = bench.clients(load, gateway, clients=10, raw=True)
            stalled.ask("stall")
            load.start(rate, rate * bench.seconds(5))
            replays = 0
            while not load.has_answered():
                replayers.ask("replay", gateway.address, from_ns, to_ns)
                replayers.report(history)
                replays += 1
            load.wait()
            disturbed = live.report(load.sent)
            overflows = gateway.status().totals.overflows
            stalled.ask("read")
            stalled.report(load.sent)
            yield _compare(disturbed, calm) | {"replays": replays, "overflows": overflows}


@benchmark(
    "burst",
    *_comparison("A tbbo client's p99 while 12,762 contracts a second go to 50 filtered clients"),
)
def burst(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        with bench.scope():
            topics = [bench.topic("tbbo"), bench.topic("snaps_1s")]
            gateway = bench.gateway(topics)
            ticks, chain = bench.load(topics[0]), bench.load(topics[1], chain=True)
            live = bench.clients(ticks, gateway)
            filtered = bench.clients(chain, gateway, clients=bench.scaled(50), pick=20)
            chain.send(CONTRACTS, CONTRACTS)
            filtered.report(chain.sent)
            bench.warm_up(ticks, _BUSY_RATE, live)
            (calm,) = bench.drive(ticks, _BUSY_RATE, 4, live)
            with chain.sending(CONTRACTS):
                (disturbed,) = bench.drive(ticks, _BUSY_RATE, 4, live)
            chain_p99_ms = filtered.report(chain.sent).p99_ms
            yield _compare(disturbed, calm) | {"chain_p99_ms": chain_p99_ms}
