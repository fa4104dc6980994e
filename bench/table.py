"""Results as tables, for the terminal and for the performance page alike."""

from collections.abc import Iterable, Mapping, Sequence

from bench.registry import Benchmark, Figure
from bench.results import Result

MISSED = "**missed**"
_HEAD = ("Benchmark", "Figure", "Target", "Median", "Range", "Verdict")


def number(value: float) -> str:
    """Three significant digits, and all the digits of a whole number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def _with_unit(text: str, unit: str) -> str:
    return f"{text}{'' if unit.startswith(('/', '%')) else ' '}{unit}".strip()


def _target(figure: Figure) -> str:
    if figure.at_most is not None:
        return f"≤ {number(figure.at_most)}"
    return "" if figure.at_least is None else f"≥ {number(figure.at_least)}"


def _measured(figure: Figure, result: Result | None) -> tuple[str, str, str]:
    if result and result.error:
        return "", "", "**failed**"
    if not result or not (values := result.values(figure.key)):
        return "", "", "not measured"
    median = result.median(figure.key)
    return (
        _with_unit(number(median), figure.unit),
        f"{number(min(values))} to {number(max(values))}",
        {True: "met", False: MISSED, None: ""}[figure.met(median)],
    )


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]], align: bool = False) -> str:
    table = [head, ["---"] * len(head), *rows]
    widths = [max(map(len, column)) if align else 0 for column in zip(*table, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table)


def figures(
    benchmarks: Iterable[Benchmark], results: Mapping[str, Result], align: bool = False
) -> str:
    rows = [
        (
            "" if index else f"`{benchmark.name}`",
            figure.label,
            _target(figure),
            *_measured(figure, results.get(benchmark.name)),
        )
        for benchmark in benchmarks
        for index, figure in enumerate(benchmark.figures)
    ]
    return markdown(_HEAD, rows, align)
