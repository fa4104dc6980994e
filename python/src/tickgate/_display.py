"""A table as HTML, and an output in Jupyter that keeps it current."""

from __future__ import annotations

import html
import threading
import time
from collections.abc import Callable
from typing import Any

import pandas as pd

from tickgate import _notebook, _process
from tickgate._notices import printable

_MAX_COLUMNS = 40
_MAX_CHARACTERS = 60
_LOOK_SECONDS = 0.1


def to_html(heading: str, frame: pd.DataFrame, rows: int, alert: bool = False) -> str:
    """The first and last rows. Names and values stay text, to the browser and to MathJax."""
    frame = frame.set_axis([printable(name) for name in frame.columns], axis="columns")
    texts = {name: _text for name, dtype in frame.dtypes.items() if dtype.kind in "OU"}
    table = frame.to_html(max_rows=rows, max_cols=_MAX_COLUMNS, index=False, formatters=texts)
    style = ' style="color: var(--jp-error-color1, red); font-weight: bold"' if alert else ""
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="white-space: nowrap">'
        f"<p><code{style}>{html.escape(heading)}</code></p>{table}</div>"
    )


def _text(value: object) -> str:
    text = str(value)
    return printable(text[:_MAX_CHARACTERS]) + ("…" if len(text) > _MAX_CHARACTERS else "")


class LiveOutput:
    """An output of the current cell, which a thread redraws until `over()` or the cell's next run.

    `draw(last)` gives a MIME bundle. The thread keeps both functions, and so their table, alive.
    """

    def __init__(
        self, draw: Callable[[bool], dict[str, str]], over: Callable[[], bool], every: float
    ) -> None:
        self._draw, self._over, self._every = draw, over, every
        self._replaced = False
        last = over()
        self._handle: Any = _notebook.display(draw(last))
        _notebook.pause_earlier_runs(self)
        if not last:
            threading.Thread(target=self._run, name="tickgate-display", daemon=True).start()

    def _pause(self) -> None:
        self._replaced = True

    def _run(self) -> None:
        due, last = time.monotonic() + self._every, False
        while not last and not _process.exiting.wait(_LOOK_SECONDS):
            last = self._replaced or self._over()
            if last or time.monotonic() >= due:
                began = time.monotonic()
                try:
                    self._handle.update(self._draw(last), raw=True)
                except Exception as error:
                    # Or the last picture would go on saying that it is live.
                    text = printable(f"the table is no longer redrawn: {error!r}")
                    self._handle.update({"text/plain": text}, raw=True)
                    raise
                # However large the table, the kernel has most of its time for other cells.
                due = began + max(self._every, 5 * (time.monotonic() - began))
