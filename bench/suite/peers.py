"""The gateway against Centrifugo, NATS and a bare `send`, with the Go clients of bench/stock."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench import peers
from bench.cpu import Meter, Process
from bench.errors import BenchError
from bench.harness import LINGER_MS, SYMBOLS, Bench
from bench.processes import MAX_P99_MS, Gateway, Load, Receivers
from bench.registry import Figure, Sample, benchmark
from bench.suite.fanout import LADDER, Step, highest
from tools.kafka import free_port

_FEW_SYMBOLS = 100
_WARM_UP_SECONDS = 3
_PEERS_SECONDS = 22
_STEP_SECONDS = 4
_FIRST_RUNG = 7
_FLOOR_SECONDS = 30
_FRAMING_BYTES = 14  # HTTP/2's header and gRPC's.


@dataclass(frozen=True)
class Case:
    key: str
    label: str
    clients: int
    pick: int
    symbols: int
    rate: int
    target: float  # Deliveries per CPU-second, against Centrifugo.


_SPARSE = Case("sparse", "1,000 clients of 20 symbols at 5,000/s", 1000, 20, SYMBOLS, 5000, 1.5)
CASES = (
    _SPARSE,
    Case("wide", "100 clients of 100 symbols at 1,000/s", 100, 100, _FEW_SYMBOLS, 1000, 2),
    Case("busy", "100 clients of 100 symbols at 4,000/s", 100, 100, _FEW_SYMBOLS, 4000, 3),
    Case("single", "One client at 30,000/s", 1, 100, _FEW_SYMBOLS, 30_000, 3),
)


def _start(
    bench: Bench, system: str, symbols: int, clients: int, pick: int = 0
) -> tuple[Process, Load, Receivers]:
    server: peers.Server | Gateway
    if system == "nats":
        server = bench.nats_server()
        load = bench.stock_load(symbols, nats=server.address)
    else:
        topic = bench.topic()
        server = bench.gateway([topic]) if system == "tickgate" else bench.centrifugo(topic)
        load = bench.stock_load(symbols, brokers=bench.brokers, topic=topic)
    asked = {"clients": bench.scaled(clients), "pick": pick}
    return server, load, bench.stock_clients(load, system, server.address, **asked)


def _warm_up(bench: Bench, load: Load, rate: int, *clients: Receivers) -> None:
    """Long enough for every symbol to have had a record."""
    load.fill(1)
    bench.drive(load, rate, _WARM_UP_SECONDS, *clients)


def _in_turn(run: int, peer: str) -> tuple[str, str]:
    """Neither side always goes first."""
    return ("tickgate", peer) if run % 2 == 0 else (peer, "tickgate")


def _carry(bench: Bench, system: str, case: Case) -> Sample:
    with bench.scope():
        server, load, clients = _start(bench, system, case.symbols, case.clients, case.pick)
        _warm_up(bench, load, case.rate, clients)
        meter = Meter(server, clients)
        (report,) = bench.drive(load, case.rate, _PEERS_SECONDS, clients)
        return {
            "per_cpu": report.deliveries / meter.seconds(server),
            "percent": meter.percent_of_core(server),
            "clients_percent": meter.percent_of_core(clients),
            "p50_ms": report.p50_ns / 1e6,
            "p99_ms": report.p99_ms,
            "deliveries": report.deliveries,
            "behind": report.behind,
        }


def compare(case: Case, ours: Sample, theirs: Sample) -> Sample:
    """Both sides' values, and ours as a multiple of theirs."""
    if ours["deliveries"] != theirs["deliveries"]:
        raise BenchError(f"{case.label}: the two sides made different numbers of deliveries")
    sample = {f"{key}_ratio": ours[key] / theirs[key] for key in ("per_cpu", "p50_ms", "p99_ms")}
    sample |= {f"tickgate_{key}": value for key, value in ours.items()}
    sample |= {f"centrifugo_{key}": value for key, value in theirs.items()}
    return {f"{case.key}_{key}": value for key, value in sample.items()}


def _figures(case: Case) -> Iterator[Figure]:
    label = f"{case.label}: deliveries per CPU-second, against Centrifugo"
    yield Figure(f"{case.key}_per_cpu_ratio", label, "times", at_least=case.target)
    yield Figure(f"{case.key}_tickgate_per_cpu", "Gateway's deliveries per CPU-second", "")
    yield Figure(f"{case.key}_centrifugo_per_cpu", "Centrifugo's deliveries per CPU-second", "")
    for key, name in ("p50_ms", "median"), ("p99_ms", "p99"):
        label = f"{case.label}: {name} delay, against Centrifugo"
        yield Figure(f"{case.key}_{key}_ratio", label, "times", at_most=1)
        yield Figure(f"{case.key}_tickgate_{key}", f"Gateway's {name}", "ms")
        yield Figure(f"{case.key}_centrifugo_{key}", f"Centrifugo's {name}", "ms")


@benchmark("peers", *(figure for case in CASES for figure in _figures(case)))
def against_centrifugo(bench: Bench) -> Iterator[Sample]:
    for run in range(bench.runs):
        sample: Sample = {}
        for case in CASES:
            sides = {system: _carry(bench, system, case) for system in _in_turn(run, "centrifugo")}
            sample |= compare(case, sides["tickgate"], sides["centrifugo"])
        yield sample


def refined(attempt: Callable[[int], Step | None], best: Step) -> Step:
    """Halves the gap to the ladder's next rate twice, which leaves about 6%."""
    gap = best.rate // 4
    for _ in range(2):
        gap //= 2
        best = attempt(best.rate + gap) or best
    return best


def _fastest(bench: Bench, system: str) -> Step:
    with bench.scope():
        server, load, clients = _start(bench, system, _FEW_SYMBOLS, clients=100)

        def attempt(rate: int) -> Step | None:
            meter = Meter(server, clients)
            (report,) = bench.drive(load, rate, _STEP_SECONDS, clients)
            step = Step(rate, report.deliveries / meter.seconds(server))
            print(
                f"  {system} at {rate:,}/s: p99 {report.p99_ms:.1f} ms, {report.behind} BEHIND, "
                f"server {meter.percent_of_core(server):.0f}% of a core, "
                f"clients {meter.percent_of_core(clients):.0f}%"
            )
            counts = rate <= LADDER[_FIRST_RUNG] if bench.quick else report.counts
            return step if counts else None

        _warm_up(bench, load, LADDER[_FIRST_RUNG], clients)
        return refined(attempt, highest(attempt, _FIRST_RUNG))


@benchmark(
    "nats",
    Figure(
        "ratio",
        f"Every record to 100 Go clients: highest rate with p99 within {MAX_P99_MS} ms, "
        "against NATS",
        "times",
        at_least=2.5,
    ),
    Figure("tickgate_rate", "Gateway's highest rate", "/s"),
    Figure("nats_rate", "NATS's highest rate", "/s"),
    Figure("tickgate_millions", "Gateway's deliveries per CPU-second at its rate", "million"),
    Figure("nats_millions", "NATS's deliveries per CPU-second at its rate", "million"),
)
def against_nats(bench: Bench) -> Iterator[Sample]:
    for run in range(bench.runs):
        sample: Sample = {}
        for system in _in_turn(run, "nats"):
            step = _fastest(bench, system)
            sample[f"{system}_rate"] = step.rate
            sample[f"{system}_millions"] = step.per_cpu_second / 1e6
        yield sample | {"ratio": sample["tickgate_rate"] / sample["nats_rate"]}


def _respond(bench: Bench, clients: int) -> tuple[float, int, int]:
    """The gateway's CPU seconds under the sparse load, its responses, and their bytes."""
    with bench.scope():
        topic = bench.topic()
        gateway = bench.gateway([topic])
        load = bench.stock_load(_SPARSE.symbols, brokers=bench.brokers, topic=topic)
        asked = {"clients": clients, "pick": _SPARSE.pick, "no_pings": True}
        receivers = bench.stock_clients(load, "tickgate", gateway.address, **asked)
        _warm_up(bench, load, _SPARSE.rate, receivers)
        before = gateway.status().totals
        meter = Meter(gateway)
        bench.drive(load, _SPARSE.rate, _FLOOR_SECONDS, receivers)
        seconds = meter.seconds(gateway)
        after = gateway.status().totals
        responses = after.responses_sent - before.responses_sent
        return seconds, responses, after.bytes_sent - before.bytes_sent


def _bare_send_us(bench: Bench, sockets: int, count: int, size: int) -> float:
    with bench.scope():
        address = f"{peers.HOST}:{free_port()}"
        readers = bench.stock_tool("bare_readers", address=address)
        sender = bench.stock_tool(
            "bare_sender", address=address, sockets=sockets, tick_ms=LINGER_MS
        )
        rate = max(count // bench.seconds(_FLOOR_SECONDS), 1)
        sender.ask("send", rate, rate * bench.seconds(_WARM_UP_SECONDS), size)
        answer = sender.ask("send", rate, count, size)
        readers.ask("expect", answer["bytes"])
        return answer["cpu_ns"] / 1e3 / count


@benchmark(
    "floor",
    Figure(
        "ratio",
        "A small response to a client that sends no pings: CPU against a bare `send`",
        "times",
        at_most=2,
    ),
    Figure("net_ratio", "The ratio without the cost of ingest", "times"),
    Figure("response_us", "Gateway's CPU per response, ingest included", "µs"),
    Figure("net_us", "Gateway's CPU per response, without ingest", "µs"),
    Figure("send_us", "CPU per bare `send`", "µs"),
    Figure("bytes", "Mean size of a response", "bytes"),
)
def floor(bench: Bench) -> Iterator[Sample]:
    clients = bench.scaled(_SPARSE.clients)
    for _ in range(bench.runs):
        seconds, responses, sent_bytes = _respond(bench, clients)
        ingest_seconds, _, _ = _respond(bench, clients=0)
        size = sent_bytes // responses + _FRAMING_BYTES
        send_us = _bare_send_us(bench, clients, responses, size)
        response_us = seconds * 1e6 / responses
        net_us = (seconds - ingest_seconds) * 1e6 / responses
        yield {
            "ratio": response_us / send_us,
            "net_ratio": net_us / send_us,
            "response_us": response_us,
            "net_us": net_us,
            "send_us": send_us,
            "bytes": size,
            "responses": responses,
        }
