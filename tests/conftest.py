"""Fixtures: brokers, feeds and gateways.

Set TICKGATE_TEST_BROKERS to use a running Kafka in place of the one that a test run starts,
TICKGATE_TEST_BINARY to test another binary than Bazel's, and TICKGATE_TEST_DEADLINE to the seconds
after which a wait fails.
"""

import os
import signal
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.support import Authority, Feed, Gateway
from tools.kafka import Cluster, Sasl
from tools.kafka.acls import Acls

# These need more toolchains. ./dev conformance names the folder, which overrides this.
collect_ignore = ["clients"]

# Compaction and deletion happen within a test's patience.
_PROMPT_BROKER = {"log.cleaner.backoff.ms": 1000, "log.segment.delete.delay.ms": 1000}
# A killed broker cannot register again until its session has run out.
_SHORT_SESSION = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    """The address of a Kafka that all tests share, and so none may break."""
    if address := os.environ.get("TICKGATE_TEST_BROKERS"):
        yield address
        return
    with Cluster(tmp_path_factory.mktemp("kafka"), settings=_PROMPT_BROKER) as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def sasl_kafka(tmp_path_factory, authority):
    """A second Kafka: in plain text at `address`, and with SCRAM over TLS at `sasl_address`."""
    identity = authority.issue("kafka")
    sasl = Sasl(identity.cert, identity.key, identity.ca)
    directory = tmp_path_factory.mktemp("second-kafka")
    settings = _PROMPT_BROKER | _SHORT_SESSION
    with Cluster(directory, sasl=sasl, authorizer=True, settings=settings) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def acls(sasl_kafka):
    """Denies rights to those who come to the second Kafka by `sasl_address`."""
    return Acls(sasl_kafka)


@pytest.fixture
def private_kafka(sasl_kafka):
    """The second Kafka, to stop, kill or pause. It is running again for the next test."""
    yield sasl_kafka
    sasl_kafka.resume()
    sasl_kafka.start()


@pytest.fixture
def feed(brokers):
    with closing(Feed(brokers)) as feed:
        yield feed


@pytest.fixture(scope="module")
def module_feed(brokers):
    with closing(Feed(brokers)) as feed:
        yield feed


@contextmanager
def _launcher(config, directory):
    started = []

    def launch(*args, env=None, ready=True):
        gateway = Gateway(args, directory / f"gateway-{len(started)}.log", env)
        started.append(gateway)
        config.stash[_GATEWAYS].append(gateway)
        stack.callback(config.stash[_GATEWAYS].remove, gateway)
        stack.callback(gateway.close)
        return gateway.start(ready)

    with ExitStack() as stack:
        yield launch


def _server(launch, default_feed):
    def serve(*args, feed=default_feed, **how):
        defaults = {"--brokers": feed.brokers, "--topics": feed.patterns}
        flags = [word for pair in defaults.items() if pair[0] not in args for word in pair]
        return launch("serve", *flags, *args, **how)

    return serve


@pytest.fixture
def launch(request, tmp_path_factory):
    """launch("demo", ..., env=None, ready=True) gives a Gateway, which must later exit cleanly."""
    with _launcher(request.config, tmp_path_factory.mktemp("logs")) as launch:
        yield launch


@pytest.fixture
def serve(feed, launch):
    """serve(*flags, feed=feed, env=None, ready=True) launches a gateway for a feed's topics."""
    return _server(launch, feed)


@pytest.fixture(scope="module")
def module_serve(request, module_feed, tmp_path_factory):
    """As `serve`, for a gateway that a module's tests share."""
    with _launcher(request.config, tmp_path_factory.mktemp("logs")) as launch:
        yield _server(launch, module_feed)


_GATEWAYS = pytest.StashKey[list[Gateway]]()


def pytest_configure(config):
    config.stash[_GATEWAYS] = []
    # A shell starts a background job with SIGINT ignored, and tests of Ctrl-C would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows what the gateways logged when a test fails."""
    report = yield
    if report.failed:
        for gateway in item.config.stash[_GATEWAYS]:
            tail = "\n".join(gateway.log.splitlines()[-60:])
            report.sections.append((f"Captured log of the gateway at {gateway.address}", tail))
    return report
