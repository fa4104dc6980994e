"""A stream that wants only the latest of each row resumes from the rows, not from Kafka."""

from datetime import timedelta

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly

SCANNED = "tickgate_replay_records_scanned_total"


@pytest.fixture(scope="module")
def gateway(module_serve, topics):
    return module_serve("--max-ring-bytes", "1KiB", "--max-outbox-bytes", "64KiB")


def test_it_gets_the_rows_that_changed_and_goes_on(gateway, module_feed, topics, symbol):
    interval = timedelta(seconds=0.2)
    request = {"topics": [topics.tbbo], "symbol_prefixes": [symbol], "conflate_interval": interval}
    quiet, deleted, *busy = names = [f"{symbol}-{n}" for n in range(20)]
    before = gateway.subscribe(**request)
    before.take(len(module_feed.trades(topics.tbbo, names)))
    before.close()

    missed = module_feed.trades(topics.tbbo, busy, each=100, padding=200)
    missed.append(module_feed.send(topics.tbbo, deleted, None))
    gateway.wait_for(missed)
    scanned = gateway.metric(SCANNED)
    stream = gateway.subscribe(**request, resume=before.cursor)
    stream.notice("CAUGHT_UP")
    latest = list({record.key: record for record in missed}.values())
    stream.take(len(latest))
    assert gateway.metric(SCANNED) == scanned
    assert_exactly(stream.updates, latest)
    assert [update.symbol for update in stream.updates if update.deleted] == [deleted]

    live = module_feed.trades(topics.tbbo, [quiet])
    assert_exactly(stream.take(len(latest) + 1), latest + live)
    assert not stream.notices("GAP")
    stream.close()


def test_one_that_conflates_when_slow_takes_the_rows_then_but_resumes_in_full(
    gateway, module_feed, topics, symbol
):
    request = {"topics": [topics.tbbo], "symbols": [symbol], "on_slow": pb.ON_SLOW_CONFLATE}
    stream = gateway.subscribe(small_window=True, **request)
    sent = module_feed.trades(topics.tbbo, [symbol], each=4000, padding=1000)
    gateway.wait_for(sent)
    scanned = gateway.metric(SCANNED)
    stream.notice("CAUGHT_UP")
    stream.close()
    assert gateway.metric(SCANNED) == scanned
    assert len(stream.updates) < len(sent)
    assert sum(1 + update.skipped for update in stream.updates) == len(sent)

    missed = module_feed.trades(topics.tbbo, [symbol], each=3)
    gateway.wait_for(missed)
    assert_exactly(gateway.open(**request, resume=stream.cursor).take(len(missed)), missed)
