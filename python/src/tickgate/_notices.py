"""Turns notices into warnings and exceptions."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable, Container, Iterable
from types import FrameType
from typing import TYPE_CHECKING, Literal

from tickgate import errors
from tickgate._times import to_iso
from tickgate.v1 import market_data_pb2 as pb

if TYPE_CHECKING:
    from tickgate._frames import FrameBuilder

OnGap = Literal["raise", "warn", "ignore"] | Callable[[errors.GapError], object]


def printable(text: str) -> str:
    """Escapes control characters, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def warn(message: str, category: type[Warning] = errors.TickgateWarning) -> None:
    """Warns in the name of the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), category, stacklevel=level)


def check_on_gap(on_gap: OnGap) -> OnGap:
    if callable(on_gap) or on_gap in ("raise", "warn", "ignore"):
        return on_gap
    raise errors.InvalidArgumentError(
        f'on_gap must be "raise", "warn", "ignore" or a function, not {on_gap!r}'
    )


def report_gap(notice: pb.Notice, on_gap: OnGap) -> None:
    advice = '; pass on_gap="warn" to go on regardless' if on_gap == "raise" else ""
    gap = errors.GapError(printable(notice.message.rstrip(".")) + advice)
    gap.topic, gap.partition = notice.topic, notice.partition
    gap.first_offset, gap.end_offset = notice.first_offset, notice.end_offset
    reason = pb.GapReason.DESCRIPTOR.values_by_number.get(notice.gap_reason)
    gap.reason = reason.name.removeprefix("GAP_REASON_").lower() if reason else "unspecified"
    if callable(on_gap):
        on_gap(gap)
    elif on_gap == "warn":
        warn(str(gap), errors.GapWarning)
    elif on_gap != "ignore":
        raise gap


def complete_since(snapshot_end: pb.Notice) -> str | None:
    """None if the rows are complete as far back as Kafka goes."""
    return to_iso(since_ns) if (since_ns := snapshot_end.complete_since_ns) else None


class Warner:
    """Warns of one stream's notices; of each name, topic or partition once, through reconnections.

    `fields` are those that the user has named. With `hold_unknown`, unknown symbols and fields wait
    for `release_unknown`, since the past may have them: a gateway may name them before it has read
    it, and after a reconnection has read only the rest.
    """

    def __init__(self, fields: Container[str], hold_unknown: bool = False) -> None:
        self._fields, self._hold_unknown = fields, hold_unknown
        self._unknown: dict[tuple[str, str], pb.Notice] = {}
        self._out_of_order: set[tuple[str, int]] = set()
        self._badly_timed: set[str] = set()

    def report(self, notices: Iterable[pb.Notice]) -> None:
        for notice in notices:
            if notice.kind == pb.NOTICE_KIND_UNKNOWN_SYMBOL:
                self._note_unknown("symbol", notice.symbol, notice)
            elif notice.kind == pb.NOTICE_KIND_UNKNOWN_FIELD and notice.field in self._fields:
                self._note_unknown("field", notice.field, notice)
            elif notice.kind == pb.NOTICE_KIND_OUT_OF_ORDER:
                if (partition := (notice.topic, notice.partition)) not in self._out_of_order:
                    self._out_of_order.add(partition)
                    warn(notice.message, errors.OutOfOrderWarning)
            elif notice.kind == pb.NOTICE_KIND_BAD_KAFKA_TIME:
                if notice.topic not in self._badly_timed:
                    self._badly_timed.add(notice.topic)
                    warn(notice.message, errors.GapWarning)
            elif notice.kind == pb.NOTICE_KIND_SOURCE_DOWN:
                warn(notice.message, errors.StaleWarning)
            elif notice.kind == pb.NOTICE_KIND_SNAPSHOT_END and notice.rows_evicted:
                warn("the snapshot may lack rows: the gateway has evicted some", errors.GapWarning)

    def release_unknown(self, rows: FrameBuilder) -> None:
        """Warns of the names that `rows` do not have either."""
        found = {"symbol": rows.symbols(), "field": rows.members()} if self._unknown else {}
        for (what, name), notice in self._unknown.items():
            if name not in found[what]:
                _warn_of_unknown(what, name, notice)

    def _note_unknown(self, what: str, name: str, notice: pb.Notice) -> None:
        if (what, name) not in self._unknown:
            # A copy, because a notice would keep its whole response alive.
            self._unknown[what, name] = copy.deepcopy(notice)
            if not self._hold_unknown:
                _warn_of_unknown(what, name, notice)


def _warn_of_unknown(what: str, name: str, notice: pb.Notice) -> None:
    near = " or ".join(f'"{suggestion}"' for suggestion in notice.suggestions)
    hint = f"; did you mean {near}?" if near else " has been seen lately"
    category = errors.UnknownSymbolWarning if what == "symbol" else errors.UnknownFieldWarning
    warn(f'no {what} "{name}"{hint}', category)
