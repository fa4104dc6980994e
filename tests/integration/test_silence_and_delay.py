"""What the status says of a feed that has stopped, and of a client that has."""

import re
import time

import pytest

from tests.support import run_tickgate, wait_until

LAST = "tickgate_last_record_timestamp_seconds"


def test_the_last_record_is_timed_by_its_arrival(feed, serve, tmp_path):
    old, empty, live = (feed.create(f"signals.{name}", 1) for name in ("old", "empty", "live"))
    then = int(time.time()) - 600
    before = feed.send(old, "AAPL", {"score": 1}, time=then)
    gateway = serve("--state-dir", tmp_path)
    gateway.wait_for([before])
    assert gateway.metric(LAST, topic=old) == pytest.approx(then, abs=0.01)
    assert gateway.metric(LAST, topic=empty) is None

    for error in -3600, 1800:  # Neither a back-dated feed nor a fast clock misleads it.
        stamp = time.time() + error
        gateway.wait_for([feed.send(live, "AAPL", {"score": 1}, time=stamp)])
        assert then + 540 < gateway.metric(LAST, topic=live) <= time.time()

    for _ in range(10):  # Each asks through a Kafka client that is still connecting.
        gateway.restart()
        assert gateway.metric(LAST, topic=old) == pytest.approx(then, abs=0.01)
    report = run_tickgate("status", "--gateway", gateway.address).stdout
    assert re.search(rf"{old} +1\dm(\d+s)? ago\n", report)


def test_a_client_that_stops_reading_comes_first_with_its_delay(feed, serve):
    topic = feed.create("signals.wide", 1)
    gateway = serve()
    quiet = gateway.subscribe(topics=[topic], symbols=["MSFT"], client_name="quiet")
    stalled = gateway.subscribe(
        topics=[topic], symbols=["AAPL"], client_name="stalled", small_window=True
    )

    def streams():
        return gateway.status().streams

    began = time.time()
    sent = feed.send_all(topic, [("AAPL", {"pad": "x" * 20_000})] * 100)
    wait_until(lambda: streams()[0].late_seconds > 2, "it to be late")
    sent += feed.send_all(topic, [("AAPL", {"n": 1})] * 7)
    gateway.wait_for(sent)
    worst, other = streams()
    assert (worst.client_name, other.late_records, quiet.updates) == ("stalled", 0, [])
    assert 2 < worst.late_seconds <= time.time() - began
    assert 7 <= worst.late_records < len(sent)
    assert gateway.metric("tickgate_stream_late_seconds") >= worst.late_seconds

    stalled.take(len(sent))
    wait_until(lambda: all(s.late_seconds < 1 for s in streams()), "it to be current")
