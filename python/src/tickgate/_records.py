"""From dicts and DataFrames to the records that are published."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from tickgate._times import Zone, to_ns
from tickgate.errors import InvalidArgumentError

if TYPE_CHECKING:
    import pandas as pd

Record = tuple[str, bytes]  # A symbol and a payload.

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def record_of(symbol: object, values: Any, zone: Zone) -> Record:
    if not isinstance(symbol, str) or not symbol:
        raise InvalidArgumentError(f"a symbol must be a non-empty string, not {symbol!r}")
    if not hasattr(values, "items") or hasattr(values, "columns"):
        raise InvalidArgumentError(
            f"publish takes a symbol and a dict, or a DataFrame alone; not {type(values).__name__}"
        )
    try:
        symbol.encode()
        return str(symbol), _encode(_members(values.items(), zone)).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"cannot publish {symbol!r}: {error}") from None


def records_of(frame: pd.DataFrame, zone: Zone) -> list[Record]:
    """Named levels of the index count as columns."""
    if frame.columns.nlevels > 1:
        raise InvalidArgumentError("the DataFrame's columns have several levels; flatten them")
    if frame.index.name is None and frame.index.dtype.kind == "M":
        raise InvalidArgumentError(
            "the DataFrame's index of times has no name, and would be left out; name it with "
            'rename_axis("ts_event"), or drop it with reset_index(drop=True)'
        )
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = list(frame.columns)
    if "symbol" not in names:
        raise InvalidArgumentError('the DataFrame has no column or index named "symbol"')
    if len(set(names)) < len(names):
        raise InvalidArgumentError("the DataFrame has two columns of one name")
    records = []
    for row, cells in enumerate(zip(*(frame[name].tolist() for name in names), strict=True)):
        values = dict(zip(names, cells, strict=True))
        try:
            records.append(record_of(values["symbol"], values, zone))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"row {row}: {error}") from None
    return records


def _members(items: Iterable[tuple[object, object]], zone: Zone) -> dict[str, object]:
    members = {}
    for name, value in items:
        if not isinstance(name, str | numbers.Integral):
            raise ValueError(f"the name {name!r} is not text")
        try:
            members[str(name)] = _plain(value, zone)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return members


def _plain(value: Any, zone: Zone) -> object:
    """What JSON can hold. Types go by name where that spares importing numpy and pandas."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    kind = type(value).__name__
    if kind in ("NAType", "NaTType") or (kind == "datetime64" and str(value) == "NaT"):
        return None
    if isinstance(value, datetime) or kind == "datetime64":
        return to_ns(value, zone, 0)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return _members(value.items(), zone)
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return [_plain(item, zone) for item in value]
    # numpy counts a timedelta64 as an integer, of a unit that would be lost.
    if isinstance(value, numbers.Real | Decimal) and kind != "timedelta64":
        return int(value) if isinstance(value, numbers.Integral) else _plain(float(value), zone)
    if kind in ("bool", "bool_"):
        return bool(value)
    raise ValueError(f"JSON has no {kind}; convert it to a number or text")
