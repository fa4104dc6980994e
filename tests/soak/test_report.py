"""The soak's verdict is against it whenever a client got something wrong."""

import json
from types import SimpleNamespace

import pytest

from tests.soak.clients import Client
from tests.soak.report import Outcome, Report


def stored(offset):
    """A message of librdkafka's, whose serial number is its offset."""
    parts = {"partition": 0, "offset": offset, "key": b"A", "value": json.dumps({"size": offset})}
    return SimpleNamespace(**{name: lambda part=part: part for name, part in parts.items()})


def verdict(offsets=(0, 1, 2), serials=None, gaps=0, snapshot_whole=True, problems=(), **traits):
    client = Client("client", [], "topic", ["A"])
    client.gaps = gaps
    vars(client).update(traits)
    for offset, serial in zip(offsets, serials or offsets, strict=True):
        client.note(0, offset, serial)
    report = Report()
    report.add(Outcome("stop member", 1, client.name, 0, snapshot_whole, [0], problems=problems))
    return report.conclude(map(stored, range(3)), [client])


def test_a_faultless_run_passes():
    assert verdict()


def judged(live, late):
    return SimpleNamespace(live=live, late=late)


def test_a_client_that_conflates_is_owed_only_the_last_trade():
    assert verdict(offsets=(0, 2), conflates=True, liveness=judged(live=2, late=0))


@pytest.mark.parametrize(
    "fault",
    [
        {"offsets": (0, 1)},
        {"offsets": (0, 1, 1, 2)},
        {"offsets": (1, 0, 2)},
        {"offsets": (0, 1, 2, 3)},
        {"serials": (0, 1, 9)},
        {"gaps": 1},
        {"snapshot_whole": False},
        {"problems": ["not told"]},
        {"offsets": (0, 1), "conflates": True},
        {"liveness": judged(live=3, late=1)},
        {"liveness": judged(live=0, late=0)},
    ],
)
def test_any_fault_fails_it(fault):
    assert not verdict(**fault)
