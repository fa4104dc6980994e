"""A window of time is read whole, though the log's times step back or the client's clock is off."""

import time

import pytest
from google.protobuf.timestamp_pb2 import Timestamp
from grpc import StatusCode

from tests.support import assert_exactly

HOUR = 3600


def window(start, end):
    return {"start_time": Timestamp(seconds=int(start)), "end_time": Timestamp(seconds=int(end))}


@pytest.fixture(params=["read", "unread"])
def gateway_after(request, serve):
    """Calls `write`, and gives a gateway that has read its records, or starts past them."""

    def gateway_after(write):
        if request.param == "unread":
            sent = write()
            return serve(), sent
        gateway = serve()
        gateway.wait_for(sent := write())
        return gateway, sent

    return gateway_after


def test_a_record_from_the_future_hides_none_that_follow(feed, gateway_after):
    topic = feed.create(partitions=1)
    now = time.time() - 48 * HOUR

    def write():
        sent = feed.trades(topic, ["A"], each=10, time=now - 100)
        feed.trades(topic, ["CLOCK"], time=now + 1800)
        return sent + feed.trades(topic, ["A"], each=6000, time=now - 50)

    gateway, sent = gateway_after(write)
    assert_exactly(gateway.open(all_symbols=True, **window(now - 200, now)).all(), sent)


def test_a_day_that_was_loaded_after_another_is_found(feed, gateway_after):
    topic = feed.create(partitions=1)
    opening = time.time() - 48 * HOUR

    def write():
        hours = [(symbol, opening + hour * HOUR + 1) for symbol in "AB" for hour in range(6)]
        return [r for key, at in hours for r in feed.trades(topic, [key], each=2000, time=at)]

    gateway, sent = gateway_after(write)
    morning = gateway.open(symbols=["B"], **window(opening, opening + 2 * HOUR))
    assert_exactly(morning.all(), sent[12_000:16_000])


def test_an_end_that_is_a_little_ahead_is_waited_for(gateway, module_feed, topics, symbol):
    now = time.time()
    stream = gateway.open(symbols=[symbol], **window(now - 5, now + 4))
    sent = module_feed.trades(topics.tbbo, [symbol], time=now + 2)
    assert_exactly(stream.all(), sent)
    ahead = gateway.open(symbols=[symbol], **window(now, now + HOUR))
    assert ahead.end() == StatusCode.INVALID_ARGUMENT
