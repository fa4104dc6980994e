"""What a request selects, how a stream opens, and how a bad request is refused."""

import time
from datetime import timedelta

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, trade


def test_the_first_response_has_subscribed_a_whole_cursor_and_no_updates(
    gateway, module_feed, topics, symbol
):
    gateway.wait_for(module_feed.trades(topics.tbbo, [symbol], each=3))
    first = gateway.subscribe(topics=[topics.tbbo], symbols=[symbol]).responses[0]
    assert first.notices[0].kind == pb.NOTICE_KIND_SUBSCRIBED
    assert first.notices[0].topics == [topics.tbbo]
    assert not first.updates
    ends = module_feed.end_offsets(topics.tbbo, 4)
    assert {name: at.next_offset for name, at in first.cursor.positions.items()} == {
        f"{topics.tbbo}/{partition}": end for partition, end in enumerate(ends)
    }
    assert all(at.topic_id for at in first.cursor.positions.values())
    assert abs(first.cursor.as_of_ns / 1e9 - time.time()) < 600


def test_a_record_written_after_subscribed_arrives_every_time(gateway, module_feed, topics, symbol):
    for _ in range(100):
        stream = gateway.subscribe(topics=[topics.tbbo], symbols=[symbol])
        sent = module_feed.trades(topics.tbbo, [symbol])
        assert_exactly(stream.take(1), sent)
        stream.close()


def test_an_idle_stream_gets_heartbeats(gateway, symbol):
    stream = gateway.subscribe(symbols=[symbol])
    stream.until(lambda: sum(not r.notices for r in stream.responses) >= 2, "two heartbeats", 10)
    assert not stream.updates


def test_symbols_are_exact(gateway, module_feed, topics):
    wanted = ["BRK B", "CL:BF Q6-U6-V6", "ABC*", "日経"]
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=wanted)
    module_feed.trades(topics.tbbo, ["BRK", "brk b", "BRK B ", "ABC", "ABCD"], partition=0)
    sent = module_feed.trades(topics.tbbo, wanted, partition=0)
    assert_exactly(stream.take(4), sent)
    assert [update.symbol for update in stream.updates] == wanted


def test_overlapping_symbols_and_prefixes_give_each_record_once(gateway, module_feed, topics):
    stream = gateway.subscribe(
        topics=[topics.tbbo, topics.tbbo],
        symbols=["ESZ5", "ESZ5", "CLF6"],
        symbol_prefixes=["ES", "ESZ"],
    )
    sent = module_feed.trades(topics.tbbo, ["E", "ES", "NQES", "ESZ5", "ESH6", "CLF6"], partition=1)
    assert_exactly(stream.take(4), [r for r in sent if r.key not in ("E", "NQES")])


def test_all_symbols_keep_each_partitions_order_across_shards(gateway, module_feed, topics):
    stream = gateway.subscribe(topics=[topics.tbbo], all_symbols=True)
    sent = module_feed.trades(topics.tbbo, (f"M{n}" for n in range(200)), each=100)
    assert_exactly(stream.take(len(sent)), sent)
    assert len(stream.responses) < len(sent) / 4, "updates should share responses"
    assert len(stream.in_phase("LIVE")) == len(sent)


def test_streams_get_only_their_own_symbols(gateway, module_feed, topics):
    names = [f"OWN{n}" for n in range(20)]
    streams = {name: gateway.subscribe(topics=[topics.tbbo], symbols=[name]) for name in names}
    sent = module_feed.trades(topics.tbbo, names, each=20)
    for name, stream in streams.items():
        assert_exactly(stream.take(20), [record for record in sent if record.key == name])


def test_no_topics_means_every_topic(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(symbols=[symbol])
    sent = [module_feed.send(topic, symbol, trade(symbol)) for topic in topics]
    assert_exactly(stream.take(len(sent)), sent)
    assert stream.cursor.all_topics


def test_a_topic_may_be_named_without_its_first_part(gateway, topics):
    short = [topics.bars.removeprefix("market_data."), topics.signals.removeprefix("signals.")]
    stream = gateway.subscribe(topics=short, all_symbols=True)
    assert sorted(stream.notice("SUBSCRIBED").topics) == [topics.bars, topics.signals]
    assert not stream.cursor.all_topics


def test_a_short_name_is_tried_under_market_data_first(feed, serve):
    first = feed.create("twin", 1)
    feed.create("signals.twin", 1)
    stream = serve().subscribe(topics=[f"{feed.name}.twin"], all_symbols=True)
    assert stream.notice("SUBSCRIBED").topics == [first]


def test_an_unknown_topic_is_refused_with_those_that_exist(gateway, topics):
    for call in gateway.open, gateway.snapshot:
        stream = call(topics=[topics.tbbo, "equity.tbo"], symbols=["AAPL"])
        assert stream.end() == StatusCode.NOT_FOUND
        assert "equity.tbo" in stream.details
        assert topics.bars.removeprefix("market_data.") in stream.details


def test_an_unknown_symbol_gets_near_matches_and_the_stream_stays_open(
    gateway, module_feed, topics
):
    gateway.wait_for(module_feed.trades(topics.tbbo, ["AAPL", "MSFT"]))
    stream = gateway.subscribe(topics=[topics.tbbo], symbols=["MSFT", "aapl"])
    notice = stream.notice("UNKNOWN_SYMBOL")
    assert (notice.symbol, notice.suggestions[0]) == ("aapl", "AAPL")
    assert "AAPL" in notice.message
    sent = module_feed.trades(topics.tbbo, ["aapl"])
    assert_exactly(stream.take(1), sent)
    assert len(stream.notices("UNKNOWN_SYMBOL")) == 1


PAST = {"seconds": 1_700_000_000}
A = {"symbols": ["A"]}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "all_symbols"),
        ({"symbols": [""]}, "symbol"),
        ({**A, "snapshot": True, "end_time": PAST}, "start_time"),
        ({**A, "start_time": PAST, "end_time": {"seconds": 4_000_000_000}}, "future"),
        ({**A, "start_time": PAST, "end_time": {"seconds": 1_600_000_000}}, "end_time"),
        ({**A, "start_time": {"seconds": 2**62}}, "start_time"),
        ({**A, "conflate_interval": timedelta(seconds=-1)}, "conflate_interval"),
        ({**A, "format": 99}, "format"),
        ({**A, "on_slow": 99}, "on_slow"),
        ({**A, "options": {"min_expiry": "tomorrow"}}, "expiry"),
        ({**A, "options": {"max_expiry": "2030-02-30"}}, "expiry"),
        ({**A, "options": {"min_strike": 200, "max_strike": 100}}, "strike"),
        ({**A, "options": {"min_strike": float("nan")}}, "strike"),
        ({**A, "options": {"contracts": ["SPXW 6875C"]}}, "SPXW 6875C"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused_with_the_cause(gateway, fields, named):
    stream = gateway.open(**fields)
    assert stream.end(10) == StatusCode.INVALID_ARGUMENT
    assert named in stream.details
    assert not stream.responses


def test_bytes_that_are_no_request_are_refused(gateway):
    call = gateway.channel().unary_stream("/tickgate.v1.MarketData/Subscribe")(b"\xff", timeout=30)
    assert call.code() == StatusCode.INVALID_ARGUMENT
