"""The thread that keeps one request subscribed, through any number of connections."""

from __future__ import annotations

import contextlib
import logging
import math
import threading
import time
from collections.abc import Container, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from tickgate import _process, errors
from tickgate._clock import GatewayClock, Now
from tickgate._cursor import Cursor
from tickgate._floor import Floor
from tickgate._inbox import POLL_SECONDS, Batch, Signal
from tickgate._notices import printable
from tickgate._overlap import without_overlap
from tickgate._transport import Attempts, Call, Gateways
from tickgate._view import needs_of
from tickgate.v1 import market_data_pb2 as pb

_log = logging.getLogger("tickgate")

# An outage shorter than this is logged, but is not worth a warning.
_QUIET_OUTAGE_SECONDS = 5
# Expired contracts leave the gateway unannounced, so latest rows are taken anew this often.
_RENEW_SECONDS = 24 * 3600
_GREETINGS = (pb.NOTICE_KIND_SUBSCRIBED, pb.NOTICE_KIND_CLOSING)
_PREAMBLE = (
    pb.NOTICE_KIND_BEHIND,
    pb.NOTICE_KIND_BAD_KAFKA_TIME,
    pb.NOTICE_KIND_UNKNOWN_SYMBOL,
    pb.NOTICE_KIND_UNKNOWN_FIELD,
)
# What the snapshot of added symbols takes from the stream's request.
_SELECTING = ("topics", "options", "format", "client_name", "where", "select", "share")
_NO_CURSOR = Cursor()


@dataclass(frozen=True)
class Link:
    """Where subscriptions connect, and their patience in seconds."""

    gateways: Gateways
    silence: float
    reconnect_for: float


def check_applied(needs: Mapping[str, str], applied: Container[str], address: str) -> None:
    """Raises unless a first response lists each key. The values are the arguments that need it."""
    if ignored := [argument for name, argument in needs.items() if name not in applied]:
        raise errors.Error(
            f"the gateway at {address} is too old to honour {' and '.join(ignored)}; "
            "upgrade it, or leave that out"
        )


class _AskAgain(Exception):
    """The call has told what the next one needs, and no update has been delivered yet."""


class Sink(Protocol):
    def wait_for_room(self) -> bool:
        """Returns within a moment."""

    def put(self, batch: Batch) -> None: ...


class Subscription:
    """Puts every response into `sink` once. A snapshot is put whole or not at all.

    If `cursor` owes the snapshot of some symbols, that comes first.

    `latest_only` takes a new snapshot after a break or a gap, in place of what was missed.
    `replacing` says that a gateway has accepted this stream before. `until` stands in for the
    request's end time. `ordered_for` names an argument that cannot do without time order. The
    public attributes are written by the thread, which then notifies `signal`.
    """

    def __init__(
        self,
        link: Link,
        request: pb.SubscribeRequest,
        cursor: Cursor,
        sink: Sink,
        signal: Signal,
        *,
        latest_only: bool = False,
        replacing: bool = False,
        until: Now | None = None,
        ordered_for: str | None = None,
    ) -> None:
        self.accepted = False
        self.established = replacing
        # Nothing more will be put; `error` says why, unless it is the end of the data or a close.
        self.done = False
        self.error: Exception | None = None
        self.gateway: str | None = None
        self.current_at: float | None = None
        # Of the open call's last response: when the gateway had it ready, and how late it came.
        self.ready_at: float | None = None
        self.lateness = 0.0
        self._link, self._sink, self._signal = link, sink, signal
        self._request = pb.SubscribeRequest()
        self._request.CopyFrom(request)
        self._request.columns_by_topic = request.format == pb.FORMAT_COLUMNS
        self._by_time = bool(request.depth) or any(
            map(request.HasField, ("start_time", "end_time"))
        )
        self._cursor = cursor.copy()
        self._latest_only, self._until, self._ordered_for = latest_only, until, ordered_for
        # Held while a response is put and observed: who has seen either then sees the other too.
        self._handover = threading.RLock()
        self._topics: list[str] = []
        self._state = "connecting"
        self._source_down: tuple[float, str] | None = None  # Since when, and why.
        self._closed = self._warned = False
        self._pause_at = math.inf
        self._call: Call | None = None
        self._start_attempts()
        threading.Thread(target=self._run, name="tickgate-stream", daemon=True).start()

    @property
    def state(self) -> str:
        if self.error is not None:
            return "failed"
        if self.closed:
            return "closed"
        if self.done:
            return "ended"
        if self._paused:
            return "paused"
        # In a forked process, the thread that would release the lock is gone.
        with contextlib.nullcontext() if _process.forked() else self._handover:
            return "source down" if self._source_down else self._state

    @property
    def topics(self) -> list[str]:
        with self._handover:
            return self._topics

    @property
    def closed(self) -> bool:
        return self._closed or self._link.gateways.closed or _process.exiting.is_set()

    @property
    def renewing(self) -> bool:
        """Its token has just been refused, and the first fresh one is being tried."""
        return self._attempts.refusals == 1

    @property
    def selects(self) -> bool:
        request = self._request
        return bool(request.symbols or request.symbol_prefixes or request.all_symbols)

    def check_source(self) -> None:
        """Raises if the gateway has been without its source for longer than the link's patience."""
        if (down := self._source_down) and time.monotonic() - down[0] > self._link.reconnect_for:
            raise errors.UnavailableError(printable(down[1]))

    def pause(self, after: float = 0) -> None:
        """Lets go of the gateway after so many seconds, until `resume`. Takes no lock."""
        self._pause_at = time.monotonic() + after

    def resume(self) -> None:
        self._pause_at = math.inf

    def abandon(self) -> None:
        """Closes within a tick. Takes no lock, so a finalizer may call it."""
        self._closed = True

    def fail(self, error: Exception) -> None:
        """Lets go of the gateway within a tick, for good."""
        self.error = error
        self.done = True

    def close(self) -> None:
        self.abandon()
        if not _process.forked():
            if (call := self._call) is not None:
                call.cancel()
            self._signal.notify()

    @property
    def _paused(self) -> bool:
        return time.monotonic() >= self._pause_at

    def _unwanted(self) -> bool:
        return self.closed or self.done or self._paused or not self.selects

    def _start_attempts(self) -> None:
        self._attempts = Attempts(self._link.gateways)
        # A gateway may count our earlier call against the quota until it sees that it has gone.
        self._quota_grace = 2.0 if self.established else 0.0

    def _run(self) -> None:
        try:
            while not (self.closed or self.done):
                if self._unwanted():
                    self._state = "paused"
                    time.sleep(POLL_SECONDS / 2)
                    self._start_attempts()
                elif self._attempt():
                    break
        except Exception as error:
            self.error = self.error or error
        finally:
            self.done = True
            self._signal.notify()

    def _attempt(self) -> bool:
        """One call, and the pause after its failure. True at the end of the data."""
        try:
            if self._read_call():
                return True
            raise errors.UnavailableError("the stream ended early")
        except _AskAgain:
            self.gateway = None
            self._quota_grace = self._attempts.failing_for + 2
        except (errors.UnavailableError, errors.LimitError) as error:
            was_open = self.gateway is not None
            self.gateway, self._source_down = None, None
            if isinstance(error, errors.LimitError):
                if was_open or self._attempts.failing_for >= self._quota_grace:
                    raise
                time.sleep(POLL_SECONDS)
            # A call that was let go of has not failed, even if it is wanted again by now.
            elif not self._unwanted() and not (self._call and self._call.let_go):
                self._back_off(error)
        except errors.AuthenticationError as error:
            self._renew_token(error)
        return False

    def _back_off(self, error: errors.UnavailableError) -> None:
        attempts, link = self._attempts, self._link
        _log.info("gateway %s: %s", attempts.address, error)
        patience = link.reconnect_for if self.established else link.gateways.timeout
        pause = attempts.failed(error, patience)
        self._wait_to_reconnect(pause, attempts.summary)

    def _renew_token(self, error: errors.AuthenticationError) -> None:
        pause = self._attempts.refused(error, under_way=self.established)
        _log.info("gateway %s: %s", self._attempts.address, error)
        self.gateway, self._source_down = None, None
        # Who has changed the symbols is waiting to hear whether the gateway allows that.
        if self._state != "connecting" or not self.renewing:
            self._wait_to_reconnect(pause, str(error))

    def _wait_to_reconnect(self, pause: float, cause: str) -> None:
        attempts = self._attempts
        if self.established:
            self._state = "reconnecting"
            self._quota_grace = attempts.failing_for + 30
            if attempts.failing_for > _QUIET_OUTAGE_SECONDS and not self._warned:
                self._warned = True
                message = f"{cause}; still trying"
                notice = pb.Notice(kind=pb.NOTICE_KIND_SOURCE_DOWN, message=message)
                self._sink.put(Batch(notices=[notice]))
        self._signal.notify()
        time.sleep(pause)

    def _read_call(self) -> bool:
        self._call = None
        if self._latest_only:
            self._cursor = Cursor()
        if self._cursor and self._cursor.owed:
            self._read_owed_snapshot()
        if self._cursor:
            self._request.resume.CopyFrom(self._cursor.to_proto())
        if self._until is not None:
            self._request.end_time.FromNanoseconds(self._until.ns)
        snapshot: list[Batch] | None = [] if self._request.snapshot and not self._cursor else None
        link, address = self._link, self._attempts.address
        call = Call(
            link.gateways, address, "Subscribe", self._request, link.silence, self._unwanted
        )
        renew_at = time.monotonic() + _RENEW_SECONDS
        with call as self._call, contextlib.closing(self._batches(call)) as batches:
            for response, batch in batches:
                outdated = batch.notice(pb.NOTICE_KIND_GAP) or time.monotonic() > renew_at
                if self._latest_only and outdated:
                    return False
                with self._handover:
                    if snapshot is None:
                        self._deliver(batch)
                    else:
                        snapshot = self._hold(snapshot, batch)
                    self._observe(response, in_snapshot=snapshot is not None)
                self._signal.notify()
                # The owed snapshot had to wait until the stream had a place to join it to.
                if self._cursor and self._cursor.owed:
                    raise _AskAgain
                while not self._sink.wait_for_room():
                    if self.closed or self.done:
                        return False
        return self._request.HasField("end_time")

    def _read_owed_snapshot(self) -> None:
        link, address, cursor = self._link, self._attempts.address, self._cursor
        shared = {f.name: value for f, value in self._request.ListFields() if f.name in _SELECTING}
        request = pb.GetSnapshotRequest(**shared, symbols=sorted(cursor.owed), depth=cursor.depth)
        needs = needs_of(request) | ({"depth": "depth"} if request.depth else {})
        silence = max(link.gateways.timeout, link.silence)
        call = Call(link.gateways, address, "GetSnapshot", request, silence, self._unwanted)
        parts: list[Batch] = []
        with call as self._call:
            for data in call:
                # The two kinds of response have the same fields.
                response = pb.SubscribeResponse.FromString(data)
                if not parts:
                    check_applied(needs, response.applied, address)
                parts.append(_batch_of(response, len(data)))
        if not parts or parts[-1].notice(pb.NOTICE_KIND_SNAPSHOT_END) is None:
            raise errors.UnavailableError("the snapshot ended early")
        whole = _snapshot_of(parts, by_time=bool(request.depth))
        whole.notices = [notice for part in parts for notice in part.notices]
        whole.cursor, whole.added = cursor.joining(whole.cursor), True
        self._deliver(whole)

    def _batches(self, call: Call) -> Generator[tuple[pb.SubscribeResponse, Batch], None, None]:
        clock, was_live = GatewayClock(), False
        try:
            for data in call:
                received_at = time.monotonic()
                response = pb.SubscribeResponse.FromString(data)
                if self.ready_at is None:
                    self._check_first(response)
                ready_at = clock.local(response.time_ns, received_at, bool(response.notices))
                self.ready_at = ready_at
                self.lateness = received_at - ready_at
                live = response.phase == pb.PHASE_LIVE
                was_live |= live
                batch = _batch_of(response, len(data))
                batch.ready_at, batch.live, batch.overdue = ready_at, live, was_live and not live
                batch.by_time, batch.time_ns = self._by_time and not live, response.time_ns
                yield response, batch
        finally:
            self.ready_at, self.lateness = None, 0

    def _check_first(self, response: pb.SubscribeResponse) -> None:
        needs = needs_of(self._request)
        if self._request.HasField("max_delay"):
            needs["max_delay"] = "max_delay"
        # Once there is a cursor, the snapshot has been had.
        if self._request.depth and not self._cursor:
            needs["depth"] = "depth"
        if self._ordered_for is not None:
            needs["time_order"] = self._ordered_for
        check_applied(needs, response.applied, self._attempts.address)
        if self._until is not None and self._until.correct(response.time_ns):
            raise _AskAgain

    def _hold(self, held: list[Batch], batch: Batch) -> list[Batch] | None:
        """Keeps a snapshot back until its end, so that one that is cut off is never seen twice."""
        held.append(batch)
        if batch.notice(pb.NOTICE_KIND_SNAPSHOT_END) is None:
            self._deliver(Batch(notices=batch.notices))
            return held
        whole = _snapshot_of(held, self._by_time)
        if self._cursor.owed:
            # It has the rows of the added symbols too.
            whole.cursor.floors = (Floor(self._cursor.owed, {}),)
        self._deliver(whole)
        return None

    def _deliver(self, batch: Batch) -> None:
        if self._cursor.floors and not batch.snapshot:
            batch = without_overlap(batch, self._cursor.floors)
        if batch.updates or batch.columns or batch.notices or batch.cursor != _NO_CURSOR:
            self._sink.put(batch)
            self._cursor.merge(batch.cursor)

    def _observe(self, response: pb.SubscribeResponse, in_snapshot: bool) -> None:
        for notice in response.notices:
            if notice.kind == pb.NOTICE_KIND_SUBSCRIBED:
                behind = self._request.HasField("resume") or self._request.HasField("start_time")
                self._state = "snapshot" if in_snapshot else "replaying" if behind else "live"
                self._topics, self.gateway = list(notice.topics), self._attempts.address
                self.accepted = self.established = True
            elif notice.kind == pb.NOTICE_KIND_SNAPSHOT_END:
                self._state = "replaying" if self._request.HasField("start_time") else "live"
            elif notice.kind == pb.NOTICE_KIND_CAUGHT_UP:
                self._state = "live"
            elif notice.kind == pb.NOTICE_KIND_BEHIND and not in_snapshot:
                self._state = "replaying"
            elif notice.kind in (pb.NOTICE_KIND_SOURCE_DOWN, pb.NOTICE_KIND_SOURCE_UP):
                down = notice.kind == pb.NOTICE_KIND_SOURCE_DOWN
                self._source_down = (time.monotonic(), notice.message) if down else None
        # A gateway that accepts and then fails at once has not ended the outage or its back-off.
        # Nor has one that fails at the same place each time, or the error would never be seen.
        greeting = any(notice.kind in _GREETINGS for notice in response.notices)
        stuck = self._attempts.retrying and (in_snapshot or _begins_replay(response))
        if not (greeting or stuck):
            self._attempts.succeeded()
            self._warned = False
        if self._state == "live" and not self._source_down:
            self.current_at = self.ready_at


def _begins_replay(response: pb.SubscribeResponse) -> bool:
    """It has only notices that each call from the same cursor would get again."""
    return bool(response.notices) and all(
        notice.kind in _PREAMBLE and not notice.records_done for notice in response.notices
    )


def _snapshot_of(parts: Sequence[Batch], by_time: bool) -> Batch:
    """The rows of all, with the notices and the cursor of the last."""
    updates = [update for part in parts for update in part.updates]
    columns = [columns for part in parts for columns in part.columns]
    last, size = parts[-1], sum(part.size for part in parts)
    return Batch(updates, columns, last.notices, last.cursor, size, snapshot=True, by_time=by_time)


def _batch_of(response: pb.SubscribeResponse, size: int) -> Batch:
    cursor = Cursor.from_proto(response.cursor)
    return Batch(response.updates, [*response.columns], response.notices[:], cursor, size)
