"""The calls of a client."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tickgate import _process, errors
from tickgate._clock import Now
from tickgate._cursor import Cursor
from tickgate._notices import OnGap, Warner, check_on_gap, warn
from tickgate._playback import check_speed
from tickgate._publish import publish
from tickgate._receiver import Receiver
from tickgate._selection import Expiry, Names, Strike, choice, depth_of, order_of, seconds, select
from tickgate._stream import Stream
from tickgate._subscription import Link
from tickgate._table import Table
from tickgate._times import Time, Zone, to_iso, to_ns
from tickgate._view import Layout, fields_named, selected, share_of
from tickgate._where import Where, conditions
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = {"typed": pb.FORMAT_TYPED, "raw": pb.FORMAT_RAW, "columns": pb.FORMAT_COLUMNS}
_ON_SLOW = {
    "catch_up": pb.ON_SLOW_CATCH_UP,
    "conflate": pb.ON_SLOW_CONFLATE,
    "disconnect": pb.ON_SLOW_DISCONNECT,
}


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
        where: Conditions that must all hold, such as [("size", ">=", 10_000)]. The ops are ==, !=,
            <, <=, >, >=, "in" and "not in", and a name may be "abs(delta)". An absent value fails.
        columns: The fields to send. What identifies a record and its place always stays.
        share: (index, count), for one of `count` readers that divide the symbols among them.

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
        where: Where = None,
        columns: Names = None,
        share: tuple[int, int] | None = None,
        start: Time | None = None,
        end: Time | None = None,
        tz: Zone = None,
        snapshot: bool = False,
        depth: int | None = None,
        speed: float | None = None,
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
            snapshot: Begins with the latest row of each symbol or contract; with `start`, as the
                rows stood just before it. With `where`, a row that stops passing then comes once
                more, with `left_view`.
            depth: The snapshot has the newest so many records of each row, oldest first.
            speed: Paces the replay at so many seconds of Kafka time in a second.
            resume: A saved `Stream.cursor`. It takes the place of `start`, `snapshot` and `depth`.
            conflate: At most one update per row in so many seconds.
            on_slow: "catch_up" from Kafka, "conflate" or "disconnect".
            max_delay: Seconds for which an update may wait before the reader counts as slow. By
                default 5, but then only a full buffer leads to catching up or disconnecting.
            on_gap: "raise", "warn", "ignore", or a function that takes the GapError.
            format: "raw" for the producer's bytes. "columns" spares `frames()` a second call.
            wait: False returns at once; `async with` then waits without blocking its loop.
        """
        self._gateways.check_usable()
        selection = select(
            topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
        )
        request = pb.SubscribeRequest(
            **self._viewed(selection, where, columns, share, tz),
            format=choice(format, _FORMATS, "format"),
            on_slow=choice(on_slow, _ON_SLOW, "on_slow"),
            client_name=self._name,
        )
        now_ns = time.time_ns()
        if (depth := depth_of(depth, "depth")) and not snapshot:
            raise errors.InvalidArgumentError("depth is that of a snapshot; pass snapshot=True too")
        cursor = Cursor.decode(resume) if resume else Cursor()
        if cursor == Cursor():
            cursor.snapshot, cursor.depth = snapshot, depth
            cursor.start_ns = None if start is None else self._start_ns(start, tz, now_ns)
        elif cursor and request.where:
            cursor.snapshot |= snapshot
        # Beside a cursor it brings no snapshot, but has rows leave the view.
        request.snapshot = cursor.snapshot and (not cursor or bool(request.where))
        request.depth = cursor.depth if cursor.snapshot and not cursor else 0
        if speed is not None:
            speed = check_speed(speed)
            if cursor.start_ns is None and not cursor:
                raise errors.InvalidArgumentError(
                    "speed paces a replay; pass start= or resume= too"
                )
            # Only a stream that has a start is replayed in time order.
            cursor.start_ns = cursor.start_ns or 0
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
        on_gap, warner = check_on_gap(on_gap), Warner(fields_named(request))
        stream = Stream(
            Receiver(self._link, request, cursor, on_gap, warner, until=until, speed=speed)
        )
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
        where: Where = None,
        columns: Names = None,
        share: tuple[int, int] | None = None,
        at: Time | None = None,
        tz: Zone = None,
        depth: int | None = None,
        arrow: bool = False,
    ) -> pd.DataFrame | Any:
        """The latest row of each symbol or contract; a pyarrow.Table with `arrow`.

        `attrs["cursor"]` of the DataFrame continues it: pass that to `subscribe` as `resume=`.
        `attrs["complete_since"]` is the time since which no row is missing, or None for ever.

        Args:
            at: The rows as they stood just before this time.
            depth: The newest so many records of each row, oldest first.
        """
        self._gateways.check_usable()
        from tickgate._snapshot import fetch

        selection = select(
            topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
        )
        request = pb.GetSnapshotRequest(
            **self._viewed(selection, where, columns, share, tz),
            format=pb.FORMAT_COLUMNS,
            client_name=self._name,
            depth=depth_of(depth, "depth"),
        )
        needs = {"depth": "depth"} if request.depth else {}
        if at is not None:
            request.at.FromNanoseconds(to_ns(at, tz or self._tz, time.time_ns()))
            needs["at"] = "at"
        return fetch(self._link, request, needs, "row", arrow)

    def history(
        self,
        topics: Names,
        symbols: Names = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        last: int | None = None,
        order_by: str = "ts_event",
        tz: Zone = None,
        prefixes: Names = None,
        all_symbols: bool = False,
        expiry: Expiry = None,
        strike: Strike = None,
        put_or_call: str | None = None,
        contracts: Names = None,
        where: Where = None,
        columns: Names = None,
        share: tuple[int, int] | None = None,
        on_gap: OnGap = "raise",
        progress: bool | None = None,
        arrow: bool = False,
    ) -> pd.DataFrame | Any:
        """The records from `start`, or the `last` of each row, up to `end` or the present.

        With `last` or without `end`, `attrs["cursor"]` of the DataFrame continues it: pass that to
        `subscribe` as `resume=`.

        Args:
            last: How many records of each symbol or contract, in place of `start`. The search is
                bounded, and `attrs["complete_since"]` says how far back it went.
            order_by: "ts_event", where a row without one is placed by its Kafka time; or
                "kafka_time", the order of a replay, in which a live reader could have known them.
            progress: Whether to show a progress bar for `start`. By default one appears after a
                second in a terminal or notebook.
        """
        self._gateways.check_usable()
        selection = select(
            topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
        )
        selection = self._viewed(selection, where, columns, share, tz)
        selection.update(format=pb.FORMAT_COLUMNS, client_name=self._name)
        order, on_gap, now_ns = order_of(order_by), check_on_gap(on_gap), time.time_ns()
        if start is not None and last is not None:
            raise errors.InvalidArgumentError(
                "pass start= or last=, not both; last= counts back from end= or the present"
            )
        end_ns = None if end is None else to_ns(end, tz or self._tz, now_ns)
        # The gateway refuses an end that has not come yet, such as "16:00" at noon.
        past_end_ns = end_ns if end_ns is not None and end_ns < now_ns else None
        if last is not None:
            from tickgate._snapshot import fetch

            newest = pb.GetSnapshotRequest(**selection, depth=depth_of(last, "last"))
            needs = {"depth": "last"}
            if past_end_ns is not None:
                newest.at.FromNanoseconds(past_end_ns)
                needs["at"] = "end"
            return fetch(self._link, newest, needs, order, arrow)
        if start is None:
            raise errors.InvalidArgumentError('history needs start=, such as "-2h", or last=')
        request = pb.SubscribeRequest(**selection)
        start_ns = self._start_ns(start, tz, now_ns)
        request.start_time.FromNanoseconds(start_ns)
        if end_ns is not None and end_ns < start_ns:
            raise errors.InvalidArgumentError(f"end={end!r} is before start={start!r}")
        if past_end_ns is not None:
            request.end_time.FromNanoseconds(past_end_ns)
        patience = min(self._link.reconnect_for, max(self._gateways.timeout, 30))
        link = dataclasses.replace(self._link, reconnect_for=patience)
        cursor, warner = Cursor(start_ns=start_ns), Warner(fields_named(request), hold_unknown=True)
        ordered_for = 'order_by="kafka_time"' if order == "kafka_time" else None
        receiver = Receiver(
            link,
            request,
            cursor,
            on_gap,
            warner,
            ordered_for=ordered_for,
            by_event_time=order == "ts_event",
        )
        with Stream(receiver) as stream:
            builder = stream._collect(progress)
        warner.release_unknown(builder)
        frame = builder.build(arrow, order, Layout.of(request))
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
        where: Where = None,
        columns: Names = None,
        share: tuple[int, int] | None = None,
        tz: Zone = None,
        conflate: float | None = 0.1,
    ) -> Table:
        """The latest rows, which a thread keeps current. Returns once they have all arrived.

        With `where`, it holds the rows whose latest record passes.
        """
        self._gateways.check_usable()
        selection = select(
            topics, symbols, prefixes, all_symbols, expiry, strike, put_or_call, contracts
        )
        request = pb.SubscribeRequest(
            **self._viewed(selection, where, columns, share, tz),
            format=pb.FORMAT_COLUMNS,
            snapshot=True,
            on_slow=pb.ON_SLOW_CONFLATE,
            client_name=self._name,
        )
        _conflate(request, conflate)
        return Table(self._link, request)

    def publish(
        self,
        topic: str,
        symbol: str | pd.DataFrame,
        values: Mapping[str, Any] | None = None,
        *,
        tz: Zone = None,
    ) -> Any:
        """Writes one symbol's `values`, or each row of a DataFrame that has a `symbol` column.

        Returns once Kafka has them all, with their `partition` and `offset`: as attributes for one
        record, and as a DataFrame for a frame. A `PublishError` says which rows were written, or
        may have been. After any other `tickgate.Error`, none was.
        """
        self._gateways.check_usable()
        return publish(self._gateways, self._name, topic, symbol, values, tz or self._tz)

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
        traits = {"TLS": gateways.tls, "token": gateways.token, "closed": gateways.closed}
        words = [", ".join(gateways.addresses), *(word for word, on in traits.items() if on)]
        return f"<tickgate.Client {'; '.join(words)}>"

    def _viewed(
        self, selection: dict[str, Any], where: Where, columns: Names, share: object, tz: Zone
    ) -> dict[str, Any]:
        """The fields of a request that `select` has given, and those of the view."""

        def has_bodies() -> bool:
            return set(self._gateways.kinds(selection["topics"]).values()) != {pb.KIND_FIELDS}

        return selection | {
            "where": conditions(where, tz or self._tz, has_bodies),
            "select": selected(columns),
            "share": share_of(share),
        }

    def _start_ns(self, start: Time, tz: Zone, now_ns: int) -> int:
        start_ns = to_ns(start, tz or self._tz, now_ns)
        if start_ns > now_ns:
            warn(f"start={start!r} is {to_iso(start_ns)}, which has not come yet")
        return start_ns


def _conflate(request: pb.SubscribeRequest, interval: float | None) -> None:
    if interval:
        request.conflate_interval.FromNanoseconds(round(seconds(interval, "conflate") * 1e9))
