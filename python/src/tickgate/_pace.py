"""Whether a stream's reader is late, and what `on_slow` makes of that."""

from __future__ import annotations

import itertools
import operator
import time
from collections.abc import Iterator
from typing import Literal

from tickgate import errors
from tickgate._inbox import Batch
from tickgate._notices import warn
from tickgate._playback import Playback
from tickgate.v1 import market_data_pb2 as pb

MAX_DELAY_SECONDS = 5
# Heartbeats come every second, so behind a response that is older than this more are waiting.
_CURRENT_SECONDS = 1.25
_LONGEST_DRAIN_SECONDS = 2

Verdict = Literal["read", "conflate", "disconnect"]


class Pace:
    """The gateway times what waits in its outbox. This times what has left it.

    Calls need the stream's lock, except those that only ask.
    """

    def __init__(self, request: pb.SubscribeRequest, playback: Playback) -> None:
        self._playback = playback
        self.leeway: float = 0  # Seconds that the reader has chosen to wait, as between frames.
        given = request.HasField("max_delay")
        self._max_delay = request.max_delay.ToNanoseconds() / 1e9 if given else MAX_DELAY_SECONDS
        self._conflates = request.on_slow == pb.ON_SLOW_CONFLATE
        self._disconnects = given and request.on_slow == pb.ON_SLOW_DISCONNECT
        # It is reading a window of time that it asked for, which it may do at any pace.
        self._in_the_past = request.HasField("start_time") or request.HasField("end_time")
        # It has not been prompt since a snapshot or a replay, which may be more than it can take.
        self._excused = False
        self._warned = False
        self._drain_until: float | None = None

    @property
    def limit(self) -> float:
        return self._max_delay + self.leeway

    def applies_to(self, batch: Batch) -> bool:
        if batch.snapshot or self._playback.held_up(batch):
            return False
        return batch.live or batch.overdue or not self._in_the_past

    def judge(self, head: Batch) -> Verdict:
        """What to do with the next batch to be read. It warns once in each late spell."""
        if self._drain_until is not None:
            return "conflate"
        self._excused |= not head.live
        # One that is conflated is read to its end, or the busiest rows would never get their turn.
        if head.conflated or not self.applies_to(head):
            return "read"
        self._in_the_past = False
        age = time.monotonic() - head.ready_at
        if age < self.limit / 2:
            self._warned, self._excused = False, not head.live
        if age <= self.limit:
            return "read"
        if self._disconnects and not self._excused:
            return "disconnect"
        if not self._warned:
            self._warned = True
            remedy = "skipping to the latest update of each row"
            if not self._conflates:
                remedy = 'read faster, select less, or pass on_slow="conflate"'
            warn(f"{self._lateness()} (see .delay); {remedy}", errors.StaleWarning)
        if not self._conflates:
            return "read"
        self._drain_until = time.monotonic() + _LONGEST_DRAIN_SECONDS
        return "conflate"

    def still_draining(self, newest_ready_at: float | None) -> bool:
        """After "conflate": whether to wait a moment for what gRPC and the gateway still hold."""
        now = time.monotonic()
        more = newest_ready_at is not None and now - newest_ready_at > _CURRENT_SECONDS
        if not more or now > (self._drain_until or 0):
            self.stop_draining()
        return self._drain_until is not None

    def stop_draining(self) -> None:
        self._drain_until = None

    def while_in_time(self, head: Batch) -> Iterator[pb.Update]:
        """Its unread updates, until they turn late and it must be judged again."""
        deadline = head.ready_at + self.limit
        settled = self._warned and time.monotonic() > deadline and not self._conflates
        if settled or head.conflated or not self.applies_to(head):
            return head.unread
        # The clock is read before an update is taken, and no Python code runs for either.
        in_time = itertools.takewhile(deadline.__ge__, iter(time.monotonic, None))
        return map(operator.itemgetter(1), zip(in_time, head.unread, strict=False))

    def error(self) -> errors.LimitError:
        return errors.LimitError(
            f"{self._lateness()}; read faster, or resume from the cursor with another on_slow"
        )

    def _lateness(self) -> str:
        return f"the stream is being read more than max_delay={self._max_delay:g} s late"
