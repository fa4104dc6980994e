"""Checks, too heavy for ./dev test, that a gateway's memory stays within what it says."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.soak.footprint import MIB, PROBE_SECONDS, ProbedGateway, slope
from tests.support import DEADLINE, Feed, Gateway, Record, assert_exactly, flowing, trade
from tools.kafka import Cluster

_SYMBOLS = [f"S{n:03}" for n in range(100)]
_BUDGET = re.compile(r"memory budget: (?:about )?([\d.]+) ?(MiB|GiB)", re.IGNORECASE)

# Whether the limit held, and the figures.
Verdict = tuple[bool, str]
Subject = tuple[Feed, str, ProbedGateway]
Check = Callable[[Feed, str, ProbedGateway], Verdict]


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


def a_large_record_goes_to_4000_stalled_streams(
    feed: Feed, topic: str, gateway: Gateway
) -> Verdict:
    stubs = [MarketDataStub(gateway.channel(small_window=True)) for _ in range(100)]
    small = _SYMBOLS[:12]
    stalled = []
    for n in range(4000):  # No two want the same of the batch that has the large record.
        symbols = ["LARGE", *(key for bit, key in enumerate(small) if n >> bit & 1)]
        call = stubs[n % len(stubs)].Subscribe(pb.SubscribeRequest(symbols=symbols), timeout=900)
        stalled.append(call)
    for call in stalled:
        next(call)
    reading = gateway.subscribe(all_symbols=True)
    records = [("LARGE", trade("LARGE", padding="x" * 900_000)), *((k, trade(k)) for k in small)]
    sent = feed.send_all(topic, records, partition=0, producer=feed.producer({"linger.ms": 1000}))
    assert_exactly(reading.take(len(sent)), sent)
    buffered = 0
    for _ in range(30):  # Long enough for every stream to have had its turn to write.
        totals = gateway.status().totals
        buffered = max(buffered, totals.buffered_bytes)
        time.sleep(0.1)
    assert totals.streams == len(stalled) + 1
    assert_exactly(_places(stalled[0], 1), sent[:1])
    held, figures = _within_budget(gateway)
    limit = totals.buffered_bytes_limit
    return held and buffered <= limit, (
        f"{buffered >> 20} MiB buffered, with a limit of {limit >> 20}; {figures}"
    )


def _open_until_refused(gateway: Gateway, requests: Iterable[pb.SubscribeRequest]) -> Verdict:
    before = gateway.rss()
    calls = []
    refusal = "none refused"
    for request in requests:
        call = gateway.stub.Subscribe(request, timeout=900)
        try:
            next(call)
        except grpc.RpcError:
            assert call.code() == grpc.StatusCode.RESOURCE_EXHAUSTED, call.details()
            assert "--max-streams" in call.details(), call.details()
            refusal = "the next refused"
            break
        calls.append(call)
    assert calls, "not even one was admitted"
    each = (gateway.rss() - before) / len(calls) / 2**20
    held, figures = _within_budget(gateway)
    return held, f"{figures}; {len(calls)} streams of {each:.1f} MiB each, and {refusal}"


def streams_name_20000_symbols(feed: Feed, topic: str, gateway: Gateway) -> Verdict:
    lists = ([f"S{stream}-{n}" for n in range(20_000)] for stream in range(200))
    return _open_until_refused(gateway, (pb.SubscribeRequest(symbols=each) for each in lists))


def streams_resume_from_cursors_of_3_mb(feed: Feed, topic: str, gateway: Gateway) -> Verdict:
    request = pb.SubscribeRequest(symbols=["A"])
    for n in range(100_000):
        request.resume.positions[f"market_data.t{n:07}/0"].next_offset = 1
    return _open_until_refused(gateway, [request] * 40)


def four_replays_read_highly_compressed_records(
    feed: Feed, topic: str, gateway: Gateway
) -> Verdict:
    producer = feed.producer({"compression.type": "zstd", "linger.ms": 100})
    payload = b'{"price":1,"padding":"' + b"x" * 21_000 + b'"}'
    sent: list[Record] = []
    for _ in range(20):  # In steps, so that the peak is not that of the live reader.
        sent += feed.send_all(topic, ((key, payload) for key in _SYMBOLS * 25), producer=producer)
        gateway.wait_for(sent)
    before = gateway.rss(peak=True) >> 20

    def replay(symbols: list[str]) -> None:
        request = pb.SubscribeRequest(symbols=symbols, start_time={"seconds": 1})
        call = MarketDataStub(gateway.channel()).Subscribe(request, timeout=900)
        owed = [record for record in sent if record.key in symbols]
        assert_exactly(_places(call, len(owed)), owed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(replay, (_SYMBOLS[n::4] for n in range(4))))
    held, figures = _within_budget(gateway)
    return held, f"{figures}; it was {before} MiB before the replays"


def _come_and_go(gateway: Gateway, shared: MarketDataStub, n: int) -> None:
    """The nth subscription. Nothing that the gateway might remember it by is used twice."""
    kinds: list[dict[str, Any]] = [
        {},
        {"snapshot": True},
        {"snapshot": True, "format": pb.FORMAT_COLUMNS},
        {"format": pb.FORMAT_RAW, "symbol_prefixes": [f"P{n}"]},
        {"snapshot": True, "conflate_interval": {"nanos": 10_000_000 + n}},
        {"on_slow": pb.ON_SLOW_CONFLATE},
        {"start_time": {"seconds": int(time.time()) - 1}},
    ]
    symbols = [_SYMBOLS[n % 10], f"UNKNOWN-{n}"]
    request = pb.SubscribeRequest(symbols=symbols, client_name=f"c{n}", **kinds[n % len(kinds)])
    with grpc.insecure_channel(gateway.address, [("grpc.use_local_subchannel_pool", 1)]) as own:
        call = (shared if n % 2 else MarketDataStub(own)).Subscribe(request, timeout=DEADLINE)
        for response in call:
            if response.updates or response.columns or n % 5 == 0:  # Some leave at once.
                break
        call.cancel()


def _fill_caches(feed: Feed, topic: str, gateway: Gateway) -> None:
    """The ring and each feeder's encoded rows are bounded, but look like a leak while they fill."""
    keys = [f"F{n}" for n in range(4000)]  # Few enough for the feeders of small jobs.
    for _ in range(40):
        gateway.wait_for(feed.send_all(topic, ((key, trade(key)) for key in keys)))
        for _ in range(2):
            assert len(gateway.snapshot(symbol_prefixes=["F"]).all()) == len(keys)


def streams_come_and_go_20000_times(feed: Feed, topic: str, gateway: ProbedGateway) -> Verdict:
    _fill_caches(feed, topic, gateway)
    each_tenth, tenths = 2000, []
    cycle = partial(_come_and_go, gateway, gateway.stub)
    for first in range(0, 10 * each_tenth, each_tenth):
        with flowing(feed, topic, _SYMBOLS[:10]), ThreadPoolExecutor(16) as pool:
            list(pool.map(cycle, range(first, first + each_tenth)))
        gateway.wait_for_metric("tickgate_streams", 0)
        time.sleep(2 * PROBE_SECONDS)
        tenths.append(gateway.footprint())
    rise, error = (figure / each_tenth for figure in slope([t.in_use for t in tenths[5:]]))
    return rise < 32, (
        f"over the second half, {rise:+.0f} ± {error:.0f} bytes in use a stream (limit 32)"
        f"\n    resident MiB {' '.join(f'{t.resident / MIB:6.1f}' for t in tenths)}"
        f"\n    in use, MiB  {' '.join(f'{t.in_use / MIB:6.1f}' for t in tenths)}"
    )


_ONLY_STREAMS = "--max-row-bytes=1MiB --max-buffered-bytes=1MiB --max-ring-bytes=1MiB"
# Limits that a check does not press on are set low, or their share of the budget would hide a leak.
_CHECKS: list[tuple[Check, str]] = [
    (a_gigabyte_passes_a_stalled_client, ""),
    (a_producer_invents_a_million_keys, ""),
    (
        a_producer_invents_a_million_keys,
        "--max-row-bytes=32MiB --max-buffered-bytes=1MiB --max-streams=10",
    ),
    (a_thousand_clients_never_read, "--max-row-bytes=1MiB --max-streams=1001"),
    (a_large_record_goes_to_4000_stalled_streams, "--max-row-bytes=8MiB --max-streams=4096"),
    (streams_name_20000_symbols, f"{_ONLY_STREAMS} --max-streams=2000"),
    (streams_resume_from_cursors_of_3_mb, f"{_ONLY_STREAMS} --max-streams=2000"),
    (four_replays_read_highly_compressed_records, "--max-row-bytes=16MiB --max-streams=100"),
    (streams_come_and_go_20000_times, "--max-ring-bytes=1MiB"),
]
NAMES = list(dict.fromkeys(check.__name__ for check, _ in _CHECKS))


@contextmanager
def _serving(brokers: str, flags: str, logs: Path) -> Iterator[Subject]:
    with closing(Feed(brokers)) as feed:
        topic = feed.create(partitions=10)
        args = "serve", "--brokers", brokers, "--topics", topic, *flags.split()
        with closing(ProbedGateway(args, logs / f"gateway-{feed.name}.log")) as gateway:
            gateway.start()
            yield feed, topic, gateway


def run(directory: Path, names: Collection[str]) -> bool:
    """Runs the checks that have these names."""
    passed = True
    with Cluster(directory) as cluster:
        for check, flags in _CHECKS:
            if check.__name__ not in names:
                continue
            print(check.__name__.replace("_", " ").capitalize(), flags, flush=True)
            with _serving(cluster.address, flags, directory) as subject:
                held, figures = check(*subject)
            print(f"  {'ok' if held else 'FAILED'}: {figures}", flush=True)
            passed &= held
    return passed
