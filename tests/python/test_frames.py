"""Snapshots, history and tables as DataFrames."""

import gzip
import json
import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import polars
import pytest
import tickgate
from tickgate import _subscription
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import rows, take, take_rows
from tests.support import assert_exactly, flowing, option, real_data, trade, wait_until

NS = 1_761_661_800_123_456_789


def test_history_has_proper_dtypes_and_is_in_time_order(md, gateway, shared_feed, tbbo, capsys):
    for partition, (name, n) in enumerate([("ZED", 2), ("ALF", 0), ("ZED", 1)]):
        sent = shared_feed.send(tbbo, name, trade(name, n, ts_event=NS + n), partition=partition)
        gateway.wait_for([sent])
    frame = md.history(tbbo, ["ZED", "ALF"], start="-1h", progress=True)
    assert "100% 3 rows" in capsys.readouterr().err
    assert frame["ts_event"].tolist() == [pd.Timestamp(NS + n, tz="UTC") for n in range(3)]
    assert frame["price"].tolist() == [0, 1, 2]
    assert frame["side"].tolist() == ["BUY"] * 3
    assert frame["symbol"].tolist() == ["ALF", "ZED", "ZED"]
    assert frame["bid_sz"].isna().all()
    times = dict.fromkeys(["ts_event", "ts_recv", "kafka_time"], "datetime64[ns, UTC]")
    floats = dict.fromkeys(["price", "size", "bid_px", "ask_px", "bid_sz", "ask_sz"], "float64")
    words = dict.fromkeys(["symbol", "side", "topic"], "category")
    expected = {**times, **floats, **words, "partition": "int32", "offset": "int64"}
    assert frame.dtypes.astype(str).to_dict() == expected

    empty = md.history(tbbo, prefixes="NOTHING", start="-1h", end="-1m")
    assert (len(empty), empty.dtypes.astype(str).to_dict()) == (0, expected)
    for writable in frame, md.snapshot(tbbo, "ALF"):
        for column in writable:
            writable.loc[0, column] = writable[column].iloc[-1]
    table = md.history(tbbo, ["ZED", "ALF"], start="-1h", arrow=True)
    assert polars.from_arrow(table)["price"].to_list() == [0, 1, 2]


def test_open_fields_and_bad_records_lose_nothing(md, gateway, shared_feed):
    topic, big = shared_feed.topic("signals.features"), 2**63 - 1
    payloads = [
        {"score": 1, "id": big, "on": True, "mixed": 1, "offset": 7, "wide": big},
        {"score": 0.5, "regime": "calm", "mixed": "text", "nested": {"a": [1]}, "wide": 0.5},
        b"\xff not JSON",
        None,
    ]
    sent = shared_feed.send_all(topic, [("ALPHA", each) for each in payloads], partition=0)
    gateway.wait_for(sent)
    frame = md.history(topic, prefixes="ALPHA", start="-1h")
    assert_exactly(rows(frame), sent)
    present = {name: column.dropna().tolist() for name, column in frame.items()}
    assert present["score"] == [1.0, 0.5]
    assert (present["id"], present["on"], present["regime"]) == ([big], [True], ["calm"])
    assert (present["mixed"], present["mixed.string"]) == ([1], ["text"])
    assert (present["wide"], present["wide.double"]) == ([big], [0.5])
    assert present["fields.offset"] == [7]
    assert json.loads(present["nested"][0]) == {"a": [1]}
    assert (present["raw"], len(present["decode_error"])) == ([b"\xff not JSON"], 1)
    assert present["deleted"] == [False, False, False, True]


def test_a_frame_of_bad_records_alone_still_has_its_topics_columns(md, shared_feed, tbbo, symbol):
    name = symbol()
    with md.subscribe(tbbo, name) as stream:
        for payload in b"not JSON", None:
            shared_feed.send(tbbo, name, payload)
            assert take_rows(stream, 1)["price"].isna().tolist() == [True]


def test_a_table_has_no_row_that_a_snapshot_lacks(feed, serve):
    topic = feed.create("options.snaps_1s", 1)
    with tickgate.connect(serve().address) as md, md.table(topic, all_symbols=True) as table:
        quote = option("XSP", "2099-01-16", "C", 100)
        feed.send_all(topic, [("XSP", b"not JSON"), (None, {"bid": 1}), ("XSP", quote)])
        wait_until(lambda: 100 in table.df()["strike"].tolist(), "the quote")
        assert table.df()["contract"].tolist() == [quote["chain"]]


def test_a_table_is_renewed_so_that_expired_contracts_leave(md, tbbo, symbol, monkeypatch):
    monkeypatch.setattr(_subscription, "_RENEW_SECONDS", 0.5)
    with md.table(tbbo, symbol()) as table:
        wait_until(lambda: table._rows.snapshots > 1, "another snapshot")


def test_a_feed_that_invents_columns_is_refused(md, gateway, shared_feed):
    topic = shared_feed.topic("signals.features")
    records = [("WIDE", {f"c{row}_{n}": n for n in range(100)}) for row in range(60)]
    gateway.wait_for(shared_feed.send_all(topic, records))
    with pytest.raises(tickgate.LimitError, match="columns"):
        md.history(topic, "WIDE", start="-1h")


def test_warming_up_and_carrying_on_has_no_seam(md, shared_feed, tbbo, symbol):
    names = [symbol(), symbol(), symbol()]
    with flowing(shared_feed, tbbo, names) as sent:
        wait_until(lambda: len(sent) > 9, "some history")
        stream = md.subscribe(tbbo, names, start="-1h")
        warm = stream.catch_up()
        history = md.history(tbbo, names, start="-1h")
        count = len(sent)
        wait_until(lambda: len(sent) > count + 9, "some more")
    assert len(warm) > 9
    assert_exactly(rows(warm) + rows(take_rows(stream, len(sent) - len(warm))), sent)
    rest = md.subscribe(tbbo, names, resume=history.attrs["cursor"])
    assert_exactly(rows(history) + take(rest, len(sent) - len(history)), sent)


def test_a_table_follows_its_contracts_and_tombstones(md, gateway, shared_feed):
    topic = shared_feed.topic("options.snaps_1s")
    today = datetime.now(ZoneInfo("America/New_York")).date().isoformat()

    def quote(strike, iv, expiry=today, **how):
        return shared_feed.send(topic, "XSP", option("XSP", expiry, "C", strike, iv=iv), **how)

    def shows(table, expected):
        wait_until(lambda: table.df()[["strike", "iv"]].values.tolist() == expected, f"{expected}")

    before = [quote(s, 0.1, partition=0) for s in (690, 680, 700)]
    gateway.wait_for([*before, quote(680, 0.9, "2050-01-03", partition=0)])
    with md.table(topic, "XSP", expiry=today, strike=(680, 695), put_or_call="call") as table:
        first = table.df()
        assert first[["strike", "iv"]].values.tolist() == [[680, 0.1], [690, 0.1]]
        assert (first["put_or_call"][0], first["expiry"][0]) == ("CALL", today)
        assert (table.state, first.attrs["state"]) == ("live", "live")
        assert "2 rows, live" in repr(table)
        quote(690, 0.2, partition=0)
        quote(685, 0.3, partition=0)
        # On another partition, the later Kafka time wins, whichever arrives first.
        quote(680, 0.4, partition=1, time=time.time() - 30)
        quote(690, 0.5, partition=1, time=time.time() + 0.01)
        shows(table, [[680, 0.1], [685, 0.3], [690, 0.5]])
        shared_feed.send(topic, "XSP", None, partition=0, time=time.time() + 0.02)
        shows(table, [])
        quote(695, 0.6, partition=0, time=time.time() + 0.03)
        shows(table, [[695, 0.6]])
    assert first["iv"].tolist() == [0.1, 0.1]
    assert (table.state, table.arrow().num_rows) == ("closed", 1)


def test_a_table_stays_small_and_its_html_is_text(md, shared_feed, tbbo):
    with md.table(tbbo, prefixes="<b>", conflate=None) as table:
        assert "price" in table.df()
        shared_feed.trades(tbbo, ["<b>1", "<b>2"], each=8000)
        wait_until(lambda: table._rows._compacted_rows == 2, "superseded updates to be dropped")
        wait_until(lambda: table.df()["price"].tolist() == [8000, 8000], "the last prices")
        assert "&lt;b&gt;1" in table._repr_html_() and "<b>" not in table._repr_html_()


def test_the_real_chain_has_a_row_per_contract(md, gateway, shared_feed):
    topic = shared_feed.topic("options.snaps_1s")
    lines = gzip.decompress(real_data("options/spx_chain.jsonl.gz").read_bytes()).splitlines()
    chain = {q["chain"]: (line, q) for line in lines if (q := json.loads(line))["symbol"] == "SPXW"}
    gateway.wait_for(shared_feed.send_all(topic, [("SPXW", line) for line, _ in chain.values()]))
    frame = md.snapshot(topic, "SPXW")
    assert frame["contract"].tolist() == sorted(chain)
    assert frame["strike"].tolist() == [chain[name][1]["strike"] for name in sorted(chain)]
    assert frame[["iv", "delta", "gamma"]].dtypes.tolist() == ["float64"] * 3
    with md.table(topic, "SPXW") as table:
        pd.testing.assert_frame_equal(table.df(), frame)


def test_frames_agree_with_updates_over_many_responses(md, gateway, shared_feed, tbbo):
    rng = random.Random(7)
    records = []
    for n in range(12_000):
        name = f"MANY{rng.randrange(1 + n // 40)}"
        # Columns are full in most responses, and have holes in those around the middle.
        side = rng.choice(["B", "A", None] if 5000 < n < 6000 else ["B", "A"])
        records.append((name, trade(name, n, side=side, ts_event=NS + rng.randrange(10**9), n=n)))
    gateway.wait_for(shared_feed.send_all(tbbo, records))
    updates = take(md.subscribe(tbbo, prefixes="MANY", start="-1h"), len(records))
    sides = {pb.SIDE_BUY: "BUY", pb.SIDE_SELL: "SELL", pb.SIDE_UNSPECIFIED: ""}
    expected = sorted(
        (u.tbbo.ts_event, u.symbol, sides[u.tbbo.side], u.tbbo.price, u.fields["n"].int_value)
        for u in updates
    )
    frame = md.history(tbbo, prefixes="MANY", start="-1h")
    frame["ts_event"] = frame["ts_event"].astype("int64")
    frame["side"] = frame["side"].astype(object).fillna("")
    columns = frame[["ts_event", "symbol", "side", "price", "n"]]
    assert list(columns.itertuples(index=False, name=None)) == expected
