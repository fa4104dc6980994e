"""Compares what a client got with what Kafka stored."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

Place = tuple[str, int, int]


class Placed(Protocol):
    """An update or a record."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...


@dataclass
class Tally:
    """Each list holds (topic, partition, offset). It is true if anything is wrong."""

    lost: list[Place]
    repeated: list[Place]
    out_of_order: list[Place]
    unexpected: list[Place]

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        faults = vars(self).items()
        return "; ".join(f"{len(at)} {fault}, first {at[:3]}" for fault, at in faults if at)


def place(item: Placed) -> Place:
    return item.topic, item.partition, item.offset


def tally(updates: Iterable[Placed], records: Iterable[Placed]) -> Tally:
    expected = set(map(place, records))
    times = Counter(map(place, updates))
    highest: dict[tuple[str, int], int] = {}
    out_of_order = []
    for topic, partition, offset in times:  # In order of first arrival.
        if offset < highest.get((topic, partition), -1):
            out_of_order.append((topic, partition, offset))
        else:
            highest[topic, partition] = offset
    return Tally(
        lost=sorted(expected - times.keys()),
        repeated=[at for at, count in times.items() if count > 1],
        out_of_order=out_of_order,
        unexpected=[at for at in times if at not in expected],
    )


def assert_exactly(updates: Iterable[Placed], records: Iterable[Placed]) -> None:
    """Every record came once, in its partition's order, and nothing else came."""
    if faults := tally(updates, records):
        raise AssertionError(str(faults))


def assert_rows(rows: Iterable[Placed], records: Iterable[Placed]) -> None:
    """As `assert_exactly`, for a snapshot, which has no order."""
    assert_exactly(sorted(rows, key=place), records)
