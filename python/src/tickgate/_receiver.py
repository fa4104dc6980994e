"""What a stream has received and how far it has been read, through changes of its request."""

from __future__ import annotations

import copy
import dataclasses
import threading
from collections.abc import Set

from tickgate import _process, errors
from tickgate._clock import Now
from tickgate._conflation import conflate
from tickgate._cursor import Cursor
from tickgate._inbox import Batch, Inbox, Signal
from tickgate._notices import OnGap, Warner, complete_since, report_gap
from tickgate._pace import Pace
from tickgate._playback import Playback
from tickgate._reading import EndOfStream
from tickgate._subscription import Link, Subscription
from tickgate._view import add_event_time
from tickgate.v1 import market_data_pb2 as pb

# A loop that ends is often followed by another, which should find the call still open.
_LINGER_SECONDS = 1


class Receiver:
    """Owns a stream's subscription, inbox and cursor. A change of the request replaces the first
    two, and goes on from the cursor.

    Calls need `lock`, except `still_opening` and `leave`.
    """

    def __init__(
        self,
        link: Link,
        request: pb.SubscribeRequest,
        cursor: Cursor,
        on_gap: OnGap,
        warner: Warner,
        *,
        until: Now | None = None,
        speed: float | None = None,
        ordered_for: str | None = None,
        by_event_time: bool = False,
    ) -> None:
        """`until` and `ordered_for` are those of `Subscription`."""
        self.lock = threading.RLock()
        self.link, self.request, self.on_gap, self.warner = link, request, on_gap, warner
        self.signal, self.playback = Signal(), Playback(speed)
        self.pace = Pace(request, self.playback)
        # Columns are asked for with ts_event, even if `select` leaves it out.
        self.by_event_time = by_event_time
        self._until, self._ordered_for = until, ordered_for
        self._raw = request.format == pb.FORMAT_RAW
        self.attrs: dict[str, object] = {}  # What notices have said, for frames.
        # Just before the first batch of the inbox, which stays there until it has been read.
        self.cursor = cursor
        cursor.owed &= set(request.symbols)
        self.inbox = Inbox()
        # The cursor is past the replay or snapshot that the subscription began with.
        self.caught_up = False
        self.subscription = self._subscribe(cursor)

    # ---- The subscription ----

    def still_opening(self) -> int | None:
        """The signal's count to wait with, or None once a gateway has accepted the stream."""
        _process.check_not_forked()
        seen = self.signal.count
        with self.lock:
            subscription = self.subscription
            # Once each and in this order: its thread may be accepted, and then fail, meanwhile.
            error, established = subscription.error, subscription.established
            if established:
                self.settle()
            elif error is not None:
                raise error
            return None if established or subscription.closed else seen

    def leave(self) -> None:
        self.playback.pause()
        self.subscription.pause(_LINGER_SECONDS)

    def close(self) -> None:
        self.subscription.close()
        self._stop_reading()

    def set_symbols(
        self, symbols: list[str], removed: Set[str] = frozenset(), owed: Set[str] = frozenset()
    ) -> None:
        """`owed` are new symbols that begin with a snapshot."""
        if self.subscription.closed:
            raise errors.Error("the stream is closed")
        before = list(self.request.symbols)
        if symbols == before:
            return
        self.request.symbols[:] = symbols
        self.cursor.owed = (self.cursor.owed | owed) - removed
        subscription = self._resubscribe(removed)
        if removed:
            return
        # While no gateway can be reached, the change takes effect at the reconnection.
        while subscription.state == "connecting":
            self.signal.wait(self.signal.count, 0.02)
        if subscription.error is not None and not subscription.accepted:
            self.request.symbols[:] = before
            self.cursor.owed -= owed
            self._resubscribe()
            raise subscription.error
        self.settle()

    def use_updates(self) -> None:
        self._use_format(pb.FORMAT_RAW if self._raw else pb.FORMAT_TYPED)

    def use_columns(self, afresh: bool = False) -> None:
        if self._raw:
            raise errors.InvalidArgumentError('a stream with format="raw" has no frames')
        self._use_format(pb.FORMAT_COLUMNS, afresh)

    def restart(self, cursor: Cursor, first: Batch | None = None) -> Subscription:
        old = self.subscription
        self.cursor, self.inbox = cursor, Inbox()
        if old.closed:
            return old
        old.close()
        self.caught_up = False
        self.pace.stop_draining()
        if first is not None:
            self.inbox.put(first)
            cursor = cursor.copy()
            cursor.merge(first.cursor)
        self.subscription = self._subscribe(cursor, old.established)
        return self.subscription

    def _subscribe(self, cursor: Cursor, replacing: bool = False) -> Subscription:
        request, paced = copy.deepcopy(self.request), self.playback.active
        # The gateway goes live long before a paced reader does, and would find it slow.
        strict = request.on_slow != pb.ON_SLOW_CATCH_UP or request.HasField("max_delay")
        self._on_slow_waived = paced and strict
        if self._on_slow_waived:
            request.on_slow = pb.ON_SLOW_CATCH_UP
            request.ClearField("max_delay")
        if self.by_event_time and request.format == pb.FORMAT_COLUMNS:
            add_event_time(request)
        return Subscription(
            self.link,
            request,
            cursor,
            self.inbox,
            self.signal,
            replacing=replacing,
            until=self._until,
            ordered_for="speed" if paced else self._ordered_for,
        )

    def _use_format(self, wanted: pb.Format, afresh: bool = False) -> None:
        if self.request.format != wanted or afresh:
            self.request.format = wanted
            self._resubscribe()

    def _resubscribe(self, removed: Set[str] = frozenset()) -> Subscription:
        """Drops what has not been read, but for the rest of a snapshot that has been begun."""
        head = self._stop_reading()
        if head is None or not head.snapshot or self.request.format == pb.FORMAT_COLUMNS:
            return self.restart(self.cursor)
        rest = [update for update in head.updates if update.symbol not in removed]
        head.cursor.floors = tuple(floor.without(removed) for floor in head.cursor.floors)
        return self.restart(self.cursor, dataclasses.replace(head, updates=rest))

    def _stop_reading(self) -> Batch | None:
        """Empties the inbox. Returns the rest of the first batch, if that was partly read."""
        self.settle()
        inbox, self.inbox = self.inbox, Inbox()
        if not inbox.batches:
            return None
        head = inbox.batches[0]
        read = head.stop()
        if not head.snapshot:
            self.cursor.advance(head.updates[head.counted : read])
        if not read and not head.counted:
            return None
        # A count above 0 marks it as begun, should it be cut short once more.
        return dataclasses.replace(head, updates=head.updates[read:], counted=1)

    # ---- The inbox ----

    def settle(self) -> None:
        """Moves the cursor past all that has been read, up to a gap not yet reported."""
        while self.inbox.batches:
            head = self.inbox.batches[0]
            if (left := head.left) or head.columns or head.notice(pb.NOTICE_KIND_GAP):
                if not head.snapshot:
                    read = len(head.updates) - left
                    self.cursor.advance(head.updates[head.counted : read])
                    head.counted = read
                return
            self.finish(head)

    def finish(self, head: Batch) -> None:
        self.move_past(head)
        self.warner.report(head.notices)

    def move_past(self, head: Batch) -> None:
        self.cursor.merge(head.cursor)
        self.inbox.pop()
        if head.notice(pb.NOTICE_KIND_CAUGHT_UP) is not None:
            self.caught_up = True
            self.playback.end()
        elif not head.added and (end := head.notice(pb.NOTICE_KIND_SNAPSHOT_END)):
            self.caught_up |= not self.request.HasField("start_time")
            self.attrs["complete_since"] = complete_since(end)

    def head(self) -> Batch | None:
        """The first batch, after any gaps before it have been reported."""
        while not (subscription := self.subscription).closed:
            subscription.resume()
            # Read before the inbox, which may get its last batch in between.
            done = subscription.done
            if not self.inbox.batches:
                if not done:
                    return None
                if subscription.error is not None:
                    raise subscription.error
                break
            head = self.inbox.batches[0]
            if (gap := head.notice(pb.NOTICE_KIND_GAP)) is None:
                return head
            head.notices.remove(gap)
            report_gap(gap, self.on_gap)
        raise EndOfStream

    def next_unread(self, leeway: float) -> Batch | None:
        """The first batch that has updates left, after `on_slow` has had its say."""
        self.pace.leeway = leeway
        self.playback.resume()
        while (head := self.head()) is not None and not (head.left or head.columns):
            self.finish(head)
        if self._on_slow_waived and not self.playback.active:
            self._resubscribe()
            return None
        if head is None or (verdict := self.pace.judge(head)) == "read":
            return head
        if verdict == "disconnect":
            self._stop_reading()
            self.subscription.fail(error := self.pace.error())
            raise error
        draining = self.pace.still_draining(self.subscription.ready_at)
        if self.inbox.full or not draining:
            self.settle()
            batches = self.inbox.before_a_gap()
            self.inbox.replace(len(batches), conflate(batches))
            head.stop()
        return None if draining else self.inbox.batches[0]
