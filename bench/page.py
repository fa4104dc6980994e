"""Rewrites the parts of the README and the docs that come from the results."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from bench import estimates, summary, table
from bench.errors import BenchError
from bench.registry import Benchmark
from bench.results import Result

README, PERFORMANCE, BENCHMARKS = "README.md", "docs/performance.md", "docs/benchmarks.md"


def replace(page: str, name: str, text: str) -> str:
    """Puts `text` between the markers `<!-- name -->` and `<!-- /name -->`."""
    between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    page, count = between.subn(lambda _: f"{text}\n", page)
    if count != 1:
        raise BenchError(f"the page must have one pair of markers for {name}")
    return page


def _machine(results: Iterable[Result]) -> str:
    machines = sorted({result.machine for result in results})
    if len(machines) > 1:
        raise BenchError(f"the results are from different machines: {'; '.join(machines)}")
    return f"Measured on {machines[0]}." if machines else "Not measured."


def _headline_runs(results: Mapping[str, Result]) -> str:
    names_by_runs: dict[int, list[str]] = {}
    for name in dict.fromkeys(c.benchmark for c in summary.COMPARISONS if c.measured(results)):
        names_by_runs.setdefault(len(results[name].samples), []).append(f"`{name}`")
    return " ".join(
        f"{table.runs(count)} of {', '.join(names)}." for count, names in names_by_runs.items()
    )


def publish(benchmarks: Sequence[Benchmark], results: Mapping[str, Result], root: Path) -> None:
    """`root` is that of the repository."""
    good = {name: result for name, result in results.items() if result.has()}
    machine = _machine(good.values())

    def given(names: Sequence[str], render: Callable[[Mapping[str, Result]], str]) -> str:
        if missing := [name for name in names if name not in good]:
            return f"Not measured: run `./dev bench {' '.join(missing)}`."
        return render(good)

    def peers_plot(results: Mapping[str, Result]) -> str:
        from bench import plot  # matplotlib takes a second to load.

        plot.against_peers(results["peers"], results["nats"], root / "docs/peers.svg")
        return "![CPU and delay against Centrifugo, and the highest rate against NATS](peers.svg)"

    def latency_plot(results: Mapping[str, Result]) -> str:
        from bench import plot

        plot.latency(results["latency"], root / "docs/latency.svg")
        return "![Median and p99 latency against load, direct and through the gateway](latency.svg)"

    pages = {
        README: {"speed": f"{summary.brief(good)}\n\n{machine}"},
        PERFORMANCE: {
            "summary": f"{summary.full(good)}\n\n{machine} {_headline_runs(good)}".strip(),
            "plot": given(["peers", "nats"], peers_plot),
            "misses": table.misses(benchmarks, results),
            "sizing": given(["ingest", "typed", "fanout", "many", "restart"], estimates.sizing),
        },
        BENCHMARKS: {
            "machine": machine,
            "figures": table.figures(benchmarks, results),
            "plot": given(["latency"], latency_plot),
        },
    }
    for file, sections in pages.items():
        page = (root / file).read_text()
        for name, text in sections.items():
            page = replace(page, name, text)
        (root / file).write_text(page)
