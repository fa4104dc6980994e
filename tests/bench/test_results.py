"""Results, from samples to the published page."""

import shutil

import pytest

from bench import page, results, summary, table
from bench.errors import BenchError
from bench.registry import Benchmark, Figure
from bench.results import Result
from bench.suite import in_order
from bench.suite.fanout import LADDER, Step, highest
from tests.support.data import ROOT


def benchmarks(*names):
    figures = (Figure("ratio", "Cost", "times", at_most=2),)
    return [Benchmark(name, figures, lambda _: iter(())) for name in names]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    for file in page.README, page.PERFORMANCE, page.BENCHMARKS:
        shutil.copy(ROOT / file, tmp_path / file)
    return tmp_path


def compared(name, **changes):
    """A run in which both sides of every comparison are at 10, but for the changes."""
    rows = [each for each in summary.COMPARISONS if each.benchmark == name]
    keys = [key for each in rows for pair in each.keys for key in pair]
    return Result(name, [dict.fromkeys(keys, 10) | changes])


def test_the_pages_judge_the_median_of_separately_saved_results(root):
    Result("good", [{"ratio": 1}, {"ratio": 9}, {"ratio": 1.5}]).save(root)
    Result("slow", [{"ratio": 1}, {"ratio": 2.5}, {"ratio": 3}]).save(root)
    Result("broken", [{"ratio": 1}], error="a record was lost").save(root)

    page.publish(benchmarks("good", "slow", "broken", "absent"), results.load(root), root)

    text = (root / page.BENCHMARKS).read_text()
    assert "### `good`\n\n3 runs" in text
    assert "| Cost | ≤ 2 | 1.5 times | 1 to 9 | met |" in text
    assert "| Cost | ≤ 2 | 2.5 times | 1 to 3 | **missed** |" in text
    assert "### `broken`\n\n**Failed.**" in text
    assert "### `absent`\n\nNot measured." in text
    assert "Not measured: run `./dev bench latency`." in text
    assert "## Method" in text
    text = (root / page.PERFORMANCE).read_text()
    assert "Targets met: 1. Some or all are not measured in `broken`, `absent`." in text
    assert "| `slow` | 1 of 1 | Cost | ≤ 2 | 2.5 times |" in text


def test_one_run_has_no_range():
    text = table.figures(benchmarks("once"), {"once": Result("once", [{"ratio": 1.5}])})
    assert "1 run, " in text
    assert "| Cost | ≤ 2 | 1.5 times | met |" in text
    assert "Range" not in text


def test_the_miss_that_is_furthest_off_is_named():
    figures = Figure("cost", "Cost", "", at_most=2), Figure("rate", "Rate", "", at_least=10)
    both = [Benchmark("both", figures, lambda _: iter(()))]
    for sample, named in ({"cost": 3, "rate": 5}, "Rate"), ({"cost": 5, "rate": 5}, "Cost"):
        assert f"| 2 of 2 | {named} |" in table.misses(both, {"both": Result("both", [sample])})


def test_wins_and_losses_follow_from_the_results(root):
    saved = {
        "peers": compared(
            "peers", sparse_tickgate_p50_ms=20, sparse_tickgate_p99_ms=5, wide_tickgate_per_cpu=8
        ),
        "nats": compared("nats", tickgate_rate=30),
    }
    saved["nats"].versions["NATS"] = "0.1"
    page.publish([], saved, root)

    for file in page.README, page.PERFORMANCE:
        text = (root / file).read_text()
        assert "| 10 / 10 ms | **2 times worse** / 2 times better |" in text
        assert "| 30/s | NATS 0.1 | 10/s | 3 times better |" in text
        assert "| 10 / 10 ms | level / level |" in text
        assert "**1.25 times worse**" in text  # Though the README has no row for that load.
    assert "NATS 0.1" in (root / "docs/peers.svg").read_text()


def test_the_published_figures_are_those_of_the_saved_results(root):
    page.publish(in_order(), results.load(ROOT / "bench/results"), root)
    for file in page.README, page.PERFORMANCE, page.BENCHMARKS:
        assert (root / file).read_text() == (ROOT / file).read_text(), "run ./dev bench --publish"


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
