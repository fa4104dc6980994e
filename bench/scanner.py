"""The Python client on a live stream, with a filter or without, in a process of its own.

A record's level is what the filter tests: see bench/tools/feed.h.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import tickgate

from bench.errors import BenchError
from tests.support import DEADLINE, wait_until

_LEVELS_PER_DELTA = 10_000


@dataclass(frozen=True)
class Owed:
    """As the command `owed` of bench/tools/load.cc answers."""

    least: int
    records: int
    levels: int

    def check(self, values: Iterable[float], levels_per_unit: int) -> None:
        levels = [round(value * levels_per_unit) for value in values]
        got = Owed(min([self.least, *levels]), len(levels), sum(levels))
        if got != self:
            raise BenchError(f"the Python client got {got}, not {self}")


@dataclass(frozen=True)
class Scan:
    address: str
    topic: str
    live: Owed
    rows: Owed | None  # The chain's snapshot; None for ticks.
    table: bool
    last_round: int  # The sequence number at which the chain's will begin.

    def where(self) -> list[tuple[str, str, float]] | None:
        if not self.live.least:
            return None
        if self.rows is None:
            return [("size", ">=", self.live.least)]
        return [("abs(delta)", ">=", self.live.least / _LEVELS_PER_DELTA)]


def _iterate(md: Any, scan: Scan, parent: Connection) -> None:
    how = {"all_symbols": True, "snapshot": scan.rows is not None, "where": scan.where()}
    with md.subscribe(scan.topic, **how) as stream:
        updates = iter(stream)
        if scan.rows:
            rows = islice(updates, scan.rows.records)
            scan.rows.check((u.option.delta for u in rows), _LEVELS_PER_DELTA)
        parent.send(0)
        started = time.process_time()
        live = islice(updates, scan.live.records)
        values = [u.option.delta for u in live] if scan.rows else [u.tbbo.size for u in live]
        parent.recv()
        parent.send(time.process_time() - started)
        parent.recv()
    scan.live.check(values, _LEVELS_PER_DELTA if scan.rows else 1)


def _keep_table(md: Any, scan: Scan, parent: Connection) -> None:
    """Counts the threads that keep the table, and not this one, which checks it."""
    assert scan.rows
    with md.table(scan.topic, all_symbols=True, where=scan.where()) as table:
        scan.rows.check(table.df()["delta"], _LEVELS_PER_DELTA)
        parent.send(0)
        started = time.process_time() - time.thread_time()
        parent.recv()
        wait_until(lambda: table.df()["sequence"].min() >= scan.last_round, "the last round")
        parent.send(time.process_time() - time.thread_time() - started)
        parent.recv()
        scan.rows.check(table.df()["delta"], _LEVELS_PER_DELTA)


def _serve(parent: Connection) -> None:
    while True:
        scan = parent.recv()
        try:
            with tickgate.connect(scan.address) as md:
                (_keep_table if scan.table else _iterate)(md, scan, parent)
            parent.send(0)
        except Exception as error:
            parent.send(BenchError(f"{type(error).__name__}: {error}"))


class Scanner:
    """Runs one scan at a time. The process lasts, so that no scan pays for imports."""

    def __init__(self) -> None:
        context = get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    @contextmanager
    def scanning(self, scan: Scan) -> Iterator[Callable[[], float]]:
        """Enters once the client is live, and raises at the end unless it got what it was owed.

        Gives a function to call when all is sent. That waits until the client has it, and returns
        the client's CPU seconds.
        """
        self._ask(scan)
        yield lambda: self._ask(None)
        self._ask(None)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _ask(self, message: Scan | None) -> float:
        self._pipe.send(message)
        if not self._pipe.poll(2 * DEADLINE):
            raise BenchError("the Python client never got all its records")
        answer: float | BenchError = self._pipe.recv()
        if isinstance(answer, BenchError):
            raise answer
        return answer
