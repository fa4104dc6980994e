"""What a gateway holds over time, and whether that grows.

Resident memory alone cannot tell a leak from free pages that the allocator keeps, so the bytes in
use are read from the allocator too.
"""

import math
import os
import statistics
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tests.support import Gateway, wait_until

MIB = 1 << 20
# How long the probe may take to see a change.
PROBE_SECONDS = 1
# In MiB an hour. Less than this cannot be told from caches that are still filling.
_FLAT = 5
_LEAST_SECONDS = 600


class Footprint(NamedTuple):
    resident: int
    in_use: int  # But for the store's buffers, which are bounded and fill and empty over hours.
    threads: int
    files: int
    buffers: int = 0


class ProbedGateway(Gateway):
    """A gateway with heap_probe.c preloaded."""

    def __init__(self, args: Sequence[object], log: Path) -> None:
        library, self._heap = log.with_name("heap_probe.so"), log.with_suffix(".heap")
        if not library.exists():
            compiler = Path(os.environ["TICKGATE_DEV_BUILD_ENV"]) / "bin/cc"
            source = Path(__file__).with_name("heap_probe.c")
            flags = "-shared", "-fPIC", "-pthread", "-Wno-deprecated-declarations"
            subprocess.run([compiler, *flags, "-o", library, source], check=True)
        probe = {
            "LD_PRELOAD": str(library),
            "HEAP_PROBE_FILE": str(self._heap),
            # The allocator counts what waits in a thread's cache as in use, and those fill slowly.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
        }
        super().__init__(args, log, probe)

    def footprint(self) -> Footprint:
        buffers = int(self.metric("tickgate_store_buffer_bytes"))
        in_use = wait_until(lambda: self._heap.exists() and self._heap.read_bytes(), "the probe")
        threads, files = (len(os.listdir(f"/proc/{self.pid}/{name}")) for name in ("task", "fd"))
        others = int.from_bytes(in_use, sys.byteorder) - buffers
        return Footprint(self.rss(), others, threads, files, buffers)


class Sampler(threading.Thread):
    """Takes a gateway's footprint every second, until stopped or the gateway has gone."""

    def __init__(self, gateway: ProbedGateway) -> None:
        super().__init__(daemon=True)
        self.samples: list[Footprint] = []
        self._gateway = gateway
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(1):
            try:
                self.samples.append(self._gateway.footprint())
            except (OSError, IndexError):
                if self._gateway.process is None:
                    return

    def stop(self) -> None:
        self._stopping.set()
        self.join()


def slope(values: Sequence[float]) -> tuple[float, float]:
    """The rise from one value to the next by least squares, and twice its standard error."""
    steps = range(len(values))
    rise, first = statistics.linear_regression(steps, values)
    squares = sum((value - first - rise * n) ** 2 for n, value in enumerate(values))
    spread = statistics.pvariance(steps) * len(values)
    return rise, 2 * math.sqrt(squares / (len(values) - 2) / spread)


def _parts(samples: Sequence[Footprint], count: int) -> list[Sequence[Footprint]]:
    size = len(samples)
    return [samples[size * n // count : size * (n + 1) // count] for n in range(count)]


def _medians(parts: Sequence[Sequence[Footprint]], what: str) -> list[float]:
    return [statistics.median(getattr(sample, what) for sample in part) for part in parts]


def describe(samples: Sequence[Footprint], seconds: float) -> str:
    """A table by tenth of a run that was sampled evenly, and the trend of its second half."""
    if len(samples) < 20:
        return "The run was too short to show a trend in memory."
    tenths = _parts(samples, 10)
    rows = {
        "tenth of the run": [float(n) for n in range(1, 11)],
        "resident MiB": [size / MIB for size in _medians(tenths, "resident")],
        "in use, MiB": [size / MIB for size in _medians(tenths, "in_use")],
        "least in use": [min(sample.in_use for sample in part) / MIB for part in tenths],
        "store's buffers": [size / MIB for size in _medians(tenths, "buffers")],
        "threads": _medians(tenths, "threads"),
        "open files": _medians(tenths, "files"),
    }
    lines = ["The member that ran throughout (medians):"]
    lines += (f"{name:>18}" + "".join(f"{v:7.4g}" for v in row) for name, row in rows.items())

    # Of medians, because each fault moves memory for many samples in a row.
    late = _parts(samples[len(samples) // 2 :], 10)
    scale = 3600 / (seconds / 20) / MIB
    resident, in_use = (
        [figure * scale for figure in slope(_medians(late, what))]
        for what in ("resident", "in_use")
    )
    rise, error = in_use
    if seconds < _LEAST_SECONDS:
        verdict = "The run was too short to say whether memory is flat."
    elif rise + error < _FLAT:
        verdict = f"Memory in use is flat, to within {_FLAT} MiB an hour."
    elif rise - error > _FLAT:
        verdict = "Memory in use GROWS."
    else:
        verdict = f"It is not settled whether memory in use grows by {_FLAT} MiB an hour."
    lines.append(
        f"Over the second half, in MiB an hour: resident {resident[0]:+.1f} ± {resident[1]:.1f}, "
        f"in use {rise:+.1f} ± {error:.1f}."
    )
    return "\n".join([*lines, verdict])
