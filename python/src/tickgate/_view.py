"""Between the names that frames show and those of a request's `where` and `select`."""

from __future__ import annotations

import numbers
import re
from dataclasses import dataclass

from tickgate._selection import Names, names
from tickgate.errors import InvalidArgumentError
from tickgate.v1 import market_data_pb2 as pb

Request = pb.SubscribeRequest | pb.GetSnapshotRequest

# What a frame or an update says about a record. The gateway would take these for payload members.
_ABOUT_THE_RECORD = frozenset(
    ("topic", "partition", "offset", "deleted", "skipped", "decode_error", "raw", "left_view")
)
_TYPE_SUFFIX = re.compile(r"(?<=.)\.(double|bool|string|json)$")


def field_of(column: str) -> str | None:
    """The gateway's name for a frame's column, or None if it is not part of the record."""
    if column.startswith("fields."):
        return column.removeprefix("fields.")
    if column in _ABOUT_THE_RECORD:
        return None
    return "kafka_time_ns" if column == "kafka_time" else _TYPE_SUFFIX.sub("", column)


def selected(columns: Names) -> list[str]:
    """A request's `select`."""
    if columns is None:
        return []
    if not (wanted := names(columns, "columns")):
        raise InvalidArgumentError("columns is empty; pass None for every column")
    fields = (field_of(column) for column in wanted if column != "symbol")
    # An empty `select` is everything, so it names a field that stays in any case.
    return list(dict.fromkeys(f for f in fields if f is not None)) or ["kafka_time_ns"]


def share_of(share: object) -> pb.Share | None:
    if share is None:
        return None
    pair = share if isinstance(share, tuple | list) else ()
    whole = [int(n) for n in pair if isinstance(n, numbers.Integral) and not isinstance(n, bool)]
    if not (len(pair) == len(whole) == 2 and 0 <= whole[0] < whole[1] < 2**31):
        raise InvalidArgumentError(
            f"share must be (index, count), with an index from 0 to count - 1, not {share!r}"
        )
    return pb.Share(index=whole[0], count=whole[1])


def needs_of(request: Request) -> dict[str, str]:
    """What of its view must be listed as applied, and the argument that asked for each."""
    asked = (
        ("where", "where", request.where),
        ("select", "columns", request.select),
        ("share", "share", request.HasField("share")),
    )
    return {name: argument for name, argument, given in asked if given}


def fields_named(request: Request) -> frozenset[str]:
    return frozenset((*request.select, *(condition.field for condition in request.where)))


def add_event_time(request: Request) -> None:
    """Has ts_event sent too, to sort by. A `Layout` that was made before this leaves it out."""
    if request.select and "ts_event" not in request.select:
        request.select.append("ts_event")


@dataclass(frozen=True)
class Layout:
    """The columns that a view gives its frames."""

    # The gateway's names, in the user's order. With none, every field.
    select: tuple[str, ...] = ()
    # There is a `left_view` column, whether or not a row of the frame has left.
    rows_leave: bool = False

    @classmethod
    def of(cls, request: Request) -> Layout:
        leave = isinstance(request, pb.SubscribeRequest) and request.snapshot and request.where
        return cls(tuple(request.select), bool(leave))
