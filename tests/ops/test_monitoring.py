"""The alerts, the dashboard and the operations page, against a real Prometheus and gateway."""

import json
import re
import subprocess
from contextlib import closing
from datetime import datetime

import grpc

from tests.ops.programs import program
from tests.ops.prometheus import ALERTS, POD_LABELS, firing, prometheus
from tests.support import run_tickgate, trade, wait_until
from tests.support.data import ROOT
from tests.support.group import owner, settle
from tests.support.registry import MockRegistry

DASHBOARD = (ROOT / "deploy/grafana/dashboard.json").read_text()
CASES = (ROOT / "deploy/prometheus/alerts_test.yml").read_text()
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
    fired = re.findall(r"alertname: (\w+)\s+eval_time: \w+\s+exp_alerts:\s+- exp_labels", CASES)
    assert set(fired) == alerts
    assert set(re.findall(r"{alertname: (\w+), eval_time: \w+}", CASES)) == alerts, "a quiet case"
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

    # A case with other labels than the gateway's could fire where the real alert cannot.
    real = {name: set(labels) for name, labels, _ in gateway.metrics().samples}
    for name, labels in re.findall(r"series: '(tickgate_\w+){(.*?)}'", CASES):
        assert set(re.findall(r"(\w+)=", labels)) - {"instance", *POD_LABELS} == real[name], name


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


def test_silent_feed_alert_goes_by_the_whole_group(feed, serve, tmp_path):
    topic = feed.create("equity.tbbo", partitions=2)
    empty = feed.create("equity.bars_1s", partitions=1)
    members = [serve("--group", feed.name, "-X", "partition.assignment.strategy=roundrobin")]
    members.append(serve(*members[0].args[1:]))
    settle(members, partitions=3)
    for partition, symbol in enumerate(["AAPL", "MSFT"]):
        sent = feed.trades(topic, [symbol], partition=partition)
        owner(members, topic, partition).wait_for(sent)
    assert owner(members, topic, 0) is not owner(members, topic, 1)

    # The calendar stands at 11:00 on a Wednesday, and 3 s count as silence.
    wednesday = datetime.fromisoformat("2027-03-17T11:00-04:00").timestamp()
    alerts = ALERTS.replace("vector(time())", f"vector({wednesday})").replace("> 120", "> 3")
    addresses = [member.http_address for member in members]
    with prometheus(tmp_path, *addresses, alerts=alerts, labels=POD_LABELS) as ask:

        def silent():
            return sorted(alert["topic"] for alert in firing(ask, "TickgateFeedSilent"))

        def silent_after_a_trade():
            feed.trades(topic, ["AAPL"], partition=0)
            return silent()

        wait_until(lambda: silent() == [empty, topic], "an alert for each topic")
        wait_until(lambda: silent_after_a_trade() == [empty], "one member's records to end it")


def test_access_and_down_alerts_fire_under_the_job_of_kubernetes_pods(feed, serve, tmp_path):
    feed.create(partitions=1)
    tokens = tmp_path / "tokens"
    assert run_tickgate("token", "--tokens", tokens, "--name", "desk").returncode == 0
    with closing(MockRegistry()) as issuer:  # It has no discovery document.
        sign_on = "--tokens", tokens, "--jwt-issuer", issuer.url, "--jwt-audience", "tickgate"
        gateway = serve(*sign_on, "--audit-log", "/dev/full")
        with prometheus(tmp_path, gateway.http_address, labels=POD_LABELS) as ask:
            assert gateway.open(all_symbols=True).end() == grpc.StatusCode.UNAUTHENTICATED
            for alert in "TickgateAuditLinesLost", "TickgateJwtKeysFailing":
                wait_until(lambda alert=alert: firing(ask, alert), alert)
            assert firing(ask, "TickgateDown") == []

            gateway.stop()
            (down,) = wait_until(lambda: firing(ask, "TickgateDown"), "TickgateDown")
            assert (down["job"], down["instance"]) == ("kubernetes-pods", gateway.http_address)
