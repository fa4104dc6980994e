"""md.publish: dicts, frames, and what is known after a failure."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date
from decimal import Decimal

import grpc
import numpy as np
import pandas as pd
import pytest
import tickgate
from tickgate._records import records_of
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import take
from tests.support import DEADLINE, Feed
from tests.support.data import ROOT

OPEN = "--publish-topics", "*"
NOON = pd.Timestamp("2025-10-28 12:00:00.000000001", tz="America/New_York")


@pytest.fixture(scope="module")
def md(module_serve):
    with tickgate.connect(module_serve(*OPEN).address) as md:
        yield md


@pytest.fixture
def topic(module_feed, request):
    return module_feed.create(f"signals.{request.node.originalname}", 10)


def payloads(feed, topic):
    return [json.loads(message.value()) for message in feed.read(topic, 10)]


def test_a_dict_takes_numpy_and_pandas_values(md, module_feed, topic):
    given_and_stored = {
        "float": (np.float32(0.5), 0.5),
        "int": (np.int64(2**62 + 1), 2**62 + 1),
        "bool": (np.bool_(True), True),
        "text": (np.str_("é"), "é"),
        "decimal": (Decimal("1.25"), 1.25),
        "absent": ([np.nan, np.inf, pd.NA, pd.NaT, np.datetime64("NaT", "ns"), None], [None] * 6),
        "times": ([NOON, NOON.tz_localize(None), NOON.to_datetime64()], [NOON.value] * 3),
        "day": (date(2025, 10, 28), "2025-10-28"),
        "nested": ({"weights": np.array([[1, 2]])}, {"weights": [[1, 2]]}),
    }
    given = {name: pair[0] for name, pair in given_and_stored.items()}
    position = md.publish(topic, "AAPL", given, tz="America/New_York")
    assert (position.partition, position.offset) == (7, 0)
    assert payloads(module_feed, topic) == [{k: pair[1] for k, pair in given_and_stored.items()}]


def test_a_frame_comes_back_as_it_was_sent(md, module_feed):
    topic = module_feed.create("equity.bars_1m", 10)
    now = pd.Timestamp.now("UTC").as_unit("ns")
    columns = {"ts_event": now, "close": [1.5, np.nan], "rank": pd.array([None, 2], "Int64")}
    frame = pd.DataFrame(columns, index=pd.CategoricalIndex(["AAPL", "MSFT"], name="symbol"))
    positions = md.publish(topic, frame)
    assert positions["partition"].to_dict() == {"AAPL": 7, "MSFT": 2}
    back = md.history(topic, all_symbols=True, start="-1h").set_index("symbol").sort_index()
    pd.testing.assert_frame_equal(back[list(frame)], frame, check_categorical=False)
    assert md.publish(topic, frame[:0]).empty


def test_a_bad_argument_writes_nothing(md, module_feed, topic):
    late = pd.DataFrame({"symbol": ["A"] * 20_000 + [None]})
    for arguments, words in [
        (("AAPL",), "a symbol and a dict"),
        (({"symbol": "AAPL"},), "a symbol and a dict"),
        (("AAPL", late), "a DataFrame alone"),
        (("AAPL", {"at": pd.Timestamp("2025-10-28")}), "at: .* no time zone"),
        (("AAPL", {"held": np.timedelta64(1, "s")}), "held: JSON has no timedelta64"),
        (("AAPL ", {}), "row 0 .* white space"),
        ((pd.DataFrame({"score": [1]}),), 'named "symbol"'),
        ((pd.DataFrame([["A", 1, 2]], columns=["symbol", "x", "x"]),), "two columns"),
        ((late,), "row 20000: a symbol"),
    ]:
        with pytest.raises(tickgate.InvalidArgumentError, match=words):
            md.publish(topic, *arguments)
    with pytest.raises(tickgate.NotFoundError):
        md.publish(topic + "x", "AAPL", {})
    assert payloads(module_feed, topic) == []


@pytest.mark.parametrize(
    ("flags", "count"),
    [((), 25_000), (("--max-publish-rate", 200), 500), (("--max-request-bytes", "8KiB"), 2000)],
)
def test_a_large_frame_goes_once_and_in_order_within_the_limits(feed, serve, flags, count):
    topic = feed.create("signals.alpha", 10)
    with tickgate.connect(serve(*OPEN, *flags).address) as md:
        positions = md.publish(topic, pd.DataFrame({"symbol": "AAPL", "n": range(count)}))
    assert positions["offset"].tolist() == list(range(count))
    assert [payload["n"] for payload in payloads(feed, topic)] == list(range(count))


def test_a_limit_that_lasts_is_an_error(feed, serve):
    topic = feed.create("signals.alpha", 10)
    md = tickgate.connect(serve(*OPEN, "--max-publish-bytes", "1KiB").address, timeout=0.5)
    with md, pytest.raises(tickgate.LimitError, match="--max-publish-bytes"):
        md.publish(topic, "AAPL", {"text": "x" * 2000})


def test_a_later_request_that_is_refused_leaves_the_earlier_rows_written(md, module_feed, topic):
    frame = pd.DataFrame({"symbol": ["AAPL"] * 10_002 + [" MSFT"]})
    words = r"row 10002 .*\(rows written: 0-9999; not written: 10000-10002\)"
    with pytest.raises(tickgate.PublishError, match=words) as caught:
        md.publish(topic, frame)
    assert isinstance(caught.value.__cause__, tickgate.InvalidArgumentError)
    assert len(caught.value.written) == len(payloads(module_feed, topic)) == 10_000


def test_rows_that_kafka_refuses_are_told_from_those_that_it_took(md, module_feed):
    topic = module_feed.create("signals.small", 10, {"max.message.bytes": "500"})
    large = [n * n for n in range(1000)]
    frame = pd.DataFrame({"symbol": ["AAPL", "MSFT", "SPY"], "numbers": [[], large, []]})
    with pytest.raises(tickgate.PublishError) as caught:
        md.publish(topic, frame)
    error = caught.value
    assert (error.written, error.maybe_written, error.not_written) == ([0, 2], [], [1])
    assert len(payloads(module_feed, topic)) == 2


def test_it_fails_over_from_a_gateway_that_is_gone_or_frozen(feed, serve):
    topic = feed.create("signals.alpha", 10)
    first, second, third = (serve(*OPEN) for _ in range(3))
    with tickgate.connect([first.address, second.address, third.address], timeout=3) as md:
        md.publish(topic, "AAPL", {"n": 0})
        first.kill()
        md.publish(topic, "AAPL", {"n": 1})
        second.pause()
        md.publish(topic, "AAPL", {"n": 2})
    second.kill()
    assert payloads(feed, topic) == [{"n": 0}, {"n": 1}, {"n": 2}]


@contextmanager
def failing_gateway(fail):
    """Calls `fail(context)` for each request that has records. It sends no trailer."""
    seen = []

    def answer(request, context):
        if records := pb.PublishRequest.FromString(request).records:
            seen.append(len(records))
            fail(context)
        return b""

    methods = {"Publish": grpc.unary_unary_rpc_method_handler(answer)}
    handler = grpc.method_handlers_generic_handler("tickgate.v1.MarketData", methods)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}", seen
    finally:
        server.stop(0).wait()


@pytest.mark.parametrize("code", ["UNAVAILABLE", "INTERNAL", "RESOURCE_EXHAUSTED"])
def test_a_request_without_an_answer_is_not_sent_again(code):
    with failing_gateway(lambda call: call.abort(grpc.StatusCode[code], "cut")) as (
        address,
        seen,
    ):
        with tickgate.connect(address) as md, pytest.raises(tickgate.PublishError) as caught:
            md.publish("signals.alpha", pd.DataFrame({"symbol": ["AAPL"] * 10_001}))
        assert seen == [10_000]
    assert (caught.value.maybe_written, caught.value.not_written) == ([*range(10_000)], [10_000])


def test_ctrl_c_warns_of_the_rows_in_doubt():
    def interrupt(call):
        ended = threading.Event()
        call.add_callback(ended.set)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.wait(DEADLINE)

    with (
        failing_gateway(interrupt) as (address, _),
        tickgate.connect(address) as md,
        pytest.warns(tickgate.TickgateWarning, match="interrupted .*maybe written: 0-1"),
        pytest.raises(KeyboardInterrupt),
    ):
        md.publish("signals.alpha", pd.DataFrame({"symbol": ["AAPL", "MSFT"]}))


def test_a_paused_broker_leaves_the_record_in_doubt(private_kafka, serve):
    with closing(Feed(private_kafka.address)) as feed:
        topic = feed.create("signals.alpha", 10)
        # Short, so that the pause ends well before the broker loses its session and its partitions.
        gateway = serve(*OPEN, "-X", "message.timeout.ms=3000", feed=feed)
        with tickgate.connect(gateway.address) as md:
            md.publish(topic, "AAPL", {"n": 0})
            private_kafka.pause()
            try:
                with pytest.raises(tickgate.PublishError, match="maybe written: 0"):
                    md.publish(topic, "AAPL", {"n": 1})
            finally:
                private_kafka.resume()
        assert payloads(feed, topic) in ([{"n": 0}], [{"n": 0}, {"n": 1}])


def test_the_manuals_example_works_on_the_demo(launch):
    manual = (ROOT / "docs/python.md").read_text()
    example = re.search(r"## Publishing\n\n```python\n(.*?)```", manual, re.DOTALL)[1]
    with tickgate.connect(launch("demo", "--rate", 200).address) as md:
        exec(example, {"md": md})
        with md.subscribe("signals.desk.alpha", "AAPL", start="-1m") as stream:
            assert take(stream, 2)[0].fields["score"].double_value == 0.7
            md.publish("desk.alpha", "AAPL", {"score": 0.9})
            assert take(stream, 1)[0].fields["score"].double_value == 0.9
        for topic, error in [
            ("market_data.equity.tbbo", tickgate.PermissionDeniedError),
            ("equity.tbbo", tickgate.NotFoundError),
            ("signals.no spaces", tickgate.InvalidArgumentError),
        ]:
            with pytest.raises(error):
                md.publish(topic, "AAPL", {})


def test_a_frame_that_would_lose_its_times_or_has_no_plain_names_is_refused():
    frame = pd.DataFrame({"symbol": ["A"], "score": [1.0]})
    with pytest.raises(tickgate.InvalidArgumentError, match="rename_axis"):
        records_of(frame.set_index(pd.DatetimeIndex(["2026-01-02"], tz="UTC")), None)
    with pytest.raises(tickgate.InvalidArgumentError, match="flatten"):
        records_of(frame.groupby("symbol").agg({"score": ["mean", "std"]}), None)
