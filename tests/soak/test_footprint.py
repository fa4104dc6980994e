"""The report tells a leak from an allocator that keeps its pages, and from noise."""

import random

import pytest

from tests.soak.footprint import MIB, Footprint, describe


def an_hour(resident_rise, in_use_rise, noise=0):
    chance = random.Random(1)
    swings = [chance.uniform(0, noise) for _ in range(20)]
    for second in range(3600):
        in_use = 50 + in_use_rise * second / 3600 + swings[second // 180]
        yield Footprint((100 + resident_rise * second / 3600) * MIB, in_use * MIB, 40, 60)


@pytest.mark.parametrize(
    ("run", "said"),
    [
        ((30, 0), "resident +30.0 ± 0.0, in use +0.0 ± 0.0.\nMemory in use is flat"),
        ((30, 12), "in use +12.0 ± 0.0.\nMemory in use GROWS"),
        ((30, 5, 20), "not settled"),
    ],
)
def test_the_verdict(run, said):
    assert said in describe(list(an_hour(*run)), 3600)
