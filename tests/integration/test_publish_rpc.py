"""The Publish RPC: what it writes, what it refuses, and what it says after a failure."""

import json
from contextlib import closing

import grpc
import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.integration.test_access import issue, tls_flags, trusting
from tests.support import DEADLINE, Feed, option, trade, wait_until

Code = grpc.StatusCode
OPEN = "--publish-topics", "*"


def start(gateway, topic, records):
    request = pb.PublishRequest(topic=topic)
    for symbol, payload in records:
        text = json.dumps(payload).encode() if isinstance(payload, dict) else payload
        request.records.add(symbol=symbol, payload=text)
    return gateway.stub.Publish.future(request, timeout=DEADLINE, metadata=gateway.metadata)


def publish(gateway, topic, records=(("AAPL", {}),)):
    return [(at.partition, at.offset) for at in start(gateway, topic, records).result().positions]


def fates(call):
    """The records that were written, and those that may have been."""
    trailer = dict(call.trailing_metadata())["tickgate-publish-failure-bin"]
    report = pb.PublishFailure.FromString(trailer)
    return [
        [i for i in range(8 * len(bits)) if bits[i // 8] >> i % 8 & 1]
        for bits in (report.written, report.maybe_written)
    ]


def refusal(gateway, topic, records=(("AAPL", {}),)):
    call = start(gateway, topic, records)
    assert fates(call) == [[], []]
    return call.code(), call.details()


@pytest.fixture(scope="module")
def publishing(module_serve, topics):
    return module_serve(*OPEN)


def test_records_are_written_by_the_feeds_rules_and_reach_subscribers(feed, serve):
    topic = feed.create("signals.alpha", 10)
    gateway = serve("--publish-topics", "signals.*")
    stream = gateway.subscribe(topics=[topic], symbols=["AAPL"])
    records = [(symbol, {"n": n}) for n in range(2500) for symbol in ("AAPL", "MSFT", "SPY", "QQQ")]
    positions = publish(gateway, topic.removeprefix("signals."), records)

    assert positions[:8] == [(7, 0), (2, 0), (5, 0), (5, 1), (7, 1), (2, 1), (5, 2), (5, 3)]
    stored = {(m.partition(), m.offset()): m for m in feed.read(topic, 10)}
    assert len(stored) == len(records)
    assert [(stored[p].key().decode(), json.loads(stored[p].value())) for p in positions] == records
    assert [update.fields["n"].int_value for update in stream.take(2500)] == list(range(2500))
    assert gateway.metric("tickgate_records_published_total") == len(records)
    assert publish(gateway, topic, []) == []


def test_it_is_off_by_default(gateway, topics):
    code, message = refusal(gateway, topics.signals)
    assert (code, "--publish-topics" in message) == (Code.PERMISSION_DENIED, True)


def test_only_listed_topics_that_exist_are_written_to(feed, serve):
    ticks, alpha = feed.create(), feed.create("signals.alpha")
    gateway = serve("--publish-topics", "signals.*")
    assert refusal(gateway, ticks)[0] == Code.PERMISSION_DENIED
    assert refusal(gateway, "")[0] == Code.INVALID_ARGUMENT
    code, message = refusal(gateway, feed.topic("signals.beta"))
    assert (code, message.endswith(f"you may publish to {alpha}")) == (Code.NOT_FOUND, True)
    assert feed.topic("signals.beta") not in feed.admin.list_topics().topics
    beta = feed.create("signals.beta", 1)
    assert publish(gateway, beta) == [(0, 0)]

    feed.delete(beta)
    wait_until(lambda: gateway.status().problems, "the deletion to be noticed")
    assert refusal(gateway, beta)[0] == Code.NOT_FOUND
    feed.create("signals.beta", 1)
    assert publish(gateway, beta) == [(0, 0)]


@pytest.mark.parametrize(
    ("kind", "symbol", "payload", "words"),
    [
        ("signals", "", {}, "1 to 256 bytes"),
        ("signals", "x" * 257, {}, "1 to 256 bytes"),
        ("signals", "AAPL ", {}, "white space"),
        ("signals", "A\x1b[2J", b"", r'"A\u001b[2J"'),
        ("signals", "AAPL", b"[1]", "not a JSON object"),
        ("signals", "AAPL", b'{"a": ', "not a JSON object"),
        ("signals", "AAPL", b'{"a": "\xff"}', "UTF-8"),
        ("signals", "AAPL", b"\0\0\0\0\1{}", "not a JSON object"),
        ("signals", "AAPL", b'{"a":' * 40 + b"1" + b"}" * 40, "nested"),
        ("signals", "AAPL", {"a": "x" * 1_000_000}, "message.max.bytes"),
        ("tbbo", "AAPL", trade("MSFT"), "not the key"),
        ("tbbo", "AAPL", {"price": "cheap"}, "price"),
        ("tbbo", "AAPL", {"px": 1}, "no member matched"),
        ("tbbo", "AAPL", trade("AAPL", ts_event=5), "years from"),
        ("options", "SPY", {"bid_px": 1}, "contract"),
        ("options", "QQQ", option("SPY", "2030-01-18", "C", 600), 'root is "SPY"'),
        ("options", "SPY300118C00600000", {"bid_px": 1}, "under its root"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_one_bad_record_stops_the_whole_request(
    publishing, module_feed, topics, kind, symbol, payload, words
):
    topic = getattr(topics, kind)
    good = "SPY", option("SPY", "2030-01-18", "C", 600) if kind == "options" else trade("SPY")
    [(partition, offset)] = publish(publishing, topic, [good])
    code, message = refusal(publishing, topic, [good, (symbol, payload)])
    assert code == Code.INVALID_ARGUMENT
    assert message.startswith("record 1 ") and words in message
    assert publish(publishing, topic, [good]) == [(partition, offset + 1)]


def test_a_token_needs_publish_topics_and_the_symbol(feed, serve, tmp_path):
    alpha, beta = feed.create("signals.alpha", 1), feed.create("signals.beta", 1)
    file = tmp_path / "tokens.yaml"
    others = [issue(file, name, *flags) for name, *flags in (["old"], ["o", "--operator"])]
    others.append(issue(file, "member", "--member"))
    desk = issue(file, "desk", "--publish-topics", alpha, "--symbols", "MSFT", "--prefix", "A")
    gateway = serve(*OPEN, "--tokens", file)

    for gateway.token in None, "tg_wrong":
        assert refusal(gateway, alpha)[0] == Code.UNAUTHENTICATED
    for gateway.token in others:
        assert refusal(gateway, alpha)[0] == Code.PERMISSION_DENIED
    gateway.token = desk
    assert refusal(gateway, beta)[0] == Code.PERMISSION_DENIED
    assert refusal(gateway, feed.topic("signals.absent"))[0] == Code.PERMISSION_DENIED
    code, message = refusal(gateway, alpha, [("AAPL", {}), ("TSLA", {})])
    assert (code, "TSLA" in message) == (Code.PERMISSION_DENIED, True)
    publish(gateway, alpha, [("AAPL", {}), ("MSFT", {})])
    assert [m.headers() for m in feed.read(alpha, 1)] == [[("tickgate-principal", b"desk")]] * 2


def test_a_certificate_may_publish_only_by_an_entry_that_says_so(feed, serve, authority, tmp_path):
    topic, server = feed.create("signals.alpha", 1), authority.issue("gateway")
    flags = *OPEN, *tls_flags(server), "--tls-client-ca", server.ca
    file = tmp_path / "tokens.yaml"
    issue(file, "risk", "--certificate", "risk.test", "--publish-topics", "signals.*")
    plain, entitled = serve(*flags), serve(*flags, "--tokens", file)
    plain.credentials = entitled.credentials = trusting(server.ca, authority.issue("risk.test"))
    assert refusal(plain, topic)[0] == Code.PERMISSION_DENIED
    assert publish(entitled, topic) == [(0, 0)]


def test_size_and_rate_have_limits(feed, serve, publishing, topics):
    assert refusal(publishing, topics.signals, [("A", {})] * 10_001)[0] == Code.INVALID_ARGUMENT
    topic = feed.create("signals.alpha", 1)
    gateway = serve(*OPEN, "--max-publish-rate", 2, "--max-publish-bytes", "4KiB")
    for records, flag in ([("A", {})] * 3, "rate"), ([("A", {"a": "x" * 5000})], "bytes"):
        code, message = refusal(gateway, topic, records)
        assert (code, f"--max-publish-{flag}" in message) == (Code.RESOURCE_EXHAUSTED, True)
    calls = [start(gateway, topic, [("A", {})] * 2) for _ in range(20)]
    codes = [call.code() for call in calls]
    assert set(codes) == {Code.OK, Code.RESOURCE_EXHAUSTED}
    assert feed.end_offsets(topic, 1) == [2 * codes.count(Code.OK)]


def test_a_partial_failure_names_the_records_that_were_written(feed, serve):
    topic = feed.create("signals.alpha", 10, {"max.message.bytes": "500"})
    gateway = serve(*OPEN)
    large = {"numbers": [n * n for n in range(1000)]}
    call = start(gateway, topic, [("AAPL", {}), ("MSFT", large), ("SPY", {})])
    assert (call.code(), fates(call)) == (Code.ABORTED, [[0, 2], []])
    assert "max.message.bytes" in call.details()
    assert sorted(message.key() for message in feed.read(topic, 10)) == [b"AAPL", b"SPY"]
    assert gateway.metric("tickgate_publish_failures_total") == 1
    assert publish(gateway, topic, [("MSFT", {})]) == [(2, 0)]


def test_kafkas_acls_hold_and_a_grant_needs_no_restart(sasl_kafka, acls, serve):
    settings = sasl_kafka.sasl.client_settings().items()
    login = [word for name, value in settings for word in ("-X", f"{name}={value}")]
    with closing(Feed(sasl_kafka.address)) as feed:
        topic = feed.create("signals.alpha", 1)
        acls.deny(topic, "WRITE")
        gateway = serve(*OPEN, "--brokers", sasl_kafka.sasl_address, *login, feed=feed)
        assert refusal(gateway, topic)[0] == Code.PERMISSION_DENIED
        acls.grant(topic)
        assert publish(gateway, topic) == [(0, 0)]


@pytest.fixture
def fragile(private_kafka):
    with closing(Feed(private_kafka.address)) as feed:
        yield feed
        private_kafka.resume()


def hold_one_of_two(gateway, topic):
    """With Kafka paused and room for one of two calls: the one that waits."""
    calls = [start(gateway, topic, [("A", {"a": "x" * 3000})]) for _ in range(2)]
    [refused] = wait_until(lambda: [call for call in calls if call.done()], "a refusal")
    assert (refused.code(), fates(refused)) == (Code.RESOURCE_EXHAUSTED, [[], []])
    return next(call for call in calls if call is not refused)


def test_a_call_waits_for_a_paused_broker_and_a_stop_answers_it(private_kafka, fragile, serve):
    topic = fragile.create("signals.alpha", 1)
    gateway = serve(*OPEN, "--max-publish-bytes", "4KiB", feed=fragile)
    publish(gateway, topic)
    private_kafka.pause()
    waiting = hold_one_of_two(gateway, topic)
    assert gateway.status().totals.records_published == 1
    private_kafka.resume()
    assert waiting.result().positions[0].offset == 1

    private_kafka.pause()
    waiting = hold_one_of_two(gateway, topic)
    gateway.stop()
    assert (waiting.code(), fates(waiting)) == (Code.ABORTED, [[], [0]])
    assert "did not stop in time" not in gateway.log


def test_a_record_that_times_out_is_in_doubt(private_kafka, fragile, serve):
    topic = fragile.create("signals.alpha", 1)
    gateway = serve(*OPEN, "-X", "message.timeout.ms=5000", feed=fragile)
    publish(gateway, topic, [("before", {})])
    private_kafka.pause()
    call = start(gateway, topic, [("during", {})])
    assert (call.code(), fates(call)) == (Code.ABORTED, [[], [0]])
    gateway.wait_for_metric("tickgate_kafka_up", 0)
    assert refusal(gateway, topic, [("refused", {})])[0] == Code.UNAVAILABLE

    private_kafka.resume()
    gateway.wait_until_ready()
    publish(gateway, topic, [("after", {})])
    keys = sorted(message.key() for message in fragile.read(topic, 1))
    assert keys in ([b"after", b"before"], [b"after", b"before", b"during"])


def test_a_record_stays_in_doubt_when_its_broker_dies(private_kafka, fragile, serve):
    """The retries that follow surely fail, but they say nothing of the first attempt."""
    topic = fragile.create("signals.alpha", 1)
    limits = "--max-publish-bytes", "4KiB", "-X", "message.timeout.ms=8000"
    gateway = serve(*OPEN, *limits, feed=fragile)
    publish(gateway, topic)
    private_kafka.pause()
    waiting = hold_one_of_two(gateway, topic)
    gateway.wait_for_metric("tickgate_kafka_up", 0)
    private_kafka.kill()
    assert (waiting.code(), fates(waiting)) == (Code.ABORTED, [[], [0]])
    private_kafka.start()
    gateway.wait_until_ready()
    assert publish(gateway, topic) == [(0, 1)]
