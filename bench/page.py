"""Rewrites the parts of docs/performance.md that come from the results."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bench import estimates, table
from bench.errors import BenchError
from bench.registry import Benchmark
from bench.results import Result

PLOT = "latency.svg"


def replace(page: str, name: str, text: str) -> str:
    """Puts `text` between the markers `<!-- name -->` and `<!-- /name -->`."""
    between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    page, count = between.subn(lambda _: f"{text}\n", page)
    if count != 1:
        raise BenchError(f"the page must have one pair of markers for {name}")
    return page


def _provenance(results: Sequence[Result]) -> str:
    machines = sorted({result.machine for result in results})
    if len(machines) > 1:
        raise BenchError(f"the results are from different machines: {'; '.join(machines)}")
    if not machines:
        return "Not measured."
    runs = " or ".join(map(str, sorted({len(result.samples) for result in results})))
    return f"Measured on {machines[0]}. Runs of each benchmark: {runs}."


def publish(benchmarks: Sequence[Benchmark], results: Mapping[str, Result], docs: Path) -> None:
    good = {name: result for name, result in results.items() if result.samples and not result.error}

    def given(names: Sequence[str], render: Callable[[Mapping[str, Result]], str]) -> str:
        if missing := [name for name in names if name not in good]:
            return f"Not measured: run `./dev bench {' '.join(missing)}`."
        return render(good)

    def plotted(results: Mapping[str, Result]) -> str:
        from bench import plot  # matplotlib takes a second to load.

        plot.draw(results["latency"], docs / PLOT)
        return f"![Median and p99 latency against load, direct and through the gateway]({PLOT})"

    sections = {
        "machine": _provenance(list(good.values())),
        "figures": table.figures(benchmarks, results),
        "plot": given(["latency"], plotted),
        "saturation": given(["shards", "decode"], estimates.saturation),
        "sizing": given(["ingest", "typed", "fanout", "many", "restart"], estimates.sizing),
    }
    path = docs / "performance.md"
    page = path.read_text()
    for name, text in sections.items():
        page = replace(page, name, text)
    path.write_text(page)
