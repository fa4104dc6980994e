"""What the soak prints, and its verdict."""

import json
import sys
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tickgate.v1 import market_data_pb2 as pb

from tests.soak.clients import Client
from tests.support import Record, tally

_COUNTS = "updates", "lost", "repeated", "out of order", "altered", "gaps", "live", "falsely live"


@dataclass
class Outcome:
    fault: str
    pause: float  # The longest that a reading client had nothing from some partition.
    paused: str  # That client.
    kafka_pause: float  # Likewise for the producer, which no gateway can do better than.
    snapshot_whole: bool
    rss: list[int]  # Of each member.
    oldest_live: float = 0  # The greatest age of an update that was called live.
    remark: str = ""
    problems: Sequence[str] = ()  # They fail the run, but do not end it.


@dataclass
class _Log:
    """One partition. Compact, as an hour has millions of records."""

    offsets: "array[int]" = field(default_factory=lambda: array("q"))
    serials: "array[int]" = field(default_factory=lambda: array("q"))
    keys: list[str] = field(default_factory=list)


def _compare(client: Client, partition: int, log: _Log) -> tuple[list[int], str]:
    """How many updates were lost, repeated, out of order and altered, and which."""
    topic, symbols, offsets = client.topic, set(client.symbols), client.offsets[partition]
    selected = [(at, key) for at, key in zip(log.offsets, log.keys, strict=True) if key in symbols]
    found = tally(
        [Record(topic, partition, at, None) for at in offsets],
        [Record(topic, partition, *record) for record in selected],
    )
    if client.conflates:
        owed = set({key: at for at, key in selected}.values())
        found.lost = [place for place in found.lost if place[2] in owed]
    serials = dict(zip(log.offsets, log.serials, strict=True))
    got = zip(offsets, client.serials[partition], strict=True)
    altered = len(found.unexpected) + sum(serials.get(at, serial) != serial for at, serial in got)
    return [*map(len, (found.lost, found.repeated, found.out_of_order)), altered], str(found)


def judge_caches(caches: Sequence[pb.HistoryStatus]) -> bool:
    """No fault of the soak damages a history cache, or keeps it from storing records."""
    served = sum(cache.records_served for cache in caches)
    failures = sum(cache.failures for cache in caches)
    print(f"The last members' caches served {served:,} records; {failures} of their files failed.")
    problems = [cache.problem for cache in caches if cache.problem]
    problems += (f"a cache has {c.bytes:,} bytes" for c in caches if c.bytes > c.bytes_limit)
    for problem in problems:
        print(f"  {problem}")
    return not failures and not problems


class Report:
    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self._started = time.monotonic()
        headings = "fault             longest pause      Kafka's  oldest live  snapshot  MiB each"
        print(f"\n  time  {headings}", flush=True)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        minutes, seconds = divmod(int(self.seconds), 60)
        print(
            f"{minutes:3}:{seconds:02}  {outcome.fault:<17}{outcome.pause:5.1f} s "
            f"{outcome.paused:<12}{outcome.kafka_pause:5.1f} s{outcome.oldest_live:11.1f} s  "
            f"{'whole' if outcome.snapshot_whole else 'WRONG':<9}"
            + " ".join(f"{size >> 20:4}" for size in outcome.rss)
            + (f"  ({outcome.remark})" if outcome.remark else "")
            + "".join(f"\n        WRONG: {problem}" for problem in outcome.problems),
            flush=True,
        )

    def conclude(self, messages: Iterable[Any], clients: Sequence[Client]) -> bool:
        """Holds what each client got against `messages`, which is all that Kafka has."""
        logs: dict[int, _Log] = defaultdict(_Log)
        for message in messages:
            log = logs[message.partition()]
            log.offsets.append(message.offset())
            log.serials.append(json.loads(message.value())["size"])
            log.keys.append(sys.intern(message.key().decode()))

        print("\n" + "".join(f"{heading:>13}" for heading in ("client", *_COUNTS)))
        verdicts = [self._judge(client, logs) for client in clients]
        records = sum(len(log.offsets) for log in logs.values())
        wrong = sum(not outcome.snapshot_whole for outcome in self.outcomes)
        problems = sum(len(outcome.problems) for outcome in self.outcomes)
        print(f"\n{records:,} records; {wrong} wrong snapshots; {problems} other problems.")
        return all(verdicts) and not wrong and not problems

    def summarise_faults(self) -> None:
        print(f"\n{'fault':<17}  times  longest pause  Kafka's  oldest live")
        for fault in sorted({outcome.fault for outcome in self.outcomes}):
            its = [outcome for outcome in self.outcomes if outcome.fault == fault]
            print(
                f"{fault:<17}{len(its):7}{max(o.pause for o in its):13.1f} s"
                f"{max(o.kafka_pause for o in its):7.1f} s{max(o.oldest_live for o in its):11.1f} s"
            )

    @staticmethod
    def _judge(client: Client, logs: dict[int, _Log]) -> bool:
        compared = [_compare(client, p, logs[p]) for p in sorted({*logs, *client.offsets})]
        faults = [sum(counts[n] for counts, _ in compared) for n in range(4)]
        counts = [client.updates, *faults, client.gaps]
        notes = [repr(client.failure)] if client.failure else []
        notes += (which for _, which in compared if which)
        if (liveness := client.liveness) is not None:
            counts += liveness.live, liveness.late
            if not liveness.live:
                notes.append("no update was called live")
            elif liveness.late:
                notes.append("late updates were called live")
        print(f"{client.name:>13}" + "".join(f"{count:13,}" for count in counts), flush=True)
        for note in notes:
            print(f"  {note}")
        return not (any(faults) or client.gaps or notes)
