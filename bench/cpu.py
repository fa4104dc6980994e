"""The CPU time of other processes, user and system together, as the kernel counts it."""

import ctypes
import time
from typing import Protocol

from bench.errors import BenchError


class Process(Protocol):
    @property
    def pid(self) -> int: ...


def process_seconds(pid: int) -> float:
    """What /proc/PID/stat gives, but not rounded to 10 ms. It includes threads that have ended."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


class Meter:
    """Counts the CPU time of some processes from now on."""

    def __init__(self, *processes: Process) -> None:
        self._start = {process.pid: process_seconds(process.pid) for process in processes}
        self._since = time.monotonic()

    def seconds(self, process: Process) -> float:
        return process_seconds(process.pid) - self._start[process.pid]

    def micros_per(self, process: Process, count: float) -> float:
        return self.seconds(process) * 1e6 / count

    def percent_of_core(self, process: Process) -> float:
        return 100 * self.seconds(process) / (time.monotonic() - self._since)
