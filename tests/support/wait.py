"""Waiting on a condition, with a deadline."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Seconds. Far more than anything needs, because only a failing test waits this long.
DEADLINE = float(os.environ.get("TICKGATE_TEST_DEADLINE", 60))


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = DEADLINE) -> T:
    """Returns the condition's first true result."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
