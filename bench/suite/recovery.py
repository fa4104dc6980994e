"""Getting back to live: reconnects, replays and restarts."""

import time
from collections.abc import Iterator

from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import PARTITIONS, SYMBOLS, Bench
from bench.processes import Gateway, Receivers
from bench.registry import Figure, Sample, benchmark

_AWAY_SECONDS = 2


def _rejoin(clients: Receivers, gateway: Gateway) -> None:
    clients.ask("connect", gateway.address)
    clients.ask("live")


@benchmark(
    "reconnect",
    Figure("up_s", "200 clients reconnect at once under 20,000/s: all live in", "s", at_most=10),
    Figure(
        "restart_s", "After a restart: all live, from the gateway's launch, in", "s", at_most=10
    ),
)
def reconnect(bench: Bench) -> Iterator[Sample]:
    rate = 20_000
    for _ in range(bench.runs):
        with bench.scope():
            topic = bench.topic()
            gateway = bench.gateway([topic])
            load = bench.load(topic, symbols=bench.scaled(SYMBOLS))
            clients = bench.clients(
                load, gateway, clients=bench.scaled(200), pick=20, resumable=True
            )
            bench.warm_up(load, rate, clients)
            with load.sending(bench.scaled(rate)):
                clients.ask("drop")
                time.sleep(bench.seconds(_AWAY_SECONDS))
                start = time.monotonic()
                _rejoin(clients, gateway)
                up_s = time.monotonic() - start

                clients.ask("drop")
                gateway.stop()
                time.sleep(bench.seconds(_AWAY_SECONDS))
                start = time.monotonic()
                gateway.start()
                _rejoin(clients, gateway)
                restart_s = time.monotonic() - start
            clients.report(load.sent)
            yield {"up_s": up_s, "restart_s": restart_s}


@benchmark(
    "replay",
    Figure(
        "ratio", "Replay of one symbol: CPU per record, against a bare consumer", "times", at_most=2
    ),
    Figure("gateway_us", "Gateway's CPU per record scanned", "µs"),
    Figure("bare_us", "Bare consumer's CPU per record", "µs"),
    Figure("scan_rate", "Records scanned", "/s"),
)
def replay(bench: Bench) -> Iterator[Sample]:
    # With one partition both sides read the very same records.
    topic = bench.topic(partitions=1)
    gateway = bench.gateway([topic])
    load = bench.load(topic)
    from_ns = time.time_ns() - 10**9
    load.fill(bench.scaled(2_000_000))
    gateway.wait_consumed(load.sent)
    to_ns = time.time_ns()
    for _ in range(bench.runs):
        with bench.scope():
            bare = bench.bare_consumer(load, started=False)
            meter = Meter(bare)
            bare.ask("start")
            bare.report(load.sent)
            bare_us = meter.micros_per(bare, load.sent)

            client = bench.clients(load, first=0, row=100)
            scanned = gateway.status().totals.replay_records_scanned
            meter, start = Meter(gateway), time.monotonic()
            client.ask("replay", gateway.address, from_ns, to_ns)
            cpu_seconds, seconds = meter.seconds(gateway), time.monotonic() - start
            client.report(load.sent)
            scanned = gateway.status().totals.replay_records_scanned - scanned
            if not scanned:
                raise BenchError("the replay scanned no records")
            gateway_us = cpu_seconds * 1e6 / scanned
            yield {
                "ratio": gateway_us / bare_us,
                "gateway_us": gateway_us,
                "bare_us": bare_us,
                "scan_rate": scanned / seconds,
                "scanned": scanned,
            }


@benchmark(
    "restart",
    Figure("ready_s", "Restart with a million rows in `--state-dir`: ready in", "s", at_most=15),
    Figure("row_bytes", "Memory per row of about 200 bytes", "bytes", at_most=400),
)
def restart(bench: Bench) -> Iterator[Sample]:
    rows = bench.scaled(1_000_000)
    topic = bench.topic()
    state = ("--state-dir", bench.path("state"))
    with bench.scope():
        writer = bench.gateway([topic], *state, "--checkpoint-interval", "1s")
        empty_bytes = writer.rss()
        bench.load(topic, symbols=rows).fill(rows)
        writer.wait_consumed(rows)  # It writes the last rows as it stops.
    # With the records gone from Kafka, the rows can come only from the folder.
    for partition, end in enumerate(bench.feed.end_offsets(topic, PARTITIONS)):
        bench.feed.delete_records(topic, partition, end)
    for _ in range(bench.runs):
        with bench.scope():
            start = time.monotonic()
            gateway = bench.gateway([topic], *state)
            ready_s = time.monotonic() - start
            if (restored := gateway.status().totals.rows) != rows:
                raise BenchError(f"the gateway was ready with {restored} of {rows} rows")
            yield {"ready_s": ready_s, "row_bytes": (gateway.rss() - empty_bytes) / rows}
