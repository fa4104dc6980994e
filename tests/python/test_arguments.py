"""What is decided before any gateway is asked: times, cursors and bad arguments."""

import base64
import json
import zlib
from datetime import date, datetime, time, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd
import pytest
import tickgate
from tickgate._cursor import Cursor
from tickgate._times import to_expiry, to_ns
from tickgate.v1 import market_data_pb2 as pb

NEW_YORK = "America/New_York"
# 22:00 on the 28th in New York.
NOW = pd.Timestamp("2025-10-29 02:00Z").value


@pytest.mark.parametrize(
    ("value", "utc"),
    [
        ("now", "2025-10-29 02:00"),
        ("-2h", "2025-10-29 00:00"),
        ("-1h30m", "2025-10-29 00:30"),
        ("-1.5min", "2025-10-29 01:58:30"),
        ("-250ms", "2025-10-29 01:59:59.75"),
        ("-1w 1d", "2025-10-21 02:00"),
        ("09:30", "2025-10-28 13:30"),
        ("9:30:15.000000001", "2025-10-28 13:30:15.000000001"),
        ("09:30 Asia/Tokyo", "2025-10-29 00:30"),
        ("today", "2025-10-28 04:00"),
        ("yesterday 16:00", "2025-10-27 20:00"),
        ("2025-01-15", "2025-01-15 05:00"),
        ("2025-01-15T09:30:00Z", "2025-01-15 09:30"),
        ("2025-11-02 01:30-04:00", "2025-11-02 05:30"),
        (datetime(2025, 1, 15, 9, 30), "2025-01-15 14:30"),
        (datetime(2025, 1, 15, 9, 30, tzinfo=timezone.utc), "2025-01-15 09:30"),
        (pd.Timestamp("2025-01-15 09:30:00.123456789Z"), "2025-01-15 09:30:00.123456789"),
        (np.datetime64("2025-01-15T09:30:00.123456789"), "2025-01-15 09:30:00.123456789"),
        (date(2025, 1, 15), "2025-01-15 05:00"),
        (time(9, 30), "2025-10-28 13:30"),
        (-timedelta(minutes=5), "2025-10-29 01:55"),
        (1761661800.5, "2025-10-28 14:30:00.5"),
        (1761661800123, "2025-10-28 14:30:00.123"),
        (np.int64(1761661800123456789), "2025-10-28 14:30:00.123456789"),
    ],
)
def test_times_as_people_type_them(value, utc):
    assert to_ns(value, NEW_YORK, NOW) == pd.Timestamp(utc, tz="UTC").value


@pytest.mark.parametrize(
    ("value", "zone", "cause"),
    [
        ("09:30", None, "no time zone"),
        (datetime(2025, 1, 15), None, "no time zone"),
        ("09:30", "New York", "America/New_York"),
        ("2025-11-02 01:30", NEW_YORK, "clocks"),
        ("2025-03-09 02:30", NEW_YORK, "clocks"),
        ("25:00", NEW_YORK, "hour"),
        ("2h", NEW_YORK, "-2h"),
        ("", NEW_YORK, "-2h"),
        ("-9999w", NEW_YORK, "1970"),
        (timedelta(hours=2), NEW_YORK, "negative"),
        (float("nan"), NEW_YORK, "nan"),
        (pd.NaT, NEW_YORK, "NaT"),
    ],
)
def test_a_time_that_is_unclear_is_refused(value, zone, cause):
    with pytest.raises(tickgate.InvalidArgumentError, match=cause):
        to_ns(value, zone, NOW)


def test_0dte_is_today_in_new_york():
    expiries = [to_expiry(value, NOW) for value in ("0dte", "4DTE", date(2026, 1, 2), "2026-01-02")]
    assert expiries == ["2025-10-28", "2025-11-01", "2026-01-02", "2026-01-02"]


def test_a_cursor_is_short_and_any_damage_is_refused():
    positions = {
        f"market_data.equity.tbbo/{p}": (123_456_789 * p, p or None, "q1Sh9WEkQvCYBFHXDkYq7w")
        for p in range(10)
    }
    cursor = Cursor(positions, NOW, False, NOW - 1)
    text = cursor.encode()
    assert len(text) < 300
    assert Cursor.decode(text + "\n") == cursor
    foreign = "tg1." + base64.urlsafe_b64encode(zlib.compress(b'[{"t/0":["x",1,2]}]')).decode()
    flipped = text[:40] + ("A" if text[40] != "A" else "B") + text[41:]
    for damaged in [*(text[:n] for n in range(len(text))), flipped, foreign, "tg2." + text[4:]]:
        with pytest.raises(tickgate.InvalidArgumentError):
            Cursor.decode(damaged)


def test_what_a_cursor_covers_is_kept_in_a_string_that_the_release_can_read():
    def items(cursor):
        version, body = cursor.encode().split(".")
        return version, json.loads(zlib.decompress(base64.urlsafe_b64decode(body + "==")))

    cursor = Cursor({"t/0": (5, None, "id")}, NOW, True)
    released = [{"t/0": [5, None, "id"]}, NOW, True, None]
    assert items(cursor) == ("tg1", [*released, False])
    cursor.merge(Cursor.from_proto(pb.Cursor(position_count=1, topics_as_of_ns=NOW)))
    cursor.merge(Cursor.from_proto(pb.Cursor(as_of_ns=NOW)))
    version, (*first, _) = items(cursor)
    assert (version, first) == ("tg1", released)
    assert Cursor.decode(cursor.encode()) == cursor
    sent = Cursor.decode(cursor.encode()).to_proto()
    assert (sent.position_count, sent.topics_as_of_ns) == (1, NOW)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"symbols": []}, "all_symbols"),
        ({"symbols": [1]}, "strings"),
        ({"topics": []}, "topics is empty"),
        ({"contracts": []}, "contracts is empty"),
        ({"expiry": "friday"}, "0dte"),
        ({"strike": (1, 2, 3)}, "lowest"),
        ({"strike": "high"}, "number"),
        ({"put_or_call": "both"}, "put_or_call"),
        ({"on_gap": "skip"}, "on_gap"),
        ({"conflate": -1}, "seconds"),
        ({"max_delay": 0}, "max_delay"),
        ({"max_delay": "5s"}, "max_delay"),
        ({"resume": "12345"}, "stream.cursor"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(tickgate.InvalidArgumentError, match=cause):
        tickgate.connect("127.0.0.1:0").subscribe(**{"topics": "t", "symbols": "A", **arguments})


def test_a_token_is_never_shown():
    assert "secret" not in repr(tickgate.connect("127.0.0.1:0", token="secret"))
    with pytest.raises(tickgate.InvalidArgumentError) as refused:
        tickgate.connect("127.0.0.1:0", token="secret\nline")
    assert "secret" not in str(refused.value)


def test_a_time_in_a_zone_like_those_of_pytz_is_localized():
    class Zone(tzinfo):
        """Wrong by minutes, unless it is attached by `localize`."""

        def utcoffset(self, _):
            return -timedelta(hours=4, minutes=56)

        def dst(self, _):
            return timedelta(0)

        def localize(self, moment):
            return moment.replace(tzinfo=timezone(-timedelta(hours=4)))

    assert to_ns(time(9, 30, tzinfo=Zone()), None, NOW) == pd.Timestamp("2025-10-28 13:30Z").value
