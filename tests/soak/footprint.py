"""What a gateway holds over time, and whether that grows.

Resident memory alone cannot tell a leak from free pages that the allocator keeps, so the bytes in
use are read from the allocator too. Faults raise those by up to 10 MiB for minutes at a time. Only
a leak raises their floor, so the floor is what is judged.
"""

import math
import os
import statistics
import subprocess
import sys
import threading
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from tests.support import Gateway, wait_until

MIB = 1 << 20
# How long the probe may take to see a change.
PROBE_SECONDS = 1
# In MiB an hour. Less than this cannot be told from caches that are still filling.
_FLAT = 5
# A floor is taken over a quarter of the run, which must outlast any fault's effect.
_LEAST_SECONDS = 45 * 60
# Samples below the floor. The heap and the store's buffers are not read at the same instant.
_OUTLIERS = 2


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
            except (OSError, IndexError, HTTPException):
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


def describe(samples: Sequence[Footprint]) -> str:
    """A table by tenth of a run that was sampled evenly."""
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
    return "\n".join(lines)


def judge_memory(samples: Sequence[Footprint], seconds: float) -> tuple[bool, str]:
    """Whether a run that was sampled evenly passes, and why.

    Caches fill in its first quarter. The floors of the second and the last are compared.
    """
    if seconds < _LEAST_SECONDS:
        return True, "The run was too short to say whether memory is flat."
    if len(samples) < seconds / 4:
        return False, f"Memory CANNOT BE JUDGED from {len(samples)} samples in {seconds:.0f} s."
    _, early, _, late = (
        sorted(sample.in_use for sample in part)[_OUTLIERS] / MIB for part in _parts(samples, 4)
    )
    rise = (late - early) * 3600 / (seconds / 2)
    flat = rise < _FLAT
    verdict = f"is flat, to within {_FLAT} MiB an hour" if flat else "GROWS"
    return flat, (
        f"The floor of memory in use was {early:.1f} MiB in the second quarter and {late:.1f} in "
        f"the last: {rise:+.1f} MiB an hour.\nMemory in use {verdict}."
    )
