"""A plain model of what replays and snapshots of the past must give, from all that Kafka has."""

import heapq
import sys
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import Any

Partition = tuple[str, int]
Place = tuple[Partition, int]  # With an offset.

# A transaction's marker is stamped by the broker, at most this much later than the trade after it.
_MARKER_LEAD_MS = 1000


@dataclass
class Answer:
    """A request, and the updates that it got. Times are in milliseconds.

    It is a replay if it has a `window`. Otherwise it is a snapshot, with `at`, `depth` or both.
    """

    symbols: Collection[str]
    # For each selected partition, an offset below which every record could be read before the
    # request was made. The records from there on may have come too late for it.
    readable: Mapping[Partition, int]
    window: tuple[int, int] | None = None
    at: int | None = None
    depth: int = 0
    calls: list[str] = field(default_factory=list)  # The address of each.
    # Compact, as a long run has millions of updates. Partitions are numbered as in `readable`.
    _numbers: "array[int]" = field(default_factory=lambda: array("H"))
    _offsets: "array[int]" = field(default_factory=lambda: array("q"))

    def add(self, places: Iterable[Place]) -> None:
        numbers = {partition: number for number, partition in enumerate(self.readable)}
        for partition, offset in places:
            self._numbers.append(numbers[partition])
            self._offsets.append(offset)

    @property
    def places(self) -> list[Place]:
        partitions = list(self.readable)
        return [(partitions[n], at) for n, at in zip(self._numbers, self._offsets, strict=True)]

    def __str__(self) -> str:
        what = f"replay of {self.window}" if self.window else f"at={self.at} depth={self.depth}"
        return f"{what} for {len(self.symbols)} symbols, from {' then '.join(self.calls)}"


class _Log:
    """One partition's committed records, which are named by their index."""

    def __init__(self, records: Sequence[tuple[int, int, str]] = ()) -> None:
        self.offsets = array("q", (offset for offset, _, _ in records))
        self.times = array("q", (time for _, time, _ in records))
        self._keys = [key for _, _, key in records]
        self._symbols = set(self._keys)
        self._latest = array("q", accumulate(self.times, max))
        self._by_time = array("q", sorted(range(len(records)), key=self.times.__getitem__))

    def within(self, window: tuple[int, int], symbols: Collection[str]) -> list[int]:
        first, end = (bisect_left(self._by_time, t, key=self.times.__getitem__) for t in window)
        return sorted(n for n in self._by_time[first:end] if self._keys[n] in symbols)

    def cuts(self, at: int | None, readable: int) -> tuple[int, int]:
        """The least and the most records that may lie before a snapshot's cut."""
        least = most = len(self.offsets) if at is None else bisect_left(self._latest, at)
        if at is not None:
            # Kafka's search by time also finds what no reader sees: markers and aborted records.
            for n in range(max(bisect_left(self._latest, at - _MARKER_LEAD_MS), 1), most):
                if self.offsets[n] > self.offsets[n - 1] + 1:
                    least = min(least, n)
        return min(least, bisect_left(self.offsets, readable)), most

    def newest(self, cut: int, symbols: Collection[str], depth: int) -> list[int]:
        left = dict.fromkeys(self._symbols.intersection(symbols), depth)
        found: list[int] = []
        wanted = depth * len(left)
        for n in reversed(range(cut)):
            if len(found) == wanted:
                break
            if left.get(self._keys[n]):
                left[self._keys[n]] -= 1
                found.append(n)
        return found[::-1]


class Past:
    def __init__(self, messages: Iterable[Any]) -> None:
        records: dict[Partition, list[tuple[int, int, str]]] = defaultdict(list)
        for m in messages:
            record = m.offset(), m.timestamp()[1], sys.intern(m.key().decode())
            records[m.topic(), m.partition()].append(record)
        self._logs = defaultdict(_Log, {where: _Log(its) for where, its in records.items()})

    def fault_in(self, answer: Answer) -> str:
        """What is wrong with the answer. Empty if nothing is."""
        got, symbols = answer.places, set(answer.symbols)
        offsets: dict[Partition, list[int]] = {partition: [] for partition in answer.readable}
        for partition, offset in got:
            offsets[partition].append(offset)
        owed = {p: self._owed(answer, symbols, p, its) for p, its in offsets.items()}
        expected = self._merge(owed)
        if answer.window:
            # One that came late may be found only after a reconnection, and so out of turn.
            got, expected = (
                sorted(places, key=lambda p: (1, p[0]) if p[1] >= answer.readable[p[0]] else (0,))
                for places in (got, expected)
            )
        elif answer.at is None or not answer.depth:
            # Rows have no order, and without `at` records may be stamped in the future.
            got, expected = sorted(got), sorted(expected)
        for nth, (update, record) in enumerate(zip_longest(got, expected)):
            if update != record:
                return (
                    f"update {nth} of {len(got)} is {update}; of {len(expected)}, {record} was due"
                )
        return ""

    def _owed(
        self, answer: Answer, symbols: set[str], partition: Partition, got: Sequence[int]
    ) -> list[int]:
        """Where the request may have seen more or less of the log, `got` shows how much."""
        log, readable = self._logs[partition], answer.readable[partition]
        seen = max(got, default=-1) + 1
        if answer.window:
            end = max(readable, seen)
            return [n for n in log.within(answer.window, symbols) if log.offsets[n] < end]
        least, most = log.cuts(answer.at, readable)
        cut = min(max(least, bisect_left(log.offsets, seen)), most)
        return log.newest(cut, symbols, answer.depth or 1)

    def _merge(self, owed: Mapping[Partition, list[int]]) -> list[Place]:
        """Always the earliest of the partitions' next records. Ties go by topic and partition."""
        queues = (
            [(self._logs[where].times[n], where, self._logs[where].offsets[n]) for n in its]
            for where, its in owed.items()
        )
        return [(where, offset) for _, where, offset in heapq.merge(*queues)]
