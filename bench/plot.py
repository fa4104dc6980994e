"""The plots of the pages."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.processes import MAX_P99_MS
from bench.results import Result
from bench.suite.latency import RATES
from bench.suite.peers import CASES
from bench.table import number

_COLORS = {"tickgate": "#0b62a4", "centrifugo": "#c2571a", "nats": "#6b6b6b"}
_SIDES = {
    "gateway": ("through the gateway", _COLORS["tickgate"]),
    "direct": ("direct consumer", "#c2571a"),
}
_PANELS = {
    "per_cpu": "Deliveries per CPU-second\n(more is better)",
    "p50_ms": "Median delay, ms\n(less is better)",
    "p99_ms": "p99 delay, ms\n(less is better)",
}
_QUANTILES = {"p99": ("p99", "--"), "p50": ("median", "-")}


def _bars(axes: Axes, result: Result, peer: str, keys: Sequence[str]) -> None:
    """A pair of bars for each key, in which {} stands for the system.

    Each pair has its own scale, because the loads differ a hundredfold.
    """
    shifts = {"tickgate": -0.2, peer: 0.2}
    longest = [max(result.median(key.format(system)) for system in shifts) for key in keys]
    for system, shift in shifts.items():
        medians = [result.median(key.format(system)) for key in keys]
        lengths = [median / most for median, most in zip(medians, longest, strict=True)]
        places = [row + shift for row in range(len(keys))]
        bars = axes.barh(places, lengths, height=0.38, color=_COLORS[system])
        axes.bar_label(bars, [number(median) for median in medians], padding=3, fontsize=9)
    axes.margins(x=0.5)
    axes.set(xticks=[], yticks=[], ylim=(len(keys) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def against_peers(centrifugo: Result, nats: Result, path: Path) -> None:
    """From the results of `peers` and of `nats`. Each bar is the median of the runs."""
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    grid = figure.add_gridspec(2, len(_PANELS), height_ratios=(len(CASES), 1), hspace=0.08)
    for column, (key, title) in enumerate(_PANELS.items()):
        axes = figure.add_subplot(grid[0, column])
        _bars(axes, centrifugo, "centrifugo", [f"{case.key}_{{}}_{key}" for case in CASES])
        axes.set_title(title, loc="left", fontsize=10)
    upper = figure.axes[0]
    upper.set_yticks(range(len(CASES)), [case.label.replace(" at ", "\nat ") for case in CASES])

    lower = figure.add_subplot(grid[1, :])
    _bars(lower, nats, "nats", ["{}_rate"])
    title = f"Highest input rate with p99 within {MAX_P99_MS} ms, records a second (more is better)"
    lower.set_title(title, loc="left", fontsize=10)
    lower.set_yticks([0], ["Every record\nto 100 clients"])

    names = (
        "tickgate",
        f"Centrifugo {centrifugo.versions['Centrifugo']}",
        f"NATS {nats.versions['NATS']}",
    )
    bars = [Patch(color=color) for color in _COLORS.values()]
    figure.legend(bars, names, loc="outside upper center", ncols=len(names), frameon=False)
    figure.supxlabel("Each pair of bars has its own scale.", fontsize=9)
    _save(figure, path)


def latency(result: Result, path: Path) -> None:
    """Lines join the medians of the runs, and bands span their range."""
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for key, (quantile, style) in _QUANTILES.items():
        for side, (name, color) in _SIDES.items():
            keys = [f"{side}_{key}_us_{rate}" for rate in RATES]
            medians = [result.median(each) / 1e3 for each in keys]
            lows, highs = ([end(result.values(each)) / 1e3 for each in keys] for end in (min, max))
            axes.plot(RATES, medians, style, color=color, marker="o", label=f"{quantile}, {name}")
            axes.fill_between(RATES, lows, highs, color=color, alpha=0.12, linewidth=0)
    axes.set(xscale="log", yscale="log", xlabel="Records a second", ylabel="Due to received, ms")
    axes.set_xticks(RATES, [f"{rate:,}" for rate in RATES])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    """The same results give the same file."""
    with matplotlib.rc_context({"svg.hashsalt": "tickgate", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
