"""The past: time order, as of a time, the last N, and a replay at a chosen speed."""

import asyncio
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pandas as pd
import pytest
import tickgate
from tickgate import _playback
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1 import market_data_pb2_grpc as rpc

from tests.python.helpers import rows, take, take_rows
from tests.support import DEADLINE, trade, wait_until

pytestmark = pytest.mark.filterwarnings(
    "error::tickgate.StaleWarning", "error::tickgate.UnknownSymbolWarning"
)

# An hour ago, in seconds.
T = int(time.time()) - 3600


def places(items):
    items = rows(items) if isinstance(items, pd.DataFrame) else items
    return [(item.topic, item.partition, item.offset) for item in items]


@pytest.fixture(scope="module")
def shared_feed(module_feed):
    """Topics of this file's own, since the records of other tests would put T out of order."""
    return module_feed


@pytest.fixture(scope="module")
def gateway(shared_feed, module_serve):
    for name in "equity.tbbo", "equity.bars_1m":
        shared_feed.create(name)
    return module_serve()


@pytest.fixture(scope="module")
def write(shared_feed, gateway):
    """write(symbol, (topic, partition, seconds after T), ...) gives the records."""

    def write(symbol, *plan):
        sent = []
        for name, partition, second in plan:
            # Bars are stamped with their start.
            payload = trade(symbol, ts_event=(T + second - (60 if name == "bars_1m" else 0)) * 1000)
            topic = shared_feed.topic(f"equity.{name}")
            sent.append(
                shared_feed.send(topic, symbol, payload, partition=partition, time=T + second)
            )
        gateway.wait_for(sent)
        return sent

    return write


@pytest.fixture(scope="module")
def both(shared_feed):
    return [shared_feed.topic("equity.tbbo"), shared_feed.topic("equity.bars_1m")]


@pytest.fixture(scope="module")
def turns(write):
    """Ten records of TURN, 100 s apart from T on, that alternate between two topics."""
    return write("TURN", *[(("tbbo", "bars_1m")[n % 2], 2, 100 * n) for n in range(10)])


@pytest.fixture
def clock(monkeypatch):
    """What paces a replay. It moves only when a test adds to `now`."""
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(_playback, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.mark.filterwarnings("ignore::tickgate.OutOfOrderWarning")
def test_frames_have_the_order_of_the_replay(md, write, both):
    rng = random.Random(3)
    # With ties, steps back, and a time in the future.
    plan = [
        (rng.choice(["tbbo", "bars_1m"]), rng.randrange(2), n // 5 + rng.randrange(8))
        for n in range(80)
    ]
    plan[30] = ("tbbo", 0, 3600 + 1800)
    sent = write("MIX", *plan)
    expected = places(take(md.subscribe(both, "MIX", start=T), len(sent)))
    assert sorted(expected) == sorted(places(sent))
    assert places(md.history(both, "MIX", start=T, order_by="kafka_time")) == expected
    assert places(md.history(both, "MIX", last=100, order_by="kafka_time")) == expected
    assert places(md.subscribe(both, "MIX", start=T).catch_up(order_by="kafka_time")) == expected
    for speed in None, 200:
        stream = md.subscribe(both, "MIX", start=T, speed=speed)
        assert places(take_rows(stream, len(sent))) == expected
    by_replay = md.history(both, "MIX", start=T, order_by="kafka_time")
    assert places(md.history(both, "MIX", start=T)) == places(
        by_replay.sort_values("ts_event", kind="stable")
    )


def test_a_log_that_steps_back_is_warned_of(md, write, tbbo):
    sent = write("BACK", ("tbbo", 1, 500), ("tbbo", 1, 10), ("tbbo", 1, 11))
    with pytest.warns(tickgate.OutOfOrderWarning, match=f"at offset {sent[1].offset}") as told:
        frame = md.history(tbbo, "BACK", start=T, order_by="kafka_time")
    assert (places(frame), len(told)) == (places(sent), 1)


def test_as_of_a_time_and_the_last_few(md, turns, both):
    def last(**how):
        return places(md.history(both, "TURN", order_by="kafka_time", **how))

    assert last(last=2) == last(last=2, end=T + 9000) == places(turns[6:])
    assert last(last=2, end=T + 600) == places(turns[2:6])
    by_row = [turns[n] for n in (3, 5, 2, 4)]
    assert places(md.snapshot(both, "TURN", at=T + 600, depth=2)) == places(by_row)
    then = md.snapshot(both, "TURN", at=T + 600)
    assert places(then) == places([turns[5], turns[4]])
    assert "complete_since" in then.attrs
    rest = md.subscribe(both, "TURN", resume=then.attrs["cursor"])
    assert places(take(rest, 4)) == places(turns[6:])


def test_a_warm_up_and_a_replay_survive_any_break(md, turns, both):
    warmed = {"snapshot": True, "depth": 2, "start": T + 600}
    expected = places(turns[2:])
    frame = md.subscribe(both, "TURN", **warmed).catch_up(order_by="kafka_time")
    assert places(frame) == expected and "complete_since" in frame.attrs
    assert places(take_rows(md.subscribe(both, "TURN", **warmed), 8)) == expected
    assert places(take_rows(md.subscribe(both, "TURN", snapshot=True, depth=2), 4)) == expected[4:]

    stream = md.subscribe(both, "TURN", **warmed)
    got = take(stream, 1)
    inside = stream.cursor
    got += take(stream, 4)
    assert places(take(md.subscribe(both, "TURN", resume=inside), 8)) == expected
    resumed = md.subscribe(both, "TURN", resume=stream.cursor, **warmed)
    assert places(got + take(resumed, 3)) == expected
    broken = stream._receiver.subscription._call
    broken.cancel()
    wait_until(lambda: stream._receiver.subscription._call not in (None, broken), "a reconnection")
    assert places(got + rows(stream.catch_up(order_by="kafka_time"))) == expected


@pytest.mark.parametrize("frames", [False, True])
def test_speed_follows_kafka_time_and_keeps_the_cursor(frames, md, turns, both, clock):
    def read(count):
        got = take_rows(stream, count) if frames else take(stream, count)
        assert not list((stream.frames if frames else stream.updates)(duration=0.05))
        return places(got)

    def let_pass(seconds):
        # Unlike a loop, this leaves the clock running.
        assert next((stream.frames if frames else stream.updates)(duration=0.01), None) is None
        clock.now += seconds

    stream = md.subscribe(both, "TURN", snapshot=True, start=T + 150, speed=10)
    assert read(3) == places(turns[:3])
    clock.now += 1000
    let_pass(25)
    assert read(2) == places(turns[3:5])
    assert (stream.state, stream.delay) == ("replaying", 0)
    assert places(take(md.subscribe(both, "TURN", resume=stream.cursor), 5)) == places(turns[5:])
    let_pass(5)
    assert read(1) == places(turns[5:6])


@pytest.mark.filterwarnings("ignore::tickgate.OutOfOrderWarning")
@pytest.mark.parametrize("read", [take, take_rows])
def test_speed_waits_for_no_stray_time(read, md, write, tbbo, clock):
    name = f"STRAY.{read.__name__}"
    sent = write(name, *[("tbbo", 0, second) for second in (5400, 900, 5401, 20, 900)])
    assert places(read(md.subscribe(tbbo, name, start=T, speed=1), 5)) == places(sent)


def test_a_paced_reader_is_not_late_and_live_is_not_paced(md, shared_feed, write, tbbo):
    sent = write("PACED", ("tbbo", 0, 0), ("tbbo", 0, 1))
    stream = md.subscribe(tbbo, "PACED", start=T, speed=1, on_slow="disconnect", max_delay=0.5)
    wait_until(lambda: stream._receiver.subscription.state == "live", "the gateway to go live")
    sent += shared_feed.trades(tbbo, ["PACED"])
    began = time.monotonic()
    assert places(take(stream, 3)) == places(sent)
    assert time.monotonic() - began >= 1
    wait_until(lambda: stream.state == "live" and not list(stream.updates(duration=0.05)), "live")
    shared_feed.trades(tbbo, ["PACED"])
    wait_until(lambda: stream.state == "late", "max_delay to count again")


def test_speed_paces_a_cursor_that_has_no_start(md, write, both, symbol, clock):
    name = symbol()
    with md.subscribe(both, name) as live:
        cursor = live.cursor
    sent = write(name, ("tbbo", 0, 0), ("bars_1m", 0, 0), ("tbbo", 1, 5))
    stream = md.subscribe(both, name, resume=cursor, speed=1)
    assert places(take(stream, 2)) == places([sent[1], sent[0]])
    assert not list(stream.updates(duration=0.05))


def test_a_wait_is_interrupted_and_blocks_no_event_loop(md, turns, both):
    stream = md.subscribe(both, "TURN", start=T, speed=0.001)
    take(stream, 1)
    main = threading.get_ident()
    threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        take(stream, 1)

    async def close_during_a_wait():
        asyncio.get_running_loop().call_later(0.1, stream.close)
        return [update async for update in stream]

    assert asyncio.run(asyncio.wait_for(close_during_a_wait(), DEADLINE)) == []


class Released(rpc.MarketDataServicer):
    """Lists nothing as applied, and calls symbols unknown before it has read the past."""

    def Subscribe(self, request, _):
        unknown = [pb.Notice(kind=pb.NOTICE_KIND_UNKNOWN_SYMBOL, symbol=s) for s in request.symbols]
        yield pb.SubscribeResponse(notices=[pb.Notice(kind=pb.NOTICE_KIND_SUBSCRIBED), *unknown])
        symbol = pb.Column(
            name="symbol", type=pb.COLUMN_TYPE_DICTIONARY, data=bytes(4), dictionary=["OLD"]
        )
        piece = pb.Columns(topic="t", rows=1, kind=pb.KIND_TBBO, columns=[symbol])
        yield pb.SubscribeResponse(columns=[piece], phase=pb.PHASE_REPLAY)

    def GetSnapshot(self, request, _):
        yield pb.GetSnapshotResponse(notices=[pb.Notice(kind=pb.NOTICE_KIND_SNAPSHOT_END)])


@pytest.fixture
def old():
    with ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool)
        rpc.add_MarketDataServicer_to_server(Released(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        with tickgate.connect(f"127.0.0.1:{port}") as md:
            yield md
        server.stop(0).wait()


@pytest.mark.parametrize(
    ("call", "arguments", "named"),
    [
        ("snapshot", {"at": T}, "at"),
        ("snapshot", {"depth": 2}, "depth"),
        ("history", {"last": 2, "end": T}, "last and end"),
        ("history", {"start": T, "order_by": "kafka_time"}, "order_by"),
        ("subscribe", {"snapshot": True, "depth": 2}, "depth"),
        ("subscribe", {"start": T, "speed": 2}, "speed"),
        ("subscribe", {"where": [("size", ">", 1)]}, "where"),
        ("snapshot", {"columns": "size", "share": (0, 1)}, "columns and share"),
        ("history", {"start": T, "columns": "size"}, "columns"),
        ("history", {"last": 2, "where": [("size", ">", 1)]}, "last and where"),
        ("table", {"share": (0, 2)}, "share"),
    ],
)
def test_an_older_gateway_gives_an_error_in_place_of_wrong_rows(call, arguments, named, old):
    with pytest.raises(tickgate.Error, match=f"too old to honour {named}"):
        getattr(old, call)("t", "OLD", **arguments)


def test_a_filtered_stream_fails_over_to_no_older_gateway(old, feed, serve):
    topic, gateway = feed.create(), serve()
    with tickgate.connect([gateway.address, old._gateways.preferred]) as md:
        stream = md.subscribe(topic, all_symbols=True, where=[("size", ">", 1)], format="columns")
        gateway.kill()
        with pytest.raises(tickgate.Error, match="too old to honour where"):
            take_rows(stream, 1)


def test_history_warns_only_of_a_symbol_that_it_has_no_rows_of(old):
    with pytest.warns(tickgate.UnknownSymbolWarning) as told:
        frame = old.history("t", ["OLD", "NEVER"], start=T, end=T + 1)
    assert frame["symbol"].tolist() == ["OLD"]
    assert [str(warning.message) for warning in told] == ['no symbol "NEVER" has been seen lately']


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("history", {}, "start=.*or last="),
        ("history", {"start": T, "last": 2}, "not both"),
        ("history", {"last": 0}, "last must"),
        ("history", {"last": 2, "order_by": "price"}, "order_by"),
        ("snapshot", {"depth": 2.5}, "depth must"),
        ("snapshot", {"depth": 2**31}, "100,000"),
        ("snapshot", {"at": "10:00"}, "time zone"),
        ("subscribe", {"depth": 2}, "snapshot=True"),
        ("subscribe", {"speed": 2}, "start="),
        ("subscribe", {"start": T, "speed": 0}, "speed must"),
        ("subscribe", {"start": T, "speed": float("nan")}, "speed must"),
    ],
)
def test_a_bad_argument_is_named(call, arguments, cause):
    with pytest.raises(tickgate.InvalidArgumentError, match=cause):
        getattr(tickgate.connect("127.0.0.1:0"), call)("t", "A", **arguments)
