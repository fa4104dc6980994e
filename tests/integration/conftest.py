"""A gateway that a module's tests share. They keep apart by using symbols of their own."""

import gzip
import itertools
import json
from typing import NamedTuple

import pytest

from tests.support import real_data


class Topics(NamedTuple):
    tbbo: str
    bars: str
    imbalance: str
    options: str
    signals: str


@pytest.fixture(scope="module")
def topics(module_feed):
    return Topics(
        tbbo=module_feed.create("equity.tbbo", 4),
        bars=module_feed.create("equity.bars_1m", 1),
        imbalance=module_feed.create("equity.imbalance", 1),
        options=module_feed.create("options.snaps_1s", 2),
        signals=module_feed.create("signals.features", 1),
    )


@pytest.fixture(scope="module")
def gateway(module_serve, topics):
    return module_serve("--shards", 3)


_numbers = itertools.count()


@pytest.fixture
def symbol():
    """One that no other test has, and that is short enough for an option root."""
    return f"S{next(_numbers):03}"


@pytest.fixture(scope="session")
def spx_chain():
    """A real option chain, as (key, payload) pairs."""
    with gzip.open(real_data("options/spx_chain.jsonl.gz")) as lines:
        return [(json.loads(line)["symbol"], line.rstrip()) for line in lines]
