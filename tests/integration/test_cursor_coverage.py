"""A cursor says what it covered, so that what it lacks is not taken for new."""

import time

from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, run_tickgate

THREE_DAYS = 3 * 86_400


def test_a_cursor_that_has_lost_positions_is_refused(gateway, module_feed, topics, symbol):
    request = {"topics": [topics.tbbo], "symbols": [symbol]}
    stream = gateway.subscribe(**request)
    module_feed.trades(topics.tbbo, [symbol])
    stream.take(1)
    (update,) = stream.updates
    shallow = pb.Cursor()
    shallow.CopyFrom(stream.cursor)
    for key in stream.cursor.positions.keys() - {f"{topics.tbbo}/{update.partition}"}:
        del shallow.positions[key]
    # Even the last response's cursor, taken for the whole, says how much it lacks.
    for cursor in shallow, stream.responses[-1].cursor:
        if len(cursor.positions) < 4:
            resumed = gateway.open(**request, resume=cursor)
            assert resumed.end() == StatusCode.INVALID_ARGUMENT
            assert "1 of its 4 positions" in resumed.details


def test_a_widened_token_gets_an_old_topic_from_now_and_a_new_one_whole(feed, serve, tmp_path):
    ticks, old = feed.create(partitions=1), feed.create("signals.old", 1)
    feed.trades(old, ["A"], each=100, time=time.time() - THREE_DAYS)
    tokens = tmp_path / "tokens.yaml"
    narrow, wide = (
        run_tickgate("token", "--tokens", tokens, "--name", *words).stdout.strip()
        for words in (("narrow", "--topics", ticks), ("wide",))
    )
    gateway = serve("--tokens", tokens)
    gateway.token = narrow
    first = gateway.subscribe(all_symbols=True)
    first.close()

    new = feed.create("signals.new", 1)
    sent = feed.trades(new, ["A"], each=5, time=time.time() - THREE_DAYS)
    sent += feed.trades(old, ["A"]) + feed.trades(ticks, ["A"])
    gateway.token = wide
    resumed = gateway.subscribe(all_symbols=True, resume=first.cursor)
    resumed.notice("CAUGHT_UP")
    assert_exactly(resumed.updates, sent)
    assert any(new in notice.message for notice in resumed.notices("BEHIND"))
    assert not resumed.in_phase("LIVE")
