"""Results, from samples to the published page."""

import shutil

import pytest

from bench import page, results
from bench.errors import BenchError
from bench.registry import Benchmark, Figure
from bench.results import Result
from bench.suite.fanout import LADDER, Step, highest
from tests.support.data import ROOT


def benchmarks(*names):
    figures = (Figure("ratio", "Cost", "times", at_most=2),)
    return [Benchmark(name, figures, lambda _: iter(())) for name in names]


def test_the_page_judges_the_median_of_separately_saved_results(tmp_path):
    shutil.copy(ROOT / "docs/performance.md", tmp_path)
    Result("good", [{"ratio": 1}, {"ratio": 9}, {"ratio": 1.5}]).save(tmp_path)
    Result("slow", [{"ratio": 1}, {"ratio": 2.5}, {"ratio": 3}]).save(tmp_path)
    Result("broken", [{"ratio": 1}], error="a record was lost").save(tmp_path)

    page.publish(benchmarks("good", "slow", "broken", "absent"), results.load(tmp_path), tmp_path)

    text = (tmp_path / "performance.md").read_text()
    assert "| `good` | Cost | ≤ 2 | 1.5 times | 1 to 9 | met |" in text
    assert "| `slow` | Cost | ≤ 2 | 2.5 times | 1 to 3 | **missed** |" in text
    assert "| `broken` | Cost | ≤ 2 |  |  | **failed** |" in text
    assert "| `absent` | Cost | ≤ 2 |  |  | not measured |" in text
    assert "Not measured: run `./dev bench latency`." in text
    assert "## Method" in text


def test_results_of_two_machines_are_not_mixed(tmp_path):
    saved = {name: Result(name, [{"ratio": 1}], machine=name) for name in ("a", "b")}
    with pytest.raises(BenchError, match="different machines: a; b"):
        page.publish(benchmarks("a", "b"), saved, tmp_path)


def test_a_damaged_result_is_named(tmp_path):
    (tmp_path / "typed.json").write_text("{")
    with pytest.raises(BenchError, match=r"typed\.json"):
        results.load(tmp_path)


@pytest.mark.parametrize("start", [0, 8, 10, 11, 20])
def test_the_search_finds_the_highest_rate_despite_a_hiccup(start):
    def attempt(rate):
        return Step(rate, 1) if rate <= LADDER[10] and rate != LADDER[8] else None

    assert highest(attempt, start).rate == LADDER[10]


def test_the_search_fails_if_no_rate_counts():
    with pytest.raises(BenchError, match="not even"):
        highest(lambda _: None, 5)
