"""Times and expiries as people type them."""

from __future__ import annotations

import numbers
import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tickgate.errors import InvalidArgumentError

Time = str | datetime | date | time | timedelta | int | float
Zone = str | tzinfo | None

_SECOND = 10**9
_UNITS = {"ms": 10**6, "s": _SECOND, "min": 60 * _SECOND, "m": 60 * _SECOND}
_UNITS |= {"h": 3600 * _SECOND, "d": 86_400 * _SECOND, "w": 7 * 86_400 * _SECOND}
_SPAN = re.compile(rf"(\d+(?:\.\d+)?) *({'|'.join(_UNITS)}) *")
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d|today|yesterday)?[T ]?"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,9}))?)?)?"
    r"(?: ?(?P<offset>Z|[+-]\d\d:?\d\d)| (?P<zone>[A-Z][\w/+-]*))?"
)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_EXAMPLES = '"-2h", "09:30", "2025-10-28 09:30", "now" or a datetime'


def zone_of(zone: Zone) -> tzinfo | None:
    if zone is None or isinstance(zone, tzinfo):
        return zone
    try:
        return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        raise InvalidArgumentError(f'no time zone {zone!r}; try "America/New_York"') from None


def to_ns(value: Time, zone: Zone, now_ns: int) -> int:
    """Nanoseconds since the epoch. `zone` applies to a value that has none of its own."""
    try:
        ns = _to_ns(value, zone_of(zone), now_ns)
        if not 0 <= ns < 2**63:
            raise ValueError("it is not between 1970 and 2262")
    except (ValueError, ArithmeticError) as error:
        raise InvalidArgumentError(f"cannot use the time {value!r}: {error}") from None
    return ns


def to_iso(ns: int) -> str:
    return datetime.fromtimestamp(ns // _SECOND, timezone.utc).isoformat()


def to_expiry(value: str | date, now_ns: int) -> str:
    """YYYY-MM-DD. "0dte" is today in New York, and "7dte" seven calendar days later."""
    try:
        if isinstance(value, date):
            return value.strftime("%Y-%m-%d")
        if days := re.fullmatch(r"(\d+)dte", value.lower()):
            today = _today(ZoneInfo("America/New_York"), now_ns)
            return (today + timedelta(int(days[1]))).isoformat()
        return date.fromisoformat(value).isoformat()
    except (ValueError, OverflowError, AttributeError):
        raise InvalidArgumentError(
            f'cannot use the expiry {value!r}: write "0dte", "2025-10-28" or a date'
        ) from None


def _to_ns(value: object, zone: tzinfo | None, now_ns: int) -> int:
    if isinstance(value, str):
        return _parse(value.strip(), zone, now_ns)
    if isinstance(value, timedelta):
        if value > timedelta(0):
            raise ValueError("a timedelta counts from now, so it must be negative")
        return now_ns + value // timedelta(microseconds=1) * 1000
    if isinstance(value, datetime):
        # A pandas Timestamp has nanoseconds too.
        return _datetime_ns(value, zone) + getattr(value, "nanosecond", 0)
    if isinstance(value, date):
        return _datetime_ns(datetime.combine(value, time()), zone)
    if isinstance(value, time):
        zone = value.tzinfo or zone
        return _datetime_ns(datetime.combine(_today(zone, now_ns), value, None), zone)
    if type(value).__name__ == "datetime64":
        # As pandas leaves it in `.values`: UTC.
        return _parse(str(value), timezone.utc, now_ns)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return _epoch_ns(Decimal(str(value)))
    raise ValueError(f"write {_EXAMPLES}")


def _epoch_ns(number: Decimal) -> int:
    """The unit, from seconds to nanoseconds, follows from the magnitude."""
    scale = next((10**digits for digits in (9, 6, 3) if number < 10 ** (20 - digits)), 1)
    return int(number * scale)


def _parse(text: str, zone: tzinfo | None, now_ns: int) -> int:
    if text == "now":
        return now_ns
    if re.fullmatch(f"-(?:{_SPAN.pattern})+", text):
        return now_ns - sum(int(Decimal(n) * _UNITS[unit]) for n, unit in _SPAN.findall(text))
    parts = _MOMENT.fullmatch(text)
    if parts is None or not (parts["day"] or parts["hour"]):
        raise ValueError(f"write {_EXAMPLES}")
    if parts["offset"]:
        zone = datetime.strptime(parts["offset"], "%z").tzinfo
    elif parts["zone"]:
        zone = zone_of(parts["zone"])
    if parts["day"] in (None, "today", "yesterday"):
        day = _today(zone, now_ns) - timedelta(parts["day"] == "yesterday")
    else:
        day = date.fromisoformat(parts["day"])
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    moment = datetime.combine(day, time(hour, minute, second))
    return _datetime_ns(moment, zone) + int((parts["fraction"] or "").ljust(9, "0"))


def _today(zone: tzinfo | None, now_ns: int) -> date:
    return datetime.fromtimestamp(now_ns // _SECOND, zone).date()


def _datetime_ns(moment: datetime, zone: tzinfo | None) -> int:
    if moment.tzinfo is None:
        if zone is None:
            raise ValueError('it has no time zone; pass one, as in tz="America/New_York"')
        # A pytz zone gives a wrong offset unless it is attached by its own method.
        localize = getattr(zone, "localize", None)
        moment = localize(moment) if localize else moment.replace(tzinfo=zone)
        if moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"the clocks of {zone} change then; add an offset, such as -04:00")
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000
