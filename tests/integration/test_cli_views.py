"""`tail` and `snapshot` with --where, --select and --share."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1 import market_data_pb2_grpc as rpc

from tests.integration.test_cli import failure, objects, running, succeed
from tests.support import DEADLINE, assert_rows, option, trade

VIEWS = {"where": "size>1", "select": "price", "share": "0/2"}


@contextmanager
def stand_in(respond):
    """The address of a gateway whose streams are `respond(request, context)`."""

    class Service(rpc.MarketDataServicer):
        Subscribe = GetSnapshot = staticmethod(respond)

    server = grpc.server(ThreadPoolExecutor(1))
    rpc.add_MarketDataServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0)


def test_snapshot_filters_and_shows_what_is_selected(gateway, module_feed, topics, symbol):
    quotes = [
        (symbol, option(symbol, "2035-01-19", side, strike, delta=delta, price=2, desk="a b"))
        for side, strike, delta in (("P", 90, -0.25), ("P", 110, -0.7), ("C", 110, 0.3))
    ]
    sent = module_feed.send_all(topics.options, quotes)
    gateway.wait_for(sent)
    snapshot = "snapshot", topics.options, symbol, "--gateway", gateway.address
    near = *snapshot, "--where", "abs(delta) <= 0.3", "--where", "kafka_time_ns>1h"
    assert_rows(objects(succeed(*near, "--json").stdout), sent[::2])
    (put,) = objects(succeed(*near, "--where=put_or_call=put", "--select=delta", "--json").stdout)
    assert (put.option, put.fields) == ({"delta": -0.25}, {})

    titles, *rows = succeed(*near, "--select", "strike,delta", "--select=desk").stdout.splitlines()
    assert titles.split()[2:] == ["CONTRACT", "STRIKE", "DELTA", "DESK"]
    assert [row.split()[-4:] for row in rows] == [
        ["110", "0.3000", "a", "b"],
        ["90", "-0.2500", "a", "b"],
    ]
    listed = succeed(*snapshot, "--json", env={"TICKGATE_WHERE": "strike not in 100,110"})
    assert_rows(objects(listed.stdout), sent[:1])
    misspelt = succeed(*snapshot, "--where", "detla>0")
    assert 'unknown_field: no field "detla"; did you mean "delta"' in misspelt.stderr
    assert "can never hold" in failure(*snapshot, "--where", "price==high", code=2)


def test_shares_divide_the_symbols(gateway, module_feed, topics, symbol):
    sent = module_feed.trades(topics.tbbo, [f"{symbol}{n}" for n in range(8)])
    gateway.wait_for(sent)
    what = topics.tbbo, "--prefix", symbol, "--json", "--gateway", gateway.address
    for index in range(2):
        rows = objects(succeed("snapshot", *what, "--share", f"{index}/2").stdout)
        assert_rows(rows, [r for r in sent if zlib.crc32(r.key.encode()) % 2 == index])


def test_tail_shows_a_row_that_left_while_it_was_reconnecting(feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    feed.send(topic, "A", trade("A", size=10_000))
    gateway = serve()
    view = "--where", "size>=10,000", "--select", "size", "--snapshot", "-n", 2
    with running(tmp_path, "tail", topic, "A", *view, "--gateway", gateway.address) as tail:
        tail.said("snapshot")
        gateway.stop()
        feed.send(topic, "A", trade("A", size=1))
        gateway.start()
        assert tail.process.wait(DEADLINE) == 0
    titles, block, left = tail.out.read_text().splitlines()
    assert (titles.split()[2:], block.split()[-2:]) == (["SYMBOL", "SIZE"], ["A", "10000"])
    assert left.endswith("  (left the view)")


def test_a_view_that_is_badly_typed_is_a_usage_error():
    with stand_in(lambda *_: iter(())) as address:
        tail = "tail", "equity.tbbo", "AAPL", "--gateway", address
        for flags, cause in (
            (("--where", "size>1 and price<2"), "--where 'size>1 and price<2': a condition is one"),
            (("--select", ","), "--select: expected names"),
            (("--select", "price", "--raw"), "--select excludes --raw"),
            (("--share", "2/2"), "--share: expected INDEX/COUNT"),
            (("--share", "1"), "--share: expected INDEX/COUNT"),
        ):
            assert cause in failure(*tail, *flags, code=2)


def test_a_gateway_that_ignores_a_view_is_an_error():
    def ignore(request, context):
        yield pb.SubscribeResponse(updates=[pb.Update(symbol="AAPL")])

    with stand_in(ignore) as address:
        for command in "tail", "snapshot":
            for name, value in VIEWS.items():
                args = command, "equity.tbbo", "AAPL", f"--{name}", value, "--gateway", address
                assert f"too old for --{name}" in failure(*args, code=1)


def test_tail_checks_the_gateway_that_it_reconnects_to(tmp_path):
    def downgraded(request, context):
        if request.HasField("resume"):
            yield pb.SubscribeResponse(updates=[pb.Update(symbol="SMALL")])
            return
        first = {"updates": [{"symbol": "BLOCK"}], "cursor": {"as_of_ns": 1}}
        yield pb.SubscribeResponse(**first, applied=["where"])
        context.abort(grpc.StatusCode.UNAVAILABLE, "stopping")

    with stand_in(downgraded) as address:
        args = "tail", "equity.tbbo", "--all", "--where", "size>1", "--json", "--gateway", address
        with running(tmp_path, *args) as tail:
            assert tail.process.wait(DEADLINE) == 1
    assert [update.symbol for update in objects(tail.out.read_text())] == ["BLOCK"]
    assert "too old for --where" in tail.err.read_text()


def test_tail_outwaits_a_gateway_that_is_slow_to_say_why_it_cannot_open():
    def slow(request, context):
        time.sleep(2.5)
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, "a transaction is open")

    with stand_in(slow) as address:
        args = "tail", "equity.tbbo", "AAPL", "--timeout", "2s", "--gateway", address
        assert "a transaction is open" in failure(*args, code=1)
