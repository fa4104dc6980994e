"""What the benchmarks of the history cache share: its flags, their loads, and when it is filled."""

import time
from pathlib import Path

from bench.cpu import Meter
from bench.errors import BenchError
from bench.processes import LONG_SECONDS, Gateway
from tests.support import wait_until

RECORDS = 3_000_000
LARGE_RECORDS = 10 * RECORDS
SYMBOLS = 2_000
PARTITIONS = 20
_IDLE_PERCENT = 5
_IDLE_SECONDS = 1


def flags(state: Path) -> tuple[object, ...]:
    """For a cache that has room for every load."""
    return "--state-dir", state, "--history-bytes", "20GiB"


def wait_idle(gateway: Gateway) -> None:
    def is_idle() -> bool:
        meter = Meter(gateway)
        time.sleep(_IDLE_SECONDS)
        return meter.percent_of_core(gateway) < _IDLE_PERCENT

    wait_until(is_idle, "the gateway to be idle", LONG_SECONDS)


def wait_filled(gateway: Gateway, first_ns: int) -> None:
    """Waits until each topic is cached from `first_ns` on, and the gateway is idle."""

    def is_filled() -> bool:
        status = gateway.status()
        problems = [status.history.problem, *(topic.history_problem for topic in status.topics)]
        if status.history.failures or any(problems):
            said = "; ".join(filter(None, problems)) or "a file could not be read or written"
            raise BenchError(f"the history cache failed: {said}")
        return all(0 < topic.history_start_ns <= first_ns for topic in status.topics)

    wait_until(is_filled, "the history cache to fill", LONG_SECONDS)
    wait_idle(gateway)
