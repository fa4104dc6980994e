"""Reads a column of payload members as times, by the rules that the gateway has for typed fields.

Nothing is rounded or guessed: what the gateway would call an error, or no value, is null.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

pc: Any = pyarrow.compute

_DIGITS = 19  # Of the largest time.
_POWERS = np.array([10**n for n in range(_DIGITS + 1)], np.uint64)
_NONE = np.iinfo(np.int64).min
_DAY = 86_400
# Seconds in the unit, and its start: s, ms, µs, ns, .NET ticks, FILETIME and kdb.
_UNITS = [(10.0**-n, 0) for n in (0, 3, 6, 9)]
_UNITS += [(1e-7, -62_135_596_800), (1e-7, -11_644_473_600), (1e-9, 946_684_800)]
_NUMBER = (
    r"^0*(?P<whole>[1-9]\d{0,18})(?:\.(?P<fraction>\d*?)0*)?(?:[eE]\+?(?P<exponent>-?\d{1,4}))?$"
)
_ISO = (
    r"^(?P<year>\d{4})-?(?P<month>\d\d)-?(?P<day>\d\d)[Tt ](?P<hour>[01]\d|2[0-3]):?"
    r"(?P<minute>[0-5]\d)(?::?(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,9})0*)?)? ?"
    r"(?:(?i:Z|UTC)|(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)(?:\[.*\])?$"
)


def to_times(values: pa.Array, kafka_times: pa.Array) -> pa.Array:
    """Nanoseconds since the epoch, from integers, doubles or text."""
    written = kafka_times.cast(pa.int64()).fill_null(0).to_numpy() / 1e9
    if pa.types.is_integer(values.type):
        whole = values.fill_null(0).to_numpy().clip(0).astype(np.uint64)
        point = np.searchsorted(_POWERS, whole, side="right")
        times = _by_size(whole * _POWERS[_DIGITS - point], point, written)
    else:
        # A double's shortest text is what its producer wrote, as far as a double can tell.
        text = values.cast(pa.string())
        times = _from_number(text, written)
        if pa.types.is_string(values.type):
            times = np.where(times == _NONE, _from_iso(text), times)
    return pa.array(times, mask=times == _NONE)


def _by_size(digits: Any, point: Any, written: Any) -> Any:
    """Each number is given as its first 19 digits, and how many stand before its point."""
    end = point + np.select([point <= 11, point <= 14, point <= 17], [9, 6, 3], 0)
    times, rest = np.divmod(digits, _POWERS[(_DIGITS - end).clip(0, _DIGITS)])
    times = times.view(np.int64)
    good = (times > 0) & (rest == 0) & (end <= _DIGITS)
    # YYYYMMDD, perhaps with HHMM or HHMMSS.
    date = (digits // _POWERS[_DIGITS - 8]).view(np.int64)
    if (dated := np.isin(point, (8, 12, 14)) & (date >= 19_700_101) & (date < 21_000_000)).any():
        good &= ~(dated & _days(date // 10_000, date // 100 % 100, date % 100)[1])
    # One that is far from its record's time, and near it in another unit, is in that unit.
    if (far := good & (abs(times / 1e9 - written) > 366 * _DAY) & (written > 3650 * _DAY)).any():
        number = digits * 10.0 ** (point.clip(0, _DIGITS) - _DIGITS)
        for seconds, start in _UNITS:
            good &= ~(far & (abs(number * seconds + start - written) <= 7 * _DAY))
    return np.where(good, times, _NONE)


def _from_number(text: pa.Array, written: Any) -> Any:
    parts = _parts(text, _NUMBER)
    digits = pc.binary_join_element_wise(parts["whole"], parts["fraction"], "")
    digits = pc.if_else(pc.greater(pc.binary_length(digits), _DIGITS), "", digits)
    point = pc.binary_length(parts["whole"]).to_numpy() + _integers(parts["exponent"])
    return _by_size(pc.utf8_rpad(digits, _DIGITS, "0").cast(pa.uint64()).to_numpy(), point, written)


def _from_iso(text: pa.Array) -> Any:
    parts = _parts(text, _ISO)
    west = pc.equal(parts.pop("sign"), "-").to_numpy(zero_copy_only=False)
    parts["fraction"] = pc.utf8_rpad(parts["fraction"], 9, "0")
    year, month, day, hour, minute, second, ns, hours, minutes = map(_integers, parts.values())
    days, good = _days(year, month, day)
    offset = (hours * 3600 + minutes * 60) * np.where(west, -1, 1)
    seconds = days * _DAY + hour * 3600 + minute * 60 + second - offset
    return np.where(good & (abs(seconds) < 2**63 // 10**9), seconds * 10**9 + ns, _NONE)


def _days(year: Any, month: Any, day: Any) -> tuple[Any, Any]:
    """Days since the epoch, and whether there is such a date."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]").view(np.int64) + day - 1
    return days, (month >= 1) & (month <= 12) & (days.view("M8[D]").astype("M8[M]") == months)


def _parts(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The groups, which are empty where they or the pattern do not match."""
    found = pc.extract_regex(text, pattern)
    return {f.name: part.fill_null("") for f, part in zip(found.type, found.flatten(), strict=True)}


def _integers(text: pa.Array) -> Any:
    return pc.utf8_lpad(text, 1, "0").cast(pa.int64()).to_numpy()
