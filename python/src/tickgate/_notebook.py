"""What the client does for people: re-run cells, outputs and progress bars."""

from __future__ import annotations

import importlib
import sys
import time
import weakref
from typing import Any, Protocol


class Pausable(Protocol):
    def _pause(self) -> None:
        """Lets go of the gateway until it is next read."""


# The cell, and the run of it, in which each stream, table and live output was made.
_origins: weakref.WeakKeyDictionary[Pausable, tuple[str, int]] = weakref.WeakKeyDictionary()


def _shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def in_jupyter() -> bool:
    return hasattr(_shell(), "kernel")


def display(bundle: dict[str, str]) -> Any:
    """Adds an output to the current cell, and returns IPython's handle with which to update it."""
    return importlib.import_module("IPython.display").display(bundle, raw=True, display_id=True)


def pause_earlier_runs(made: Pausable) -> None:
    """Pauses what earlier runs of the current cell made, which `Out` may keep alive for ever."""
    if not (shell := _shell()):
        return
    message = shell.get_parent() if hasattr(shell, "get_parent") else {}
    cell = (
        message.get("metadata", {}).get("cellId")
        or message.get("content", {}).get("code")
        or shell.user_ns.get("In", [""])[-1]
    )
    for other, (its_cell, its_run) in list(_origins.items()):
        if its_cell == cell and its_run != shell.execution_count:
            other._pause()
    _origins[made] = (cell, shell.execution_count)


class ProgressBar:
    """One line on standard error. With `show=None` it appears after a second, if anyone looks."""

    _WIDTH = 24

    def __init__(self, show: bool | None) -> None:
        watched = bool(_shell()) or (sys.stderr is not None and sys.stderr.isatty())
        self._show = watched if show is None else show
        self._next_draw = time.monotonic() + (0 if show else 1)
        self._drawn = False
        self._fraction = 0.0

    def scanned(self, done: int, left: int) -> None:
        self._fraction = max(self._fraction, done / max(1, done + left))

    def update(self, rows: int) -> None:
        if self._show and time.monotonic() >= self._next_draw:
            self._draw(rows)

    def close(self, rows: int, complete: bool) -> None:
        if self._drawn:
            self._fraction = 1 if complete else self._fraction
            self._draw(rows, end="\n")

    def _draw(self, rows: int, end: str = "") -> None:
        self._drawn, self._next_draw = True, time.monotonic() + 0.2
        bar = ("#" * round(self._fraction * self._WIDTH)).ljust(self._WIDTH, "-")
        print(
            f"\r[{bar}] {self._fraction:4.0%} {rows:,} rows", end=end, file=sys.stderr, flush=True
        )
