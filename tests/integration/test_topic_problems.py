"""A topic that is denied, held back or over a limit is reported, and troubles no other."""

import time
from contextlib import closing

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import DEADLINE, Feed, assert_exactly, run_tickgate, wait_until
from tests.support.group import settle

THREE_DAYS = 3 * 86_400
LONG_AGO = {"seconds": 1}


@pytest.fixture
def guarded(sasl_kafka):
    """A feed whose own clients may do anything."""
    with closing(Feed(sasl_kafka.address)) as feed:
        yield feed


@pytest.fixture
def serve_guarded(sasl_kafka, guarded, serve):
    """As `serve`, for a gateway that ACLs bind."""
    settings = sasl_kafka.sasl.client_settings().items()
    login = [word for name, value in settings for word in ("-X", f"{name}={value}")]
    return lambda *flags, **how: serve(
        "--brokers", sasl_kafka.sasl_address, *login, *flags, feed=guarded, **how
    )


def problems(gateway):
    return {problem.topic: problem.reason for problem in gateway.status().problems}


def of(updates, topic):
    return [update for update in updates if update.topic == topic]


def test_topics_that_may_not_be_read_are_left_out_and_join_with_no_past_called_live(
    guarded, acls, serve_guarded
):
    ticks = guarded.create(partitions=1)
    unreadable, hidden = guarded.create("signals.unread", 2), guarded.create("signals.hidden", 1)
    guarded.trades(unreadable, "ABC", each=100, time=time.time() - THREE_DAYS)
    guarded.trades(unreadable, "ABC")
    past = guarded.trades(hidden, "ABC", each=100, time=time.time() - THREE_DAYS)
    acls.deny(unreadable, "READ")
    acls.deny(hidden)

    gateway = serve_guarded()
    replay = gateway.open(topics=[unreadable], all_symbols=True, start_time=LONG_AGO)
    streams = [gateway.subscribe(all_symbols=True, snapshot=rows) for rows in (False, True)]
    sent = guarded.trades(ticks, "ABC")
    assert_exactly(gateway.subscribe(all_symbols=True, start_time=LONG_AGO).take(3), sent)
    assert problems(gateway) == {unreadable: "denied"}
    assert gateway.metric("tickgate_topic_problem", topic=unreadable, reason="denied") == 1
    assert gateway.metric("tickgate_topic_problem", topic=ticks) == 0
    assert "ACL for Read" in run_tickgate("status", "--gateway", gateway.address).stdout
    assert replay.end() == StatusCode.UNAVAILABLE
    assert "ACL for Read" in replay.details
    assert gateway.metric("tickgate_replay_readers_busy") == 0

    acls.grant(unreadable)
    acls.grant(hidden)
    fresh = guarded.trades(unreadable, "ABC")
    for stream in streams:
        stream.take(len(sent + past + fresh))
        stream.until(lambda s=stream: s.kinds[-1] == "CAUGHT_UP", "it to be live again")
        # The gateway had seen the first topic's age, and cannot know the second's.
        assert_exactly(stream.updates, sent + past + fresh)
        assert not of(stream.in_phase("LIVE"), hidden)
        assert any(hidden in notice.message for notice in stream.notices("BEHIND"))
    assert problems(gateway) == {}


@pytest.mark.parametrize(("right", "members"), [("ALL", 1), ("READ", 2)])
def test_a_right_that_is_revoked_is_announced_and_cursors_survive_its_return(
    guarded, acls, serve_guarded, right, members
):
    ticks, topic = guarded.create(partitions=2), guarded.create("signals.alpha", 2)
    flags = ("--group", guarded.name) if members > 1 else ()
    gateways = [serve_guarded(*flags, ready=False) for _ in range(members)]
    settle(gateways, 4)
    gateway = gateways[0]
    requests = {"topics": [topic], "all_symbols": True}, {"all_symbols": True}
    streams = [gateway.subscribe(**request) for request in requests]
    other = gateway.subscribe(topics=[ticks], all_symbols=True)
    sent = guarded.trades(topic, "ABCDEF")
    for stream in streams:
        stream.take(len(sent))
    cursors = [pb.Cursor.FromString(stream.cursor.SerializeToString()) for stream in streams]

    acls.deny(topic, right)
    for stream in streams:
        assert "access" in stream.notice("SOURCE_DOWN").message
    for member in gateways:
        member.wait_for_metric("tickgate_topic_problem", 1, topic=topic, reason="denied")
    missed = guarded.trades(topic, "ABCDEF", each=5)
    streams.append(gateway.subscribe(**requests[1], resume=cursors[1]))
    assert topic in streams[-1].notice("SOURCE_DOWN").message
    window = gateway.open(all_symbols=True, resume=cursors[1], end_time={"seconds": 2})
    assert window.end() == StatusCode.UNAVAILABLE
    assert topic in window.details
    assert gateway.ready

    acls.grant(topic)
    wait_until(lambda: not problems(gateway), "the right to be back")
    streams.append(gateway.open(**requests[0], resume=cursors[0]))
    for stream, had in zip(streams, (sent, sent, [], []), strict=True):
        assert_exactly(stream.take(len(had + missed)), had + missed)
        assert len(stream.in_phase("LIVE")) == len(had)
        assert not stream.notices("GAP")
    streams[0].notice("SOURCE_UP")
    trades = guarded.trades(ticks, "ABC")
    assert_exactly(other.take(3), trades)
    assert not other.notices("SOURCE_DOWN")


def test_an_open_transaction_shows_as_lag_and_streams_are_told(feed, serve):
    topic, sound = feed.create(partitions=1), feed.create("futures.tbbo", 1)
    gateway = serve("--max-lag", "1s")
    stream, other = (gateway.subscribe(topics=[name], all_symbols=True) for name in (topic, sound))
    producer = feed.producer({"transactional.id": feed.name})
    producer.init_transactions(DEADLINE)
    producer.begin_transaction()
    feed.trades(topic, ["OPEN"], producer=producer)
    behind = feed.trades(topic, ["A"], each=9)
    warned = gateway.open(topics=[topic], all_symbols=True, start_time=LONG_AGO)
    last = gateway.snapshot(topics=[topic], all_symbols=True, depth=5)
    earlier = gateway.open(
        topics=[topic], all_symbols=True, start_time=LONG_AGO, end_time={"seconds": 2}
    )
    window = {"start_time": LONG_AGO, "end_time": {"seconds": int(time.time()) + 1}}
    short = gateway.open(topics=[topic], all_symbols=True, **window)

    assert f"open transaction holds back {topic}/0" in stream.notice("SOURCE_DOWN").message
    metrics = gateway.metrics()
    assert metrics.sum("tickgate_topic_problem", topic=topic, reason="open_transaction") == 1
    assert metrics.sum("tickgate_consumer_lag_records", topic=topic) == 10
    assert metrics.sum("tickgate_consumer_lag_seconds", topic=topic) > 1
    snapshot = gateway.snapshot(topics=[topic], all_symbols=True)
    assert snapshot.end() == StatusCode.OK
    assert "open transaction" in snapshot.notice("SOURCE_DOWN").message
    warned.notice("CAUGHT_UP")
    assert warned.kinds[:2] == ["SUBSCRIBED", "SOURCE_DOWN"]
    assert (last.all(), last.kinds[0]) == ([], "SOURCE_DOWN")
    assert earlier.all() == []
    assert "open transaction" in gateway.log
    assert short.end() == StatusCode.UNAVAILABLE
    assert "open transaction" in short.details
    assert gateway.ready

    producer.abort_transaction(DEADLINE)
    assert_exactly(stream.take(9), behind)
    assert not stream.in_phase("LIVE")
    stream.notice("SOURCE_UP")
    gateway.wait_for_metric("tickgate_consumer_lag_records", 0, topic=topic)
    feed.trades(sound, ["A"])
    other.take(1)
    assert not other.notices("SOURCE_DOWN")
    assert "fetching afresh" not in gateway.log


def test_the_refusal_of_a_topic_past_the_limit_names_the_limit(feed, serve):
    topic = feed.create(partitions=3)
    gateway = serve("--max-partitions", 2)
    for call in gateway.open, gateway.snapshot:
        refused = call(topics=[topic], all_symbols=True)
        assert refused.end() == StatusCode.RESOURCE_EXHAUSTED
        assert "--max-partitions, which is 2" in refused.details
    assert problems(gateway) == {topic: "max_partitions"}
