"""Latest rows, kept current in the background."""

from __future__ import annotations

import math
import numbers
import time
from typing import TYPE_CHECKING, Any

from tickgate import _notebook, _process, errors
from tickgate._cursor import Cursor
from tickgate._inbox import Signal
from tickgate._notices import Warner, printable, warn
from tickgate._pace import MAX_DELAY_SECONDS
from tickgate._selection import describe, seconds
from tickgate._subscription import Link, Subscription
from tickgate._view import fields_named
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

# Heartbeats come every second.
_STALE_SECONDS = 3
_MAX_SHOWN_ROWS = 500
_MIN_REDRAW_SECONDS = 0.2


class Table:
    """The latest update of each symbol or contract. Made by `Client.table`; safe in any thread."""

    def __init__(self, link: Link, request: pb.SubscribeRequest) -> None:
        from tickgate._rows import Rows

        self._link, self._request = link, request
        self._rows, self._signal = Rows(request.select), Signal()
        self._warner = Warner(fields_named(request))
        self._subscription = Subscription(
            link, request, Cursor(), self._rows, self._signal, latest_only=True
        )
        try:
            self._wait_for_snapshot(0, math.inf)
            if request.where or not self._rows.kinds - {pb.KIND_UNSPECIFIED}:
                self._rows.expect(link.gateways.kinds(request.topics))
        except BaseException:
            self.close()
            raise
        _notebook.pause_earlier_runs(self)

    def df(self) -> pd.DataFrame:
        """A new DataFrame of the rows as they are now. It warns if they are not current."""
        frame: pd.DataFrame = self._read(arrow=False)
        frame.attrs.update(state=self.state, age=self.age)
        return frame

    def arrow(self) -> Any:
        """As `df`, but a pyarrow.Table."""
        return self._read(arrow=True)

    def show(self, rows: int = 20, every: float = 1) -> None:
        """Adds an output to the cell that keeps itself current, and returns. It needs Jupyter.

        The output stops when the table is closed, or when this cell or the table's is run again.

        Args:
            rows: Of a longer table, only so many are shown, from both ends. At most 500.
            every: The seconds between redraws; at least 0.2.
        """
        from tickgate._display import LiveOutput

        if not isinstance(rows, numbers.Integral) or not 1 <= rows <= _MAX_SHOWN_ROWS:
            raise errors.InvalidArgumentError(
                f"rows must be a whole number from 1 to {_MAX_SHOWN_ROWS}, not {rows!r}"
            )
        if seconds(every, "every") < _MIN_REDRAW_SECONDS:
            raise errors.InvalidArgumentError(f"every must be at least {_MIN_REDRAW_SECONDS} s")
        if not _notebook.in_jupyter():
            raise errors.Error("show() needs Jupyter; elsewhere, call df() whenever you need rows")
        self._wake()
        LiveOutput(
            lambda last: self._draw(int(rows), last),
            lambda: self.state in ("closed", "failed", "paused"),
            every,
        )

    @property
    def state(self) -> str:
        """As `Stream.state`, or "stale" once `age` passes 3 s on a link that still seems open.

        The rows are current while it is "live".
        """
        if (state := self._subscription.state) != "live":
            return state
        if self._subscription.lateness > MAX_DELAY_SECONDS:
            return "late"
        return "stale" if self.age > _STALE_SECONDS else state

    @property
    def age(self) -> float:
        """Seconds since the gateway last confirmed that the rows are current."""
        current_at = self._subscription.current_at
        return math.inf if current_at is None else time.monotonic() - current_at

    def close(self) -> None:
        """Stops following. The last rows can still be read."""
        self._subscription.close()

    def __enter__(self) -> Table:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_subscription"):
            self._subscription.abandon()

    def __len__(self) -> int:
        _process.check_not_forked()
        return len(self._rows.build(arrow=True))

    def __repr__(self) -> str:
        rows = "" if _process.forked() else f"{len(self):,} rows, "
        summary = f"{describe(self._request)}; {rows}{self.state}, {self.age:.1f} s old"
        return printable(f"<tickgate.Table {summary}>")

    def _repr_html_(self) -> str:
        from tickgate._display import to_html

        _process.check_not_forked()
        return to_html(repr(self), self._rows.build(arrow=False), rows=10)

    def _draw(self, rows: int, last: bool) -> dict[str, str]:
        from tickgate._display import to_html

        # Read first, so that the rows are no older than is said.
        state, age = self.state, self.age
        frame = self._rows.build(arrow=False)
        # The time of day gives away an output that has outlived its kernel.
        heading = (
            f"{describe(self._request)}; {len(frame):,} rows, "
            f"{state}, {age:.1f} s old at {time.strftime('%H:%M:%S %Z')}"
        )
        if (error := self._subscription.error) is not None:
            heading += f"; {error}"
        heading = printable(heading + ("; no longer redrawn" if last else ""))
        page = to_html(heading, frame, rows, alert=last or state != "live")
        return {"text/plain": heading, "text/html": page}

    def _pause(self) -> None:
        self._subscription.pause()

    def _wake(self) -> None:
        """Resumes a table that was paused, and passes on its error or warnings."""
        _process.check_not_forked()
        if self.state == "paused":
            snapshots = self._rows.snapshots
            self._subscription.resume()
            if self._subscription.gateway is None:
                self._wait_for_snapshot(snapshots, self._link.gateways.timeout)
        self._report()

    def _read(self, arrow: bool) -> Any:
        self._wake()
        # A change of tokens takes a moment, and is no outage. It may begin or end between reads.
        renewing, state = self._subscription.renewing, self.state
        outage = state == "reconnecting" and not (renewing or self._subscription.renewing)
        if outage or state == "source down" or (state != "closed" and self.age > _STALE_SECONDS):
            warn(f"the rows may be out of date: see .age and .state ({state})", errors.StaleWarning)
        return self._rows.build(arrow)

    def _wait_for_snapshot(self, seen_snapshots: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            seen = self._signal.count
            arrived = self._rows.snapshots > seen_snapshots and self.state != "snapshot"
            self._report()
            if arrived or self._subscription.closed or time.monotonic() > deadline:
                return
            self._signal.wait(seen)

    def _report(self) -> None:
        if self._subscription.error is not None:
            raise self._subscription.error
        while True:
            try:
                notice = self._rows.notices.popleft()
            except IndexError:
                return
            # An outage that is over has left no trace in the rows.
            if notice.kind != pb.NOTICE_KIND_SOURCE_DOWN or self.state != "live":
                self._warner.report([notice])
