"""The status page of a real gateway, in Chromium."""

from tests.ops.browser import OTHER_NAME
from tests.support import trade, wait_until
from tests.support.group import owned, settle

HOSTILE_NAMES = [
    '<img src=x onerror="window.injected=1">',
    "</script><script>window.injected=1</script>",
    '"}],"x":\\\u202e' + "W" * 40,
]


def test_follows_the_gateway_and_shows_foreign_text_as_text(browser, feed, serve):
    topic = feed.create(partitions=4)
    large = feed.create("futures.tbbo", 5)
    gateway = serve("--shards", 2, "--max-partitions", 4)
    origin = f"http://{gateway.http_address}/"
    browser.open(origin)
    browser.wait_for_text("#state", "Ready")
    assert topic in browser.text("#topics")
    assert f"not serving {large}" in browser.text("#problems")
    assert browser.count(".heat i") == 4
    assert browser.count("#shards .bar") == 2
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
    wait_until(lambda: browser.count("#clients tbody tr") == len(streams), "every client")
    browser.wait_for_text("#violations", "no_key")
    browser.wait_for_text("#group", f"{topic.removeprefix('market_data.')}: 0-3")
    assert "<b>AAPL</b>" in browser.text("#clients")
    assert browser.count("main :is(img, script, b)") == 0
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


def test_shows_other_members_topics_as_theirs(browser, feed, serve):
    topics = [feed.create(name, 1) for name in ("equity.tbbo", "futures.tbbo")]
    members = [serve("--group", feed.name, ready=False) for _ in range(2)]
    settle(members, 2)
    ((ours, _),) = owned(members[0])
    (theirs,) = set(topics) - {ours}

    browser.open(f"http://{members[0].http_address}/")
    browser.wait_for_text(f"[data-topic='{theirs}']", f"Read by {members[1].address}")
    assert "Lag" not in browser.rows(f"[data-topic='{theirs}']")[0]
    assert browser.rows(f"[data-topic='{ours}']")[0]["Lag"] == "0"
    assert "1 of 2 partitions" in browser.text("#figures")

    # An anonymous viewer is not told the members.
    browser.open(f"http://{members[0].http_address.replace('127.0.0.1', OTHER_NAME)}/")
    browser.wait_for_text(f"[data-topic='{theirs}']", "Read by another member")
    assert members[1].address not in browser.text()


def test_partitions_are_reached_by_keyboard_and_the_focus_is_kept(browser, feed, serve):
    topic = feed.create(partitions=100)
    gateway = serve()
    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("#topics", "A square is a partition")

    def focus_is_on(selector):
        return browser.evaluate(f"document.activeElement.matches({selector!r})")

    def wait_for_next_offset(offset):
        feed.trades(topic, ["AAPL"], partition=99)
        last = ".details .scroller tbody tr:last-child"
        wait_until(lambda: browser.rows(last)[0]["Next offset"] == offset, "a refresh")

    for _ in "Metrics", "the shade", "the topic":
        browser.press("Tab")
    browser.press("Enter")
    assert browser.count(".details .scroller tbody tr") == 100
    wait_for_next_offset("1")
    assert focus_is_on(".opener[aria-expanded=true]")

    browser.press("Tab")
    browser.press("End")
    last = ".details .scroller tbody tr:last-child td"
    wait_until(lambda: browser.point(last), "the last partition to be in view")
    wait_for_next_offset("2")
    assert focus_is_on(".details .scroller")
    assert browser.point(last)
    assert browser.errors() == []


def test_a_phone_shows_lag_and_names_and_a_square_can_be_pressed(browser, feed, serve):
    topic = feed.create("options.snapshots_of_every_listed_contract_1s", 12)
    gateway = serve()
    _stream = gateway.subscribe(all_symbols=True, client_name="W" * 60)
    browser.open(f"http://{gateway.http_address}/", phone=True)
    browser.wait_for_text("#clients", "W" * 60)
    for title in "Topic", "Behind", "Lag", "Last record", "Client", "Late by", "Records late":
        assert browser.point(f"td[data-label='{title}']"), title
    assert browser.evaluate("document.documentElement.scrollWidth <= screen.width")

    browser.tap(f"[data-topic='{topic}'] [data-partition='11']")
    browser.wait_for_text(".picked td", "11")
    assert browser.point(".picked td[data-label='Lag']")


def test_a_panel_says_that_it_is_paused_while_its_text_is_selected(browser, feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve()
    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("#topics", topic)
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#topics bdi'))")
    gateway.wait_for(feed.trades(topic, "ABC"))
    browser.wait_for_text("#figures", "3 rows")
    assert browser.point("#paused")
    assert browser.count(".paused") == browser.count("#topics.paused") == 1
    assert browser.rows("[data-topic]")[0]["Rows"] == "0"
    assert browser.evaluate("getSelection().toString()") == topic

    browser.evaluate("getSelection().removeAllRanges()")
    wait_until(lambda: browser.rows("[data-topic]")[0]["Rows"] == "3", "the panel to go on")
    assert not browser.point("#paused")
