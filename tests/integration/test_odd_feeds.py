"""What a gateway says of feeds that break its rules. tests/market has the payloads themselves."""

import json
import time

from tests.support import run_tickgate, trade

LONG_AGO = {"seconds": 1_000_000_000}


def findings(feed, *args):
    flags = "--brokers", feed.brokers, "--topics", feed.patterns, "--window", "0s", "--json"
    found = json.loads(run_tickgate("doctor", *flags, *args).stdout)["findings"]
    return {finding["rule"] for finding in found} - {"too_few_partitions"}


def why_not(gateway, symbol):
    snapshot = gateway.snapshot(symbols=[symbol])
    assert snapshot.all() == []
    return snapshot.notice("UNKNOWN_SYMBOL").message


def test_one_bad_record_is_seen_with_no_subscriber_by_those_entitled(feed, serve, tmp_path):
    topic, tokens = feed.create(partitions=1), tmp_path / "tokens.yaml"
    keys = [
        run_tickgate("token", "--name", name, "--tokens", tokens, *more).stdout.strip()
        for name, *more in (["all"], ["some", "--symbols", "MSFT"])
    ]
    gateway = serve("--tokens", tokens)
    gateway.token = keys[0]
    odd = [("AAPL", "not JSON"), ("AAPL", {"p": 1}), ("AAPL", {"price": 1, "ts_event": 34_200_000})]
    gateway.wait_for(feed.send_all(topic, [("AAPL", trade("AAPL")), *odd]))
    (status,) = gateway.status().topics
    examples = {one.reason: one for one in status.examples}
    assert {name: (one.key, one.offset) for name, one in examples.items()} == {
        "not_json": ("AAPL", 1),
        "no_match": ("AAPL", 2),
        "event_time_far": ("AAPL", 3),
    }
    assert "spellings" in examples["no_match"].error
    assert (status.bad_records["not_json"], status.violations["event_time_far"]) == (1, 1)
    assert status.records_unchecked == 0
    assert findings(feed) == {"undecodable", "event_time_far"}
    gateway.token = keys[1]
    assert list(gateway.status().topics[0].examples) == []


def test_debezium_s_keys_are_explained_and_then_unwrapped(feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    changes = [
        ('{"symbol":"AAPL"}', {"before": None, "after": {"price": 1}, "op": "c"}),
        ('{"symbol":"MSFT"}', {"before": None, "after": {"price": 2}, "op": "c"}),
        ('{"symbol":"MSFT"}', {"before": {"price": 2}, "after": None, "op": "d"}),
    ]
    gateway = serve("--state-dir", tmp_path / "state")
    gateway.wait_for(feed.send_all(topic, changes))
    assert "key_member" in why_not(gateway, "AAPL")
    assert gateway.metric("tickgate_bad_records_total", reason="wrapped_key") == 3
    assert findings(feed) == {"wrapped_key"}
    assert "key_member" in why_not(gateway.restart(), "AAPL")
    gateway.stop()

    config = tmp_path / "config.yaml"
    config.write_text(f"topic_settings:\n  {topic}:\n    key_member:\N{NO-BREAK SPACE}symbol\n")
    gateway = serve("--state-dir", tmp_path / "state", "--config", config)
    (row,) = gateway.snapshot(all_symbols=True).all()
    assert (row.symbol, row.tbbo.price) == ("AAPL", 1)
    assert "deleted" in why_not(gateway, "MSFT")
    last = gateway.subscribe(symbols=["MSFT"], start_time=LONG_AGO, format="FORMAT_RAW").take(2)[1]
    assert last.deleted and json.loads(last.raw) == changes[2][1]
    assert findings(feed, "--config", config) == set()


def test_a_group_says_why_a_root_has_no_rows(feed, serve):
    topic = feed.create("options.snaps_1s", 4)
    members = [serve("--group", feed.name) for _ in range(2)]
    streams = [member.subscribe(all_symbols=True) for member in members]
    feed.send(topic, "QQQ", {"chain": "QQQ Jan 500", "bid": 1.5})
    for member, stream in zip(members, streams, strict=True):
        stream.take(1)
        assert "names no contract" in why_not(member, "QQQ")


def test_kafka_times_in_seconds_are_named_wherever_they_cost_records(feed, serve):
    topic = feed.create(partitions=1)
    feed.trades(topic, "A", time=time.time() / 1000)
    gateway = serve()
    window = {"start_time": LONG_AGO, "end_time": {"seconds": int(time.time())}}
    for call in gateway.snapshot(all_symbols=True), gateway.open(symbols=["A"], **window):
        assert call.all() == []
        notice = call.notice("BAD_KAFKA_TIME")
        assert notice.topic == topic and "message.timestamp.type=LogAppendTime" in notice.message
    assert gateway.metric("tickgate_rule_violations_total", rule="kafka_time_bad") == 1
    assert findings(feed) == {"kafka_time_bad"}
