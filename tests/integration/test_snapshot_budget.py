"""A snapshot is charged for the overwritten rows that it holds, and the largest holder pays."""

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.support import Stream, assert_rows, wait_until

# Rows of 20 kB: 8 MB of FEW, and 24 MB in ALL. The budget is 33.5 MB. A reader that stalls has
# been sent 3 MB at most.
FEW = [f"A{n}" for n in range(400)]
ALL = FEW + [f"B{n}" for n in range(800)]


@pytest.fixture
def topic(feed):
    return feed.create()


@pytest.fixture
def other(feed):
    return feed.create("equity.bars_1m", 1)


@pytest.fixture
def gateway(serve, topic, other):
    return serve("--max-row-bytes", "32MiB", "--max-outbox-bytes", "64KiB")


@pytest.fixture
def write(feed, topic, gateway):
    producer = feed.producer({"compression.type": "lz4"})

    def write(symbols):
        sent = feed.trades(topic, symbols, padding=20_000, producer=producer)
        gateway.wait_for(sent)
        return sent

    return write


def slow_snapshot(gateway, **request):
    stub = MarketDataStub(gateway.channel(small_window=True))
    return Stream(stub.GetSnapshot(pb.GetSnapshotRequest(format=pb.FORMAT_RAW, **request)))


def test_slow_readers_of_a_large_one_get_no_other_refused(feed, gateway, topic, other, write):
    bar = feed.send(other, "AAPL", {"close": 1})
    gateway.wait_for([bar])
    rows = write(ALL)
    slow = [slow_snapshot(gateway, topics=[topic], all_symbols=True) for _ in range(4)]
    for snapshot in slow[:2]:  # Already more than the budget, if unchanged rows counted.
        snapshot.take(1)

    assert_rows(gateway.snapshot(topics=[other], symbols=["AAPL"]).all(), [bar])
    assert gateway.ready
    for snapshot in slow:
        assert_rows(snapshot.all(), rows)


def test_over_the_budget_the_largest_holder_ends_and_the_others_finish(gateway, write):
    def stalled(**request):
        snapshot = slow_snapshot(gateway, **request)
        snapshot.take(1)
        return snapshot

    rows = write(ALL)[: len(FEW)]
    smaller = []
    for _ in range(3):  # Each holds rows of its own, 15 to 24 MB together.
        smaller.append((stalled(symbol_prefixes=["A"]), rows))
        rows = write(FEW)
    largest = stalled(all_symbols=True)
    smaller.append((stalled(symbol_prefixes=["A"]), rows))  # So the largest is not the newest.
    latest = write(ALL)

    # The gateway checks the budget periodically, and reading before then would free the rows.
    wait_until(lambda: "held the most rows" in gateway.log, "a snapshot to be ended")
    assert largest.end() == StatusCode.UNAVAILABLE
    assert not largest.notices("SNAPSHOT_END")
    for snapshot, rows in smaller:
        assert_rows(snapshot.all(), rows)
    assert_rows(gateway.snapshot(all_symbols=True, format=pb.FORMAT_RAW).all(), latest)
