"""`add(..., snapshot=True)`: the new symbol's rows, then its updates, and no seam for any."""

import grpc
import pytest
import tickgate
from tickgate._cursor import Cursor
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import rows, take, take_rows
from tests.python.relay import has_rows, relay
from tests.support import assert_exactly, assert_rows, trade

READERS = {"typed": take, "columns": lambda stream, count: rows(take_rows(stream, count))}


def offsets(records):
    return [record.offset for record in records]


@pytest.fixture
def write(gateway, shared_feed, tbbo):
    """One partition has all, so that a stream has one right order."""

    def write(*names, each=1):
        gateway.wait_for(sent := shared_feed.trades(tbbo, names, each, partition=0))
        return sent

    return write


@pytest.mark.parametrize("format", READERS)
def test_rows_then_updates_although_each_step_breaks_once(format, gateway, tbbo, symbol, write):
    old, new, broken = symbol(), symbol(), None

    def fault(method, response):
        step = method, has_rows(response), *(notice.kind for notice in response.notices)
        if broken is None or step in broken or not (has_rows(response) or response.notices):
            return None
        broken.add(step)
        return grpc.StatusCode.INTERNAL

    with relay(gateway, fault) as address, tickgate.connect(address) as md:
        stream = md.subscribe(tbbo, old, format=format)
        unread = write(old, new, each=2)
        broken = set()
        stream.add(new, old, snapshot=True)
        got = READERS[format](stream, 1)
        later = write(new, old)
        got += READERS[format](stream, 5 - len(got))
    assert offsets(got) == offsets([unread[3], unread[0], unread[2], *later])
    assert ("GetSnapshot", False, pb.NOTICE_KIND_SNAPSHOT_END) in broken


def test_the_cursor_is_right_at_each_step(md, tbbo, symbol, write):
    old, *new = symbol(), symbol(), symbol()
    with md.subscribe(tbbo, old) as stream:
        unread = write(old, *new, each=2)
        stream.add(new, snapshot=True)
        cursors, got = [stream.cursor], []
        for _ in range(4):
            got += take(stream, 1)
            cursors.append(stream.cursor)
        assert_rows(got[:2], unread[4:])
        assert offsets(got[2:]) == offsets(unread[::3])
        for count, cursor in zip([0, 0, 2, 3, 4], cursors, strict=True):
            with md.subscribe(tbbo, stream.symbols, resume=cursor) as resumed:
                assert sorted(resumed.catch_up()["offset"]) == sorted(offsets(got[count:]))
        later = write(*new)
        assert_exactly(rows(stream.catch_up()), later)
        assert Cursor.decode(stream.cursor).floors == ()


@pytest.mark.parametrize("format", READERS)
def test_a_snapshot_from_a_gateway_that_is_behind_the_stream(
    format, md, gateway, tbbo, symbol, write, monkeypatch
):
    old, new = symbol(), f"BEHIND{format}"
    row = write(new)
    request = pb.GetSnapshotRequest(topics=[tbbo], symbols=[new], format=f"FORMAT_{format.upper()}")
    stale = [response.SerializeToString() for response in gateway.stub.GetSnapshot(request)]
    with md.subscribe(tbbo, old, format=format) as stream:
        missed = write(new, old)
        assert_exactly(READERS[format](stream, 1), missed[1:])
        responses = tickgate._transport.Call.__iter__
        monkeypatch.setattr(
            tickgate._transport.Call,
            "__iter__",
            lambda call: iter([stale.pop(0) for _ in stale[:]]) if stale else responses(call),
        )
        stream.add(new, snapshot=True)
        later = write(old, new)
        assert offsets(READERS[format](stream, 4)) == offsets([*row, missed[0], *later])


def test_changes_in_the_middle_of_snapshots(md, tbbo, symbol, write):
    names = [symbol() for _ in range(5)]
    latest = write(*names)
    with md.subscribe(tbbo, names[0], snapshot=True, wait=False) as stream:
        stream.add(names[1], snapshot=True)
        got = take(stream, 1)
        stream.add(names[2:4], snapshot=True)
        got += take(stream, 2)
        [unread] = set(names[2:4]) - {got[-1].symbol}
        stream.remove(unread)
        stream.add(unread, names[4], snapshot=True)
        assert_rows(got + take(stream, 2), latest)
        later = write(*names)
        assert_exactly(take(stream, 5), later)


def test_the_rows_have_the_view_and_depth_of_the_stream(md, gateway, shared_feed, tbbo, symbol):
    sent = shared_feed.send_all(tbbo, [("DEEP", trade("DEEP", price)) for price in (9, 5, 1, 6)])
    gateway.wait_for(sent)
    view = {"where": [("price", ">", 2)], "columns": "price", "snapshot": True, "depth": 3}
    with md.subscribe(tbbo, symbol(), **view) as stream:
        assert stream.catch_up().empty
        stream.add("DEEP", snapshot=True)
        frame = stream.catch_up()
    assert frame["price"].tolist() == [5, 6] and "size" not in frame


def test_before_the_stream_has_a_cursor(md, tbbo, symbol, write):
    old, new = symbol(), symbol()
    row = write(new, each=2)[-1:]
    with md.subscribe(tbbo, old, wait=False) as stream:
        stream.add(new, snapshot=True)
        assert_exactly(take(stream, 1), row)
        later = write(new, old)
        assert_exactly(take(stream, 2), later)


def test_a_refusal_changes_nothing(md, tbbo, symbol, write):
    old, new = symbol(), symbol()
    with md.subscribe(tbbo, old) as stream:
        with pytest.raises(tickgate.InvalidArgumentError):
            stream.add(new, "X" * 5000, snapshot=True)
        later = write(new, old)
        assert_exactly(take(stream, 1), later[1:])
    for past in {"end": "-1s"}, {"speed": 1}:
        with (
            md.subscribe(tbbo, old, start="-2s", **past) as stream,
            pytest.raises(tickgate.InvalidArgumentError, match="present rows"),
        ):
            stream.add(new, snapshot=True)
