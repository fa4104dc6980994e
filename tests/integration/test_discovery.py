"""Listings, health, and what standard tools see."""

import json
import subprocess

import grpc
import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import DEADLINE, option, wait_until


def list_symbols(gateway, **request):
    return gateway.stub.ListSymbols(pb.ListSymbolsRequest(**request), timeout=DEADLINE)


def grpcurl(gateway, *words, data=None):
    command = ["grpcurl", "-plaintext", *(["-d", json.dumps(data)] if data else [])]
    done = subprocess.run(
        [*command, gateway.address, *words], capture_output=True, text=True, timeout=DEADLINE
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_topics_are_listed_by_name_with_their_kinds_and_partitions(gateway, topics):
    listed = gateway.stub.ListTopics(pb.ListTopicsRequest(), timeout=DEADLINE).topics
    assert [(topic.name, topic.kind, topic.partitions) for topic in listed] == [
        (topics.bars, pb.KIND_BAR, 1),
        (topics.imbalance, pb.KIND_IMBALANCE, 1),
        (topics.tbbo, pb.KIND_TBBO, 4),
        (topics.options, pb.KIND_OPTION, 2),
        (topics.signals, pb.KIND_FIELDS, 1),
    ]


def test_symbols_are_listed_in_order_a_page_at_a_time(gateway, module_feed, topics):
    names = [f"P{n:04}" for n in range(2500)]
    gateway.wait_for(module_feed.trades(topics.tbbo, ["O", *names, "Q"]))
    pages, token = [], ""
    while token or not pages:
        page = list_symbols(gateway, topic=topics.tbbo, prefix="P", page_token=token)
        pages.append([entry.symbol for entry in page.symbols])
        token = page.next_page_token
    assert pages == [names[:1000], names[1000:2000], names[2000:]]
    exact = list_symbols(gateway, topic=topics.tbbo, prefix="P000", page_size=10)
    assert (len(exact.symbols), exact.next_page_token) == (10, "")


def test_a_symbol_is_listed_once_with_its_rows_and_latest_time(
    gateway, module_feed, topics, symbol
):
    quotes = [(symbol, option(symbol, "2035-01-19", "C", strike)) for strike in (1, 2, 3, 3)]
    sent = module_feed.send_all(topics.options, quotes)
    sent += module_feed.trades(topics.tbbo, [symbol], time=4_000_000)
    gateway.wait_for(sent)
    (anywhere,) = list_symbols(gateway, prefix=symbol).symbols
    (traded,) = list_symbols(gateway, topic=topics.tbbo, prefix=symbol).symbols
    assert (anywhere.rows, traded.rows, traded.last_time_ns) == (4, 1, 4_000_000 * 10**9)
    assert anywhere.last_time_ns > traded.last_time_ns


def test_listing_an_unknown_topic_is_refused(gateway):
    with pytest.raises(grpc.RpcError) as refusal:
        list_symbols(gateway, topic="no.such")
    assert refusal.value.code() == grpc.StatusCode.NOT_FOUND


def test_grpcurl_finds_the_services_and_calls_them(gateway, module_feed, topics, symbol):
    assert {"tickgate.v1.MarketData", "grpc.health.v1.Health"} <= set(
        grpcurl(gateway, "list").split()
    )
    assert json.loads(grpcurl(gateway, "grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    gateway.wait_for(module_feed.trades(topics.tbbo, [symbol]))
    snapshot = grpcurl(gateway, "tickgate.v1.MarketData/GetSnapshot", data={"symbols": [symbol]})
    assert '"ask_px": 1.25' in snapshot
    assert (gateway.get("/healthz")[0], gateway.get("/readyz")[0]) == (200, 200)


def test_kafkas_own_tool_shows_the_group_and_its_commits(gateway, module_feed, topics):
    module_feed.trades(topics.bars, ["A"], each=7)
    group = gateway.status().group.name

    def committed():
        rows = module_feed.describe_group(group)
        return [(row["CURRENT-OFFSET"], row["LAG"]) for row in rows if row["TOPIC"] == topics.bars]

    wait_until(lambda: committed() == [("7", "0")], "the commit")
