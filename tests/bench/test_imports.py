"""The benchmarks' modules depend on one another in one direction."""

import ast
from graphlib import TopologicalSorter

from tests.support.data import ROOT


def imported(path):
    """Also what is imported only inside a function, or for the type checker."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_there_is_no_circle():
    graph = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): set(imported(path))
        for path in (ROOT / "bench").rglob("*.py")
    }
    order = list(TopologicalSorter(graph).static_order())  # Raises at a circle, and names it.
    assert order.index("bench.harness") < order.index("bench.registry")
