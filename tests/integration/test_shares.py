"""Limits hold whatever is asked, and whoever passes a share pays for it, not a neighbour."""

import json
from array import array
from datetime import timedelta

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, assert_rows, trade, wait_until


def offsets(stream):
    """Of its updates so far, in either layout."""
    columns = (c for r in stream.responses for table in r.columns for c in table.columns)
    packed = b"".join(column.data for column in columns if column.name == "offset")
    return [update.offset for update in stream.updates] + list(array("q", packed))


@pytest.mark.parametrize(
    "how",
    [{}, {"format": pb.FORMAT_COLUMNS}, {"conflate_interval": timedelta(seconds=0.1)}],
    ids=["typed", "columns", "conflated"],
)
def test_a_large_record_to_many_stalled_streams_stays_within_the_buffer(feed, serve, how):
    topic, limit = feed.create(partitions=1), 4 << 20
    gateway = serve("--max-buffered-bytes", limit)
    # Each stream has a symbol of its own too, so that no two want the same of a batch.
    own = [f"OWN{n}" for n in range(30)]
    stalled = [
        gateway.subscribe(small_window=True, symbol_prefixes=["LARGE"], symbols=[name], **how)
        for name in own
    ]
    reader = gateway.subscribe(all_symbols=True)
    producer = feed.producer({"linger.ms": 1000})
    sent = []
    for large in "LARGE1", "LARGE2":
        records = [
            (large, trade(large, padding="x" * 900_000)),
            *((key, trade(key)) for key in own),
        ]
        sent += feed.send_all(topic, records, producer=producer)
        assert_exactly(reader.take(len(sent)), sent)
        assert gateway.metric("tickgate_buffered_bytes") <= limit

    # A stream that reads at last is served, while the others still do not.
    for stream, name in (stalled[0], own[0]), (stalled[-1], own[-1]):
        owed = [record.offset for record in sent if record.key in (name, "LARGE1", "LARGE2")]
        stream.until(lambda s=stream, last=owed[-1]: last in offsets(s), "its last record")
        if "conflate_interval" in how and owed[1] not in offsets(stream):
            del owed[1]
        assert offsets(stream) == owed
        assert gateway.metric("tickgate_buffered_bytes") <= limit


def long_names(stream):
    """300 kB of them, which no other stream has."""
    return [f"{stream:030}{n:030}" for n in range(5000)]


def many_symbols(stream):
    return {"symbols": long_names(stream)}


def large_cursor(stream):
    positions = {f"market_data.{name}/0": {"next_offset": 1} for name in long_names(stream)}
    return {"symbols": ["A"], "resume": pb.Cursor(positions=positions)}


@pytest.mark.parametrize("large", [many_symbols, large_cursor])
def test_a_large_request_takes_the_room_of_several_streams(feed, serve, large):
    topic = feed.create()
    gateway = serve("--max-streams", 128)  # 8 MiB, which 28 such requests fill with names alone.

    def fill():
        """Returns the streams that were admitted."""
        streams = []
        for n in range(32):
            stream = gateway.open(**large(n))
            stream.until(lambda s=stream: s.responses or s.code, "an answer")
            if stream.code:
                assert stream.code == StatusCode.RESOURCE_EXHAUSTED
                assert "--max-streams" in stream.details
                return streams
            streams.append(stream)
        pytest.fail("every request was admitted")

    admitted = fill()
    assert admitted
    sent = feed.trades(topic, large(0)["symbols"][:1])
    assert_exactly(admitted[0].take(1), sent)

    for stream in admitted:
        stream.close()
    gateway.wait_for_metric("tickgate_streams", 0)
    assert len(fill()) == len(admitted)


def test_a_topic_that_invents_keys_loses_its_own_rows_and_is_named(feed, serve):
    # The healthy topic has the largest partition.
    healthy, runaway = feed.create("equity.tbbo", 1), feed.create("futures.tbbo", 10)
    gateway = serve("--max-rows", 2000)
    rows = feed.trades(healthy, (f"H{n}" for n in range(500)))
    gateway.wait_for(rows)
    gateway.wait_for(feed.trades(runaway, (f"R{n}" for n in range(10_000))))
    wait_until(lambda: gateway.status().totals.rows <= 2000, "rows to be evicted")

    snapshot = gateway.snapshot(topics=[healthy], all_symbols=True)
    assert_rows(snapshot.all(), rows)
    assert not snapshot.notice("SNAPSHOT_END").rows_evicted
    assert gateway.snapshot(topics=[runaway], all_symbols=True).notice("SNAPSHOT_END").rows_evicted
    warnings = wait_until(
        lambda: [line for line in gateway.log.splitlines() if "--max-rows" in line], "a warning"
    )
    assert all(runaway in line and healthy not in line for line in warnings)


def test_a_record_that_is_too_large_only_as_columns_stops_nothing(feed, serve):
    topic = feed.create("signals.features", 1, {"max.message.bytes": "8000000"})
    gateway = serve()
    typed = gateway.subscribe(symbols=["A"])
    stream = gateway.subscribe(symbols=["A"], format=pb.FORMAT_COLUMNS)
    wide = json.dumps({f"m{n:06}": 1 for n in range(200_000)}, separators=(",", ":"))
    producer = feed.producer({"message.max.bytes": 8_000_000})

    def through(payload):
        """The columns of the one row that it becomes."""
        seen = len(stream.responses)
        sent = feed.send(topic, "A", payload, producer=producer)
        stream.until(lambda: any(r.columns for r in stream.responses[seen:]), "a row")
        (table,) = stream.responses[-1].columns
        assert offsets(stream) == list(range(sent.offset + 1))
        return {column.name: column for column in table.columns}

    error = through(wide)["decode_error"]
    assert "too large" in "".join(error.dictionary or [error.data.decode()])
    assert "alpha" in through({"alpha": 1})
    assert len(typed.take(2)[0].fields) == 200_000


def test_a_deleted_topic_stops_counting_towards_the_limit_on_partitions(feed, serve):
    first = feed.create("equity.tbbo", 5)
    gateway = serve("--max-partitions", 8)
    stream = gateway.subscribe(all_symbols=True)
    sent = feed.trades(first, "ABC")
    stream.take(len(sent))

    def served():
        return [topic.name for topic in gateway.status().topics]

    feed.delete(first)
    wait_until(lambda: not served(), "the topic to go")
    second = feed.create("futures.tbbo", 5)
    wait_until(lambda: served() == [second], "the new topic to be served")
    sent += feed.trades(second, "ABC")
    assert_exactly(stream.take(len(sent)), sent)
