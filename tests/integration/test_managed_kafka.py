"""docs/kafka.md, on a Kafka that allows only what its ACLs name and ends sessions with tokens."""

import base64
import json
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.integration.test_publish_rpc import publish, refusal, start
from tests.support import (
    DEADLINE,
    Feed,
    assert_exactly,
    assert_rows,
    flowing,
    run_tickgate,
    trade,
    wait_until,
)
from tests.support.group import settle
from tests.support.history import at, load, stamps, wait_until_cached
from tools.kafka import Cluster, Sasl
from tools.kafka.acls import Acls

FILE, COMMAND = "sasl.oauthbearer.token.file", "sasl.oauthbearer.token.command"
SYMBOLS = ["AAPL", "MSFT", "NVDA", "SPY", "QQQ", "TSLA"]
LIFE = 6  # Seconds, of a token that a test outlives.


@pytest.fixture(scope="module")
def kafka(tmp_path_factory, authority):
    identity = authority.issue("strict-kafka")
    sasl = Sasl(identity.cert, identity.key, identity.ca, oauthbearer=True)
    settings = {"allow.everyone.if.no.acl.found": "false"}
    directory = tmp_path_factory.mktemp("strict-kafka")
    with Cluster(directory, sasl=sasl, authorizer=True, settings=settings) as cluster:
        yield cluster


@pytest.fixture
def feed(kafka):
    with closing(Feed(kafka.address)) as feed:
        yield feed


@pytest.fixture
def rights(kafka, feed):
    """Those of a new user, who is named like the feed, and may read its topics."""
    acls = Acls(kafka, feed.name)
    acls.allow(f"market_data.{feed.name}.*", "READ")
    return acls


def jwt(user, life=3600):
    parts = {"alg": "none"}, {"sub": user, "exp": round(time.time() + life, 3)}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join(encoded).decode() + "."


def flags(kafka, settings):
    common = {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"}
    pairs = {**common, "ssl.ca.location": kafka.sasl.ca, **settings}.items()
    return "--brokers", kafka.sasl_address, *(w for n, v in pairs for w in ("-X", f"{n}={v}"))


@pytest.fixture
def user(kafka, feed, tmp_path):
    """The flags that connect as the feed's user."""
    (tmp_path / "token").write_text(jwt(feed.name))
    return flags(kafka, {FILE: tmp_path / "token"})


def allow_member(rights, group):
    rights.allow(group, "READ", "GROUP")
    for operation in "CREATE", "READ", "WRITE":
        rights.allow(f"tickgate.state.{group}", operation)
    rights.allow(f"tickgate.state.{group}.*", "WRITE", "TRANSACTIONAL_ID")


def wait_until_committed(feed, group, records):
    def committed():
        asked = feed.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return sum(p.offset for p in asked[group].result(DEADLINE).topic_partitions)

    wait_until(lambda: committed() == len(records), f"the offsets of {group}")


def assert_nothing_was_denied(*gateways):
    for gateway in gateways:
        assert "authoriz" not in gateway.log.lower()
        assert "Cannot save checkpoints" not in gateway.log


def test_a_replica_then_its_cache_and_publish_need_only_their_acls(
    feed, serve, rights, user, tmp_path
):
    topic, signals = feed.create(), feed.create("signals.alpha", 1)
    rights.allow(f"signals.{feed.name}.*", "READ")
    rights.allow(f"{feed.name}-a", "READ", "GROUP")
    then = int(time.time() - 3600) * 1000
    old = sorted(load(feed, topic, ((then + n, "AAPL", trade("AAPL", n)) for n in range(100))))
    window = {"topics": [topic], "symbols": ["AAPL"], "start_time": at(then)}
    replica = *user, "--replica-group", f"{feed.name}-a", "--state-dir", tmp_path / "state"

    gateway = serve(*replica, "--publish-topics", signals)
    assert stamps(gateway.open(**window, end_time=at(then + 1000)).all()) == old
    stream = gateway.subscribe(topics=[topic], all_symbols=True)
    live = feed.trades(topic, SYMBOLS)
    assert_exactly(stream.take(len(live)), live)
    assert_rows(gateway.snapshot(topics=[topic], all_symbols=True).all(), live)
    wait_until_committed(feed, f"{feed.name}-a", old + live)
    assert_nothing_was_denied(gateway)

    # Kafka refuses either the record or, before that, an id for the producer.
    for _ in range(5):
        assert refusal(gateway, signals)[0] == grpc.StatusCode.PERMISSION_DENIED
    rights.allow(signals, "WRITE")
    wait_until(lambda: not start(gateway, signals, [("AAPL", {})]).exception(), "a publish")
    gateway.stop()

    gateway = serve(*replica, "--history-bytes", "16MiB")
    wait_until(lambda: "grant DescribeConfigs" in gateway.log, "the cache's complaint")
    gateway.stop()
    for prefix in "market_data", "signals":
        rights.allow(f"{prefix}.{feed.name}.*", "DESCRIBE_CONFIGS")
    gateway = serve(*replica, "--history-bytes", "16MiB", "--publish-topics", signals)
    wait_until_cached(gateway, old)
    assert stamps(gateway.open(**window, end_time=at(then + 1000)).all()) == old
    assert gateway.metric("tickgate_history_records_served_total") == len(old)
    assert publish(gateway, signals) == [(0, 1)]
    assert_nothing_was_denied(gateway)


def test_members_need_only_their_acls(feed, serve, rights, user):
    topic = feed.create(partitions=4)
    allow_member(rights, feed.name)
    member = *user, "--group", feed.name, "--checkpoint-interval", "1s"
    members = [serve(*member), serve(*member)]
    settle(members, 4)
    stream = members[0].subscribe(all_symbols=True)
    records = feed.trades(topic, SYMBOLS)
    assert_exactly(stream.take(len(records)), records)
    wait_until_committed(feed, feed.name, records)
    assert_nothing_was_denied(*members)
    members[1].stop()
    settle(members[:1], 4)  # A rebalance would put its last checkpoint off.
    members[0].stop()

    # Only the checkpoints have the rows now.
    for partition, end in enumerate(feed.end_offsets(topic, 4)):
        feed.delete_records(topic, partition, end)
    assert_rows(serve(*member).snapshot(all_symbols=True).all(), records)


def test_the_commands_need_only_their_acls(kafka, feed, user):
    topic, rights = feed.topic("equity.tbbo"), Acls(kafka, feed.name)

    def run(*args, stdin=""):
        done = run_tickgate(*args, *user, stdin=stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    rights.allow(topic, "CREATE")
    rights.allow(topic, "DESCRIBE")
    run("topics", "create", topic, "--partitions", 1)
    wait_until(lambda: feed.is_led(topic, 1), "a leader")
    assert topic in run("topics", "list", "--topics", topic)
    rights.allow(topic, "WRITE")
    run("publish", topic, "-", stdin=json.dumps(trade("AAPL")))
    rights.allow(topic, "READ")
    rights.allow(topic, "DESCRIBE_CONFIGS")
    rights.allow(feed.name, "DESCRIBE", "GROUP")
    report = run_tickgate(
        "doctor", "--topics", topic, "--group", feed.name, "--window", "1s", *user
    )
    assert topic in report.stdout
    assert "authoriz" not in (report.stdout + report.stderr).lower()


@contextmanager
def renewing(path, user):
    """Replaces the token in `path` twice a second."""
    stop = threading.Event()

    def renew():
        path.with_suffix(".new").write_text(jwt(user, LIFE) + "\n")
        path.with_suffix(".new").replace(path)

    def loop():
        while not stop.wait(0.5):
            renew()

    renew()
    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_gateways_outlive_their_tokens_and_say_why_when_no_more_come(
    kafka, feed, serve, rights, tmp_path
):
    topic, written = feed.create(), feed.create("equity.bars_1m", 1)
    allow_member(rights, feed.name)
    rights.allow("tickgate-*", "READ", "GROUP")
    rights.allow(written, "WRITE")
    token, runs = tmp_path / "token", tmp_path / "runs"
    request = {"topics": [topic], "all_symbols": True}
    began = time.monotonic()

    with renewing(token, feed.name):
        replica = serve(*flags(kafka, {FILE: token}), "--publish-topics", written)
        command = flags(kafka, {COMMAND: f"echo >> {runs}; cat {token}"})
        member = serve(*command, "--group", feed.name, "--checkpoint-interval", "1s")
        streams = [gateway.subscribe(**request) for gateway in (replica, member)]
        since = at(int(time.time() * 1000))
        publish(replica, written)
        end = time.monotonic() + 2 * LIFE
        with flowing(feed, topic, SYMBOLS[:2]) as records:
            wait_until(lambda: time.monotonic() > end, "two tokens to expire")
        # Clients that have been idle since the first token, and new ones.
        publish(replica, written)
        assert_exactly(replica.open(**request, start_time=since).take(len(records)), records)
        for stream in streams:
            assert_exactly(stream.take(len(records)), records)
        wait_until_committed(feed, feed.name, [*records, written, written])
        assert len(runs.read_text()) <= time.monotonic() - began

    for gateway, source in (replica, FILE), (member, COMMAND):
        why = f"the token for Kafka has expired, and {source} gives no other"
        wait_until(lambda g=gateway, why=why: why in g.get("/readyz")[1], why)
        assert f"no token for Kafka: {source}" in gateway.log
        assert "a token that expired at" in gateway.log
    records += feed.trades(topic, SYMBOLS)
    token.write_text(jwt(feed.name))
    for stream in streams:
        assert_exactly(stream.take(len(records)), records)
    for gateway in replica, member:
        gateway.wait_until_ready()
        assert "eyJ" not in gateway.log


@contextmanager
def token_endpoint(user):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if self.path == "/token" else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            if self.path == "/token":
                self.wfile.write(json.dumps({"access_token": jwt(user)}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_each_source_of_tokens_serves_a_command_or_says_why_not(kafka, feed, rights, tmp_path):
    topic = feed.create()

    def run(settings, *command, **env):
        command = command or ("topics", "list", "--topics", topic)
        return run_tickgate(*command, *flags(kafka, settings), env={"no_proxy": "*", **env})

    def why_not(settings):
        ports = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"
        done = run(settings, "serve", *ports, "--connect-timeout", "3s")
        assert done.returncode == 1
        return done.stderr

    (tmp_path / "token").write_text(jwt(feed.name))
    assert topic in run({}, TICKGATE_KAFKA_SASL_OAUTHBEARER_TOKEN_FILE=f"{tmp_path}/token").stdout
    extensions = {"sasl.oauthbearer.extensions": "logicalCluster=lkc-1,identityPoolId=pool-1"}
    assert topic in run({COMMAND: f"echo {jwt(feed.name)}", **extensions}).stdout
    unsigned = {"enable.sasl.oauthbearer.unsecure.jwt": "true"}
    assert topic in run({**unsigned, "sasl.oauthbearer.config": f"principal={feed.name}"}).stdout
    with token_endpoint(feed.name) as url:
        oidc = {"method": "oidc", "client.id": "id", "client.secret": "hunter2"}
        oidc = {f"sasl.oauthbearer.{name}": value for name, value in oidc.items()}
        endpoint = "sasl.oauthbearer.token.endpoint.url"
        assert topic in run({**oidc, endpoint: f"{url}/token"}).stdout
        refused = why_not({**oidc, endpoint: f"{url}/no"})
        assert f"{endpoint} gives no token" in refused
        assert "(401)" in refused

    assert "OAUTHBEARER needs a source of tokens" in why_not({})
    assert "status 3 (no credentials)" in why_not({COMMAND: "echo no credentials >&2; exit 3"})
    refused = why_not({COMMAND: "echo hunter2"})
    assert "SASL authentication error" in refused
    assert "that Kafka accepts?" in refused
    assert "hunter2" not in refused
