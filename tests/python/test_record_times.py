"""The event times of signals, and records whose Kafka time is wrong."""

import time

import pandas as pd
import pyarrow as pa
import pytest
import tickgate
from tickgate._member_times import to_times

from tests.python.helpers import take, take_rows
from tests.support import trade

MS = 1_798_274_400_123
NS = MS * 10**6
READINGS = {
    pa.int64(): [
        *((value, NS) for value in (MS, MS * 1000, NS)),
        (NS + 1, NS + 1),
        (MS // 1000, MS // 1000 * 10**9),
        (946_684_800, 946_684_800 * 10**9),
        *((value, None) for value in (None, 0, -MS, -(2**63), 10**11 - 1, 20261226)),
        (639_338_712_001_230_000, None),  # .NET ticks
    ],
    pa.float64(): [
        *((value, NS) for value in (1798274400.123, float(MS), 1.798274400123e18)),
        (1798274400.123456, NS + 456_000),
        *((value, None) for value in (None, 0.0, -1.5, 1e300, 1e-300)),
    ],
    pa.string(): [
        ("1798274400.123000001", NS + 1),
        (str(NS + 1), NS + 1),
        ("2026-12-26T08:40:00.123000001Z", NS + 1),
        ("2026-12-26 03:40:00.123-05:00[America/New_York]", NS),
        ("20261226T141000.123+0530", NS),
        ("2026-12-26T08:40 UTC", MS // 1000 * 10**9),
        *((value, None) for value in (None, "soon", "2026-12-26 08:40:00", "18446744073709551615")),
        *((value, None) for value in ("2026-02-30T08:40Z", "9999-01-01T00:00Z", "1e9999")),
        *((value, None) for value in ("2026-12-26T23:59:60Z", "1798274400.1230000001")),
    ],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", READINGS, ids=str)
def test_a_member_is_read_exactly_or_not_at_all(form):
    values, expected = zip(*READINGS[form], strict=True)
    written = pa.array([NS] * len(values))
    assert to_times(pa.array(values, form), written).to_pylist() == list(expected)


def test_a_signal_sorts_and_joins_by_its_time(md, gateway, shared_feed):
    signals, bars = shared_feed.topic("signals.features"), shared_feed.topic("equity.bars_1m")
    ms = (int(time.time()) - 60) * 1000 + 123
    at = [pd.Timestamp((ms + n) * 10**6, tz="UTC") for n in range(4)]
    written = ["soon", at[3].isoformat(), (ms + 2) / 1000, ms]
    sent = shared_feed.send_all(signals, [("TIMED", {"ts_event": value}) for value in written])
    # What the gateway has refused as a typed time is not read again.
    payloads = {"ts_event": ms + 1, "close": 7}, {"ts_event": -1, "close": 8}
    sent += shared_feed.send_all(bars, [("TIMED", payload) for payload in payloads])
    sent += [shared_feed.send(signals, "UNTIMED", {"ts_event": "soon"})]
    gateway.wait_for(sent)

    both = md.history([signals, bars], "TIMED", start="-1h")
    assert both["ts_event"].tolist() == [*at, pd.NaT, pd.NaT]
    alone = md.history(signals, "TIMED", start="-1h")
    assert alone["fields.ts_event"].dropna().tolist() == [ms, written[2]]
    assert alone["ts_event.string"].dropna().tolist() == [written[1], "soon"]
    bar = md.history(bars, "TIMED", start="-1h")[:1]
    assert pd.merge_asof(alone[:3], bar, on="ts_event")["close"].fillna(0).tolist() == [0, 7, 7]
    with md.table(signals, "TIMED") as table, md.subscribe(signals, "TIMED", snapshot=True) as live:
        for frame in md.snapshot(signals, "TIMED"), table.df(), take_rows(live, 1):
            assert frame["ts_event"].tolist() == at[:1]
            assert (frame["fields.ts_event"].dtype, frame["fields.ts_event"][0]) == ("int64", ms)
    assert md.snapshot(signals, "UNTIMED")["ts_event"].tolist() == ["soon"]


def test_a_bad_kafka_time_is_a_warning_once_in_each_call(feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve()
    sent = [feed.send(topic, "AAPL", trade("AAPL"), time=time.time() / 1000)]
    gateway.wait_for(sent + feed.trades(topic, ["AAPL", "MSFT"]))

    def stream(**how):
        with md.subscribe(topic, "AAPL", **how) as stream:
            take(stream, 1)
            stream.add("MSFT", snapshot=True)
            stream.catch_up()

    with tickgate.connect(gateway.address) as md:
        for call in (
            lambda: md.snapshot(topic, "AAPL"),
            lambda: md.history(topic, "AAPL", start="-1h"),
            lambda: md.history(topic, "AAPL", last=1),
            lambda: md.table(topic, "AAPL").df(),
            lambda: stream(start="-1h"),
            lambda: stream(snapshot=True),
        ):
            with pytest.warns(tickgate.GapWarning, match=f"{topic}.*LogAppendTime") as caught:
                call()
            assert [warning.category for warning in caught].count(tickgate.GapWarning) == 1
