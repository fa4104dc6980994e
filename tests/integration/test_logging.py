"""What reaches the gateway's log."""

import ctypes
import resource
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import DEADLINE


@pytest.mark.parametrize("thread", ["tickgate", "rdk:main"])
def test_a_fatal_signal_leaves_a_stack_trace(thread, serve):
    gateway = serve()
    resource.prlimit(gateway.pid, resource.RLIMIT_CORE, (0, 0))
    named = []
    for task in Path(f"/proc/{gateway.pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # Some threads are short-lived.
            named += [int(task.name)] if (task / "comm").read_text().strip() == thread else []
    task = min(named)
    assert ctypes.CDLL(None).tgkill(gateway.pid, task, signal.SIGSEGV) == 0
    assert gateway.process.wait(DEADLINE) == -signal.SIGSEGV
    gateway.kill()
    trace = gateway.log.partition("SIGSEGV received")[2]
    assert ("tickgate::" if thread == "tickgate" else "rd_kafka_thread_main") in trace


@pytest.mark.parametrize("verbosity", ["ERROR", "NONE"])
def test_the_log_level_beats_grpc_verbosity(verbosity, serve):
    gateway = serve(env={"GRPC_VERBOSITY": verbosity})
    gateway.stop()
    assert "INFO stopped" in gateway.log
