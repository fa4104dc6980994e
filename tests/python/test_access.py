"""Tokens, TLS and mutual TLS."""

import pytest
import tickgate

from tests.python.helpers import take
from tests.support import assert_exactly, run_tickgate


def test_a_token_over_mutual_tls(feed, serve, authority, tmp_path, monkeypatch):
    def token(*flags):
        done = run_tickgate("token", "--tokens", tmp_path / "tokens.yaml", *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    topic = feed.create()
    feed.trades(topic, ["AAPL", "MSFT", "SPY"])
    secret = token("--name", "desk", "--symbols", "AAPL,MSFT", "--max-streams", 1)
    token("--name", "another")
    server, client = authority.issue("gateway", "DNS:gateway.test"), authority.issue("desk")
    gateway = serve(
        *("--tls-cert", server.cert, "--tls-key", server.key, "--tls-client-ca", server.ca),
        *("--tokens", tmp_path / "tokens.yaml"),
    )
    tls = tickgate.Tls(server.ca, client.cert, client.key.read_bytes(), "gateway.test")

    without_certificate = tickgate.Tls(server.ca, server_name="gateway.test")
    for_another_name = tickgate.Tls(server.ca, client.cert, client.key)
    for wrong in None, True, without_certificate, for_another_name:
        with pytest.raises(tickgate.UnavailableError, match="TLS"):
            tickgate.connect(gateway.address, token=secret, tls=wrong, timeout=0.2).topics()
    with pytest.raises(tickgate.AuthenticationError):
        tickgate.connect(gateway.address, token="wrong", tls=tls).subscribe(topic, "AAPL")

    monkeypatch.setenv("TICKGATE_TOKEN", secret)
    with tickgate.connect(gateway.address, tls=tls) as md:
        assert md.snapshot(topic, all_symbols=True)["symbol"].tolist() == ["AAPL", "MSFT"]
        stream = md.subscribe(topic, "AAPL")
        with pytest.raises(tickgate.LimitError):
            md.subscribe(topic, "MSFT")
        # The new call must not be refused for the sake of the one that it replaces.
        stream.add("MSFT")
        with pytest.raises(tickgate.PermissionDeniedError, match="SPY"):
            stream.add("SPY")
        sent = feed.trades(topic, ["SPY", "AAPL", "MSFT"])
        assert_exactly(take(stream, 2), sent[1:])
        token("--name", "desk", "--revoke")
        with pytest.raises(tickgate.AuthenticationError):
            take(stream, 1)


def test_tls_with_only_the_path_of_an_authority(feed, serve, authority, tmp_path):
    topic, server = feed.create(), authority.issue("gateway")
    gateway = serve("--tls-cert", server.cert, "--tls-key", server.key)
    with tickgate.connect(gateway.address, tls=str(server.ca)) as md:
        assert md.topics() == [topic]
    with pytest.raises(tickgate.InvalidArgumentError, match=r"absent\.pem"):
        tickgate.connect(gateway.address, tls=tmp_path / "absent.pem")
