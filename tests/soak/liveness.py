"""Checks that no update is called live that was late when the gateway sent it."""

from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime

from tickgate.v1 import market_data_pb2 as pb

# For the gateway's estimate of when a record arrived, which it takes about once a second.
_SLACK_SECONDS = 1


class Liveness:
    """Judges one client's responses, in order.

    `written_at` and `stored_at` give, by serial number, when the producer wrote each trade and when
    Kafka acknowledged it, on this machine's clock. A record's own time plays no part, so it may be
    wrong. Both ends of an age err in the gateway's favour: neither a producer that waits for Kafka
    nor a client that reads slowly counts against it.
    """

    def __init__(
        self, written_at: Sequence[float], stored_at: Sequence[float], allowed: float
    ) -> None:
        self.live = self.late = 0  # Updates that were called live, and those of them that were not.
        self.oldest = 0.0  # The greatest age of one, in seconds. The caller may reset it.
        self.example = ""  # The first that was late, until the caller clears it.
        self._notices: deque[str] = deque(maxlen=4)
        self._written_at, self._stored_at = written_at, stored_at
        self._allowed = allowed + _SLACK_SECONDS
        self._sent_at = 0.0

    def check(self, response: pb.SubscribeResponse) -> None:
        # A serial number that was never written is the tally's to report.
        known = range(len(self._written_at))
        serials = [n for update in response.updates if (n := int(update.tbbo.size)) in known]
        # It was sent no sooner than the one before, than it was ready, or than its trades existed.
        newest = self._written_at[max(serials)] if serials else 0
        self._sent_at = max(self._sent_at, response.time_ns / 1e9, newest)
        for notice in response.notices:
            kind = pb.NoticeKind.Name(notice.kind).removeprefix("NOTICE_KIND_")
            self._notices.append(f"{kind} at {self._sent_at % 60:.3f}")
        if response.phase != pb.PHASE_LIVE:
            return
        self.live += len(serials)
        for serial in serials:
            age = self._sent_at - self._stored_at[serial]
            self.oldest = max(self.oldest, age)
            if age > self._allowed:
                self.late += 1
                self.example = self.example or self._describe(response, serial, age)

    def _describe(self, response: pb.SubscribeResponse, serial: int, age: float) -> str:
        [partition, *_] = (u.partition for u in response.updates if u.tbbo.size == serial)
        ready = response.time_ns / 1e9 - self._stored_at[serial]
        at = datetime.fromtimestamp(self._sent_at, UTC).time().isoformat("milliseconds")
        return (
            f"trade {serial} of partition {partition} was {age:.1f} s old at {at}, "
            f"and {ready:.1f} s by time_ns, after {', '.join(self._notices)}"
        )
