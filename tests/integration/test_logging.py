"""What reaches the gateway's log."""

import ctypes
import resource
import signal
from pathlib import Path

import pytest

from tests.support import DEADLINE


@pytest.mark.parametrize("thread", ["tickgate", "rdk:main"])
def test_a_fatal_signal_leaves_a_stack_trace(thread, serve):
    gateway = serve()
    resource.prlimit(gateway.pid, resource.RLIMIT_CORE, (0, 0))
    tasks = Path(f"/proc/{gateway.pid}/task").iterdir()
    task = min(int(t.name) for t in tasks if (t / "comm").read_text().strip() == thread)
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
