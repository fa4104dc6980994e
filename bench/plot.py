"""Latency against load."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.results import Result
from bench.suite.latency import RATES

_SIDES = {"gateway": ("through the gateway", "#0b62a4"), "direct": ("direct consumer", "#c2571a")}
_QUANTILES = {"p99": ("p99", "--"), "p50": ("median", "-")}


def draw(result: Result, path: Path) -> None:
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
    # The same results must give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "tickgate", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
