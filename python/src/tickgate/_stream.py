"""A subscription as its user sees it: updates, frames and the cursor of what has been read."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from tickgate import _notebook, _process, errors
from tickgate._clock import Now
from tickgate._conflation import conflate
from tickgate._cursor import Cursor
from tickgate._inbox import Batch, Inbox, Signal
from tickgate._notices import OnGap, Warner, complete_since, printable, report_gap
from tickgate._pace import Pace
from tickgate._playback import Playback
from tickgate._reading import EndOfStream, Reading
from tickgate._selection import Names, describe, names, order_of, seconds
from tickgate._subscription import Link, Subscription
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

    from tickgate._frames import FrameBuilder

T = TypeVar("T")

# A loop that ends is often followed by another, which should find the call still open.
_LINGER_SECONDS = 1


class Stream:
    """Updates in order, each once, through reconnections. Made by `Client.subscribe`.

    Iterate over it or over `frames()`, with `for` or `async for`, from one place at a time. Any
    thread may call `add`, `remove` and `close`. When a loop is left, by `break` or an exception,
    the stream lets go of the gateway; the next loop goes on from the cursor.
    """

    def __init__(
        self,
        link: Link,
        request: pb.SubscribeRequest,
        cursor: Cursor,
        on_gap: OnGap,
        until: Now | None = None,
        *,
        speed: float | None = None,
        ordered_for: str | None = None,
        warner: Warner | None = None,
    ) -> None:
        self.on_gap = on_gap
        self._link, self._request, self._until = link, request, until
        self._raw = request.format == pb.FORMAT_RAW
        self._signal, self._warner = Signal(), warner or Warner()
        self._playback, self._ordered_for = Playback(speed), ordered_for
        self._pace = Pace(request, self._playback)
        self._attrs: dict[str, Any] = {}  # Of its frames.
        self._lock = threading.RLock()
        self._kinds: set[int] = set()  # Of its frames so far, whose columns later ones keep.
        # Just before the first batch of the inbox, which stays there until it has been read.
        self._cursor = cursor
        self._inbox = Inbox()
        # The cursor is past the replay or snapshot that the subscription began with.
        self._caught_up = False
        self._subscription = self._subscribe(cursor)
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
            frame = self._poll_frame(due, every, arrow)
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
        with self._lock:
            self._use_columns(afresh=True)
            before = self._cursor.copy()
        try:
            return self._labelled(self._collect(progress).build(arrow, order), arrow)
        except BaseException:
            with self._lock:
                self._restart(before)
                self._leave()
            raise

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
        with self._lock:
            self._settle()
            return self._cursor.encode()

    @property
    def symbols(self) -> list[str]:
        return list(self._request.symbols)

    @property
    def state(self) -> str:
        """connecting, snapshot, replaying, live, late, source down, reconnecting, paused, ended,
        failed or closed.

        "late" is a reader that is more than `max_delay` behind, or is skipping updates for that
        reason. "replaying" includes a gateway that is itself behind.
        """
        state, oldest = self._subscription.state, self._inbox.oldest_unread()
        if state in ("live", "ended") and oldest is not None and self._playback.paces(oldest):
            return "replaying"
        timed = oldest is not None and self._pace.applies_to(oldest)
        if state != "live" and not (state == "replaying" and timed):
            return state
        if (oldest is not None and oldest.conflated) or self.delay > self._pace.limit:
            return "late"
        return "replaying" if oldest is not None and oldest.overdue else state

    @property
    def delay(self) -> float:
        """Seconds since the gateway had the next unread update ready.

        With nothing unread, it is how late the last response arrived. The two machines' clocks
        need not agree. While "replaying", updates had waited in Kafka before that. A wait
        that `speed` has caused does not count.
        """
        oldest = self._inbox.oldest_unread()
        if oldest is None:
            return 0 if self._playback.active else self._subscription.lateness
        return 0 if self._playback.held_up(oldest) else max(0, time.monotonic() - oldest.ready_at)

    @property
    def gateway(self) -> str | None:
        """The address that it is connected to."""
        return self._subscription.gateway

    def add(self, *symbols: Names) -> None:
        """Adds symbols, from the cursor on. If the gateway refuses them, nothing changes."""
        added = [name for some in symbols for name in names(some, "symbols")]
        _process.check_not_forked()
        with self._lock:
            self._set_symbols(list(dict.fromkeys([*self.symbols, *added])))

    def remove(self, *symbols: Names) -> None:
        """Removes symbols. None of their updates follow, not even those already received."""
        removed = {name for some in symbols for name in names(some, "symbols")}
        _process.check_not_forked()
        with self._lock:
            prefixes = ("",) if self._request.all_symbols else tuple(self._request.symbol_prefixes)
            named = set(self.symbols)
            if stuck := sorted(s for s in removed if s not in named or s.startswith(prefixes)):
                raise errors.InvalidArgumentError(
                    f"cannot remove {stuck}: the stream has {describe(self._request)}"
                )
            self._set_symbols([name for name in self.symbols if name not in removed], removed)

    def close(self) -> None:
        """Ends the stream and any loop over it. The cursor stays valid."""
        if not _process.forked():
            with self._lock:
                self._subscription.close()
                self._stop_reading()

    def __enter__(self) -> Stream:
        self._wait_until_accepted()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Stream:
        try:
            while (seen := self._still_opening()) is not None:
                await self._signal.wait_async(seen)
        except BaseException:
            self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_subscription"):
            self._subscription.abandon()

    def __repr__(self) -> str:
        where = f" at {self.gateway}" if self.gateway else ""
        return printable(f"<tickgate.Stream {describe(self._request)}; {self.state}{where}>")

    # ---- The subscription ----

    def _subscribe(self, cursor: Cursor, replacing: bool = False) -> Subscription:
        request, paced = self._request, self._playback.active
        # The gateway goes live long before a paced reader does, and would find it slow.
        strict = request.on_slow != pb.ON_SLOW_CATCH_UP or request.HasField("max_delay")
        self._on_slow_waived = paced and strict
        if self._on_slow_waived:
            request = copy.deepcopy(request)
            request.on_slow = pb.ON_SLOW_CATCH_UP
            request.ClearField("max_delay")
        return Subscription(
            self._link,
            request,
            cursor,
            self._inbox,
            self._signal,
            replacing=replacing,
            until=self._until,
            ordered_for="speed" if paced else self._ordered_for,
        )

    def _still_opening(self) -> int | None:
        """The signal's count to wait with, or None once a gateway has accepted the stream."""
        _process.check_not_forked()
        seen = self._signal.count
        with self._lock:
            subscription = self._subscription
            # Once each and in this order: its thread may be accepted, and then fail, meanwhile.
            error, established = subscription.error, subscription.established
            if established:
                self._settle()
            elif error is not None:
                raise error
            return None if established or subscription.closed else seen

    def _wait_until_accepted(self) -> None:
        try:
            while (seen := self._still_opening()) is not None:
                self._signal.wait(seen)
        except BaseException:
            self.close()
            raise

    def _reading(
        self, poll: Callable[[], Iterator[T] | None], duration: float | None
    ) -> Reading[T]:
        return Reading(poll, self._signal, self._leave, duration, self._playback.seconds_to_wait)

    def _leave(self) -> None:
        self._playback.pause()
        self._subscription.pause(_LINGER_SECONDS)

    def _pause(self) -> None:
        self._subscription.pause()

    def _set_symbols(self, symbols: list[str], removed: set[str] | None = None) -> None:
        if self._subscription.closed:
            raise errors.Error("the stream is closed")
        before = self.symbols
        if symbols == before:
            return
        self._request.symbols[:] = symbols
        subscription = self._resubscribe(removed)
        if removed:
            return
        # While no gateway can be reached, the change takes effect at the reconnection.
        while subscription.state == "connecting":
            self._signal.wait(self._signal.count, 0.02)
        if subscription.error is not None and not subscription.accepted:
            self._request.symbols[:] = before
            self._resubscribe()
            raise subscription.error
        self._settle()

    def _resubscribe(self, removed: set[str] | None = None) -> Subscription:
        """Drops what has not been read, but for the rest of a snapshot that has been begun."""
        head = self._stop_reading()
        if head is None or not head.snapshot or self._request.format == pb.FORMAT_COLUMNS:
            return self._restart(self._cursor)
        rest = [update for update in head.updates if update.symbol not in (removed or ())]
        return self._restart(self._cursor, dataclasses.replace(head, updates=rest))

    def _stop_reading(self) -> Batch | None:
        """Empties the inbox. Returns the rest of the first batch, if that was partly read."""
        self._settle()
        inbox, self._inbox = self._inbox, Inbox()
        if not inbox.batches:
            return None
        head = inbox.batches[0]
        read = head.stop()
        if not head.snapshot:
            self._cursor.advance(head.updates[head.counted : read])
        if not read and not head.counted:
            return None
        # A count above 0 marks it as begun, should it be cut short once more.
        return dataclasses.replace(head, updates=head.updates[read:], counted=1)

    def _restart(self, cursor: Cursor, first: Batch | None = None) -> Subscription:
        old = self._subscription
        self._cursor, self._inbox = cursor, Inbox()
        if old.closed:
            return old
        old.close()
        self._caught_up = False
        self._pace.stop_draining()
        if first is not None:
            self._inbox.put(first)
            cursor = first.cursor
        self._subscription = self._subscribe(cursor, old.established)
        return self._subscription

    def _use_format(self, wanted: pb.Format, afresh: bool = False) -> None:
        if self._request.format != wanted or afresh:
            self._request.format = wanted
            self._resubscribe()

    def _use_columns(self, afresh: bool = False) -> None:
        if self._raw:
            raise errors.InvalidArgumentError('a stream with format="raw" has no frames')
        self._use_format(pb.FORMAT_COLUMNS, afresh)

    # ---- The inbox. Polls take the lock, and the rest need it. ----

    def _settle(self) -> None:
        """Moves the cursor past all that has been read, up to a gap not yet reported."""
        while self._inbox.batches:
            head = self._inbox.batches[0]
            if (left := head.left) or head.columns or head.notice(pb.NOTICE_KIND_GAP):
                if not head.snapshot:
                    read = len(head.updates) - left
                    self._cursor.advance(head.updates[head.counted : read])
                    head.counted = read
                return
            self._finish(head)

    def _finish(self, head: Batch) -> None:
        self._pass(head)
        self._warner.report(head.notices)

    def _pass(self, head: Batch) -> None:
        self._cursor.merge(head.cursor)
        self._inbox.pop()
        if head.notice(pb.NOTICE_KIND_CAUGHT_UP) is not None:
            self._caught_up = True
            self._playback.end()
        elif end := head.notice(pb.NOTICE_KIND_SNAPSHOT_END):
            self._caught_up |= not self._request.HasField("start_time")
            self._attrs["complete_since"] = complete_since(end)

    def _labelled(self, frame: Any, arrow: bool) -> Any:
        if not arrow:
            frame.attrs.update(self._attrs)
        return frame

    def _head(self) -> Batch | None:
        """The first batch, after any gaps before it have been reported."""
        while not (subscription := self._subscription).closed:
            subscription.resume()
            # Read before the inbox, which may get its last batch in between.
            done = subscription.done
            if not self._inbox.batches:
                if not done:
                    return None
                if subscription.error is not None:
                    raise subscription.error
                break
            head = self._inbox.batches[0]
            if (gap := head.notice(pb.NOTICE_KIND_GAP)) is None:
                return head
            head.notices.remove(gap)
            report_gap(gap, self.on_gap)
        raise EndOfStream

    def _next_unread(self, leeway: float) -> Batch | None:
        """The first batch that has updates left, after `on_slow` has had its say."""
        self._pace.leeway = leeway
        self._playback.resume()
        while (head := self._head()) is not None and not (head.left or head.columns):
            self._finish(head)
        if self._on_slow_waived and not self._playback.active:
            self._resubscribe()
            return None
        if head is None or (verdict := self._pace.judge(head)) == "read":
            return head
        if verdict == "disconnect":
            self._stop_reading()
            self._subscription.fail(error := self._pace.error())
            raise error
        draining = self._pace.still_draining(self._subscription.ready_at)
        if self._inbox.full or not draining:
            self._settle()
            batches = self._inbox.before_a_gap()
            self._inbox.replace(len(batches), conflate(batches))
            head.stop()
        return None if draining else self._inbox.batches[0]

    def _poll_updates(self) -> Iterator[pb.Update] | None:
        _process.check_not_forked()
        with self._lock:
            self._use_format(pb.FORMAT_RAW if self._raw else pb.FORMAT_TYPED)
            head = self._next_unread(leeway=0)
            if head is not None and self._playback.paces(head):
                return self._playback.due_updates(head)
            return None if head is None else self._pace.while_in_time(head)

    def _poll_frame(self, due: float, every: float, arrow: bool) -> Any:
        _process.check_not_forked()
        from tickgate._portion import Portion

        with self._lock:
            self._use_columns()
            head = self._next_unread(leeway=every)
            pressed = (self._inbox.full or self._subscription.done) and not self._playback.active
            if head is None or (time.monotonic() < due and not pressed):
                return None
            portion = Portion(self._inbox.before_a_gap(), self._playback)
            if not (builder := portion.builder).rows:
                return None
            builder.kinds |= self._kinds
            with contextlib.suppress(errors.UnavailableError):
                builder.expect(self._link.gateways, self._subscription.topics)
            self._kinds = builder.kinds
            # The cursor moves only once nothing can fail or take long enough to be interrupted.
            frame = builder.build(arrow)
            self._warner.report(notice for batch in portion.whole for notice in batch.notices)
            for batch in portion.whole:
                self._pass(batch)
            portion.finish_part(self._cursor)
            return self._labelled(frame, arrow)

    def _collect(self, progress: bool | None) -> FrameBuilder:
        """Reads to the end of the replay or snapshot that the subscription began with."""
        from tickgate._frames import FrameBuilder

        builder, bar = FrameBuilder(), _notebook.ProgressBar(progress)

        def poll() -> Iterator[Batch] | None:
            with self._lock:
                bar.update(builder.rows)
                # Not by the batch that says so: if it has no rows, `_settle` may have taken it.
                if self._caught_up:
                    raise EndOfStream
                if (head := self._head()) is None:
                    if not self._subscription.selects:
                        raise EndOfStream
                    self._subscription.check_source()
                    return None
                builder.add(head.columns, head.time_ns)
                self._finish(head)
                return iter([head])

        complete = False
        try:
            for batch in Reading(poll, self._signal, leave=lambda: None, duration=None):
                if behind := batch.notice(pb.NOTICE_KIND_BEHIND):
                    bar.scanned(behind.records_done, behind.records_left)
            if self._subscription.closed:
                raise errors.Error("the stream was closed before it had caught up")
            complete = True
        finally:
            bar.close(builder.rows, complete)
        builder.kinds |= self._kinds
        builder.expect(self._link.gateways, self._subscription.topics or self._request.topics)
        self._kinds = builder.kinds
        return builder
