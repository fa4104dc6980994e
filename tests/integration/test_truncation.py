"""A broker comes back without the end of its log, as after a power cut or an unclean election."""

from contextlib import closing
from dataclasses import dataclass

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import DEADLINE, Feed, Gateway, Record, Stream

# For each log: whether it is written in transactions, and how many records take the place of the
# six that it loses before any gateway looks.
LOGS = {"shorter": (False, 3), "longer": (False, 30), "transactions": (True, 30)}


@dataclass
class Log:
    topic: str
    records: list[Record]  # Those that Kafka has.
    live: Stream  # It stays open.
    ended: Stream  # It ended before the broker did.

    @property
    def expected(self):
        return [(record.offset, record.key) for record in self.records]


@dataclass
class Outage:
    feed: Feed
    logs: dict[str, Log]
    gateways: dict[str, Gateway]


def held_after(*streams):
    """The (offset, symbol) that a client holds if it voids what each truncation names."""
    held = []
    for response in (response for stream in streams for response in stream.responses):
        for gap in (notice for notice in response.notices if notice.kind == pb.NOTICE_KIND_GAP):
            assert gap.gap_reason == pb.GAP_REASON_TRUNCATED
            held = [(offset, symbol) for offset, symbol in held if offset < gap.first_offset]
        held += [(update.offset, update.symbol) for update in response.updates]
    return held


def begin(feed, topic):
    producer = feed.producer({"transactional.id": topic})
    producer.init_transactions(DEADLINE)
    producer.begin_transaction()
    return producer


def write(feed, topic, symbol, count, in_transaction):
    producer = begin(feed, topic) if in_transaction else feed.producer()
    records = feed.trades(topic, [symbol], each=count, producer=producer)
    if in_transaction:
        producer.commit_transaction(DEADLINE)
    return records


def read_to(stream, topic, end):
    where = f"{topic}/0"
    stream.until(lambda: stream.cursor.positions[where].next_offset == end, f"offset {end}")


@pytest.fixture(scope="module")
def outage(sasl_kafka, module_serve, tmp_path_factory):
    def log_file(topic):
        (file,) = (sasl_kafka.brokers[0].directory / "data" / f"{topic}-0").glob("*.log")
        return file

    with closing(Feed(sasl_kafka.address)) as feed:
        topics = {name: feed.create(name, partitions=1) for name in (*LOGS, "intact")}
        running = module_serve("--session-timeout", "60s", feed=feed)
        restarted = module_serve("--state-dir", tmp_path_factory.mktemp("state"), feed=feed)
        logs, sizes = {}, {}
        for name, topic in topics.items():
            streams = [g.subscribe(topics=[topic], all_symbols=True) for g in (running, restarted)]
            logs[name] = Log(topic, [], *streams)
        for name, (in_transaction, _) in LOGS.items():
            log = logs[name]
            log.records += write(feed, log.topic, "KEPT", 4, in_transaction)
            read_to(log.live, log.topic, 4 + in_transaction)
            sizes[log.topic] = log_file(log.topic).stat().st_size
            lost = write(feed, log.topic, "LOST", 6, in_transaction)
            for stream in log.live, log.ended:
                read_to(stream, log.topic, lost[-1].offset + 1 + in_transaction)
        straddling = begin(feed, topics["intact"])
        logs["intact"].records += feed.trades(topics["intact"], ["KEPT"], producer=straddling)
        restarted.stop()

        sasl_kafka.kill()
        running.pause()
        try:
            for topic, size in sizes.items():
                with log_file(topic).open("r+b") as file:
                    file.truncate(size)
        finally:
            sasl_kafka.start()
        straddling.commit_transaction(DEADLINE)
        for name, (in_transaction, count) in LOGS.items():
            logs[name].records += write(feed, topics[name], "NEW", count, in_transaction)
        running.resume()
        gateways = {"running": running.wait_until_ready(), "restarted": restarted.start()}
        yield Outage(feed, logs, gateways)
        for gateway in gateways.values():
            gateway.stop()


@pytest.mark.parametrize("name", LOGS)
def test_a_live_stream_is_told_what_is_void_and_gets_what_replaces_it(outage, name):
    log = outage.logs[name]
    log.live.until(lambda: log.expected[-1] in held_after(log.live), "the last record")
    assert held_after(log.live) == log.expected


@pytest.mark.parametrize("gateway", ["running", "restarted"])
@pytest.mark.parametrize("name", LOGS)
def test_so_is_a_resumed_one_and_no_void_row_is_left(outage, name, gateway):
    log, gateway = outage.logs[name], outage.gateways[gateway]
    request = {"topics": [log.topic], "all_symbols": True}
    gateway.wait_for(log.records)
    resumed = gateway.subscribe(**request, resume=log.ended.cursor)
    resumed.notice("CAUGHT_UP")
    assert held_after(log.ended, resumed) == log.expected
    rows = gateway.snapshot(**request).all()
    assert sorted((row.offset, row.symbol) for row in rows) == [log.expected[3], log.expected[-1]]


def test_a_transaction_that_a_later_leader_ends_is_no_truncation(outage, serve):
    feed, log = outage.feed, outage.logs["intact"]
    read_to(log.live, log.topic, 2)
    cursor = pb.Cursor()
    cursor.CopyFrom(log.live.cursor)
    later = write(feed, log.topic, "NEW", 1, in_transaction=True)
    first, second = log.live.take(2)
    assert first.leader_epoch < second.leader_epoch

    # With no ring, Kafka is the judge of the position.
    gateway = serve("--max-ring-bytes", "0", feed=feed)
    resumed = gateway.subscribe(topics=[log.topic], all_symbols=True, resume=cursor)
    assert [update.offset for update in resumed.take(1)] == [later[0].offset]
    assert not log.live.notices("GAP") + resumed.notices("GAP")
