"""The comparisons with peers, as far as they can be checked without building any."""

import pytest

from bench import peers
from bench.errors import BenchError
from bench.registry import BENCHMARKS
from bench.suite.fanout import Step
from bench.suite.peers import CASES, compare, refined

OURS = {"per_cpu": 400, "p50_ms": 5, "p99_ms": 30, "deliveries": 1000}
THEIRS = {"per_cpu": 100, "p50_ms": 10, "p99_ms": 20, "deliveries": 1000}


def test_a_higher_delay_misses_its_target_whatever_the_cpu():
    sample = {key: value for case in CASES for key, value in compare(case, OURS, THEIRS).items()}
    verdicts = {each.key: each.met(sample[each.key]) for each in BENCHMARKS["peers"].figures}
    for case in CASES:
        ratios = (f"{case.key}_{key}_ratio" for key in ("per_cpu", "p50_ms", "p99_ms"))
        assert [verdicts[key] for key in ratios] == [True, True, False]


def test_sides_that_delivered_different_amounts_are_not_compared():
    with pytest.raises(BenchError, match="different numbers of deliveries"):
        compare(CASES[0], OURS | {"deliveries": 999}, THEIRS)


@pytest.mark.parametrize(
    ("limit", "found"), [(8400, 8000), (8600, 8500), (9400, 9000), (9900, 9500)]
)
def test_the_search_narrows_the_gap_between_two_rungs(limit, found):
    def attempt(rate):
        return Step(rate, 1) if rate <= limit else None

    assert refined(attempt, Step(8000, 1)).rate == found


def test_centrifugo_stays_on_loopback_and_sends_no_statistics():
    settings = peers.centrifugo_settings("127.0.0.1:1", "topic", "group", 2)
    assert settings["http_server"]["address"] == settings["uni_grpc"]["address"] == "127.0.0.1"
    assert settings["usage_stats"] == {"disabled": True}
