"""Conflated streams: how fresh they are, and what many of them cost."""

import time
from collections.abc import Iterator
from contextlib import closing

from tickgate.v1 import market_data_pb2 as pb

from bench.calls import Readers, first_symbols
from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import Bench
from bench.processes import Gateway
from bench.registry import Figure, Sample, benchmark
from tests.support import DEADLINE, wait_until

_SPX_AND_SPXW = 19_156
_INTERVAL_SECONDS = 5
_AWAY_SECONDS = 4
_CURRENT_SECONDS = _INTERVAL_SECONDS + 2
_WATCH_SECONDS = 30

_BUSY_SYMBOLS = 500
_BUSY_RATE = 100_000
_FORMATS = {"typed": pb.FORMAT_TYPED, "columns": pb.FORMAT_COLUMNS}


class _Chain:
    """A client's copy of an option chain, kept over reconnections."""

    def __init__(self, gateway: Gateway, interval_seconds: int) -> None:
        self._gateway = gateway
        self._request = pb.SubscribeRequest(
            all_symbols=True, snapshot=True, conflate_interval={"seconds": interval_seconds}
        )
        self.due_ns: dict[str, int] = {}  # Of each contract's latest update.

    def follow(self, seconds: float) -> list[tuple[float, float]]:
        """Connects for that long.

        For each response, gives the seconds since connecting and the age in seconds that the
        stalest contract had reached by then.
        """
        ages = []
        start = time.monotonic()
        call = self._gateway.stub.Subscribe(self._request, timeout=seconds + DEADLINE)
        for response in call:
            elapsed = time.monotonic() - start
            if self.due_ns:
                ages.append((elapsed, (time.time_ns() - min(self.due_ns.values())) / 1e9))
            self.due_ns.update((u.contract, u.option.ts_event) for u in response.updates)
            self._request.resume.MergeFrom(response.cursor)
            if elapsed >= seconds:
                break
        call.cancel()
        return ages


@benchmark(
    "freshness",
    Figure(
        "age_s",
        "A chain conflated to 5 s, from 7 s after a reconnect: greatest age of a contract",
        "s",
        at_most=_CURRENT_SECONDS,
    ),
    Figure("scanned", "Records read again from Kafka for it", "", at_most=0),
)
def freshness(bench: Bench) -> Iterator[Sample]:
    contracts = bench.scaled(_SPX_AND_SPXW)
    interval = bench.seconds(_INTERVAL_SECONDS)
    for _ in range(bench.runs):
        with bench.scope():
            topic = bench.topic("snaps_1s")
            gateway = bench.gateway([topic])
            load = bench.load(topic, chain=True, contracts=contracts)
            load.fill(contracts)
            gateway.wait_consumed(contracts)
            chain = _Chain(gateway, interval)
            with load.sending(contracts):
                chain.follow(interval + 1)
                if len(chain.due_ns) != contracts:
                    raise BenchError(f"the client has {len(chain.due_ns)} of {contracts} contracts")
                time.sleep(bench.seconds(_AWAY_SECONDS))
                ages = chain.follow(bench.seconds(_WATCH_SECONDS))
            settled = bench.seconds(_CURRENT_SECONDS)
            yield {
                "age_s": max(age for elapsed, age in ages if elapsed >= settled),
                "scanned": gateway.status().totals.replay_records_scanned,
            }


def _percent_with(
    bench: Bench, gateway: Gateway, request: pb.SubscribeRequest, streams: int
) -> tuple[float, int]:
    """The gateway's CPU while that many streams are open, and the fewest updates that one got."""
    with closing(Readers(gateway, request, streams)) as readers:
        wait_until(lambda: all(readers.updates), "each stream's first interval")
        before, meter = readers.updates, Meter(gateway)
        time.sleep(bench.seconds(6))
        percent = meter.percent_of_core(gateway)
        fewest = min(now - then for then, now in zip(before, readers.updates, strict=True))
    gateway.wait_for_metric("tickgate_streams", 0)
    return percent, fewest


@benchmark(
    "conflated",
    Figure(
        "typed_ratio",
        "100 streams of 500 busy symbols, conflated to 1 s: CPU against one",
        "times",
        at_most=1.5,
    ),
    Figure("typed_one", "Gateway's CPU with one", "% of a core"),
    Figure("typed_many", "With 100", "% of a core"),
    Figure(
        "columns_ratio",
        "100 streams in columns, as `table()` asks: CPU against one",
        "times",
        at_most=1.5,
    ),
    # So that no CPU is saved by sending less. The window's edges may cost one interval.
    Figure("fewest", "Fewest updates to one of the 100 in 6 s", "", at_least=5 * _BUSY_SYMBOLS),
)
def conflated(bench: Bench) -> Iterator[Sample]:
    topic = bench.topic()
    gateway = bench.gateway([topic])
    load = bench.load(topic, symbols=_BUSY_SYMBOLS)
    load.fill(_BUSY_SYMBOLS)
    gateway.wait_consumed(load.sent)
    request = pb.SubscribeRequest(
        symbols=first_symbols(gateway, _BUSY_SYMBOLS), conflate_interval={"seconds": 1}
    )
    for _ in range(bench.runs):
        sample: Sample = {}
        with load.sending(bench.scaled(_BUSY_RATE)):
            for name, number in _FORMATS.items():
                request.format = number
                one, _ = _percent_with(bench, gateway, request, 1)
                many, fewest = _percent_with(bench, gateway, request, bench.scaled(100))
                sample |= {f"{name}_ratio": many / one, f"{name}_one": one, f"{name}_many": many}
                sample["fewest"] = min(fewest, sample.get("fewest", fewest))
        yield sample
