"""Past each limit comes a clear refusal, and the gateway goes on."""

import pytest
from grpc import StatusCode

from tests.support import assert_exactly, wait_until


@pytest.fixture(scope="module")
def gateway(module_serve, topics):
    limits = {
        "request-bytes": "4KiB",
        "symbols-per-request": 5,
        "streams": 4,
        "replays": 1,
        "payload-bytes": "2KiB",
        "payload-depth": 3,
        "outbox-bytes": "64KiB",
    }
    return module_serve(*(f"--max-{name}={value}" for name, value in limits.items()))


@pytest.fixture
def subscribe(gateway):
    """Gives its streams' places back after the test."""
    streams = []

    def subscribe(**request):
        streams.append(gateway.subscribe(**request))
        return streams[-1]

    yield subscribe
    for stream in streams:
        stream.close()
    gateway.wait_for_metric("tickgate_streams", 0)


def assert_refused(stream, naming):
    assert stream.end(20) == StatusCode.RESOURCE_EXHAUSTED
    assert naming in stream.details
    assert not stream.responses


def test_request_size(gateway):
    assert_refused(gateway.open(symbols=["A"], client_name="x" * 5000), "4096")


def test_symbols_prefixes_and_contracts_count_together(gateway, subscribe):
    five = {"symbols": list("ABC"), "symbol_prefixes": list("DE")}
    subscribe(**five)
    for call in gateway.open, gateway.snapshot:
        six = call(**five, options={"contracts": ["A     350119C00100000"]})
        assert_refused(six, "max-symbols-per-request")


def test_streams(gateway, subscribe):
    streams = [subscribe(symbols=["A"]) for _ in range(4)]
    refused = gateway.metric("tickgate_requests_refused_total", code="resource_exhausted") or 0
    assert_refused(gateway.open(symbols=["A"]), "max-streams")
    gateway.wait_for_metric(
        "tickgate_requests_refused_total", refused + 1, code="resource_exhausted"
    )
    streams[0].close()
    gateway.wait_for_metric("tickgate_streams", 3)
    subscribe(symbols=["A"])


def test_replays_count_until_they_are_live(gateway, subscribe, module_feed, topics, symbol):
    sent = module_feed.trades(topics.tbbo, [symbol], each=5000, padding=1000)
    gateway.wait_for(sent)
    request = {"symbols": [symbol], "start_time": {"seconds": 1}}
    first = subscribe(small_window=True, **request)
    assert_refused(gateway.open(**request), "max-replays")
    subscribe(symbols=[symbol])
    first.notice("CAUGHT_UP")
    assert_exactly(subscribe(**request).take(len(sent)), sent)


def test_payload_size_and_nesting(subscribe, module_feed, topics, symbol):
    stream = subscribe(symbols=[symbol])
    payloads = [{"note": "x" * 3000}, {"a": [[[[1]]]]}, {"a": [1], "note": "x" * 1000}]
    module_feed.send_all(topics.signals, [(symbol, payload) for payload in payloads])
    large, deep, fine = stream.take(3)
    assert [bool(update.decode_error) for update in (large, deep, fine)] == [True, True, False]
    assert large.ByteSize() < 2048
    assert deep.raw == b'{"a": [[[[1]]]]}'


@pytest.mark.parametrize(
    ("flag", "total", "limit"),
    [("--max-rows", "rows", 1000), ("--max-row-bytes", "row_bytes", 256 << 10)],
)
def test_invented_keys_evict_rows_and_a_snapshot_says_so(feed, serve, flag, total, limit):
    topic = feed.create()
    gateway = serve(flag, limit)
    stream = gateway.subscribe(all_symbols=True)
    sent = feed.trades(topic, (f"K{n}" for n in range(10_000)))
    assert_exactly(stream.take(len(sent)), sent)
    wait_until(lambda: 0 < getattr(gateway.status().totals, total) <= limit, "rows to be evicted")
    snapshot = gateway.snapshot(all_symbols=True)
    assert len(snapshot.all()) + gateway.metric("tickgate_rows_evicted_total") == len(sent)
    assert snapshot.notice("SNAPSHOT_END").rows_evicted

    # Forgetting a symbol's row must not make a replay skip its records.
    assert_exactly(gateway.open(symbols=["K0"], start_time={"seconds": 1}).take(1), sent[:1])


def test_stalled_streams_together_stay_within_the_buffer_and_lose_nothing(feed, serve):
    topic = feed.create()
    gateway = serve("--max-buffered-bytes", "2MiB", "--max-outbox-bytes", "1MiB")
    stalled = [gateway.subscribe(small_window=True, all_symbols=True) for _ in range(20)]
    sent = []
    for _ in range(30):
        sent += feed.trades(topic, "ABCDEF", each=20, padding=1000)
        gateway.wait_for(sent)
        assert gateway.status().totals.buffered_bytes <= 3 << 20
    for stream in stalled[0], stalled[-1]:
        assert_exactly(stream.take(len(sent)), sent)


def test_the_memory_budget_is_logged_at_start(gateway):
    assert "memory budget" in gateway.log.lower()
