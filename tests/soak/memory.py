"""Checks, too heavy for ./dev test, that a gateway's memory stays within what it says."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.support import Feed, Gateway, Record, assert_exactly, trade
from tools.kafka import Cluster

_SYMBOLS = [f"S{n:03}" for n in range(100)]
_BUDGET = re.compile(r"memory budget: (?:about )?([\d.]+) ?(MiB|GiB)", re.IGNORECASE)

# Whether the limit held, and the figures.
Verdict = tuple[bool, str]
Subject = tuple[Feed, str, Gateway]
Check = Callable[[Feed, str, Gateway], Verdict]


def _write_megabytes(feed: Feed, topic: str, megabytes: int) -> list[Record]:
    """As records of 1,000 bytes."""
    payload = b'{"price":1,"padding":"' + b"x" * 976 + b'"}'
    return feed.send_all(topic, ((_SYMBOLS[n % 100], payload) for n in range(megabytes * 1000)))


def _places(call: Iterator[pb.SubscribeResponse], count: int) -> list[Record]:
    """Where the next `count` updates came from. It keeps none of their bytes."""
    places: list[Record] = []
    while len(places) < count:
        places += (Record(u.topic, u.partition, u.offset, None) for u in next(call).updates)
    return places


def _stalled_call(gateway: Gateway) -> Iterator[pb.SubscribeResponse]:
    stub = MarketDataStub(gateway.channel(small_window=True))
    call = stub.Subscribe(pb.SubscribeRequest(all_symbols=True), timeout=900)
    next(call)
    return call


def _within_budget(gateway: Gateway) -> Verdict:
    logged = _BUDGET.search(gateway.log)
    assert logged, "the gateway logged no memory budget"
    budget = float(logged[1]) * (1024 if logged[2] == "GiB" else 1)
    peak = gateway.rss(peak=True) >> 20
    return peak < budget, f"peak {peak} MiB, of a logged budget of {budget:.0f} MiB"


def a_gigabyte_passes_a_stalled_client(feed: Feed, topic: str, gateway: Gateway) -> Verdict:
    gateway.wait_for(_write_megabytes(feed, topic, 200))  # Fills what no client is the cause of.
    before = gateway.rss(peak=True)
    call = _stalled_call(gateway)
    sent = _write_megabytes(feed, topic, 1000)
    gateway.wait_for(sent)
    stalled = (gateway.rss(peak=True) - before) >> 20
    assert_exactly(_places(call, len(sent)), sent)
    after = (gateway.rss(peak=True) - before) >> 20
    return after < 64, (
        f"the peak grew from {before >> 20} MiB by {stalled}, and by {after} (limit 64) once the "
        f"client had read all {len(sent):,} records, in order"
    )


def a_producer_invents_a_million_keys(feed: Feed, topic: str, gateway: Gateway) -> Verdict:
    keys = (f"INVENTED-{n}" for n in range(1_000_000))
    gateway.wait_for(feed.send_all(topic, ((key, trade(key)) for key in keys)))
    totals = gateway.status().totals
    held, figures = _within_budget(gateway)
    return held, f"{figures}; {totals.rows:,} rows kept, {totals.rows_evicted:,} evicted"


def a_thousand_clients_never_read(feed: Feed, topic: str, gateway: Gateway) -> Verdict:
    stalled = [_stalled_call(gateway) for _ in range(1000)]
    reading = _stalled_call(gateway)
    sent = _write_megabytes(feed, topic, 200)
    assert_exactly(_places(reading, len(sent)), sent)
    assert gateway.status().totals.streams == len(stalled) + 1
    held, figures = _within_budget(gateway)
    return held, f"{figures}; one more client got all {len(sent):,} records"


# Limits that a check does not press on are set low, or their share of the budget would hide a leak.
_CHECKS: list[tuple[Check, str]] = [
    (a_gigabyte_passes_a_stalled_client, ""),
    (a_producer_invents_a_million_keys, ""),
    (
        a_producer_invents_a_million_keys,
        "--max-row-bytes=32MiB --max-buffered-bytes=1MiB --max-streams=10",
    ),
    (a_thousand_clients_never_read, "--max-row-bytes=1MiB --max-streams=1001"),
]


@contextmanager
def _serving(brokers: str, flags: str, logs: Path) -> Iterator[Subject]:
    with closing(Feed(brokers)) as feed:
        topic = feed.create(partitions=10)
        args = "serve", "--brokers", brokers, "--topics", topic, *flags.split()
        with closing(Gateway(args, logs / f"gateway-{feed.name}.log")) as gateway:
            yield feed, topic, gateway.start()


def run(directory: Path) -> bool:
    passed = True
    with Cluster(directory) as cluster:
        for check, flags in _CHECKS:
            print(check.__name__.replace("_", " ").capitalize(), flags, flush=True)
            with _serving(cluster.address, flags, directory) as subject:
                held, figures = check(*subject)
            print(f"  {'ok' if held else 'FAILED'}: {figures}", flush=True)
            passed &= held
    return passed
