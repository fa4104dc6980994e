"""What one call costs a member of a group, its other calls do not pay."""

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, assert_rows
from tests.support.group import owner, settle


@pytest.fixture(scope="module")
def topics(module_feed):
    """One for each member."""
    return [module_feed.create(name, 1) for name in ("equity.tbbo", "futures.tbbo", "fx.tbbo")]


@pytest.fixture(scope="module")
def members(module_serve, module_feed, topics):
    """In the order of their topics. One that hangs keeps its topic for the length of a test."""
    flags = "--group", module_feed.name, "--session-timeout", "60s", "--max-row-bytes", "8MiB"
    members = [module_serve(*flags, ready=False) for _ in topics]
    settle(members, len(topics))
    return [owner(members, topic, 0) for topic in topics]


def test_the_parts_that_a_snapshot_collects_count_towards_its_budget(module_feed, topics, members):
    rows = []
    for topic, member in zip(topics, members, strict=True):  # 6 MB each.
        rows += module_feed.trades(topic, (f"K{n}" for n in range(300)), padding=20_000)
        member.wait_for(rows[-1:])
    large = members[0].snapshot(symbol_prefixes=["K"], format=pb.FORMAT_RAW)
    small = members[0].snapshot(symbols=["K0"], format=pb.FORMAT_RAW)
    assert large.end() == StatusCode.UNAVAILABLE
    assert not large.notices("SNAPSHOT_END")
    assert_rows(small.all(), [row for row in rows if row.key == "K0"])

    # The room has come back.
    one_part = members[0].snapshot(topics=topics[1:2], symbol_prefixes=["K"], format=pb.FORMAT_RAW)
    assert_rows(one_part.all(), [row for row in rows if row.topic == topics[1]])


def test_calls_that_wait_for_a_hung_member_hold_up_no_local_one(module_feed, topics, members):
    member, hung, _ = members
    member.wait_for_metric("tickgate_streams", 0)
    hung.pause()
    try:
        waiting = [member.open(topics=topics[1:2], symbols=[f"W{n}"]) for n in range(40)]
        member.wait_for_metric("tickgate_streams", len(waiting))
        local = member.subscribe(topics=topics[:1], symbols=["LOCAL"])
        # They are refused after 5 s. Had it queued behind them, some would be gone.
        assert member.metric("tickgate_streams") == len(waiting) + 1
        sent = module_feed.trades(topics[0], ["LOCAL"])
        assert_exactly(local.take(1), sent)
    finally:
        hung.resume()
