"""JWTs from an issuer, and tokens that expire."""

import base64
import hmac
import json
import time
from contextlib import closing

import pytest
import tickgate

from tests.integration.test_access import Code, issue, outcome
from tests.support import assert_exactly, run_tickgate, wait_until
from tests.support.issuer import Issuer, Key

TOKENS = """version: 1
principals:
  - {name: trial, claims: {groups: staff}, expires: 2020-01-31}
  - {name: admins, claims: {realm.roles: admin, scope: read, mfa: True}, operator: true}
  - {name: research, claims: {groups: research}, symbols: [AAPL]}
"""
ALGORITHMS = ["RS256", "RS512", "PS256", "ES256", "ES384", "ES512", "EdDSA"]


def showing(gateway, token):
    gateway.token = token
    return gateway


def encoded(part):
    data = part if isinstance(part, bytes) else json.dumps(part).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


@pytest.fixture
def issuer():
    with closing(Issuer()) as issuer:
        yield issuer


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens.yaml").write_text(TOKENS)
    return tmp_path / "tokens.yaml"


def test_only_a_whole_valid_jwt_is_admitted(feed, serve, authority, tokens):
    topic = feed.create()
    with closing(Issuer(authority.issue("issuer"))) as issuer:
        issuer.keys = [Key(name, name) for name in ALGORITHMS]
        # Half of these have a leading zero in x, which this issuer drops.
        candidates = (Key("short", "ES512") for _ in range(100))
        issuer.keys.append(next(key for key in candidates if len(key.public["x"]) < 88))
        gateway = serve("--tokens", tokens, *issuer.flags, "--jwt-ca", authority.cert)
        for key in issuer.keys:
            assert outcome(showing(gateway, issuer.token(key))) == Code.OK, key.algorithm
        assert outcome(showing(gateway, issuer.token(aud=["other", "tickgate"]))) == Code.OK

        good = issuer.token()
        header, _, signature = good.split(".")
        symmetric = f"{encoded({'alg': 'HS256', 'kid': 'RS256'})}.{encoded(issuer.claims())}"
        mac = hmac.digest(issuer.keys[0].pair.as_pem(), symmetric.encode(), "sha256")
        refused = {
            issuer.token(iss=issuer.url + "/"): "issuer is not",
            issuer.token(aud="other"): "audience is not",
            issuer.token(aud=None): "audience is not",
            issuer.token(seconds=-5): "expired at",
            issuer.token(exp=None): "no expiry",
            issuer.token(exp="tomorrow"): "no expiry",
            issuer.token(nbf=int(time.time()) + 500): "not valid yet",
            issuer.token(Key("RS256")): "signature",
            f"{header}.{encoded(issuer.claims(sub='another'))}.{signature}": "signature",
            f"{encoded({'alg': 'none'})}.{encoded(issuer.claims())}.": "must be signed",
            f"{symmetric}.{encoded(mac)}": "must be signed",
            f"{encoded(b'[' * 5000)}.e30.AA": "well-formed",
            "a.b.c": "well-formed",
        }
        for token, cause in refused.items():
            stream = showing(gateway, token).open(topics=[topic], symbols=["AAPL"])
            assert (stream.end(), cause in stream.details) == (Code.UNAUTHENTICATED, True), cause
            assert token not in stream.details + gateway.log


def test_claims_choose_the_entitlements(feed, serve, issuer, tokens):
    topic = feed.create()
    issue(tokens, "desk", "--claim", "groups=desk", "--claim", "site=ny", "--symbols", "MSFT")
    gateway = serve("--tokens", tokens, *issuer.flags)
    admin = {"realm": {"roles": ["admin"]}, "scope": "openid read", "mfa": True}

    def symbols(**claims):
        stream = showing(gateway, issuer.token(**claims)).snapshot(topics=[topic], all_symbols=True)
        return sorted(u.symbol for u in stream.updates) if stream.end() == Code.OK else stream.code

    showing(gateway, issuer.token(**admin)).wait_for(feed.trades(topic, ["AAPL", "MSFT"]))
    assert symbols() == symbols(groups="research") == ["AAPL"]
    assert symbols(**admin) == ["AAPL", "MSFT"]  # The first entry that fits.
    assert symbols(**admin | {"mfa": False}) == ["AAPL"]
    assert symbols(groups=["desk"], site="ny") == ["MSFT"]
    assert symbols(groups=["desk"]) == symbols(groups="research-2") == Code.PERMISSION_DENIED

    streams = []
    for subject in "one", "two":
        streams.append(showing(gateway, issuer.token(sub=subject)).subscribe(symbols=["AAPL"]))
    status = gateway.status()
    assert [(s.principal, s.subject) for s in status.streams] == [("research", "two")]


def test_keys_rotate_and_outlast_the_issuer(feed, serve, issuer, tokens):
    topic = feed.create()
    gateway = serve("--tokens", tokens, *issuer.flags)
    old = issuer.token()
    stream = showing(gateway, old).subscribe(topics=[topic], symbols=["AAPL"])

    issuer.keys = [Key("second")]
    new = issuer.token()
    wait_until(lambda: outcome(showing(gateway, new)) == Code.OK, "the new key")
    assert stream.end() == outcome(showing(gateway, old)) == Code.UNAUTHENTICATED

    stranger = Key("", "ES256")
    before, began = issuer.requests, time.monotonic()
    for number in range(100):
        stranger.kid = f"invented-{number}"
        assert outcome(showing(gateway, issuer.token(stranger))) != Code.OK
    fetches = (issuer.requests - before) / 2
    assert fetches <= 3 + (time.monotonic() - began) / 3

    issuer.down = True
    unknown = issuer.token(stranger)
    wait_until(lambda: outcome(showing(gateway, unknown)) == Code.UNAVAILABLE, "a failed fetch")
    wait_until(lambda: gateway.metric("tickgate_jwt_key_failures_total"), "it to be counted")
    assert outcome(showing(gateway, new)) == Code.OK


def test_it_starts_while_the_issuer_is_down(serve, issuer, tokens):
    issuer.down = True
    gateway = serve("--tokens", tokens, *issuer.flags)
    assert outcome(showing(gateway, issuer.token())) == Code.UNAVAILABLE
    assert "HTTP status 503" in gateway.log
    issuer.down = False
    wait_until(lambda: outcome(gateway) == Code.OK, "the keys")


def test_keys_come_from_a_file(serve, issuer, tokens, tmp_path):
    keys = tmp_path / "keys.json"
    keys.write_text(issuer.jwks, encoding="utf-16")
    gateway = serve("--tokens", tokens, *issuer.flags, "--jwt-keys", keys)
    assert outcome(showing(gateway, issuer.token())) == Code.OK
    keys.write_text("{")
    wait_until(lambda: "JSON Web Key Set" in gateway.log, "the error")
    assert outcome(gateway) == Code.OK
    issuer.keys = [Key("second", "ES256")]
    keys.write_text(issuer.jwks)
    wait_until(lambda: outcome(showing(gateway, issuer.token())) == Code.OK, "the new key")
    keys.write_text('{"keys": []}')
    wait_until(lambda: outcome(gateway) != Code.OK, "the last key to be withdrawn")
    assert issuer.requests == 0


@pytest.mark.filterwarnings(
    "ignore::tickgate.StaleWarning", "ignore::tickgate.UnknownSymbolWarning"
)
def test_a_stream_ends_at_expiry_and_our_client_goes_on(feed, serve, issuer, tokens):
    topic = feed.create()
    gateway = serve("--tokens", tokens, *issuer.flags)
    with (
        tickgate.connect(gateway.address, token=lambda: issuer.token(seconds=4)) as md,
        md.subscribe(topic, "AAPL") as ours,
    ):
        static = issue(tokens, "visitor", "--expires", "10s")
        wait_until(lambda: outcome(showing(gateway, static)) == Code.OK, "the token to work")
        streams = [
            showing(gateway, token).subscribe(topics=[topic], symbols=["AAPL"])
            for token in (static, issuer.token(seconds=6))
        ]
        sent = feed.trades(topic, ["AAPL"])
        for stream in streams:
            assert stream.end() == Code.UNAUTHENTICATED
            assert "expired at" in stream.details
        sent += feed.trades(topic, ["AAPL"])
        assert_exactly([next(ours) for _ in sent], sent)
    assert outcome(showing(gateway, static)) == Code.UNAUTHENTICATED
    wait_until(  # A stream is counted only after its status has been sent.
        lambda: gateway.metric("tickgate_streams_closed_total", reason="expired") >= 3,
        "the expired streams to be counted",
    )
    assert gateway.metric("tickgate_streams_closed_total", reason="revoked") == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--jwt-issuer https://127.0.0.1:1", "go together"),
        ("--jwt-keys keys.json", "need --jwt-issuer"),
        ("--jwt-issuer https://127.0.0.1:1 --jwt-audience a", "needs --tokens"),
        ("--jwt-issuer sso --jwt-audience a --tokens t", "https URL"),
    ],
)
def test_half_a_set_up_is_refused(brokers, flags, cause):
    run = run_tickgate("serve", "--brokers", brokers, *flags.split())
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
