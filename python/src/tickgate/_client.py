"""`connect`, and the calls of a client."""

from __future__ import annotations

import dataclasses
import math
import os
import re
import sys
import time
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from tickgate import _process, errors
from tickgate._clock import Now
from tickgate._cursor import Cursor
from tickgate._notices import OnGap, Warner, check_on_gap, warn
from tickgate._selection import Expiry, Names, Strike, choice, names, seconds, select
from tickgate._stream import Stream
from tickgate._subscription import Link
from tickgate._table import Table
from tickgate._times import Time, Zone, to_ns, zone_of
from tickgate._transport import Call, Gateways, Pem, Tls
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_PORT = 50051
_LOCAL = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]):\d+|unix:.*")
_FORMATS = {"typed": pb.FORMAT_TYPED, "raw": pb.FORMAT_RAW, "columns": pb.FORMAT_COLUMNS}
_ON_SLOW = {
    "catch_up": pb.ON_SLOW_CATCH_UP,
    "conflate": pb.ON_SLOW_CONFLATE,
    "disconnect": pb.ON_SLOW_DISCONNECT,
}


def connect(
    gateways: Names = None,
    *,
    token: str | None = None,
    tls: bool | Pem | Tls | None = None,
    tz: Zone = None,
    name: str | None = None,
    timeout: float = 10,
    silence: float = 6,
    reconnect_for: float | None = None,
) -> Client:
    """A client of one gateway, or of several that serve the same Kafka. It dials on first use.

    Args:
        gateways: "host:port", or a list to fail over between. By default $TICKGATE_GATEWAY, or
            else localhost:50051.
        token: A bearer token. By default $TICKGATE_TOKEN.
        tls: True to trust public roots, the path of a CA file, or a `Tls` for mutual TLS.
        tz: The zone of times that are given without one.
        name: What operators see. By default the name of the script.
        timeout: Seconds for which a call looks for an available gateway.
        silence: Seconds without a heartbeat after which a stream takes its link for dead.
        reconnect_for: Seconds for which an open stream or table tries to reconnect. By default,
            for ever.
    """
    _process.check_not_forked()
    if gateways is None:
        gateways = os.environ.get("TICKGATE_GATEWAY") or "localhost"
    addresses = [_address(a) for listed in names(gateways, "gateways") for a in listed.split(",")]
    if not addresses:
        raise errors.InvalidArgumentError("gateways is empty")
    token = (os.environ.get("TICKGATE_TOKEN", "") if token is None else token).strip() or None
    if not isinstance(tls, Tls):
        tls = None if tls is None or tls is False else Tls(ca=None if tls is True else tls)
    if tls is not None:
        _process.use_grpc()
        tls.credentials()
    elif token and not all(map(_LOCAL.fullmatch, addresses)):
        warn("the token will cross the network in the clear; pass tls=")
    if seconds(silence, "silence") < 2:
        raise errors.InvalidArgumentError("silence must be at least 2 s: heartbeats take 1 s")
    link = Link(
        Gateways(list(dict.fromkeys(addresses)), token, tls, seconds(timeout, "timeout")),
        silence,
        math.inf if reconnect_for is None else seconds(reconnect_for, "reconnect_for"),
    )
    script = os.path.basename(sys.argv[0]) if sys.argv else ""
    return Client(link, zone_of(tz), name or f"python {script}".strip())


def _address(text: str) -> str:
    text = text.strip()
    if not text or text.startswith(("http://", "https://", "grpc://")):
        raise errors.InvalidArgumentError(f'a gateway is "host:port", not {text!r}')
    return text if ":" in text.rpartition("]")[2] else f"{text}:{_DEFAULT_PORT}"


class Client:
    """Made by `connect`. Safe to share between threads.

    `subscribe`, `snapshot`, `history` and `table` select data with the same arguments:

        topics: A name or several, such as "equity.tbbo". None is every topic.
        symbols: Exact and case-sensitive; roots for options.
        prefixes, all_symbols: Other ways to choose symbols.
        expiry: "0dte", "2025-10-28" or a date, or an inclusive pair of which one may be None.
        strike: A number, or an inclusive pair of which one may be None.
        put_or_call: "put" or "call".
        contracts: OCC symbols.

    A time is "-2h", "09:30", "2025-10-28 09:30", "now", a datetime or an epoch number, and is
    compared with the time of the Kafka record. One without a zone needs `tz`.
    """

    def __init__(self, link: Link, tz: Zone, name: str) -> None:
        self._link, self._gateways = link, link.gateways
        self._tz, self._name = tz, name

    def subscribe(
        self,
        topics: Names,
        symbols: Names = None,
        *,
        prefixes: Names = None,
        all_symbols: bool = False,
        expiry: Expiry = None,
        strike: Strike = None,
        put_or_call: str | None = None,
        contracts: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        tz: Zone = None,
        snapshot: bool = False,
        resume: str | None = None,
        conflate: float | None = None,
        on_slow: str = "catch_up",
        max_delay: float | None = None,
        on_gap: OnGap = "raise",
        format: str = "typed",
        wait: bool = True,
    ) -> Stream:
        """Opens a stream, which gets every record written after this returns.

        Args:
            start: Replays from this time, then goes on live.
            end: Ends the stream before this time, which may not be in the future.
            snapshot: Begins with the latest row of each symbol or contract.
            resume: A saved `Stream.cursor`. It takes the place of `start` and `snapshot`.
            conflate: At most one update per row in so many seconds.
            on_slow: "catch_up" from Kafka, "conflate" or "disconnect".
            max_delay: Seconds for which an update may wait before the reader counts as slow. By
                default 5, but then only a full buffer leads to catching up or disconnecting.
            on_gap: "raise", "warn", "ignore", or a function that takes the GapError.
            format: "raw" for the producer's bytes. "columns" spares `frames()` a second call.
            wait: False returns at once; `async with` then waits without blocking its loop.
        """
        self._gateways.check_usable()
        request = pb.SubscribeRequest(
            **select(
                topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
            ),
            format=choice(format, _FORMATS, "format"),
            on_slow=choice(on_slow, _ON_SLOW, "on_slow"),
            client_name=self._name,
        )
        now_ns = time.time_ns()
        cursor = Cursor.decode(resume) if resume else Cursor()
        if cursor == Cursor():
            cursor.snapshot = snapshot
            cursor.start_ns = None if start is None else self._start_ns(start, tz, now_ns)
        request.snapshot = cursor.snapshot and not cursor
        if cursor.start_ns is not None:
            request.start_time.FromNanoseconds(cursor.start_ns)
        until = None
        if end is not None:
            request.end_time.FromNanoseconds(end_ns := to_ns(end, tz or self._tz, now_ns))
            until = Now() if end_ns == now_ns else None
        _conflate(request, conflate)
        if max_delay is not None:
            if not (delay_ns := round(seconds(max_delay, "max_delay") * 1e9)):
                raise errors.InvalidArgumentError("max_delay must be more than zero, or None")
            request.max_delay.FromNanoseconds(delay_ns)
        stream = Stream(self._link, request, cursor, check_on_gap(on_gap), until)
        if wait:
            stream._wait_until_accepted()
        return stream

    def snapshot(
        self,
        topics: Names,
        symbols: Names = None,
        *,
        prefixes: Names = None,
        all_symbols: bool = False,
        expiry: Expiry = None,
        strike: Strike = None,
        put_or_call: str | None = None,
        contracts: Names = None,
        arrow: bool = False,
    ) -> pd.DataFrame | Any:
        """The latest row of each symbol or contract; a pyarrow.Table with `arrow`.

        `attrs["cursor"]` of the DataFrame continues it: pass that to `subscribe` as `resume=`.
        """
        self._gateways.check_usable()
        from tickgate._frames import FrameBuilder

        request = pb.GetSnapshotRequest(
            **select(
                topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
            ),
            format=pb.FORMAT_COLUMNS,
            client_name=self._name,
        )
        silence = max(self._gateways.timeout, self._link.silence)

        def attempt(address: str) -> tuple[FrameBuilder, list[pb.Notice], Cursor]:
            builder, cursor = FrameBuilder(), Cursor()
            notices: list[pb.Notice] = []
            with Call(self._gateways, address, "GetSnapshot", request, silence) as call:
                for response in map(pb.GetSnapshotResponse.FromString, call):
                    builder.add(response.columns)
                    notices += response.notices
                    cursor.merge(Cursor.from_proto(response.cursor))
            if all(notice.kind != pb.NOTICE_KIND_SNAPSHOT_END for notice in notices):
                raise errors.UnavailableError("the snapshot ended early")
            return builder, notices, cursor

        builder, notices, cursor = self._gateways.retry(attempt)
        Warner().report(notices)
        builder.expect(self._gateways, request.topics)
        frame = builder.build(arrow, order="row")
        if not arrow:
            since_ns = max(notice.complete_since_ns for notice in notices)
            frame.attrs["cursor"] = cursor.encode()
            frame.attrs["complete_since"] = _iso(since_ns) if since_ns else None
        return frame

    def history(
        self,
        topics: Names,
        symbols: Names = None,
        *,
        start: Time,
        end: Time | None = None,
        tz: Zone = None,
        prefixes: Names = None,
        all_symbols: bool = False,
        expiry: Expiry = None,
        strike: Strike = None,
        put_or_call: str | None = None,
        contracts: Names = None,
        on_gap: OnGap = "raise",
        progress: bool | None = None,
        arrow: bool = False,
    ) -> pd.DataFrame | Any:
        """The records from `start` up to `end` or the present, ordered by `ts_event`.

        A row without `ts_event` is placed by its Kafka time. Without `end`, `attrs["cursor"]` of
        the DataFrame continues it: pass that to `subscribe` as `resume=`. A progress bar appears
        after a second in a terminal or notebook, unless `progress` says otherwise.
        """
        self._gateways.check_usable()
        request = pb.SubscribeRequest(
            **select(
                topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
            ),
            format=pb.FORMAT_COLUMNS,
            client_name=self._name,
        )
        now_ns = time.time_ns()
        start_ns = self._start_ns(start, tz, now_ns)
        request.start_time.FromNanoseconds(start_ns)
        if end is not None:
            end_ns = to_ns(end, tz or self._tz, now_ns)
            if end_ns < start_ns:
                raise errors.InvalidArgumentError(f"end={end!r} is before start={start!r}")
            # The gateway refuses an end that has not come yet, such as "16:00" at noon.
            if end_ns < now_ns:
                request.end_time.FromNanoseconds(end_ns)
        patience = min(self._link.reconnect_for, max(self._gateways.timeout, 30))
        link = dataclasses.replace(self._link, reconnect_for=patience)
        with Stream(link, request, Cursor(start_ns=start_ns), check_on_gap(on_gap)) as stream:
            builder = stream._collect(progress)
        frame = builder.build(arrow, order="time")
        if not arrow and end is None:
            frame.attrs["cursor"] = stream.cursor
        return frame

    def table(
        self,
        topics: Names,
        symbols: Names = None,
        *,
        prefixes: Names = None,
        all_symbols: bool = False,
        expiry: Expiry = None,
        strike: Strike = None,
        put_or_call: str | None = None,
        contracts: Names = None,
        conflate: float | None = 0.1,
    ) -> Table:
        """The latest rows, which a thread keeps current. Returns once they have all arrived."""
        self._gateways.check_usable()
        request = pb.SubscribeRequest(
            **select(
                topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
            ),
            format=pb.FORMAT_COLUMNS,
            snapshot=True,
            on_slow=pb.ON_SLOW_CONFLATE,
            client_name=self._name,
        )
        _conflate(request, conflate)
        return Table(self._link, request)

    def topics(self) -> list[str]:
        """The full names of the topics that this client may read."""
        return [topic.name for topic in self._gateways.topics()]

    def symbols(self, topic: str | None = None, prefix: str = "") -> list[str]:
        """The symbols that the gateway has a row for, in order."""
        request = pb.ListSymbolsRequest(topic=topic, prefix=prefix, page_size=10_000)
        found: list[str] = []
        while True:
            page = pb.ListSymbolsResponse.FromString(self._gateways.unary("ListSymbols", request))
            found += (entry.symbol for entry in page.symbols)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    def status(self) -> pb.GetStatusResponse:
        data = self._gateways.unary("GetStatus", pb.GetStatusRequest())
        return pb.GetStatusResponse.FromString(data)

    def close(self) -> None:
        """Closes its streams and tables too."""
        self._gateways.closed = True
        if not _process.forked():
            self._gateways.cancel()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        gateways = self._gateways
        traits = {"TLS": gateways.tls, "token": gateways.metadata, "closed": gateways.closed}
        words = [", ".join(gateways.addresses), *(word for word, on in traits.items() if on)]
        return f"<tickgate.Client {'; '.join(words)}>"

    def _start_ns(self, start: Time, tz: Zone, now_ns: int) -> int:
        start_ns = to_ns(start, tz or self._tz, now_ns)
        if start_ns > now_ns:
            warn(f"start={start!r} is {_iso(start_ns)}, which has not come yet")
        return start_ns


def _conflate(request: pb.SubscribeRequest, interval: float | None) -> None:
    if interval:
        request.conflate_interval.FromNanoseconds(round(seconds(interval, "conflate") * 1e9))


def _iso(ns: int) -> str:
    return datetime.fromtimestamp(ns // 10**9, timezone.utc).isoformat()
