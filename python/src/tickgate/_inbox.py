"""The hand-over from a stream's thread to whoever reads it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import length_hint
from typing import TYPE_CHECKING

from tickgate._cursor import Cursor
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    from tickgate._frames import FrameBuilder

# Waits are cut into pieces this long, to see deadlines, a close from a finalizer, and Ctrl-C on
# systems where it does not interrupt a lock.
POLL_SECONDS = 0.2

_MAX_BYTES = 4 << 20
# Roughly what a parsed response costs beyond its serialized size.
_BATCH_OVERHEAD_BYTES = 2048


@dataclass
class Batch:
    """One response, or all the responses of a snapshot, and how much of it has been read."""

    updates: Sequence[pb.Update] = ()
    columns: list[pb.Columns | FrameBuilder] = field(default_factory=list)
    notices: list[pb.Notice] = field(default_factory=list)
    # To be merged once the batch has been read.
    cursor: Cursor = field(default_factory=Cursor)
    size: int = 0
    snapshot: bool = False
    # The snapshot is that of added symbols, and not the one that the stream began with.
    added: bool = False
    # When the gateway had it ready, on `time.monotonic`.
    ready_at: float = field(default_factory=time.monotonic)
    # The gateway called it live; or did not, though the call had been live before.
    live: bool = False
    overdue: bool = False
    # Its rows belong in order of Kafka time, though columns come topic by topic.
    by_time: bool = False
    # The gateway's clock when it was ready. 0 for a snapshot, and from an older gateway.
    time_ns: int = 0
    # The client made it of several, for a slow reader.
    conflated: bool = False
    # The updates that the stream's cursor has moved past.
    counted: int = 0
    # Readers take updates straight from this, so that keeping the cursor costs nothing per update.
    unread: Iterator[pb.Update] = field(init=False)

    def __post_init__(self) -> None:
        # Each update uses up a ticket, and becomes a Python object only then.
        self._tickets = itertools.repeat(True, len(self.updates))
        self.unread = itertools.compress(self.updates, self._tickets)

    @property
    def left(self) -> int:
        return length_hint(self._tickets)

    def stop(self) -> int:
        """Ends `unread` in one step, whichever thread is reading it. Returns how many it gave."""
        return len(self.updates) - len(list(self._tickets))

    def notice(self, kind: int) -> pb.Notice | None:
        return next((notice for notice in self.notices if notice.kind == kind), None)


class Signal:
    """Wakes threads and coroutines. Read `count`, look for work, then wait with that count."""

    def __init__(self) -> None:
        self.count = 0
        self._condition = threading.Condition()
        self._events: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def notify(self) -> None:
        with self._condition:
            self.count += 1
            self._condition.notify_all()
            events, self._events = self._events, {}
        for event, loop in events.items():
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(event.set)

    def wait(self, seen: int, seconds: float = POLL_SECONDS) -> None:
        with self._condition:
            if self.count == seen:
                self._condition.wait(seconds)

    async def wait_async(self, seen: int, seconds: float = POLL_SECONDS) -> None:
        loop, event = asyncio.get_running_loop(), asyncio.Event()
        with self._condition:
            if self.count != seen:
                return
            self._events[event] = loop
        timer = loop.call_later(seconds, event.set)
        try:
            await event.wait()
        finally:
            timer.cancel()
            with self._condition:
                self._events.pop(event, None)


class Inbox:
    """Batches in order, bounded in bytes, for one thread that puts and one at a time that pops."""

    def __init__(self) -> None:
        self.batches: deque[Batch] = deque()
        self._bytes = 0
        self._room = threading.Condition()

    @property
    def full(self) -> bool:
        return self._bytes >= _MAX_BYTES

    def wait_for_room(self) -> bool:
        with self._room:
            return self._room.wait_for(lambda: not self.full, POLL_SECONDS)

    def put(self, batch: Batch) -> None:
        with self._room:
            self._bytes += batch.size + _BATCH_OVERHEAD_BYTES
            self.batches.append(batch)

    def oldest_unread(self) -> Batch | None:
        """The first batch that has updates left. Any thread may ask."""
        with contextlib.suppress(IndexError):
            # By index, because a deque that changes cannot be iterated over.
            for index in itertools.count():
                if (batch := self.batches[index]).left or batch.columns:
                    return batch
        return None

    def before_a_gap(self) -> list[Batch]:
        waiting = self.batches.copy()
        return list(itertools.takewhile(lambda b: not b.notice(pb.NOTICE_KIND_GAP), waiting))

    def replace(self, count: int, batch: Batch) -> None:
        """Puts one batch in the place of the first `count`, in a step that Ctrl-C cannot split."""
        with self._room:
            batches = deque([batch, *itertools.islice(self.batches, count, None)])
            size = sum(each.size + _BATCH_OVERHEAD_BYTES for each in batches)
            self.batches, self._bytes = batches, size
            self._room.notify()

    def pop(self) -> None:
        with self._room:
            self._bytes -= self.batches[0].size + _BATCH_OVERHEAD_BYTES
            self.batches.popleft()
            self._room.notify()
