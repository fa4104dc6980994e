"""Signing in to the status page, and what each viewer is shown."""

import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.clients.nginx import Nginx
from tests.ops.browser import OTHER_NAME
from tests.support import run_tickgate, wait_until
from tests.support.data import ROOT
from tests.support.issuer import Issuer


@pytest.fixture
def tokens(tmp_path):
    return tmp_path / "tokens"


@pytest.fixture
def token(tokens):
    """token(name, *flags) adds one to the file `tokens`, and returns it."""

    def add(name, *flags):
        made = run_tickgate("token", "--tokens", tokens, "--name", name, *flags)
        assert made.returncode == 0, made.stderr
        return made.stdout.strip()

    return add


def test_a_bad_records_key_is_not_for_anonymous_viewers(feed, serve, tokens, token):
    topic = feed.create(partitions=1)
    operator = token("operator", "--operator")
    gateway = serve("--tokens", tokens)
    gateway.token = operator
    feed.send(topic, "SECRET", b"not json")
    wait_until(lambda: "SECRET" in str(gateway.status()), "the example")
    code, body = gateway.get("/status.json")
    assert (code, topic in body, "SECRET" in body) == (200, True, False)


def test_shows_names_only_to_those_allowed(browser, feed, serve, tokens, token):
    topic = feed.create(partitions=1)
    operator, desk = token("operator", "--operator"), token("desk", "--symbol", "MSFT")
    gateway = serve("--tokens", tokens)
    gateway.token = operator
    streams = [gateway.subscribe(symbols=["NVDA"], client_name="arbitrage")]
    gateway.token = desk
    streams.append(gateway.subscribe(symbols=["MSFT"], client_name="hedger"))

    def shown():
        page = browser.evaluate("document.documentElement.outerHTML")
        return {word for word in ("arbitrage", "NVDA", "hedger", "MSFT") if word in page}

    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("#topics", topic)
    assert shown() == set()

    browser.submit("#token", "not-a-token")
    browser.wait_for_text("#problems", "refused")
    assert shown() == set()

    browser.submit("#token", desk)
    browser.wait_for_text("#clients", "hedger")
    assert shown() == {"hedger", "MSFT"}

    browser.evaluate("document.getElementById('sign-out').click()")
    browser.wait_for_text("#clients", "Sign in")
    assert shown() == set()

    browser.submit("#token", operator)
    browser.wait_for_text("#clients", "arbitrage")
    assert shown() == {"arbitrage", "NVDA", "hedger", "MSFT"}
    assert not any(operator in url for url in browser.requests())

    # To the browser this is another machine, over plain HTTP.
    browser.open(f"http://{gateway.http_address.replace('127.0.0.1', OTHER_NAME)}/")
    browser.wait_for_text("#topics", topic)
    assert browser.evaluate("document.getElementById('token').disabled")


def test_a_jwt_signs_in_until_it_is_refused(browser, feed, serve, tokens):
    topic = feed.create(partitions=1)
    entry = "version: 1\nprincipals:\n  - {name: desk, claims: {groups: %s}}\n"
    tokens.write_text(entry % "research")
    with closing(Issuer()) as issuer:
        gateway = serve("--tokens", tokens, *issuer.flags)
        gateway.token = issuer.token(sub="<b>ann</b>")
        _stream = gateway.subscribe(all_symbols=True, client_name="hedger")
        browser.open(f"http://{gateway.http_address}/")
        browser.wait_for_text("#topics", topic)
        browser.submit("#token", gateway.token)
        browser.wait_for_text("#clients", "desk (<b>ann</b>)")

        tokens.write_text(entry % "sales")
        browser.wait_for_text("#problems", "refused")
        assert "Sign in" in browser.text("#clients")
        assert browser.evaluate("document.activeElement.id") == "token"


def documented_proxy(directory, gateway, identity):
    """nginx with the lines that the docs give, on this test's ports and certificate."""
    page = (ROOT / "docs/status-page.md").read_text()
    config = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
    # Nginx puts its own address in place of port 50050, and the gateway's in place of 50051.
    for theirs, ours in {
        "listen 443": "listen 127.0.0.1:50050",
        "127.0.0.1:9464": "127.0.0.1:50051",
        "/etc/nginx/status.crt": identity.cert,
        "/etc/nginx/status.key": identity.key,
    }.items():
        assert theirs in config
        config = config.replace(theirs, str(ours))
    return Nginx(directory, [SimpleNamespace(address=gateway.http_address)], config)


def test_signs_in_through_a_tls_proxy(browser, feed, serve, tokens, token, authority, tmp_path):
    topic = feed.create(partitions=1)
    operator = token("operator", "--operator")
    gateway = serve("--tokens", tokens)
    gateway.token = operator
    _stream = gateway.subscribe(symbols=["NVDA"], client_name="arbitrage")
    # The browser does not know the test's authority.
    browser.call("Security.setIgnoreCertificateErrors", ignore=True)

    with documented_proxy(tmp_path, gateway, authority.issue("page", f"DNS:{OTHER_NAME}")) as proxy:
        origin = f"https://{proxy.address.replace('127.0.0.1', OTHER_NAME)}/tickgate/"
        browser.open(origin)
        browser.wait_for_text("#topics", topic)
        assert "arbitrage" not in browser.text()

        browser.submit("#token", operator)
        browser.wait_for_text("#clients", "arbitrage")
        assert browser.evaluate("document.activeElement.id") == "sign-out"
        assert browser.errors() == []
        assert all(url.startswith(origin) and operator not in url for url in browser.requests())

        browser.press("Enter")
        browser.wait_for_text("#clients", "Sign in")
        browser.submit("#token", "x" * 20_000)
        browser.wait_for_text("#problems", "too long")
        browser.submit("#token", operator)
        browser.wait_for_text("#clients", "arbitrage")

        gateway.close()
        browser.wait_for_text("#problems", "HTTP 502")
        browser.wait_for_text(".age", " old")
        browser.press("Enter")
        wait_until(lambda: "arbitrage" not in browser.text(), "signing out to clear the page")
