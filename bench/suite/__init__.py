"""The benchmarks, by subject."""

import importlib

from bench.registry import BENCHMARKS, Benchmark

_MODULES = (
    "suite.ingest",
    "suite.fanout",
    "suite.peers",
    "suite.latency",
    "suite.recovery",
    "suite.conflation",
    "suite.views",
    "suite.rows",
    "suite.history",
    "suite.caching",
    "suite.scaling",
    "suite.decode",
    "python_client",
    "suite.crowd",  # Last, so that no other runs while the broker deletes its 2,000 topics.
)


def in_order() -> list[Benchmark]:
    """Every benchmark, in the order in which they run and are listed."""
    modules = [importlib.import_module(f"bench.{name}").__name__ for name in _MODULES]
    return sorted(BENCHMARKS.values(), key=lambda each: modules.index(each.body.__module__))
