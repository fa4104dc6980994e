"""A Subscribe or GetSnapshot call that reads only when it is told to, and never for ever."""

import threading
from collections.abc import Callable
from typing import Any

import grpc
from tickgate.v1 import market_data_pb2 as pb

from tests.support.wait import DEADLINE

_MAX_RESPONSE_BYTES = 1 << 20


class Stream:
    """Keeps all that it has read. A notice's kind is named without its prefix: "GAP"."""

    def __init__(self, call: Any, resume: pb.Cursor | None = None) -> None:
        self.responses: list[pb.SubscribeResponse] = []
        self.updates: list[pb.Update] = []
        self.cursor = pb.Cursor()
        self.cursor.MergeFrom(resume or pb.Cursor())
        self.code: grpc.StatusCode | None = None  # Set once the call has ended.
        self.details = ""
        self._call = call
        self._notices: list[pb.Notice] = []

    def notices(self, kind: str) -> list[pb.Notice]:
        number = pb.NoticeKind.Value(f"NOTICE_KIND_{kind}")
        return [notice for notice in self._notices if notice.kind == number]

    @property
    def kinds(self) -> list[str]:
        """Of all notices so far, in order."""
        return [pb.NoticeKind.Name(n.kind).removeprefix("NOTICE_KIND_") for n in self._notices]

    def in_phase(self, phase: str) -> list[pb.Update]:
        number = pb.Phase.Value(f"PHASE_{phase}")
        return [update for r in self.responses if r.phase == number for update in r.updates]

    def until(self, done: Callable[[], object], what: str, seconds: float = DEADLINE) -> "Stream":
        """Reads until `done()`. Fails if the call ends first or the time runs out."""
        watchdog = threading.Timer(seconds, self._call.cancel)
        watchdog.start()
        try:
            while not done():
                if self.code is not None:
                    raise AssertionError(
                        f"the call ended with {self.code.name} ({self.details}) before {what}; "
                        f"it had {len(self.updates)} updates, and last notices {self.kinds[-8:]}"
                    )
                self._read()
                if self.code == grpc.StatusCode.CANCELLED and watchdog.finished.wait(0.1):
                    raise AssertionError(
                        f"waited {seconds:g} s for {what}; the call had {len(self.updates)} "
                        f"updates, and last notices {self.kinds[-8:]}"
                    )
        finally:
            watchdog.cancel()
        return self

    def take(self, total: int, seconds: float = DEADLINE) -> list[pb.Update]:
        """Reads until at least `total` updates have come since the start, and returns all."""
        return self.until(lambda: len(self.updates) >= total, f"{total} updates", seconds).updates

    def notice(self, kind: str, nth: int = 1, seconds: float = DEADLINE) -> pb.Notice:
        """Reads until the nth notice of this kind has come, and returns it."""
        self.until(lambda: len(self.notices(kind)) >= nth, f"{kind} number {nth}", seconds)
        return self.notices(kind)[nth - 1]

    def end(self, seconds: float = DEADLINE) -> grpc.StatusCode | None:
        """Reads to the end of the call, and returns its status."""
        return self.until(lambda: self.code is not None, "its end", seconds).code

    def all(self) -> list[pb.Update]:
        """Reads a call that must end with OK, and returns its updates."""
        assert self.end() == grpc.StatusCode.OK, f"{self.code}: {self.details}"
        return self.updates

    def close(self) -> None:
        self._call.cancel()

    def _read(self) -> None:
        try:
            response = next(self._call)
        except (StopIteration, grpc.RpcError):
            self.code, self.details = self._call.code(), self._call.details()
            return
        size = response.ByteSize()
        assert size <= _MAX_RESPONSE_BYTES or len(response.updates) == 1, f"{size} bytes at once"
        self.responses.append(response)
        self.updates.extend(response.updates)
        self._notices.extend(response.notices)
        self.cursor.MergeFrom(response.cursor)
