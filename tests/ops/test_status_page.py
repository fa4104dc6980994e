"""The status page of a real gateway, in Chromium."""

from contextlib import closing

import pytest

from tests.ops.browser import OTHER_NAME, Browser
from tests.support import run_tickgate, trade, wait_until

HOSTILE_NAMES = [
    '<img src=x onerror="window.injected=1">',
    "</script><script>window.injected=1</script>",
    '"}],"x":\\\u202e' + "W" * 40,
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("chromium"))) as browser:
        yield browser


def count(browser, selector):
    return browser.evaluate(f"document.querySelectorAll({selector!r}).length")


def test_follows_the_gateway_and_shows_foreign_text_as_text(browser, feed, serve):
    topic = feed.create(partitions=4)
    large = feed.create("futures.tbbo", 5)
    gateway = serve("--shards", 2, "--max-partitions", 4)
    origin = f"http://{gateway.http_address}/"
    browser.open(origin)
    browser.wait_for_text("#state", "Ready")
    assert topic in browser.text("#topics")
    assert f"not serving {large}" in browser.text("#problems")
    assert count(browser, ".heat i") == 4
    assert count(browser, "#shards .bar") == 2
    assert "No streams" in browser.text("#clients")
    assert "Off" in browser.text("#cache")

    streams = [
        gateway.subscribe(topics=[topic], symbols=["<b>AAPL</b>"], client_name=name)
        for name in HOSTILE_NAMES
    ]
    feed.send(topic, None, trade("AAPL"))
    feed.trades(topic, ["<b>AAPL</b>"], each=50, partition=2)
    for name in HOSTILE_NAMES[:2]:
        browser.wait_for_text("#clients", name)
    wait_until(lambda: count(browser, "#clients tbody tr") == len(streams), "every client")
    browser.wait_for_text("#violations", "no_key")
    browser.wait_for_text("#group", f"{topic.removeprefix('market_data.')}: 0-3")
    assert "<b>AAPL</b>" in browser.text("#clients")
    assert count(browser, "main :is(img, script, b)") == 0
    assert browser.evaluate("window.injected") is None

    browser.evaluate("shade.value = 'rows'; shade.dispatchEvent(new Event('change'))")
    shades = "[...document.querySelectorAll('.heat i')].map(i => i.style.cssText)"
    wait_until(lambda: browser.evaluate(shades)[2] == "--level: 1;", "the busy partition's shade")
    assert browser.evaluate(shades).count("--level: 0;") == 3
    assert browser.errors() == []
    assert all(url.startswith(origin) for url in browser.requests())

    gateway.close()
    browser.wait_for_text("#state", "Unreachable")
    assert "These figures are from" in browser.text("#problems")


def test_shows_the_history_cache(browser, feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    feed.create("signals.marks", 1, {"cleanup.policy": "compact"})
    feed.trades(topic, ["AAPL"], each=3)
    gateway = serve("--state-dir", tmp_path / "state", "--history-bytes", "8MiB")
    browser.open(f"http://{gateway.http_address}/")
    for text in "of 8 MiB", "Not cached: it is compacted", " ago":
        browser.wait_for_text("#cache", text)
    assert "NaN" not in browser.text("#cache")


def test_shows_names_only_to_those_allowed(browser, feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    tokens = tmp_path / "tokens"

    def token(name, *flags):
        made = run_tickgate("token", "--tokens", tokens, "--name", name, *flags)
        assert made.returncode == 0, made.stderr
        return made.stdout.strip()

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
