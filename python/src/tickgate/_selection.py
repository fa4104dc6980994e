"""From the arguments that select data to a request."""

from __future__ import annotations

import math
import numbers
import time
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypeVar

from tickgate._times import to_expiry
from tickgate.errors import InvalidArgumentError
from tickgate.v1 import market_data_pb2 as pb

T = TypeVar("T")
Names = str | Iterable[str] | None
Expiry = str | date | tuple[str | date | None, str | date | None] | None
Strike = float | tuple[float | None, float | None] | None
TimeOrder = Literal["ts_event", "kafka_time"]

_ORDERS: dict[str, TimeOrder] = {"ts_event": "ts_event", "kafka_time": "kafka_time"}
_MAX_DEPTH = 100_000
_CALL, _PUT = pb.PUT_OR_CALL_CALL, pb.PUT_OR_CALL_PUT
_SIDES = {"call": _CALL, "put": _PUT, "c": _CALL, "p": _PUT}


def names(value: Names, argument: str) -> list[str]:
    """One name or several, without repeats."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    listed = list(value) if several else [value]
    for name in listed:
        if not isinstance(name, str) or not name:
            raise InvalidArgumentError(f"{argument} must be non-empty strings, not {name!r}")
    return list(dict.fromkeys(map(str, listed)))


def choice(value: str, choices: Mapping[str, T], argument: str) -> T:
    if (word := str(value).lower()) not in choices:
        raise InvalidArgumentError(f"{argument} must be one of {list(choices)}, not {value!r}")
    return choices[word]


def order_of(order_by: str) -> TimeOrder:
    return choice(order_by, _ORDERS, "order_by")


def seconds(value: float, argument: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1e9:
        raise InvalidArgumentError(f"{argument} must be a number of seconds, not {value!r}")
    return value


def depth_of(value: object, argument: str) -> int:
    """A request's depth, which is 0 for None."""
    if value is None:
        return 0
    depth = int(value) if isinstance(value, numbers.Integral) else 0
    if isinstance(value, bool) or not 1 <= depth <= _MAX_DEPTH:
        raise InvalidArgumentError(
            f"{argument} must be a whole number from 1 to {_MAX_DEPTH:,}, not {value!r}"
        )
    return depth


def select(
    topics: Names,
    symbols: Names,
    prefixes: Names,
    all_symbols: bool,
    expiry: Expiry,
    strike: Strike,
    put_or_call: str | None,
    contracts: Names,
) -> dict[str, Any]:
    """The fields that SubscribeRequest and GetSnapshotRequest share."""
    fields: dict[str, Any] = {
        "topics": names(topics, "topics"),
        "symbols": names(symbols, "symbols"),
        "symbol_prefixes": names(prefixes, "prefixes"),
        "all_symbols": bool(all_symbols),
    }
    if not (fields["symbols"] or fields["symbol_prefixes"] or all_symbols):
        raise InvalidArgumentError("name some symbols, or pass prefixes= or all_symbols=True")
    options = pb.OptionFilter(contracts=names(contracts, "contracts"))
    # On the wire an empty list selects everything, which a list that came out empty never means.
    if topics is not None and not fields["topics"]:
        raise InvalidArgumentError("topics is empty; pass None for every topic")
    if contracts is not None and not options.contracts:
        raise InvalidArgumentError("contracts is empty; pass None for every contract")
    now_ns = time.time_ns()
    for bound, value in _bounds(expiry, "expiry"):
        setattr(options, bound, to_expiry(value, now_ns))
    for bound, value in _bounds(strike, "strike"):
        setattr(options, bound, _strike(value))
    if put_or_call is not None:
        options.put_or_call = choice(put_or_call, _SIDES, "put_or_call")
    if options.ByteSize():
        fields["options"] = options
    return fields


def describe(request: pb.SubscribeRequest) -> str:
    """The selection in a few words, for a repr."""
    wanted = [*request.symbols, *(f"{prefix}*" for prefix in request.symbol_prefixes)]
    symbols = "all symbols" if request.all_symbols else _some(wanted) or "no symbols"
    if request.HasField("share"):
        symbols += f" in share ({request.share.index}, {request.share.count})"
    if tested := list(dict.fromkeys(condition.field for condition in request.where)):
        symbols += f" filtered on {_some(tested)}"
    return f"{_some(list(request.topics)) or 'all topics'}: {symbols}"


def _some(words: list[str]) -> str:
    return ", ".join(words[:4]) + (f" and {len(words) - 4} more" if len(words) > 4 else "")


def _bounds(value: object, name: str) -> list[tuple[str, Any]]:
    pair = value if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2:
        raise InvalidArgumentError(f"{name} must be one value or (lowest, highest), not {value!r}")
    ends = zip((f"min_{name}", f"max_{name}"), pair, strict=True)
    return [(bound, end) for bound, end in ends if end is not None]


def _strike(value: Any) -> float:
    try:
        if not math.isnan(strike := float(value)):
            return strike
    except (TypeError, ValueError):
        pass
    raise InvalidArgumentError(f"a strike must be a number, not {value!r}")
