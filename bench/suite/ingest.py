"""What a record costs, beside a bare consumer that reads the same records at the same time."""

import time
from collections.abc import Iterator

from bench.cpu import Meter
from bench.harness import SYMBOLS, Bench
from bench.processes import MAX_P99_MS
from bench.registry import Figure, Sample, benchmark

RATE = 110_000
PARTITIONS = 50
LINGER_MS = 20
STANDARD_TOPICS = (
    *(
        f"{market}.{kind}"
        for market in ("equity", "futures")
        for kind in ("tbbo", "bars_1s", "bars_1m", "bars_1d")
    ),
    "equity.imbalance",
    "options.snaps_1s",
    "signals.khawk.quant_features",
)


def _beside_bare(bench: Bench, records: int, with_client: bool) -> Sample:
    topic = bench.topic(partitions=PARTITIONS)
    gateway = bench.gateway([topic])
    load = bench.load(topic, linger_ms=LINGER_MS)
    bare = bench.bare_consumer(load)
    receivers = [bare, bench.clients(load, gateway)] if with_client else [bare]
    bench.warm_up(load, RATE, *receivers)
    gateway.wait_consumed(load.sent)

    records = bench.scaled(records // 4 if bench.quick else records)
    meter = Meter(gateway, bare)
    rate = load.send(bench.scaled(RATE), records)
    reports = [each.report(load.sent) for each in receivers]
    gateway.wait_consumed(load.sent)
    gateway_us, bare_us = meter.micros_per(gateway, records), meter.micros_per(bare, records)
    sample = {
        "ratio": gateway_us / bare_us,
        "gateway_us": gateway_us,
        "bare_us": bare_us,
        "rate": rate,
        "peak_mib": gateway.peak_mib(),
        "payload_bytes": load.payload_bytes / load.sent,
    }
    if with_client:
        sample |= {
            "bare_p99_ms": reports[0].p99_ms,
            "p99_ms": reports[-1].p99_ms,
            "behind": reports[-1].behind,
        }
    return sample


@benchmark(
    "ingest",
    Figure("ratio", "No subscriber: CPU per record, against a bare consumer", "times", at_most=1.5),
    Figure("gateway_us", "Gateway's CPU per record", "µs"),
    Figure("bare_us", "Bare consumer's CPU per record", "µs"),
)
def ingest(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        with bench.scope():
            yield _beside_bare(bench, 500_000, with_client=False)


@benchmark(
    "typed",
    Figure(
        "ratio", "One typed client: CPU per record, against a bare consumer", "times", at_most=1.45
    ),
    Figure("gateway_us", "Gateway's CPU per record", "µs"),
    Figure("bare_us", "Bare consumer's CPU per record", "µs"),
    Figure("rate", "Rate at which 2 million records were produced", "/s", at_least=100_000),
    Figure("p99_ms", "Client's p99", "ms", at_most=MAX_P99_MS),
    Figure("bare_p99_ms", "Bare consumer's p99", "ms"),
    Figure("behind", "`BEHIND` notices", "", at_most=0),
    Figure("peak_mib", "Peak memory", "MiB", at_most=512),
    Figure("payload_bytes", "Mean payload", "bytes"),
)
def typed(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        with bench.scope():
            yield _beside_bare(bench, 2_000_000, with_client=True)


def _cost_at_size(bench: Bench, symbols: int, idle_streams: int) -> tuple[float, float]:
    """CPU per record and peak memory, with a row for every symbol."""
    with bench.scope():
        topic = bench.topic()
        gateway = bench.gateway([topic])
        load = bench.load(topic, symbols=symbols)
        load.fill(symbols)
        gateway.wait_consumed(load.sent)
        idle = bench.clients(load, gateway, clients=idle_streams, pick=20, quiet=True)
        client = bench.clients(load, gateway)
        bench.warm_up(load, RATE, client)
        meter = Meter(gateway)
        report, _ = bench.drive(load, RATE, 4, client, idle)
        return meter.micros_per(gateway, report.deliveries), gateway.peak_mib()


@benchmark(
    "growth",
    Figure("cpu_ratio", "Ten times the symbols, rows and idle streams: CPU", "times", at_most=1.3),
    Figure(
        "memory_ratio",
        "Ten times the symbols, rows and idle streams: peak memory",
        "times",
        at_most=10,
    ),
    Figure("small_us", "CPU per record with 10,000 symbols and 100 idle streams", "µs"),
    Figure("large_us", "CPU per record with 100,000 symbols and 1,000 idle streams", "µs"),
)
def growth(bench: Bench) -> Iterator[Sample]:
    symbols, streams = bench.scaled(SYMBOLS), bench.scaled(100)
    for _ in range(bench.runs):
        small_us, small_mib = _cost_at_size(bench, symbols, streams)
        large_us, large_mib = _cost_at_size(bench, 10 * symbols, 10 * streams)
        yield {
            "cpu_ratio": large_us / small_us,
            "memory_ratio": large_mib / small_mib,
            "small_us": small_us,
            "large_us": large_us,
            "small_mib": small_mib,
            "large_mib": large_mib,
        }


@benchmark(
    "idle",
    Figure(
        "percent", "Idle, with 11 topics of 50 partitions and 100 clients", "% of a core", at_most=5
    ),
    Figure("mib", "Memory", "MiB"),
)
def idle(bench: Bench) -> Iterator[Sample]:
    topics = [bench.topic(name, bench.scaled(PARTITIONS)) for name in STANDARD_TOPICS]
    load = bench.load(topics[0])
    for _ in range(bench.runs):
        with bench.scope():
            gateway = bench.gateway(topics)
            clients = bench.clients(load, gateway, clients=bench.scaled(100), pick=20, topic="")
            time.sleep(bench.seconds(2))
            meter = Meter(gateway)
            time.sleep(bench.seconds(10))  # Long enough to hold each periodic task.
            percent = meter.percent_of_core(gateway)
            bench.drive(load, 10_000, 1, clients)  # The streams were idle, not dead.
            yield {"percent": percent, "mib": gateway.peak_mib()}
