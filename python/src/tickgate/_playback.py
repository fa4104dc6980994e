"""`speed=`: hands a replay to its reader as Kafka's times fall due."""

from __future__ import annotations

import itertools
import math
import numbers
import time
from collections.abc import Iterator
from typing import Any

from tickgate._inbox import Batch
from tickgate.errors import InvalidArgumentError
from tickgate.v1 import market_data_pb2 as pb

# The gateway sends a record that is stamped further ahead of its clock as soon as it reaches it.
FUTURE_NS = 10**9


def check_speed(speed: Any) -> float:
    if (
        isinstance(speed, bool)
        or not isinstance(speed, numbers.Real)
        or not 0 < float(speed) < 1e12
    ):
        raise InvalidArgumentError(f"speed must be a number above zero, such as 10, not {speed!r}")
    return float(speed)


class Playback:
    """A clock in Kafka time that starts at the first record, and runs while a loop is reading.

    A record is due once the clock has reached it, so one that steps back is due at once. So is one
    that is stamped in the future. With `speed=None` it paces nothing. Only the stream's reader may
    ask what is due; any thread may do the rest.
    """

    def __init__(self, speed: float | None) -> None:
        self._speed = speed or 1.0
        # When pacing ended, on `time.monotonic`.
        self._ended_at = -math.inf if speed is None else math.inf
        self._first_ns: int | None = None
        self._started_at = 0.0
        self._paused_at: float | None = None
        self._next_due_at = math.inf

    @property
    def active(self) -> bool:
        return self._ended_at == math.inf

    def paces(self, batch: Batch) -> bool:
        return self.active and not (batch.snapshot or batch.live or batch.overdue)

    def held_up(self, batch: Batch) -> bool:
        """Whether the batch has waited because of the pacing, which does not make a reader late."""
        return batch.ready_at < self._ended_at

    def end(self) -> None:
        """The replay is over. What a later reconnection fetches is not paced."""
        self._ended_at = min(self._ended_at, time.monotonic())

    def pause(self) -> None:
        self._paused_at = self._paused_at or time.monotonic()

    def resume(self) -> None:
        """Begins each poll."""
        paused_at, self._paused_at, self._next_due_at = self._paused_at, None, math.inf
        if paused_at is not None:
            self._started_at += time.monotonic() - paused_at

    def seconds_to_wait(self) -> float:
        """Until the record is due that the last poll stopped at, if it stopped at one."""
        return max(0, self._next_due_at - time.monotonic())

    def due_updates(self, batch: Batch) -> Iterator[pb.Update] | None:
        """Its unread updates for as long as they are due, or None if the first is not."""

        def next_is_due() -> bool:
            left = batch.left
            return left > 0 and self._is_due(batch.updates[-left].kafka_time_ns, batch)

        def updates() -> Iterator[pb.Update]:
            while next_is_due():
                yield from itertools.islice(batch.unread, 1)

        return updates() if next_is_due() else None

    def due_rows(self, times_ns: Any, batch: Batch) -> int:
        """How many of its leading rows are due, given their Kafka times as a NumPy array."""
        timed = (times_ns <= batch.time_ns + FUTURE_NS).nonzero()[0]
        if not len(timed):
            return len(times_ns)
        clock_ns = self._clock_ns(int(times_ns[timed[0]]))
        for row in timed[times_ns[timed] > min(clock_ns, 2**63 - 1)][:1]:
            self._wait_for(int(times_ns[row]), clock_ns)
            return int(row)
        return len(times_ns)

    def _is_due(self, time_ns: int, batch: Batch) -> bool:
        if time_ns > batch.time_ns + FUTURE_NS or time_ns <= (clock_ns := self._clock_ns(time_ns)):
            return True
        self._wait_for(time_ns, clock_ns)
        return False

    def _clock_ns(self, next_ns: int) -> int:
        if self._first_ns is None:
            self._first_ns, self._started_at = next_ns, time.monotonic()
        return self._first_ns + round((time.monotonic() - self._started_at) * self._speed * 1e9)

    def _wait_for(self, time_ns: int, clock_ns: int) -> None:
        self._next_due_at = time.monotonic() + (time_ns - clock_ns) / 1e9 / self._speed
