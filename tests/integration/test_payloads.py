"""Each kind in each format, and records that break the rules, from Kafka to a client."""

import json
import struct

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, option, real_data, trade, wait_until


@pytest.fixture
def through(gateway, module_feed):
    """Sends one record through the gateway and returns its update."""

    def send(topic, key, payload, **request):
        stream = gateway.subscribe(topics=[topic], all_symbols=True, **request)
        sent = module_feed.send(topic, key, payload, time=1_900_000.125, partition=0)
        assert_exactly(stream.take(1), [sent])
        stream.close()
        return stream.updates[0]

    return send


def test_a_trade_is_typed_and_keeps_its_other_members(through, topics):
    payload = trade("AAPL", 268.5, ts_event="2025-10-28 09:30:00.123456789-04:00", venue="XNAS")
    update = through(topics.tbbo, "AAPL", payload)
    assert update.tbbo == pb.Tbbo(
        ts_event=1761658200123456789,
        price=268.5,
        size=10,
        side=pb.SIDE_BUY,
        bid_px=268.25,
        ask_px=268.75,
    )
    assert dict(update.fields) == {"venue": pb.Value(string_value="XNAS")}
    assert (update.symbol, update.kafka_time_ns) == ("AAPL", 1_900_000_125_000_000)
    assert update.HasField("leader_epoch")
    assert not update.decode_error


def test_bars_imbalances_and_options_are_typed(through, topics):
    bar = {"open": 1, "high": "4", "low": 0.5, "close": 2, "volume": None}
    assert through(topics.bars, "A", bar).bar == pb.Bar(open=1, high=4, low=0.5, close=2)

    imbalance = {"imb_side": "SELL_IMBALANCE", "imbalance": 700, "paired_shares": 90}
    assert through(topics.imbalance, "A", imbalance).imbalance == pb.Imbalance(
        side=pb.SIDE_SELL, total_imbalance_qty=700, paired_qty=90
    )

    update = through(topics.options, "SPXW", {"chain": "SPXW351026C06875000", "delta": 0.5})
    assert update.contract == "SPXW  351026C06875000"
    assert update.option == pb.Option(
        chain=update.contract,
        expiry="2035-10-26",
        strike=6875,
        put_or_call=pb.PUT_OR_CALL_CALL,
        delta=0.5,
    )


def test_a_signal_travels_as_open_fields(through, topics):
    payload = {"id": 2**63 - 1, "z": 0.5, "regime": "calm", "on": True, "lags": [1, 2]}
    update = through(topics.signals, "momentum", payload)
    assert update.WhichOneof("body") is None
    assert json.loads(update.fields.pop("lags").json_value) == [1, 2]
    assert dict(update.fields) == {
        "id": pb.Value(int_value=2**63 - 1),
        "z": pb.Value(double_value=0.5),
        "regime": pb.Value(string_value="calm"),
        "on": pb.Value(bool_value=True),
    }


def test_raw_is_the_producers_bytes_and_still_names_the_contract(through, topics):
    payload = json.dumps(option("QQQ", "2035-01-19", "P", 400), indent=3).encode() + b"\r\n"
    update = through(topics.options, "QQQ", payload, format=pb.FORMAT_RAW)
    assert (update.raw, update.contract) == (payload, "QQQ   350119P00400000")


def test_one_record_reaches_streams_of_every_format(gateway, module_feed, topics, symbol):
    typed, raw, columns = (
        gateway.subscribe(topics=[topics.tbbo], symbols=[symbol], format=form)
        for form in (pb.FORMAT_TYPED, pb.FORMAT_RAW, pb.FORMAT_COLUMNS)
    )
    sent = module_feed.send(topics.tbbo, symbol, b'{"price":7.5}')
    assert typed.take(1)[0].tbbo.price == 7.5
    assert raw.take(1)[0].raw == b'{"price":7.5}'
    columns.until(lambda: columns.responses[-1].columns, "columns")
    (table,) = columns.responses[-1].columns
    data = {column.name: column.data for column in table.columns}
    assert (table.topic, table.rows, columns.updates) == (topics.tbbo, 1, [])
    assert data["price"] == struct.pack("<d", 7.5)
    assert columns.cursor.positions[f"{sent.topic}/{sent.partition}"].next_offset > sent.offset


def test_a_real_fixed_point_trade_has_its_known_values(through, topics):
    line = real_data("databento/tbbo.fixed.jsonl").read_bytes().splitlines()[0]
    tbbo = through(topics.tbbo, "QQQ", line).tbbo
    assert (tbbo.price, tbbo.size, tbbo.ts_event) == (307.83, 900, 1680001694559680187)


def bad_records(gateway, topic, reason):
    return gateway.metric("tickgate_bad_records_total", topic=topic, reason=reason) or 0


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"price=3", "not_json"),
        (b"[1, 2]", "not_json"),
        (b'{"price": 3', "not_json"),
        (b'{"note": "\xff"}', "not_json"),
        (b'{"a":' * 100 + b"1" + b"}" * 100, "too_deep"),
    ],
    ids=["text", "array", "cut short", "not UTF-8", "nested"],
)
def test_an_unreadable_payload_comes_raw_and_is_counted(gateway, through, topics, payload, reason):
    before = bad_records(gateway, topics.tbbo, reason)
    update = through(topics.tbbo, "A", payload)
    assert update.raw == payload
    assert update.decode_error
    wait_until(lambda: bad_records(gateway, topics.tbbo, reason) == before + 1, reason)


def test_an_unreadable_member_is_named_and_the_rest_is_typed(gateway, through, topics):
    update = through(topics.bars, "A", {"open": "268,81", "close": 3})
    assert update.bar == pb.Bar(close=3)
    assert update.fields["open"].string_value == "268,81"
    assert "open" in update.decode_error
    gateway.wait_for_metric("tickgate_bad_records_total", 1, topic=topics.bars, reason="bad_member")


def test_a_record_with_no_usable_key_goes_to_all_symbols_streams_only(
    gateway, module_feed, topics, symbol
):
    everything = gateway.subscribe(topics=[topics.imbalance], all_symbols=True)
    named = gateway.subscribe(topics=[topics.imbalance], symbols=[symbol], symbol_prefixes=["K"])
    keys = [None, b"", b"K\xff", symbol]
    sent = module_feed.send_all(topics.imbalance, [(key, {"symbol": symbol}) for key in keys])
    assert_exactly(everything.take(4), sent)
    assert [(u.symbol, bool(u.decode_error)) for u in everything.updates[:3]] == [("", True)] * 3
    assert_exactly(named.take(1), sent[3:])
    for reason, count in ("no_key", 2), ("key_not_utf8", 1):
        gateway.wait_for_metric(
            "tickgate_bad_records_total", count, topic=topics.imbalance, reason=reason
        )


def test_the_key_beats_the_payloads_symbol(through, topics):
    update = through(topics.tbbo, "KEY", trade("OTHER"))
    assert (update.symbol, update.fields["symbol"].string_value) == ("KEY", "OTHER")


def test_records_near_and_past_a_stock_clients_limit_stop_nothing(feed, serve):
    topic = feed.create(partitions=1, config={"max.message.bytes": "8000000"})
    stream = serve().subscribe(symbols=["A"])
    producer = feed.producer({"message.max.bytes": 8_000_000})
    sizes = [3_000_000, 5_000_000, 0]
    sent = [feed.trades(topic, ["A"], padding=size, producer=producer)[0] for size in sizes]
    assert_exactly(stream.take(3), sent)
    large, too_large, small = stream.updates
    assert len(large.fields["padding"].string_value) == 3_000_000
    assert too_large.WhichOneof("body") is None
    assert "5000" in too_large.decode_error.replace(",", "")
    assert small.tbbo.price == 1


def test_bad_records_are_logged_with_their_place_at_a_limited_rate(feed, serve):
    topic = feed.create()
    gateway = serve()
    stream = gateway.subscribe(symbols=["A"])
    feed.send_all(topic, [("A", b"?")] * 500, partition=2)
    stream.take(500)
    gateway.wait_for_metric("tickgate_bad_records_total", 500, reason="not_json")
    assert f"{topic}, partition 2, offset 0" in gateway.log
    assert gateway.log.count("bad record") < 10
