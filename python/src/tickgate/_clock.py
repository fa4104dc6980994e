"""The gateway's clock, as its responses reveal it. This machine's wall clock is never trusted."""

from __future__ import annotations

import math
import time

# The most that two clocks part by in a second: NTP slews no faster.
_DRIFT = 0.0005
# A response is prompt if it is at most this many seconds later than the quickest.
_PROMPT_SECONDS = 0.5


class GatewayClock:
    """Turns the `time_ns` of one call's responses into times on `time.monotonic`.

    The quickest response so far gives the difference between the clocks, so a time leaves out the
    network's least delay.
    """

    def __init__(self) -> None:
        self._offset = math.inf
        self._stamp = self._received_at = 0.0  # Of the last response.
        self._was_notice = False

    def local(self, time_ns: int, received_at: float, notice: bool = False) -> float:
        if time_ns <= 0:  # An older gateway gives none.
            return received_at
        stamp = time_ns / 1e9
        was_prompt = self._received_at - self._stamp - self._offset < _PROMPT_SECONDS
        # Only a notice overtakes older updates. Otherwise the gateway's clock was set back.
        if was_prompt and not self._was_notice and stamp < self._stamp - _PROMPT_SECONDS:
            self._offset = math.inf
        drifted = self._offset + _DRIFT * (received_at - self._received_at)
        self._offset = min(drifted, received_at - stamp)
        self._stamp, self._received_at, self._was_notice = stamp, received_at, notice
        return stamp + self._offset


class Now:
    """The moment of an `end="now"`. A slow clock here would end the stream short of it."""

    def __init__(self) -> None:
        self._asked_ns: int | None = time.monotonic_ns()
        self.ns = time.time_ns()

    def correct(self, time_ns: int) -> bool:
        """Whether the first response shows that the moment was later by the gateway's clock."""
        asked_ns, self._asked_ns = self._asked_ns, None
        if asked_ns is None:
            return False
        before, self.ns = self.ns, max(self.ns, time_ns - (time.monotonic_ns() - asked_ns))
        return self.ns > before
