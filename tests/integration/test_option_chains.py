"""Option chains: a row per contract, filters, and a real chain."""

import json

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, assert_rows, binary, option, plain_stubs, real_data

EXPIRIES = ("2035-01-19", "2035-02-16", "2035-03-16")
GRID = [(e, side, strike) for e in EXPIRIES for side in "CP" for strike in (95, 97.5, 100, 105)]


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({"min_expiry": EXPIRIES[1]}, lambda expiry, side, strike: expiry >= EXPIRIES[1]),
        ({"max_expiry": EXPIRIES[1]}, lambda expiry, side, strike: expiry <= EXPIRIES[1]),
        ({"min_strike": 97.5, "max_strike": 100}, lambda expiry, side, strike: 96 < strike < 101),
        ({"put_or_call": "PUT_OR_CALL_PUT"}, lambda expiry, side, strike: side == "P"),
        (
            {"contracts": ["ROOT350119C00097500", "ROOT  350316P00105000"], "min_strike": 100},
            lambda *contract: contract == (EXPIRIES[2], "P", 105),
        ),
    ],
    ids=["min_expiry", "max_expiry", "strikes", "side", "contracts"],
)
def test_a_filter_selects_alike_for_live_replay_and_snapshot(
    gateway, module_feed, topics, symbol, options, passes
):
    options = json.loads(json.dumps(options).replace("ROOT", symbol))
    request = {"topics": [topics.options], "symbols": [symbol], "options": options}
    live = gateway.subscribe(**request)
    raw = gateway.subscribe(**request, format=pb.FORMAT_RAW)
    sent = module_feed.send_all(topics.options, [(symbol, option(symbol, *c)) for c in GRID])
    wanted = [record for record, contract in zip(sent, GRID, strict=True) if passes(*contract)]
    gateway.wait_for(sent)
    assert_rows(gateway.snapshot(**request).all(), wanted)

    # A root's tombstone passes every filter, so it shows that nothing else is on its way.
    wanted.append(module_feed.send(topics.options, symbol, None))
    replay = gateway.subscribe(**request, start_time={"seconds": 1})
    for stream in live, raw, replay:
        assert_exactly(stream.take(len(wanted)), wanted)
    assert gateway.snapshot(symbols=[symbol]).all() == []


def test_a_filter_leaves_other_topics_alone(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(symbols=[symbol], options={"min_strike": 1e6})
    sent = module_feed.trades(topics.tbbo, [symbol])
    assert_exactly(stream.take(1), sent)


def test_records_keyed_by_contract_are_served_under_their_root(
    gateway, module_feed, topics, symbol
):
    stream = gateway.subscribe(topics=[topics.options], symbols=[symbol])
    quotes = [option(symbol, EXPIRIES[0], "C", strike) for strike in range(100, 110)]
    sent = module_feed.send_all(topics.options, [(quote["chain"], quote) for quote in quotes])
    gone = module_feed.send(topics.options, quotes[0]["chain"], None)
    assert_exactly(stream.take(11), [*sent, gone])
    assert {update.symbol for update in stream.updates} == {symbol}
    assert [u.contract for u in stream.updates if u.deleted] == [quotes[0]["chain"]]
    assert_rows(gateway.snapshot(symbols=[symbol]).all(), sent[1:])


PLAIN_CLIENT = """
import grpc, json, os, subprocess
import market_data_pb2 as pb, market_data_pb2_grpc as rpc

stub = rpc.MarketDataStub(grpc.insecure_channel(os.environ["GATEWAY"]))
updates = []
for response in stub.Subscribe(pb.SubscribeRequest(symbols=["SPXW"])):
    if any(notice.kind == pb.NOTICE_KIND_SUBSCRIBED for notice in response.notices):
        subprocess.run(json.loads(os.environ["PUBLISH"]), check=True, capture_output=True)
    updates += response.updates
    if len(updates) >= 12762:
        break
print(json.dumps([[u.option.chain, u.option.iv, u.option.delta, u.option.gamma] for u in updates]))
"""


def test_a_real_chain_reaches_plain_stubs_and_snapshots_also_after_a_restart(
    feed, serve, spx_chain, tmp_path
):
    topic = feed.create("options.snaps_1s", 10)
    gateway = serve()
    file = real_data("options/spx_chain.jsonl.gz")
    publish = [str(binary()), "publish", topic, str(file), "--brokers", feed.brokers]
    plain_stubs.generate(tmp_path)
    env = {"GATEWAY": gateway.address, "PUBLISH": json.dumps(publish)}
    got = json.loads(plain_stubs.run(tmp_path, PLAIN_CLIENT, env))
    spxw = [json.loads(payload) for key, payload in spx_chain if key == "SPXW"]
    assert len(got) == 12_762
    assert got == [[quote[name] for name in ("chain", "iv", "delta", "gamma")] for quote in spxw]

    next_day = {"min_expiry": "2022-12-13", "max_expiry": "2022-12-13"}
    calls = {**next_day, "put_or_call": "PUT_OR_CALL_CALL", "min_strike": 3900, "max_strike": 4100}
    for restart in False, True:
        if restart:
            gateway.restart()
        for options, rows in ({}, 12_762), (next_day, 290), (calls, 41):
            snapshot = gateway.snapshot(symbols=["SPXW"], options=options).all()
            assert len(snapshot) == len({row.contract for row in snapshot}) == rows
