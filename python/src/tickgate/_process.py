"""What belongs to the whole process: the watchdog thread, fork and exit."""

from __future__ import annotations

import atexit
import os
import threading
import time
from typing import Protocol

from tickgate.errors import ForkError

TICK_SECONDS = 0.25


class Watched(Protocol):
    def tick(self) -> None:
        """Called every TICK_SECONDS. Must not block."""

    def cancel(self) -> None:
        """Called at exit."""


_lock = threading.Lock()
_watched: set[Watched] = set()
_watchdog: threading.Thread | None = None
_grpc_pid: int | None = None
exiting = threading.Event()


def forked() -> bool:
    return _grpc_pid not in (None, os.getpid())


def check_not_forked() -> None:
    """Must come before any lock or gRPC call: the threads that would release them are gone."""
    if forked():
        raise ForkError(
            "gRPC does not survive fork, and the parent of this process has used it; "
            'start workers with multiprocessing.get_context("spawn"), and connect in each'
        )


def use_grpc() -> None:
    global _grpc_pid
    check_not_forked()
    _grpc_pid = os.getpid()


def watch(item: Watched) -> None:
    global _watchdog
    with _lock:
        _watched.add(item)
        if _watchdog is None:
            _watchdog = threading.Thread(target=_run, name="tickgate-watchdog", daemon=True)
            _watchdog.start()


def unwatch(item: Watched) -> None:
    with _lock:
        _watched.discard(item)


def _run() -> None:
    global _watchdog
    while not exiting.wait(TICK_SECONDS):
        with _lock:
            items = list(_watched)
            if not items:
                _watchdog = None
                return
        for item in items:
            item.tick()


@atexit.register
def _exit() -> None:
    """Brings the threads out of gRPC, where the interpreter's shutdown could crash or hang them."""
    if forked():
        return
    exiting.set()
    with _lock:
        items = list(_watched)
    for item in items:
        item.cancel()
    deadline = time.monotonic() + 2
    for thread in threading.enumerate():
        if thread.name.startswith("tickgate-"):
            thread.join(max(0, deadline - time.monotonic()))
