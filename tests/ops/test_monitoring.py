"""The alerts, the dashboard and the operations page, against a real Prometheus and gateway."""

import json
import re
import subprocess

import grpc

from tests.ops.programs import program
from tests.ops.prometheus import ALERTS, prometheus
from tests.support import trade, wait_until
from tests.support.data import ROOT

DASHBOARD = (ROOT / "deploy/grafana/dashboard.json").read_text()
OPERATIONS = ROOT / "docs/operations.md"
METRIC = re.compile(r"\b(?:tickgate|process)_\w+")


def dashboard_queries():
    variables = {"$instance": ".+", "$topic": ".+", "$__rate_interval": "1m"}
    return [
        re.sub(r"\$\w+", lambda match: variables[match[0]], target["expr"])
        for panel in json.loads(DASHBOARD)["panels"]
        for target in panel.get("targets", [])
    ]


def test_each_alert_fires_when_it_should_and_is_documented():
    folder = ROOT / "deploy/prometheus"
    for command in "check config prometheus.yml", "test rules alerts_test.yml":
        subprocess.run([program("promtool"), *command.split()], cwd=folder, check=True)
    alerts = set(re.findall(r"alert: (\w+)", ALERTS))
    assert set(re.findall(r"alertname: (\w+)", (folder / "alerts_test.yml").read_text())) == alerts
    assert set(re.findall(r"`(Tickgate\w+)`", OPERATIONS.read_text())) == alerts


def test_every_query_has_data_and_every_metric_is_documented(feed, serve, tmp_path):
    topic = feed.create(partitions=2)
    gateway = serve("--state-dir", tmp_path / "state", "--history-bytes", "1MiB")
    # Series with a reason or a code exist only once that has happened.
    stream = gateway.subscribe(symbols=["AAPL"])
    feed.send(topic, None, trade("AAPL"))
    feed.send(topic, "AAPL", b"not JSON")
    stream.take(1)
    stream.close()
    assert gateway.open(topics=["no.such"], all_symbols=True).end() == grpc.StatusCode.NOT_FOUND

    with prometheus(tmp_path, gateway.http_address) as ask:
        for query in dashboard_queries():
            wait_until(lambda query=query: ask("query", query=query)["result"], query)
        scraped = set(ask("label/__name__/values"))
        assert set(METRIC.findall(ALERTS + DASHBOARD)) <= scraped
        rules = [rule for group in ask("rules")["groups"] for rule in group["rules"]]
        assert [rule["name"] for rule in rules if rule["health"] == "err"] == []

    text = gateway.metrics().text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    documented = set(METRIC.findall(OPERATIONS.read_text()))
    assert documented == set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))


def test_lag_alert_fires_when_fetching_stalls_and_ends_with_it(feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    # The broker now holds each fetch until it has 100 kB to give.
    gateway = serve("-X", "fetch.min.bytes=100000", "-X", "fetch.wait.max.ms=50000")
    gateway.wait_for(feed.trades(topic, ["AAPL"], padding=200_000))

    with prometheus(tmp_path, gateway.http_address) as ask:

        def lagging():
            firing = 'ALERTS{alertname="TickgateLagHigh",alertstate="firing"}'
            return [series["metric"]["topic"] for series in ask("query", query=firing)["result"]]

        assert lagging() == []
        feed.trades(topic, ["AAPL"], each=3)
        assert wait_until(lagging, "the lag alert") == [topic]
        assert gateway.metric("tickgate_consumer_lag_records", topic=topic) == 3

        feed.trades(topic, ["AAPL"], padding=200_000)
        wait_until(lambda: not lagging(), "the lag alert to end")
