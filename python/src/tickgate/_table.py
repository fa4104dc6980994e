"""Latest rows, kept current in the background."""

from __future__ import annotations

import html
import math
import time
from typing import TYPE_CHECKING, Any

from tickgate import _notebook, _process, errors
from tickgate._cursor import Cursor
from tickgate._inbox import Signal
from tickgate._notices import Warner, printable, warn
from tickgate._pace import MAX_DELAY_SECONDS
from tickgate._selection import describe
from tickgate._subscription import Link, Subscription
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

# Heartbeats come every second.
_STALE_SECONDS = 3


class Table:
    """The latest update of each symbol or contract. Made by `Client.table`; safe in any thread."""

    def __init__(self, link: Link, request: pb.SubscribeRequest) -> None:
        from tickgate._frames import FrameBuilder
        from tickgate._rows import Rows

        self._link, self._request = link, request
        self._rows, self._signal, self._warner = Rows(), Signal(), Warner()
        self._subscription = Subscription(
            link, request, Cursor(), self._rows, self._signal, latest_only=True
        )
        try:
            self._wait_for_snapshot(0, math.inf)
            empty = FrameBuilder()
            empty.kinds = set(self._rows.kinds)
            empty.expect(link.gateways, request.topics)
            self._rows.kinds |= empty.kinds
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

    @property
    def state(self) -> str:
        """As `Stream.state`. The rows are current while it is "live"."""
        state, late = self._subscription.state, self._subscription.lateness > MAX_DELAY_SECONDS
        return "late" if state == "live" and late else state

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
        _process.check_not_forked()
        rows = self._rows.build(arrow=False).to_html(max_rows=10, max_cols=20, index=False)
        return f"<p><code>{html.escape(repr(self))}</code></p>{rows}"

    def _pause(self) -> None:
        self._subscription.pause()

    def _read(self, arrow: bool) -> Any:
        _process.check_not_forked()
        if self.state == "paused":
            snapshots = self._rows.snapshots
            self._subscription.resume()
            if self._subscription.gateway is None:
                self._wait_for_snapshot(snapshots, self._link.gateways.timeout)
        self._report()
        state = self.state
        if state in ("reconnecting", "source down") or (
            state != "closed" and self.age > _STALE_SECONDS
        ):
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
