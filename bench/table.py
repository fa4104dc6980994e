"""Results as tables, for the terminal and for the pages alike."""

from collections.abc import Iterable, Mapping, Sequence

from bench.registry import Benchmark, Figure
from bench.results import Result

MISSED = "**missed**"


def number(value: float) -> str:
    """Three significant digits, and all the digits of a whole number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def with_unit(text: str, unit: str) -> str:
    return f"{text}{'' if unit.startswith(('/', '%')) else ' '}{unit}".strip()


def _target(figure: Figure) -> str:
    if figure.at_most is not None:
        return f"≤ {number(figure.at_most)}"
    return "" if figure.at_least is None else f"≥ {number(figure.at_least)}"


def runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count} runs"


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]], align: bool = False) -> str:
    table = [head, ["---"] * len(head), *rows]
    widths = [max(map(len, column)) if align else 0 for column in zip(*table, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in table)


def _row(figure: Figure, result: Result) -> list[str]:
    row = [figure.label, _target(figure)]
    if values := result.values(figure.key):
        median = result.median(figure.key)
        row.append(with_unit(number(median), figure.unit))
        row.append(f"{number(min(values))} to {number(max(values))}")
        row.append({True: "met", False: MISSED, None: ""}[figure.met(median)])
    else:
        row += "", "", "not measured"
    return row


def _section(benchmark: Benchmark, result: Result | None, align: bool) -> str:
    title = f"### `{benchmark.name}`"
    if result and result.error:
        return f"{title}\n\n**Failed.**"
    if not result or not result.samples:
        return f"{title}\n\nNot measured."
    head = ["Figure", "Target", "Median", "Range", "Verdict"]
    rows = [_row(figure, result) for figure in benchmark.figures]
    if len(result.samples) == 1:
        head = ["Figure", "Target", "Measured", "Verdict"]
        rows = [[*row[:3], row[4]] for row in rows]
    source = f"{runs(len(result.samples))}, at revision `{result.revision}`."
    return f"{title}\n\n{source}\n\n{markdown(head, rows, align)}"


def figures(
    benchmarks: Iterable[Benchmark], results: Mapping[str, Result], align: bool = False
) -> str:
    """Every figure, in a section for each benchmark."""
    return "\n\n".join(_section(each, results.get(each.name), align) for each in benchmarks)


def misses(benchmarks: Iterable[Benchmark], results: Mapping[str, Result]) -> str:
    """A row for each benchmark that misses a target, with the figure that is furthest off."""
    rows, unknown, met = [], [], 0
    for benchmark in benchmarks:
        name, result = f"`{benchmark.name}`", results.get(benchmark.name)
        targets = [figure for figure in benchmark.figures if _target(figure)]
        medians = {f: result.median(f.key) for f in targets if result and result.has(f.key)}
        if len(medians) < len(targets):
            unknown.append(name)
        missed = [(figure, value) for figure, value in medians.items() if not figure.met(value)]
        met += len(medians) - len(missed)
        if missed:
            figure, value = max(missed, key=lambda pair: pair[0].shortfall(pair[1]))
            measured = with_unit(number(value), figure.unit)
            share = f"{len(missed)} of {len(medians)}"
            rows.append((name, share, figure.label, _target(figure), measured))
    parts = [f"Targets met: {met}."]
    if unknown:
        parts[0] += f" Some or all are not measured in {', '.join(unknown)}."
    if rows:
        parts.append(markdown(("Benchmark", "Missed", "Furthest off", "Target", "Measured"), rows))
    return "\n\n".join(parts)
