"""Filtered streams: what many of them cost the gateway, and what one saves it and its client."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import CONTRACTS, Bench
from bench.registry import Figure, Sample, benchmark
from bench.scanner import Owed, Scan, Scanner

_STREAMS = 200
_TICK_RATE = 100_000
_SECONDS = 3
# With no `where`, these give about as many records as pass the filter.
_TICKS_CONTROL = {"row": 50}
_CHAIN_CONTROL = {"pick": 13}


@dataclass(frozen=True)
class _Case:
    key: str
    title: str
    chain: bool = False
    table: bool = False


_CASES = (
    _Case("ticks", "100,000 trades a second"),
    _Case("chain", "The chain each second, with `snapshot`", chain=True),
    _Case("table", "The chain as `table()` asks", chain=True, table=True),
)


class _Cost(NamedTuple):
    """The gateway's."""

    seconds: float
    responses: int

    def without_responses(self, seconds_each: float) -> float:
        return self.seconds - seconds_each * self.responses


class _Rig:
    """A gateway and a feed, which sends the same load to one audience after another."""

    def __init__(self, bench: Bench, case: _Case) -> None:
        self._bench, self._case = bench, case
        self._topic = bench.topic("snaps_1s" if case.chain else "tbbo")
        self._gateway = bench.gateway([self._topic])
        # The chain keeps its size under --quick, as the control names its strikes.
        self._rate = CONTRACTS if case.chain else bench.scaled(_TICK_RATE)
        self._count = self._rate * bench.seconds(_SECONDS)
        self._rows = CONTRACTS if case.chain else 0  # Of a snapshot.
        self._load = bench.load(self._topic, chain=case.chain)
        self._load.fill(self._rate)
        self._gateway.wait_consumed(self._load.sent)

    def streams(self, count: int, selection: Mapping[str, object]) -> _Cost:
        """With so many light clients, each of which checks every record."""
        gateway, load = self._gateway, self._load
        how = {"snapshot": self._case.chain, "table": self._case.table, **selection}
        with self._bench.scope():
            first = load.sent - self._rows
            clients = self._bench.clients(
                load, gateway, light=True, clients=count, first=first, **how
            )
            clients.report(load.sent)
            before, meter = gateway.status().totals.responses_sent, Meter(gateway)
            self._send()
            report = clients.report(load.sent)
            seconds = meter.seconds(gateway)
            responses = gateway.status().totals.responses_sent - before
        if report.behind and not self._bench.quick:
            raise BenchError(f"{count} streams of {self._case.key} fell behind")
        gateway.wait_for_metric("tickgate_streams", 0)
        return _Cost(seconds, responses)

    def python(self, scanner: Scanner, filtered: bool) -> tuple[float, float]:
        """The CPU seconds of the gateway and of one Python client."""
        sent, end = self._load.sent, self._load.sent + self._count
        scan = Scan(
            self._gateway.address,
            self._topic,
            live=self._owed(filtered, sent, end),
            rows=self._owed(filtered, sent - self._rows, sent) if self._rows else None,
            table=self._case.table,
            last_round=end - self._rows,
        )
        with scanner.scanning(scan) as finish:
            meter = Meter(self._gateway)
            self._send()
            client_seconds = finish()
            seconds = meter.seconds(self._gateway)
        self._gateway.wait_for_metric("tickgate_streams", 0)
        return seconds, client_seconds

    def _send(self) -> None:
        """A filtered client may have its last record before the gateway has read them all."""
        self._load.send(self._rate, self._count)
        self._gateway.wait_consumed(self._load.sent)

    def _owed(self, filtered: bool, first: int, end: int) -> Owed:
        return Owed(**self._load.ask("owed", int(filtered), first, end))


def _measure(bench: Bench, case: _Case, scanner: Scanner) -> Sample:
    rig, many = _Rig(bench, case), bench.scaled(_STREAMS)
    gateway_all, client_all = rig.python(scanner, filtered=False)
    gateway_few, client_few = rig.python(scanner, filtered=True)

    control = {**(_CHAIN_CONTROL if case.chain else _TICKS_CONTROL), "alike": True}
    alone, crowd = rig.streams(1, control), rig.streams(many, control)
    response = max(crowd.seconds - alone.seconds, 0) / (crowd.responses - alone.responses)

    one = rig.streams(1, {"where": True})
    sample = {
        "response_us": response * 1e6,
        "one_ms": one.seconds * 1e3,
        "gateway": gateway_few / gateway_all,
        "python": client_few / client_all,
        "python_all_ms": client_all * 1e3,
        "python_few_ms": client_few * 1e3,
    }
    for name, alike in ("same", True), ("different", False):
        cost = rig.streams(many, {"where": True, "alike": alike})
        sample[name] = cost.without_responses(response) / one.without_responses(response)
        sample[f"{name}_gross"] = cost.seconds / one.seconds
        sample[f"{name}_responses"] = cost.responses
    return {f"{case.key}_{key}": value for key, value in sample.items()}


def _figures(case: _Case) -> Iterator[Figure]:
    for key, label, unit, at_most in (
        ("same", f"{case.title}: 200 streams of one filter against one stream", "times", 1.3),
        ("same_gross", "With the responses' cost left in", "times", None),
        ("different", f"{case.title}: 200 different thresholds against one", "times", 2),
        ("different_gross", "With the responses' cost left in", "times", None),
        ("response_us", "The cost of a response", "µs", None),
        (
            "gateway",
            f"{case.title}: gateway's CPU for one client, filtered against not",
            "times",
            1,
        ),
        ("python", f"{case.title}: Python client's CPU, filtered against not", "times", 0.05),
    ):
        yield Figure(f"{case.key}_{key}", label, unit, at_most=at_most)


@benchmark("views", *(figure for case in _CASES for figure in _figures(case)))
def views(bench: Bench) -> Iterator[Sample]:
    with closing(Scanner()) as scanner:
        for _ in range(bench.runs):
            sample: Sample = {}
            for case in _CASES:
                with bench.scope():
                    sample |= _measure(bench, case, scanner)
            yield sample
