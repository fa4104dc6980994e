"""From `where=`, in the form of `filters` in `pandas.read_parquet`, to a request's conditions."""

from __future__ import annotations

import itertools
import math
import numbers
import re
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from tickgate._times import Zone, to_expiry, to_ns
from tickgate._view import field_of
from tickgate.errors import InvalidArgumentError
from tickgate.v1 import market_data_pb2 as pb

Where = Iterable[tuple[str, str, Any]] | None

_OPS = {
    "==": pb.OP_EQ,
    "=": pb.OP_EQ,
    "!=": pb.OP_NE,
    "<": pb.OP_LT,
    "<=": pb.OP_LE,
    ">": pb.OP_GT,
    ">=": pb.OP_GE,
    "in": pb.OP_IN,
    "not in": pb.OP_NOT_IN,
}
_MAX_VALUES = 10_000
_EXAMPLE = '[("size", ">=", 10_000)]'


def conditions(where: Where, zone: Zone, has_bodies: Callable[[], bool]) -> list[pb.Condition]:
    """`has_bodies` tells whether any selected topic has typed fields. It may ask the gateway."""
    if where is None:
        return []
    if not _is_collection(where) or isinstance(where, Mapping) or hasattr(where, "dtype"):
        raise InvalidArgumentError(f"where must be a list such as {_EXAMPLE}, not {where!r:.80}")
    now_ns, parsed = time.time_ns(), []
    for given in where:
        name, op, value = _parts(given)
        try:
            parsed.append(_condition(name, op, value, zone, now_ns, has_bodies))
        except ValueError as error:
            raise InvalidArgumentError(f"the condition on {name!r}: {error}") from None
    return parsed


def _parts(given: object) -> tuple[str, object, object]:
    if isinstance(given, tuple | list) and given:
        if isinstance(given[0], tuple | list):
            raise InvalidArgumentError(
                "where is one list of conditions, which must all hold; a list of lists would mean "
                'OR, which the gateway does not have. Use "in", or make a call for each list'
            )
        if len(given) == 3 and isinstance(given[0], str):
            return given[0], given[1], given[2]
    raise InvalidArgumentError(
        f"where must be a list of (name, op, value), such as {_EXAMPLE}, but has {given!r:.80}"
    )


def _condition(
    name: str, op: object, value: Any, zone: Zone, now_ns: int, has_bodies: Callable[[], bool]
) -> pb.Condition:
    if (code := _OPS.get(" ".join(str(op).lower().split()))) is None:
        raise ValueError(f"the op must be one of {list(_OPS)}, not {op!r}")
    if absolute := re.fullmatch(r"abs\((.*)\)", name):
        name = absolute[1].strip()
    if (field := field_of(name)) is None:
        raise ValueError(
            "the gateway tests only what is in a record; for a payload member of that name, "
            f'write "fields.{name}"'
        )
    if field != name and name in ("fields.symbol", "fields.kafka_time_ns"):
        raise ValueError(f"the gateway would test the update's own {field}, and not the member")
    values = _listed(value, op, several=code in (pb.OP_IN, pb.OP_NOT_IN))
    if field == "kafka_time_ns":
        values = [to_ns(each, zone, now_ns) for each in values]
    elif name in ("ts_event", "ts_recv"):
        # In a topic without typed fields it is a member like any other, in its producer's unit.
        as_given = any(isinstance(each, str | numbers.Real) for each in values) and not has_bodies()
        values = [v if as_given and not _is_time(v) else to_ns(v, zone, now_ns) for v in values]
    elif name == "expiry":
        values = [_expiry(each, now_ns) for each in values]
    # In one order, so that the gateway finds equal views equal, however a set was iterated over.
    encoded = sorted(map(_value, values), key=pb.Value.SerializeToString)
    return pb.Condition(field=field, op=code, values=encoded, absolute=bool(absolute))


def _listed(value: Any, op: object, several: bool) -> list[Any]:
    if not several:
        if _is_collection(value):
            raise ValueError(f'{op!r} takes one value; for several, use "in" or "not in"')
        return [value]
    if not _is_collection(value):
        raise ValueError(f"{op!r} takes a list or a set, not {value!r:.80}")
    values = list(itertools.islice(value, _MAX_VALUES + 1))
    if not 1 <= len(values) <= _MAX_VALUES:
        raise ValueError(f"{op!r} takes from 1 to {_MAX_VALUES:,} values")
    return values


def _is_collection(value: object) -> bool:
    scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def _is_time(value: object) -> bool:
    return isinstance(value, date) or type(value).__name__ == "datetime64"


def _expiry(value: Any, now_ns: int) -> Any:
    """Other text is left to the gateway, since a payload may have a member of this name."""
    if type(value).__name__ == "datetime64":
        return str(value.astype("M8[D]"))
    in_days = isinstance(value, str) and re.fullmatch(r"\d+dte", value.lower())
    return to_expiry(value, now_ns) if in_days or isinstance(value, date) else value


def _value(value: Any) -> pb.Value:
    if _is_time(value):
        raise ValueError(
            "only ts_event, ts_recv, kafka_time and expiry take a time or a date; "
            "give the number or text that the payload has"
        )
    if getattr(value, "ndim", None) == 0 and value.dtype.kind != "m":  # A NumPy scalar.
        value = value.item()
    if isinstance(value, bool):
        return pb.Value(bool_value=value)
    if isinstance(value, str):
        return pb.Value(string_value=value)
    if isinstance(value, int):
        if -(2**63) <= value < 2**63:
            return pb.Value(int_value=value)
        if value.bit_length() > 1023 or float(value) != value:
            raise ValueError("the integer is too large to be compared exactly; write a float")
    if hasattr(value, "dtype") or not isinstance(value, numbers.Real | Decimal):
        hint = "; an absent value fails every condition" if value is None else ""
        raise ValueError(f"a value is a number, text, True or False, not {value!r:.80}{hint}")
    if math.isnan(number := float(value)):
        raise ValueError("nothing compares with NaN; an absent value fails every condition")
    return pb.Value(double_value=number)
