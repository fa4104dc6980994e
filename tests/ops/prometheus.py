"""A real Prometheus with the shipped settings and alerts."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager

from tests.ops.programs import program
from tests.support import DEADLINE, wait_until
from tests.support.data import ROOT
from tools.kafka import free_port

ALERTS = (ROOT / "deploy/prometheus/alerts.yml").read_text()
# What the usual scrape configuration for the pods' annotations gives them.
POD_LABELS = {"job": "kubernetes-pods", "namespace": "prod", "app_kubernetes_io_name": "tickgate"}


def firing(ask, alert):
    """The labels of each instance of `alert` that fires."""
    query = f'ALERTS{{alertname="{alert}",alertstate="firing"}}'
    return [series["metric"] for series in ask("query", query=query)["result"]]


@contextmanager
def prometheus(directory, *targets, alerts=ALERTS, labels=None):
    """Scrapes `targets` with the shipped files, sped up. Gives a function that calls its API."""
    config = (ROOT / "deploy/prometheus/prometheus.yml").read_text()
    scraped = f"{json.dumps(targets)}\n        labels: {json.dumps(labels or {})}"
    config = config.replace("15s", "500ms").replace('["gateway:9464"]', scraped)
    (directory / "prometheus.yml").write_text(config)
    # How long each alert waits is left to promtool's tests.
    (directory / "alerts.yml").write_text(re.sub(r"for: \d+m", "for: 1s", alerts))
    address = f"127.0.0.1:{free_port()}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, **query):
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        with opener.open(url, timeout=DEADLINE) as response:
            return json.load(response)["data"]

    def is_up():
        try:
            return len(ask("query", query="up == 1")["result"]) == len(targets)
        except OSError:
            assert process.poll() is None, "Prometheus has exited"

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    flags.append("--scrape.discovery-reload-interval=100ms")
    command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=directory) as process:
        try:
            wait_until(is_up, "the first scrape")
            yield ask
        finally:
            process.kill()
