"""The status page says who is late, and what is wrong."""

import re
import time

from confluent_kafka.admin import NewTopic

from tests.support import DEADLINE, Feed, trade, wait_until
from tools.kafka import Cluster


def topic_row(browser, topic):
    return browser.rows(f"[data-topic='{topic}']")[0]


def is_dimmed(browser, selector):
    opacity = browser.evaluate(f"getComputedStyle(document.querySelector({selector!r})).opacity")
    return float(opacity) < 1


def test_a_client_that_stops_reading_comes_first_with_its_lateness(browser, feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve("--max-lag", "2s")
    _quiet = gateway.subscribe(symbols=["MSFT"], client_name="quiet")
    stalled = gateway.subscribe(small_window=True, symbols=["AAPL"], client_name="stalled")
    browser.open(f"http://{gateway.http_address}/")
    sent = [r for _ in range(10) for r in feed.trades(topic, ["AAPL"], each=10, padding=10_000)]

    browser.wait_for_text("#state", "1 client late")
    assert "stalled is at least" in browser.text("#problems")
    first, second = browser.rows("#clients tbody tr")
    assert first["Client"].startswith("stalled")
    assert (first["State"], second["State"]) == ("late", "live")
    assert re.fullmatch(r"≥ [\d.]+ (s|min)", first["Late by"])
    assert 0 < int(first["Records late"]) <= len(sent)
    assert "lower bound" in browser.text("#clients")

    stalled.take(len(sent))
    wait_until(lambda: browser.text("#state") == "Ready", "the client to have caught up")


def test_the_headline_and_a_background_tabs_title_say_that_it_is_behind(browser, feed, serve):
    topic = feed.create(partitions=2)
    gateway = serve("--max-lag", "1s")
    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("title", "Ready")

    producer = feed.producer({"transactional.id": feed.name})
    producer.init_transactions(DEADLINE)
    with browser.in_background():
        producer.begin_transaction()
        feed.trades(topic, ["AAPL"], producer=producer, partition=1)
        browser.wait_for_text("title", " behind")
    assert re.match(r"[\d.]+ (s|min) behind", browser.text("#state.bad"))
    assert f"behind on {topic}/1" in browser.text("#problems")
    wait_until(lambda: browser.count(".heat .behind[data-partition='1']"), "its square")

    producer.commit_transaction(DEADLINE)
    wait_until(lambda: browser.text("#state.good") == "Ready", "the gateway to catch up")


def test_each_mistake_of_a_producer_is_one_row_with_an_example(browser, feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve()
    hostile = "<img src=x onerror=alert(1)>"
    sent = feed.send_all(
        topic,
        [
            ("AAPL", trade("AAPL")),
            (hostile, "<b>not JSON</b>"),
            ("aapl", trade("AAPL")),
            (b"\xff", {"price": 1}),
        ],
    )
    gateway.wait_for(sent)
    browser.open(f"http://{gateway.http_address}/")
    for reason in "not_json", "key_mismatch", "key_variant", "key_not_utf8":
        browser.wait_for_text("#violations", reason)

    wrong_case, not_utf8, not_json = browser.rows("#violations tbody tr")
    for row, key, offset, remedy in [
        (not_json, hostile, 1, "write one object per record"),
        (wrong_case, "aapl", 2, "spell each symbol one way"),
        (not_utf8, r"\xff", 3, "UTF-8"),
    ]:
        assert row["Latest key"] == f'"{key}"'
        assert row["Partition/offset"].startswith(f"0/{offset}")
        assert remedy in row["Error and remedy"]
    assert browser.count("main :is(img, b)") == 0


def test_shows_each_topics_last_record_and_a_silent_feed(browser, feed, serve):
    topic, empty = feed.create("equity.bars_1m", 1), feed.create("futures.tbbo", 1)
    feed.trades(topic, ["AAPL"], time=time.time() - 20 * 60)
    gateway = serve()
    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("#state", "Ready, silent for 2")
    assert re.fullmatch(r"silent 2\d min", topic_row(browser, topic)["Last record"])
    assert topic_row(browser, empty)["Last record"] == "none seen"

    feed.trades(topic, ["AAPL"])
    browser.wait_for_text(f"[data-topic='{topic}']", " s ago")
    assert browser.text("#state") == "Ready"


def test_lost_audit_lines_are_a_problem(browser, feed, serve):
    feed.create(partitions=1)
    gateway = serve("--audit-log", "/dev/full")
    gateway.snapshot(all_symbols=True).all()
    browser.open(f"http://{gateway.http_address}/")
    browser.wait_for_text("#problems", "The audit log has lost")
    assert browser.text("#state.warn") == "Ready, 1 problem"


def test_a_partition_loses_its_leader_and_then_kafka_goes_down(browser, serve, tmp_path):
    with Cluster(tmp_path, size=3) as cluster:
        feed = Feed(cluster.address)
        sound, frail = feed.create("equity.tbbo", 1), feed.topic("futures.tbbo")
        new = NewTopic(frail, 2, replica_assignment=[[1], [3]])
        feed.admin.create_topics([new])[frail].result(DEADLINE)
        wait_until(lambda: feed.is_led(frail, 2), "leaders")
        gateway = serve(feed=feed)
        _stream = gateway.subscribe(topics=[sound], all_symbols=True)
        browser.open(f"http://{gateway.http_address}/")
        browser.wait_for_text("#state.good", "Ready")

        cluster.brokers[2].stop()
        browser.wait_for_text("#problems", f"cannot read {frail}/1")
        assert "without a leader" in browser.text("#problems")
        assert browser.count("#state.good") == 0
        assert "1 problem" in browser.text("title")
        assert topic_row(browser, frail)["Topic"].endswith("stalled")
        assert topic_row(browser, frail)["Behind"] == "unknown"
        wait_until(lambda: topic_row(browser, sound)["Behind"] == "0 s", "the other to be sound")
        assert not is_dimmed(browser, "#topics")

    browser.wait_for_text("#state", "Kafka is down")
    browser.wait_for_text("section:has(#topics) .age", "Kafka last answered")
    assert is_dimmed(browser, "#topics")
    assert is_dimmed(browser, "#clients")
    assert browser.rows("#clients tbody tr")[0]["State"] == "no feed"
    assert browser.errors() == []
    gateway.kill()
