"""Most of the client's tests share one gateway, and each has topics of its own."""

import itertools
from contextlib import closing

import pytest
import tickgate

from tests.support import Feed, Gateway, wait_until

_numbers = itertools.count()


@pytest.fixture(scope="session")
def shared_feed(brokers):
    with closing(Feed(brokers)) as feed:
        yield feed


@pytest.fixture(scope="session")
def gateway(shared_feed, tmp_path_factory):
    flags = ["--brokers", shared_feed.brokers, "--topics", shared_feed.patterns]
    log = tmp_path_factory.mktemp("logs") / "gateway.log"
    with closing(Gateway(["serve", *flags], log)) as gateway:
        for name in "equity.tbbo", "equity.bars_1m", "options.snaps_1s", "signals.features":
            shared_feed.create(name)
        gateway.start()
        wait_until(lambda: len(gateway.status().topics) == 4, "the topics")
        yield gateway


@pytest.fixture
def md(gateway):
    with tickgate.connect(gateway.address) as md:
        yield md
    gateway.wait_for_metric("tickgate_streams", 0)


@pytest.fixture
def tbbo(shared_feed, gateway):
    return shared_feed.topic("equity.tbbo")


@pytest.fixture
def symbol(shared_feed, gateway, tbbo):
    """symbol() is a name that no other test uses, and that the gateway has seen a trade of."""

    def new():
        name = f"S{next(_numbers):04}"
        gateway.wait_for(shared_feed.trades(tbbo, [name], time=1e9))
        return name

    return new
