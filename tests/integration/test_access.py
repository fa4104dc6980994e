"""Who may call a gateway, and what they may have."""

import json
import shutil
import time

import grpc
import pytest
from google.protobuf.timestamp_pb2 import Timestamp
from tickgate.v1 import market_data_pb2 as pb

from tests.support import (
    DEADLINE,
    Authority,
    Feed,
    assert_exactly,
    assert_rows,
    run_tickgate,
    wait_until,
)
from tests.support.group import settle

Code = grpc.StatusCode
PUBLIC = "/tickgate.v1.MarketData/"
RELAY = "/tickgate.internal.v1.Relay/"
SYMBOLS = ["AAPL", "AMD", "MSFT", "TSLA"]


def issue(tokens, name, *entitlements):
    made = run_tickgate("token", "--tokens", tokens, "--name", name, *entitlements)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


def tls_flags(identity):
    return "--tls-cert", identity.cert, "--tls-key", identity.key


def trusting(ca, identity=None):
    own = (identity.key.read_bytes(), identity.cert.read_bytes()) if identity else ()
    return grpc.ssl_channel_credentials(ca.read_bytes(), *own)


def outcome(gateway, method=PUBLIC + "ListTopics", request=b""):
    """The status of a call on a new connection, as far as its first response."""
    with gateway.channel() as channel:
        call = channel.unary_stream(method)(request, timeout=DEADLINE, metadata=gateway.metadata)
        try:
            next(call)
        except grpc.RpcError as error:
            return error.code()
        finally:
            call.cancel()
        return Code.OK


def field(number, data):
    """One short field of a message, for the internal service, which has no Python stubs."""
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def requests_for(topic):
    selection = {"topics": [topic], "all_symbols": True}
    subscribe = pb.SubscribeRequest(**selection).SerializeToString()
    partition = f"{topic}/0".encode()
    return {
        PUBLIC + "Subscribe": subscribe,
        PUBLIC + "GetSnapshot": pb.GetSnapshotRequest(**selection).SerializeToString(),
        PUBLIC + "ListSymbols": pb.ListSymbolsRequest(topic=topic).SerializeToString(),
        PUBLIC + "ListTopics": b"",
        PUBLIC + "GetStatus": b"",
        RELAY + "Subscribe": field(1, subscribe) + field(2, partition),
        RELAY + "FindSymbols": field(1, partition) + field(3, b"") + bytes([6 << 3, 10]),
    }


class Site:
    """A gateway with TLS and tokens, an open topic and a private one."""

    def __init__(self, feed, serve, authority, directory):
        self.feed = feed
        self.open = feed.create("equity.tbbo", 2)
        self.private = feed.create("signals.private_alpha", 1)
        self.began = Timestamp(seconds=int(time.time()) - 1)
        self.sent = feed.trades(self.open, SYMBOLS) + feed.trades(self.private, ["AAPL", "HIDDEN"])
        self.file = directory / "tokens.yaml"
        self.tokens = {
            "desk": issue(
                self.file, "desk", "--topics", self.open, "--symbols", "MSFT", "--prefix", "A"
            ),
            "operator": issue(self.file, "operator", "--operator"),
            "member": issue(self.file, "member", "--member"),
            "wrong": "tg_" + "x" * 43,
            "nobody": None,
        }
        self.gateway = serve("--tokens", self.file, *tls_flags(authority.issue("gateway")))
        self.gateway.credentials = trusting(authority.cert)
        self.calling_as("operator").wait_for(self.sent)

    def calling_as(self, name):
        self.gateway.token = self.tokens[name]
        return self.gateway

    def admit(self, name, *entitlements):
        self.tokens[name] = issue(self.file, name, *entitlements)
        wait_until(lambda: outcome(self.calling_as(name)) == Code.OK, "the new token to work")
        return self.gateway

    def of_desk(self, records):
        return [r for r in records if r.topic == self.open and r.key != "TSLA"]


@pytest.fixture(scope="module")
def site(module_feed, module_serve, authority, tmp_path_factory):
    return Site(module_feed, module_serve, authority, tmp_path_factory.mktemp("site"))


def test_every_rpc_refuses_no_token_a_wrong_one_and_an_unentitled_one(site):
    requests = requests_for(site.private)
    methods = pb.DESCRIPTOR.services_by_name["MarketData"].methods_by_name
    # No token here may publish: test_publish_rpc.py has those refusals.
    assert {PUBLIC + method for method in methods} <= {*requests, PUBLIC + "Publish"}

    def outcomes(name):
        gateway = site.calling_as(name)
        return {method: outcome(gateway, method, body) for method, body in requests.items()}

    assert outcomes("member") == dict.fromkeys(requests, Code.OK)
    assert outcomes("nobody") == dict.fromkeys(requests, Code.UNAUTHENTICATED)
    assert outcomes("wrong") == dict.fromkeys(requests, Code.UNAUTHENTICATED)
    # These two name no topic, and answer with what the caller may see.
    filtered = dict.fromkeys([PUBLIC + "ListTopics", PUBLIC + "GetStatus"], Code.OK)
    assert outcomes("desk") == dict.fromkeys(requests, Code.PERMISSION_DENIED) | filtered
    refused = {method for method, code in outcomes("operator").items() if code != Code.OK}
    assert refused == {RELAY + "Subscribe", RELAY + "FindSymbols"}


def test_health_needs_no_token(site):
    assert outcome(site.calling_as("nobody"), "/grpc.health.v1.Health/Check") == Code.OK


def test_entitlements_hold_for_live_replay_and_snapshot(site):
    gateway = site.calling_as("desk")
    live = gateway.subscribe(all_symbols=True)
    fresh = site.feed.trades(site.private, ["AAPL"]) + site.feed.trades(site.open, SYMBOLS[::-1])
    site.sent += fresh
    site.calling_as("operator").wait_for(fresh)
    site.calling_as("desk")
    assert_exactly(live.take(3), site.of_desk(fresh))
    assert_rows(gateway.snapshot(all_symbols=True).all(), site.of_desk(fresh))

    # A cursor that names a private partition gives no way in.
    cursor = pb.Cursor(all_topics=True, as_of_ns=1)
    cursor.positions[f"{site.private}/0"].next_offset = 0
    now = Timestamp()
    now.GetCurrentTime()
    for start in {}, {"resume": cursor}:
        replay = gateway.open(all_symbols=True, start_time=site.began, end_time=now, **start)
        assert_exactly(replay.all(), site.of_desk(site.sent))
    assert "private_alpha" not in str(live.responses)
    live.close()

    for denied in {"symbols": ["AAPL", "TSLA"]}, {"symbol_prefixes": ["T"]}:
        for call in gateway.open(**denied), gateway.snapshot(**denied):
            assert call.end() == Code.PERMISSION_DENIED
            assert "desk" in call.details


def test_entitlements_hold_for_listings_and_suggestions(site):
    gateway = site.admit("narrow", "--topics", site.open, "--symbols", "AAPL,aapl,tsla,hidden")
    topics = gateway.stub.ListTopics(pb.ListTopicsRequest(), metadata=gateway.metadata).topics
    assert [topic.name for topic in topics] == [site.open]
    for request in pb.ListSymbolsRequest(), pb.ListSymbolsRequest(topic=site.open, page_size=1):
        page = gateway.stub.ListSymbols(request, metadata=gateway.metadata)
        assert [(info.symbol, info.rows) for info in page.symbols] == [("AAPL", 1)]
        assert "AMD" not in page.next_page_token

    stream = gateway.subscribe(symbols=["aapl", "tsla", "hidden"])
    stream.notice("UNKNOWN_SYMBOL", 3)
    suggested = {n.symbol: list(n.suggestions) for n in stream.notices("UNKNOWN_SYMBOL")}
    assert suggested == {"aapl": ["AAPL"], "tsla": [], "hidden": []}
    stream.close()

    # Nor does an error tell a private topic from one that does not exist.
    missing, private = (
        gateway.open(topics=[topic], symbols=["AAPL"])
        for topic in (site.private[:-1], site.private)
    )
    assert missing.end() == private.end()
    assert site.private not in missing.details


def test_only_an_operator_sees_other_clients(site):
    rival = site.calling_as("member").subscribe(symbols=["HIDDEN"], client_name="rival")
    own = site.calling_as("desk").subscribe(symbols=["AAPL"], client_name="own")
    seen = str(site.calling_as("desk").status())
    assert 'client_name: "own"' in seen
    for secret in "rival", "HIDDEN", "private_alpha":
        assert secret not in seen
    streams = site.calling_as("operator").status().streams
    assert {("rival", "member"), ("own", "desk")} <= {(s.client_name, s.principal) for s in streams}
    rival.close()
    own.close()


def test_revoking_ends_that_tokens_streams_only(site):
    revoked = site.admit("leaver").subscribe(symbols=["IBM"])
    kept = site.calling_as("operator").subscribe(symbols=["IBM"])
    issue(site.file, "leaver", "--revoke")
    assert revoked.end() == Code.UNAUTHENTICATED
    assert outcome(site.calling_as("leaver")) == Code.UNAUTHENTICATED
    sent = site.feed.trades(site.private, ["IBM"])
    assert_exactly(kept.take(1), sent)
    kept.close()


def test_narrowing_an_entry_ends_the_streams_that_exceed_it(site):
    gateway = site.admit("shrinking", "--symbols", "AAPL,WITHDRAWN")
    streams = gateway.subscribe(symbols=["WITHDRAWN"]), gateway.subscribe(all_symbols=True)
    site.file.write_text(site.file.read_text().replace(', "WITHDRAWN"', ""))
    assert [stream.end() for stream in streams] == [Code.PERMISSION_DENIED] * 2
    gateway.subscribe(all_symbols=True, resume=streams[1].cursor).close()


def test_a_broken_tokens_file_changes_nothing(site):
    good = site.file.read_text()
    site.file.write_text(good + "  - {name: half")
    wait_until(lambda: "stay in force" in site.gateway.log, "the error to be logged")
    assert outcome(site.calling_as("desk")) == Code.OK
    assert outcome(site.calling_as("nobody")) == Code.UNAUTHENTICATED
    site.file.write_text(good)


def test_a_quota_counts_open_streams(site):
    gateway = site.admit("small", "--max-streams", 1)
    first = gateway.subscribe(symbols=["AAPL"])
    second = gateway.open(symbols=["AAPL"])
    assert second.end() == Code.RESOURCE_EXHAUSTED
    request = pb.SubscribeRequest(symbols=["AAPL"]).SerializeToString()
    assert outcome(site.calling_as("desk"), PUBLIC + "Subscribe", request) == Code.OK
    first.close()
    site.calling_as("small")
    wait_until(lambda: outcome(gateway, PUBLIC + "Subscribe", request) == Code.OK, "room again")


def test_commands_take_tls_and_a_token_and_no_token_is_kept(site, authority, tmp_path):
    (tmp_path / "token").write_text(site.tokens["desk"] + "\r\n")
    symbols = "symbols", site.open, "--json", "--gateway", site.gateway.address
    trust = "--tls-ca", authority.cert
    for done in (
        run_tickgate(*symbols, *trust, "--token-file", tmp_path / "token"),
        run_tickgate(*symbols, *trust, env={"TICKGATE_TOKEN": site.tokens["desk"]}),
    ):
        assert [json.loads(line)["symbol"] for line in done.stdout.splitlines()] == SYMBOLS[:3]
    for flags, remedy in (trust, "TICKGATE_TOKEN"), ((), "--tls"), (("--tls",), "--tls-ca"):
        done = run_tickgate(*symbols, *flags)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert remedy in done.stderr

    outcome(site.calling_as("wrong"))
    gateway = site.calling_as("operator")
    shown = [site.file.read_text(), gateway.log, str(gateway.status()), gateway.get("/metrics")[1]]
    assert not [t for t in site.tokens.values() if t and any(t in text for text in shown)]


def test_mutual_tls_and_certificate_reload(serve, authority, tmp_path):
    first = Authority(tmp_path / "first").issue("gateway")
    gateway = serve(*tls_flags(first), "--tls-client-ca", authority.cert)
    client = authority.issue("notebook")
    stranger = Authority(tmp_path / "other").issue("notebook")
    for credentials in None, trusting(first.ca), trusting(first.ca, stranger):
        gateway.credentials = credentials
        assert outcome(gateway) == Code.UNAVAILABLE
    gateway.credentials = trusting(first.ca, client)
    stream = gateway.subscribe(all_symbols=True)
    assert [s.principal for s in gateway.status().streams] == ["notebook"]
    flags = "--gateway", gateway.address, "--tls-ca", first.ca, *tls_flags(client)
    assert run_tickgate("status", "--json", *flags).returncode == 0

    second = Authority(tmp_path / "second").issue("gateway")
    shutil.copy(second.key, first.key)
    shutil.copy(second.cert, first.cert)
    gateway.credentials = trusting(second.ca, client)
    wait_until(lambda: outcome(gateway) == Code.OK, "the new certificate")
    assert len(gateway.status().streams) == 1
    stream.close()


@pytest.mark.parametrize("flag", ["--listen", "--http-listen"])
def test_beyond_loopback_is_refused_without_tls_and_authentication(flag, brokers, site, authority):
    # No host has this address, so nothing could be bound even if the guard failed.
    serve = "serve", "--brokers", brokers, flag, "192.0.2.1:0"
    for half in (), tls_flags(authority.issue("half")), ("--tokens", site.file):
        done = run_tickgate(*serve, *half)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert f"{flag} 192.0.2.1:0 is beyond loopback" in done.stderr
        assert "--insecure" in done.stderr


def test_bad_access_files_are_one_line(brokers, site, authority, tmp_path):
    one, other = authority.issue("one"), authority.issue("other")
    cases = {
        "is not the key of": ("--tls-cert", one.cert, "--tls-key", other.key),
        "holds no PEM certificate": ("--tls-cert", one.key, "--tls-key", one.key),
        "go together": ("--tls-cert", one.cert),
        "No such file": ("--tokens", tmp_path / "absent"),
        "--peer-token-file": ("--tokens", site.file, "--group", "g"),
    }
    ports = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"
    for cause, flags in cases.items():
        done = run_tickgate("serve", "--brokers", brokers, *ports, *flags)
        assert done.returncode > 0
        assert done.stderr.count("\n") == 1, done.stderr
        assert cause in done.stderr


def test_kafka_with_scram_over_tls_and_no_secret_shown(sasl_kafka, serve, tmp_path):
    settings = sasl_kafka.sasl.client_settings()
    password = settings.pop("sasl.password")
    (tmp_path / "password").write_text(password + "\n")
    config = tmp_path / "gateway.yaml"
    config.write_text(json.dumps({"brokers": sasl_kafka.sasl_address, "kafka": settings}))
    flags = "--brokers", sasl_kafka.sasl_address, "--config", config, "--log-level", "debug"

    feed = Feed(sasl_kafka.address)
    topic = feed.create()
    secret = {"TICKGATE_KAFKA_SASL_PASSWORD_FILE": str(tmp_path / "password")}
    gateway = serve(*flags, "-X", "debug=conf,security", feed=feed, env=secret)
    stream = gateway.subscribe(symbols=["AAPL"])
    sent = feed.trades(topic, ["AAPL"], each=3)
    assert_exactly(stream.take(3), sent)
    for text in gateway.log, gateway.get("/metrics")[1], gateway.get("/")[1], str(gateway.status()):
        assert password not in text

    wrong = {"TICKGATE_KAFKA_SASL_PASSWORD": "not-the-password"}
    ports = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"
    done = run_tickgate("serve", "--config", config, "--connect-timeout", "3s", *ports, env=wrong)
    assert done.returncode == 1
    assert "authentication" in done.stderr.splitlines()[-1].lower()
    assert "not-the-password" not in done.stderr


@pytest.mark.parametrize("proof", ["token", "certificate"])
def test_members_authenticate_to_one_another(proof, feed, serve, authority, tmp_path):
    topic = feed.create(partitions=2)
    tokens = tmp_path / "tokens.yaml"
    flags = ["--group", feed.name, "--tokens", tokens, *tls_flags(authority.issue("member"))]
    # Relayed, all_symbols becomes the list of the desk's symbols, which is longer than this.
    flags += ["--max-symbols-per-request", 1]
    desk = ("--symbols", "AAPL,MSFT")
    if proof == "token":
        (tmp_path / "peer").write_text(issue(tokens, "members", "--member"))
        flags += ["--peer-token-file", tmp_path / "peer", "--peer-ca", authority.cert]
        token, identity = issue(tokens, "desk", *desk), None
    else:
        issue(tokens, "members", "--certificate", "member", "--member")
        issue(tokens, "desk", "--certificate", "desk", *desk)
        flags += ["--tls-client-ca", authority.cert]
        token, identity = None, authority.issue("desk")
    members = [serve(*flags, "--state-dir", tmp_path / name, ready=False) for name in "ab"]
    for member in members:
        member.credentials, member.token = trusting(authority.cert, identity), token
    settle(members, 2)

    stream = members[0].subscribe(all_symbols=True)
    sent = [r for p in (0, 1) for r in feed.trades(topic, ["TSLA", "AAPL"], partition=p)]
    assert_exactly(stream.take(2), [record for record in sent if record.key == "AAPL"])
    page = members[0].stub.ListSymbols(pb.ListSymbolsRequest(), metadata=members[0].metadata)
    assert [info.symbol for info in page.symbols] == ["AAPL"]
