"""What a benchmark is.

A benchmark is a generator that yields one sample per run, with a value for each of its figures:

    @benchmark("example", Figure("rate", "One client", "updates/s", at_least=100_000))
    def example(bench: Bench) -> Iterator[Sample]:
        for _ in range(bench.runs):
            with bench.scope():
                ...
                yield {"rate": updates / seconds}

It raises if a run went wrong, as when a client missed a record. A missed target is a result.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.harness import Bench

Sample = dict[str, float]
Body = Callable[[Bench], Iterator[Sample]]


@dataclass(frozen=True)
class Figure:
    """A row of the results. Values that a sample holds under other keys are saved, not listed."""

    key: str
    label: str
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def met(self, value: float) -> bool | None:
        """None for a figure that has no target."""
        if self.at_most is not None:
            return value <= self.at_most
        if self.at_least is not None:
            return value >= self.at_least
        return None

    def shortfall(self, value: float) -> float:
        """The factor by which `value` misses the target."""
        high, low = (self.at_least, value) if self.at_most is None else (value, self.at_most)
        return high / low if high and low else math.inf


@dataclass(frozen=True)
class Benchmark:
    name: str
    figures: tuple[Figure, ...]
    body: Body


BENCHMARKS: dict[str, Benchmark] = {}


def benchmark(name: str, *figures: Figure) -> Callable[[Body], Body]:
    """Registers the decorated generator under the name by which the command line selects it."""

    def register(body: Body) -> Body:
        BENCHMARKS[name] = Benchmark(name, figures, body)
        return body

    return register
