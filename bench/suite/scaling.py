"""More shards, and more gateways."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from bench.cpu import Meter
from bench.errors import BenchError
from bench.harness import CONTRACTS, Bench
from bench.processes import Gateway, Load, Receivers
from bench.registry import Figure, Sample, benchmark
from tests.support import wait_until
from tests.support.group import owned

SHARDS = (1, 2, 4)
_ROOT_SHARDS = (1, 2)
_CHECKPOINT_SECONDS = 30


def _drain(bench: Bench, shards: int, chain: bool) -> tuple[float, float]:
    """Records a second through a backlog, and the share of them that the busiest shard decoded."""
    records = bench.scaled(1_000_000)
    with bench.scope():
        topic = bench.topic("snaps_1s", partitions=1) if chain else bench.topic()
        gateway = bench.gateway([topic], "--shards", shards)
        load = bench.load(topic, chain=chain)
        client = bench.clients(load, gateway)
        bench.warm_up(load, 100_000, client)
        before = gateway.status().shards
        gateway.pause()
        load.fill(records)
        start_ns = time.time_ns()
        gateway.resume()
        report = client.report(load.sent)
        after = gateway.status().shards
    decoded = [now.records - then.records for then, now in zip(before, after, strict=True)]
    return records * 1e9 / (report.last_ns - start_ns), max(decoded) / sum(decoded)


@benchmark(
    "shards",
    *(Figure(f"rate_{n}", f"A backlog to one typed client, `--shards {n}`", "/s") for n in SHARDS),
    *(
        Figure(f"root_rate_{n}", f"A backlog of one option root, `--shards {n}`", "/s")
        for n in _ROOT_SHARDS
    ),
    Figure(
        "root_share_2",
        "One option root on 2 shards: the busiest shard's share of the records",
        "",
        at_most=0.6,
    ),
)
def shards(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        sample: Sample = {}
        for prefix, counts, chain in ("", SHARDS, False), ("root_", _ROOT_SHARDS, True):
            for count in counts:
                rate, share = _drain(bench, count, chain)
                sample |= {f"{prefix}rate_{count}": rate, f"{prefix}share_{count}": share}
        yield sample


def _divided(members: Sequence[Gateway], partitions: int) -> bool:
    sizes = [len(owned(each)) for each in members]
    even = sum(sizes) == partitions and max(sizes) - min(sizes) <= 2
    return even and all(member.ready for member in members)


def _backlog_ratio(
    bench: Bench, load: Load, lone: Gateway, members: list[Gateway], clients: list[Receivers]
) -> float:
    """The busiest member's CPU against a lone gateway's, when batches are full."""
    meter = Meter(lone, *members)
    for gateway in lone, *members:
        gateway.pause()
    load.fill(bench.scaled(1_000_000))
    for gateway in lone, *members:
        gateway.resume()
    for each in clients:
        each.report(load.sent)
    return max(map(meter.seconds, members)) / meter.seconds(lone)


def _beside_lone(bench: Bench, *member_flags: str) -> Sample:
    """Five gateways read one feed for one checkpoint interval, so that each writes a checkpoint."""
    rate, partitions = 100_000, 12
    flags = ("--checkpoint-interval", "1s") if bench.quick else ()
    with bench.scope():
        topics = [bench.topic("tbbo", partitions), bench.topic("snaps_1s", partitions)]
        lone = bench.gateway(topics, ready=False)
        saving = bench.gateway(topics, "--state-dir", bench.path("state"), *flags, ready=False)
        members = [
            bench.gateway(topics, "--group", bench.feed.name, *flags, *member_flags, ready=False)
            for _ in range(3)
        ]
        wait_until(partial(_divided, members, 2 * partitions), "the members' shares")
        lone.wait_until_ready()
        saving.wait_until_ready()

        ticks_owned = [sum(topic == topics[0] for topic, _ in owned(each)) for each in members]
        ticks = bench.load(topics[0], linger_ms=10)
        chain = bench.load(topics[1], chain=True)
        clients = [
            bench.clients(ticks, *gateways, clients=3, pick=100)
            for gateways in ([lone], [saving], members)
        ]
        with chain.sending(bench.scaled(CONTRACTS)):
            bench.warm_up(ticks, rate, *clients)
            meter = Meter(lone, saving, *members)
            bench.drive(ticks, rate, _CHECKPOINT_SECONDS, *clients)
            percents = [meter.percent_of_core(each) for each in (lone, saving, *members)]
        if not all(each.status().totals.checkpoints for each in (saving, *members)):
            raise BenchError("a gateway wrote no checkpoint")
        lone_percent, saving_percent, *member_percents = percents
        return {
            "ratio": max(member_percents) / lone_percent,
            "member_percent": max(member_percents),
            "members_percent": sum(member_percents),
            "lone_percent": lone_percent,
            "busiest_ticks": max(ticks_owned),
            "backlog_ratio": _backlog_ratio(bench, ticks, lone, members, clients),
            "checkpoint_ratio": saving_percent / lone_percent,
        }


@benchmark(
    "group",
    Figure("ratio", "Busiest of three members: CPU against a lone gateway", "times", at_most=0.5),
    Figure("member_percent", "Busiest member's CPU", "% of a core"),
    Figure("lone_percent", "Lone gateway's CPU", "% of a core"),
    Figure("busiest_ticks", "Most of the 12 tbbo partitions on one member", ""),
    Figure("backlog_ratio", "The ratio while clearing a backlog", "times"),
    Figure(
        "spread_ratio",
        "Busiest member with the `roundrobin` assignor: CPU against a lone gateway",
        "times",
        at_most=0.5,
    ),
    Figure("spread_backlog_ratio", "The `roundrobin` ratio while clearing a backlog", "times"),
    Figure("checkpoint_ratio", "A lone gateway's CPU with `--state-dir`", "times", at_most=1.1),
)
def group(bench: Bench) -> Iterator[Sample]:
    for _ in range(bench.runs):
        sample = _beside_lone(bench)
        spread = _beside_lone(bench, "-X", "partition.assignment.strategy=roundrobin")
        yield sample | {f"spread_{key}": value for key, value in spread.items()}
