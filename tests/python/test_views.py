"""`where`, `columns` and `share`: their arguments, their frames, and rows that leave."""

import time
import zlib
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import tickgate
from tickgate._where import conditions
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import rows, take, take_rows
from tests.support import DEADLINE, option, trade, wait_until

pytestmark = pytest.mark.filterwarnings("error::tickgate.TickgateWarning")

T = 1_700_000_000
LARGE = [("size", ">=", 100)]
SOURCE = ["kafka_time", "topic", "partition", "offset"]


@pytest.fixture
def send(shared_feed, gateway, tbbo):
    """send(symbol, size, ...) writes a trade of each size, and waits for the gateway."""

    def send(symbol, *sizes, time=0, **more):
        trades = [(symbol, trade(symbol, size=size, **more)) for size in sizes]
        gateway.wait_for(sent := shared_feed.send_all(tbbo, trades, time=time))
        return sent

    return send


def moves(updates):
    return [(u.symbol, "left" if u.left_view else u.tbbo.size) for u in updates]


@pytest.mark.parametrize(
    ("name", "given", "field", "sent"),
    [
        ("x", np.int32(3), "x", {"int_value": 3}),
        ("x", np.float32(0.5), "x", {"double_value": 0.5}),
        ("x", np.bool_(True), "x", {"bool_value": True}),
        ("x", np.str_("a"), "x", {"string_value": "a"}),
        ("x", Decimal("0.3"), "x", {"double_value": 0.3}),
        ("x", np.uint64(2**63), "x", {"double_value": 2.0**63}),
        ("x.string", "a", "x", {"string_value": "a"}),
        ("fields.x.string", "a", "x.string", {"string_value": "a"}),
        ("fields.offset", 1, "offset", {"int_value": 1}),
        ("fields.ts_event", T, "ts_event", {"int_value": T}),
        ("ts_event", T, "ts_event", {"int_value": T * 10**9}),
        ("ts_recv", pd.Timestamp(10**18 + 1, tz="UTC"), "ts_recv", {"int_value": 10**18 + 1}),
        ("ts_event", np.datetime64(T, "s"), "ts_event", {"int_value": T * 10**9}),
        ("kafka_time", "2023-11-14 22:13:20", "kafka_time_ns", {"int_value": T * 10**9}),
        ("kafka_time", date(1970, 1, 2), "kafka_time_ns", {"int_value": 86_400 * 10**9}),
        ("expiry", date(2035, 1, 19), "expiry", {"string_value": "2035-01-19"}),
        ("expiry", np.datetime64("2035-01-19"), "expiry", {"string_value": "2035-01-19"}),
    ],
)
def test_names_and_values_are_taken_as_frames_give_them(name, given, field, sent):
    one, several = conditions([(name, "=", given), [name, "NOT IN", {given}]], "UTC", lambda: True)
    assert one == pb.Condition(field=field, op=pb.OP_EQ, values=[sent])
    assert several == pb.Condition(field=field, op=pb.OP_NOT_IN, values=[sent])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"where": "size > 1"}, "must be a list"),
        ({"where": {"size": 1}}, "must be a list"),
        ({"where": pd.Series([True])}, "must be a list"),
        ({"where": ("size", ">", 1)}, r"list of \(name, op, value\)"),
        ({"where": [("size", 1)]}, r"list of \(name, op, value\)"),
        ({"where": [LARGE, LARGE]}, "OR"),
        ({"where": [("size", "=>", 1)]}, "the op must"),
        ({"where": [("size", "==", [1, 2])]}, "one value"),
        ({"where": [("side", "in", "BUY")]}, "a list or a set"),
        ({"where": [("size", "in", [])]}, "from 1 to"),
        ({"where": [("size", "in", range(10**12))]}, "10,000"),
        ({"where": [("size", "!=", None)]}, "absent"),
        ({"where": [("size", "!=", np.nan)]}, "NaN"),
        ({"where": [("size", "==", b"1")]}, "a number, text"),
        ({"where": [("size", "<", np.timedelta64(1, "ns"))]}, "a number, text"),
        ({"where": [("size", "==", 2**64 + 1)]}, "too large"),
        ({"where": [("note", "==", "\ud800")]}, "'note'"),
        ({"where": [("size", "<", date(2035, 1, 1))]}, "only ts_event"),
        ({"where": [("kafka_time", "<", "09:30")]}, "time zone"),
        ({"where": [("kafka_time", "<", pd.NaT)], "tz": "UTC"}, "NaT"),
        ({"where": [("offset", ">", 1)]}, "fields.offset"),
        ({"where": [("fields.symbol", "==", "A")]}, "own symbol"),
        ({"columns": []}, "columns is empty"),
        ({"columns": [1]}, "columns must"),
        ({"share": (2, 2)}, "share must"),
        ({"share": (0.5, 2)}, "share must"),
        ({"share": 2}, "share must"),
    ],
)
def test_a_bad_view_is_named(arguments, cause):
    with pytest.raises(tickgate.InvalidArgumentError, match=cause):
        tickgate.connect("127.0.0.1:0").snapshot("t", "A", **arguments)


def test_what_the_gateway_refuses_is_an_argument_error(md, tbbo):
    with pytest.raises(tickgate.InvalidArgumentError, match=r"price.*never hold"):
        md.table(tbbo, "A", where=[("price", ">", "100")])
    with pytest.raises(tickgate.InvalidArgumentError, match="bytes"):
        md.subscribe(tbbo, "A", columns="price", format="raw")


def test_an_unknown_field_warns_once_with_a_near_match(md, tbbo, symbol):
    name = symbol()
    for call in (
        lambda **view: md.snapshot(tbbo, name, **view),
        lambda **view: md.history(tbbo, name, start=T, **view),
        lambda **view: md.table(tbbo, name, **view).close(),
        lambda **view: md.subscribe(tbbo, name, start=T, **view).catch_up(),
    ):
        with pytest.warns(tickgate.UnknownFieldWarning, match='"pirce".*mean "price"') as told:
            call(where=[("pirce", ">", 0)], columns="pirce")
        assert len(told) == 1


def test_frames_have_the_columns_asked_for_and_their_usual_order(md, tbbo, symbol, send):
    name, now = symbol(), time.time()
    for size, late in (1, 1), (2, 3), (3, 2):
        send(name, size, ts_event=int(now) - late, venue="X", offset=7)
    columns = ["venue", "size", "symbol", "fields.offset", "kafka_time", "bid_sz"]
    view = {"columns": columns, "where": [("ts_event", ">", timedelta(hours=-1))]}
    with md.subscribe(tbbo, name, start="-1h", **view) as stream, md.table(tbbo, name, **view) as t:
        frames = [
            (md.history(tbbo, name, start="-1h", **view), [2, 3, 1]),
            (md.history(tbbo, name, last=3, **view), [2, 3, 1]),
            (md.history(tbbo, name, start="-1h", order_by="kafka_time", **view), [1, 2, 3]),
            (md.snapshot(tbbo, name, depth=2, **view), [2, 3]),
            (t.df(), [3]),
            (stream.catch_up(), [2, 3, 1]),
        ]
        send(name, 4, ts_event=int(now), venue="X", offset=7)
        frames.append((take_rows(stream, 1), [4]))
        send(name, 5, ts_event=int(now), venue="X", other=1)
        [update] = take(stream, 1)
    for frame, sizes in frames:
        assert list(frame) == ["symbol", "venue", "size", "fields.offset", "bid_sz", *SOURCE]
        assert frame["size"].tolist() == sizes
    assert (update.tbbo, list(update.fields)) == (pb.Tbbo(size=5), ["venue"])
    empty = md.snapshot(tbbo, name, columns=["side", "venue"], where=LARGE)
    assert (list(empty), len(empty)) == (["symbol", "side", "venue", *SOURCE], 0)
    assert md.snapshot(tbbo, name, columns="offset", arrow=True).column_names == ["symbol", *SOURCE]


def test_a_signal_has_no_typed_time(md, gateway, shared_feed):
    topic = shared_feed.topic("signals.features")
    payloads = [{"ts_event": T + n, "score": n} for n in range(3)]
    gateway.wait_for(shared_feed.send_all(topic, [("UNTYPED", p) for p in payloads]))
    view = {"where": [("ts_event", ">", T)], "columns": "score"}
    frame = md.history(topic, "UNTYPED", start="-1h", **view)
    assert (list(frame), frame["score"].tolist()) == (["symbol", "score", *SOURCE], [1, 2])


def test_shares_divide_the_symbols(md, tbbo, symbol):
    names = [symbol() for _ in range(8)]
    for index in range(3):
        due = [name for name in names if zlib.crc32(name.encode()) % 3 == index]
        share = np.int64(index), 3
        with md.table(tbbo, names, share=share) as table:
            history = md.history(tbbo, names, start=1e9, share=share)
            for frame in table.df(), md.snapshot(tbbo, names, share=share), history:
                assert sorted(frame["symbol"]) == due


def test_rows_leave_through_resumption_and_changes_of_symbols(md, tbbo, symbol, send):
    a, b = symbol(), symbol()
    send(a, 100), send(b, 200)
    continued = md.snapshot(tbbo, a, where=LARGE).attrs["cursor"]
    with md.subscribe(tbbo, a, where=LARGE) as scanner:
        with md.subscribe(tbbo, a, snapshot=True, where=LARGE) as stream:
            assert moves(take(stream, 1)) == [(a, 100)]
            saved = stream.cursor
            send(a, 1, 2, 300)
            assert moves(take(stream, 2)) == [(a, "left"), (a, 300)]
            stream.add(b)
            stream.remove(a)
            [last] = send(b, 3)
            while (update := take(stream, 1)[0]).offset != last.offset:
                assert update.symbol == b
            assert moves([update]) == [(b, "left")]
        assert moves(take(scanner, 1)) == [(a, 300)]
    for cursor in saved, continued:
        with md.subscribe(tbbo, a, where=LARGE, resume=cursor) as resumed:
            assert moves(take(resumed, 1)) == [(a, "left")]
    with md.subscribe(tbbo, a, where=LARGE, resume=scanner.cursor, snapshot=True) as resumed:
        send(a, 4)
        assert moves(take(resumed, 1)) == [(a, "left")]


def test_frames_mark_left_rows_and_keep_them_in_turn(md, tbbo, symbol, send):
    name = symbol()
    send(name, 100, ts_event=T)
    with md.subscribe(tbbo, name, snapshot=True, where=LARGE, columns="size") as stream:
        first = take_rows(stream, 1)
        assert list(first) == ["symbol", "size", *SOURCE, "left_view"]
        assert (first["left_view"].dtype, first["left_view"].tolist()) == (bool, [False])
        # Each ts_event is long before the Kafka time, which is all that a left row has.
        for n, size in enumerate([200, 1, 300], 1):
            send(name, size, ts_event=T + n)
        assert stream.catch_up()["left_view"].tolist() == [False, True, False]
        send(name, 2)
        [row] = rows(take_rows(stream, 1))
        assert (row.symbol, row.left_view, np.isnan(row.size)) == (name, True, True)


@pytest.mark.parametrize("form", ["typed", "columns"])
def test_a_late_reader_that_conflates_still_sees_rows_leave(form, md, tbbo, symbol, send):
    a, b = symbol(), symbol()
    send(a, 100), send(b, 100)
    slow = {"on_slow": "conflate", "max_delay": 1, "format": form}
    with md.subscribe(tbbo, [a, b], snapshot=True, where=LARGE, columns="size", **slow) as stream:
        # Unlike a loop that ends, `next` keeps the call open.
        for _ in range(2 if form == "typed" else 1):
            next(stream.updates(DEADLINE) if form == "typed" else stream.frames(0, DEADLINE))
        send(a, 200, 1), send(b, 1, 300)
        wait_until(lambda: stream.state == "late", "the reader to be late")
        with pytest.warns(tickgate.StaleWarning):
            got = take(stream, 2) if form == "typed" else rows(take_rows(stream, 2))
    assert [(u.symbol, u.left_view, u.skipped) for u in got] == [(a, True, 1), (b, False, 1)]


def test_a_table_of_options_drops_the_rows_that_leave(md, gateway, shared_feed):
    topic = shared_feed.topic("options.snaps_1s")

    def quote(strike, delta):
        payload = option("VIEW", "2035-01-19", "P", strike, delta=delta)
        gateway.wait_for([shared_feed.send(topic, "VIEW", payload)])

    def shows(*deltas):
        wait_until(lambda: table.df()["delta"].tolist() == list(deltas), f"the deltas {deltas}")
        assert list(table.df()) == ["symbol", "contract", "delta", "strike", *SOURCE]
        assert len(table) == len(deltas)

    quote(100, -0.25), quote(105, -0.5)
    where = [("abs(delta)", ">=", 0.2), ("abs(delta)", "<=", 0.3), ("put_or_call", "==", "PUT")]
    where += [("expiry", ">", "0dte"), ("kafka_time", ">", datetime.fromtimestamp(T, timezone.utc))]
    with md.table(topic, "VIEW", where=where, columns=["delta", "strike"]) as table:
        shows(-0.25)
        quote(105, -0.3)
        shows(-0.25, -0.3)
        quote(100, -0.1)
        shows(-0.3)
        # It passes any filter, but names no contract and so is no row.
        shared_feed.send(topic, "VIEW", "not JSON")
        quote(105, -0.4)
        shows()
        quote(100, -0.2)
        shows(-0.2)
