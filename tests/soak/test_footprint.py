"""The verdict tells a leak from an allocator that keeps its pages, and from the faults' swings."""

import random

import pytest

from tests.soak.footprint import MIB, Footprint, describe, judge_memory

HOUR = 3600


def run(in_use, seconds=HOUR):
    """`in_use` gives the MiB at each second. Resident memory rises whatever it does."""
    return [Footprint((100 + at / 120) * MIB, in_use(at) * MIB, 40, 60) for at in range(seconds)]


def faulty(seed, leak):
    """Caches fill for ten minutes, and faults hold 8 MiB for all but moments of every five."""
    chance = random.Random(seed)
    calm = [chance.randrange(280) for _ in range(HOUR // 300)]

    def in_use(at):
        swing = 0 if 0 <= at % 300 - calm[at // 300] < 20 else 8
        return 25 * min(at / 600, 1) + swing + chance.uniform(0, 0.5) + leak * at / HOUR

    return run(in_use)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("leak", "passes"), [(0, True), (3, True), (7, False), (50, False)])
def test_a_leak_shows_through_the_swings(seed, leak, passes):
    passed, said = judge_memory(faulty(seed, leak), HOUR)
    assert (passed, "GROWS" in said) == (passes, not passes)


def test_the_rise_is_given_by_the_hour():
    for seconds in HOUR, 3 * HOUR:
        _, said = judge_memory(run(lambda at: 25 + 12 * at / HOUR, seconds), seconds)
        assert "+12.0 MiB an hour" in said


def test_swings_that_come_late_are_no_leak():
    assert judge_memory(run(lambda at: 35 if at > 2400 and at % 300 > 30 else 25), HOUR)[0]


def test_a_leak_at_each_fault_shows():
    assert not judge_memory(run(lambda at: 25 + at // 300), HOUR)[0]


def test_one_low_reading_neither_makes_nor_hides_a_leak():
    assert judge_memory(run(lambda at: 5 if at == 1000 else 25), HOUR)[0]
    assert not judge_memory(run(lambda at: 5 if at == 3000 else 25 + at / 300), HOUR)[0]


def test_a_short_run_is_not_judged():
    passed, said = judge_memory(run(lambda at: at, 1200), 1200)
    assert passed
    assert "too short" in said


def test_a_run_whose_samples_are_missing_fails():
    assert not judge_memory(run(lambda _: 25, 100), HOUR)[0]


def test_the_table_has_each_tenth():
    assert "least in use" + "     25" * 10 in describe(run(lambda at: 25 + at % 9))
