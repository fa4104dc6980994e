"""A subscription as its user sees it: updates, frames and the cursor of what has been read."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from tickgate import _notebook, _process, errors
from tickgate._notices import OnGap, printable
from tickgate._reading import Reading
from tickgate._receiver import Receiver
from tickgate._selection import Names, describe, names, order_of, seconds
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

    from tickgate._frame_reader import FrameReader
    from tickgate._frames import FrameBuilder

T = TypeVar("T")


class Stream:
    """Updates in order, each once, through reconnections. Made by `Client.subscribe`.

    Iterate over it or over `frames()`, with `for` or `async for`, from one place at a time. Any
    thread may call `add`, `remove` and `close`. When a loop is left, by `break` or an exception,
    the stream lets go of the gateway; the next loop goes on from the cursor.
    """

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._frame_reader: FrameReader | None = None
        _notebook.pause_earlier_runs(self)

    # ---- Reading ----

    def updates(self, duration: float | None = None) -> Reading[pb.Update]:
        """Iterates over updates, for at most `duration` seconds."""
        return self._reading(self._poll_updates, duration)

    def frames(
        self, every: float = 0, duration: float | None = None, *, arrow: bool = False
    ) -> Reading[pd.DataFrame | Any]:
        """Iterates over non-empty DataFrames, or Arrow tables, of all that has arrived.

        They come at least `every` seconds apart, unless there is a backlog. Rows are in the order
        of the stream, and a snapshot is never split.
        """
        seconds(every, "every")
        due = 0.0

        def poll() -> Iterator[Any] | None:
            nonlocal due
            frame = self._as_frames().poll(due, every, arrow)
            if frame is None:
                return None
            due = time.monotonic() + every
            return iter([frame])

        return self._reading(poll, duration)

    def catch_up(
        self, *, order_by: str = "ts_event", arrow: bool = False, progress: bool | None = None
    ) -> pd.DataFrame | Any:
        """One frame of everything up to the present, never paced. Reading goes on after it.

        `order_by` is as in `Client.history`. If it raises, the stream is where it was before.
        """
        order = order_of(order_by)
        self._wait_until_accepted()
        return self._as_frames().catch_up(order, arrow, progress)

    def __iter__(self) -> Iterator[pb.Update]:
        return iter(self.updates())

    def __next__(self) -> pb.Update:
        return next(self.updates())

    def __aiter__(self) -> AsyncIterator[pb.Update]:
        return self.updates().__aiter__()

    async def __anext__(self) -> pb.Update:
        return await self.updates().__anext__()

    # ---- State ----

    @property
    def cursor(self) -> str:
        """The place just after the last update or frame that was read. Pass it as `resume=`.

        Inside a snapshot it is the place before it, so resuming gives the whole snapshot again.
        """
        _process.check_not_forked()
        with self._receiver.lock:
            self._receiver.settle()
            return self._receiver.cursor.encode()

    @property
    def on_gap(self) -> OnGap:
        return self._receiver.on_gap

    @on_gap.setter
    def on_gap(self, on_gap: OnGap) -> None:
        self._receiver.on_gap = on_gap

    @property
    def symbols(self) -> list[str]:
        return list(self._receiver.request.symbols)

    @property
    def state(self) -> str:
        """connecting, snapshot, replaying, live, late, source down, reconnecting, paused, ended,
        failed or closed.

        "late" is a reader that is more than `max_delay` behind, or is skipping updates for that
        reason. "replaying" includes a gateway that is itself behind.
        """
        receiver = self._receiver
        state, oldest = receiver.subscription.state, receiver.inbox.oldest_unread()
        if state in ("live", "ended") and oldest is not None and receiver.playback.paces(oldest):
            return "replaying"
        timed = oldest is not None and receiver.pace.applies_to(oldest)
        if state != "live" and not (state == "replaying" and timed):
            return state
        if (oldest is not None and oldest.conflated) or self.delay > receiver.pace.limit:
            return "late"
        return "replaying" if oldest is not None and oldest.overdue else state

    @property
    def delay(self) -> float:
        """Seconds since the gateway had the next unread update ready.

        With nothing unread, it is how late the last response arrived. The two machines' clocks
        need not agree. While "replaying", updates had waited in Kafka before that. A wait
        that `speed` has caused does not count.
        """
        oldest, playback = self._receiver.inbox.oldest_unread(), self._receiver.playback
        if oldest is None:
            return 0 if playback.active else self._receiver.subscription.lateness
        return 0 if playback.held_up(oldest) else max(0, time.monotonic() - oldest.ready_at)

    @property
    def gateway(self) -> str | None:
        """The address that it is connected to."""
        return self._receiver.subscription.gateway

    def add(self, *symbols: Names, snapshot: bool = False) -> None:
        """Adds symbols, from the cursor on. If the gateway refuses them, nothing changes.

        With `snapshot`, the latest rows of those that are new to the stream come next, and then
        their updates from exactly that point.
        """
        added = [name for some in symbols for name in names(some, "symbols")]
        _process.check_not_forked()
        receiver = self._receiver
        with receiver.lock:
            owed: set[str] = set()
            if snapshot:
                if receiver.request.HasField("end_time") or receiver.playback.active:
                    raise errors.InvalidArgumentError(
                        "snapshot=True gives the present rows, which a replay with end= or speed= "
                        "must not see; use md.snapshot(at=...)"
                    )
                prefixes = self._prefixes()
                owed = {name for name in added if not name.startswith(prefixes)} - {*self.symbols}
            receiver.set_symbols(list(dict.fromkeys([*self.symbols, *added])), owed=owed)

    def remove(self, *symbols: Names) -> None:
        """Removes symbols. None of their updates follow, not even those already received."""
        removed = {name for some in symbols for name in names(some, "symbols")}
        _process.check_not_forked()
        with self._receiver.lock:
            request, prefixes = self._receiver.request, self._prefixes()
            named = set(self.symbols)
            if stuck := sorted(s for s in removed if s not in named or s.startswith(prefixes)):
                raise errors.InvalidArgumentError(
                    f"cannot remove {stuck}: the stream has {describe(request)}"
                )
            kept = [name for name in self.symbols if name not in removed]
            self._receiver.set_symbols(kept, removed)

    def close(self) -> None:
        """Ends the stream and any loop over it. The cursor stays valid."""
        if not _process.forked():
            with self._receiver.lock:
                self._receiver.close()

    def __enter__(self) -> Stream:
        self._wait_until_accepted()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Stream:
        try:
            while (seen := self._receiver.still_opening()) is not None:
                await self._receiver.signal.wait_async(seen)
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_receiver"):
            self._receiver.subscription.abandon()

    def __repr__(self) -> str:
        at = f" at {self.gateway}" if self.gateway else ""
        return printable(f"<tickgate.Stream {describe(self._receiver.request)}; {self.state}{at}>")

    def _wait_until_accepted(self) -> None:
        try:
            while (seen := self._receiver.still_opening()) is not None:
                self._receiver.signal.wait(seen)
        except BaseException:
            self.close()
            raise

    def _prefixes(self) -> tuple[str, ...]:
        request = self._receiver.request
        return ("",) if request.all_symbols else tuple(request.symbol_prefixes)

    def _pause(self) -> None:
        self._receiver.subscription.pause()

    def _reading(
        self, poll: Callable[[], Iterator[T] | None], duration: float | None
    ) -> Reading[T]:
        """`poll` must refer to the stream, which would close if only its receiver were held."""
        receiver = self._receiver
        due_in = receiver.playback.seconds_to_wait
        return Reading(poll, receiver.signal, receiver.leave, duration, due_in)

    def _poll_updates(self) -> Iterator[pb.Update] | None:
        _process.check_not_forked()
        receiver = self._receiver
        with receiver.lock:
            receiver.use_updates()
            head = receiver.next_unread(leeway=0)
            if head is not None and receiver.playback.paces(head):
                return receiver.playback.due_updates(head)
            return None if head is None else receiver.pace.while_in_time(head)

    def _as_frames(self) -> FrameReader:
        """Made at first use, because it imports pandas."""
        _process.check_not_forked()
        if self._frame_reader is None:
            from tickgate._frame_reader import FrameReader

            self._frame_reader = FrameReader(self._receiver)
        return self._frame_reader

    def _collect(self, progress: bool | None) -> FrameBuilder:
        return self._as_frames().collect(progress)
