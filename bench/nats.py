"""Debian's NATS server, the baseline for fan-out."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.errors import BenchError
from tests.support import wait_until


def binary() -> Path:
    """The installed server, or else one unpacked into the cache, which needs no root."""
    if installed := shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        return Path(installed)
    cached = Path(os.environ["TICKGATE_DEV_CACHE"]) / "nats-server"
    if not cached.exists():
        unpack(cached)
    return cached


def unpack(target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        script = "apt-get download nats-server && dpkg -x nats-server_*.deb ."
        done = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise BenchError(f"cannot fetch nats-server ({cause}); put it on PATH")
        next(Path(folder).glob("usr/*bin/nats-server")).replace(target)


def version() -> str:
    return subprocess.check_output([binary(), "--version"], text=True).split()[-1].lstrip("v")


@contextmanager
def server(port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """With its default settings, on loopback."""
    command = [str(binary()), "--addr", "127.0.0.1", "--port", str(port)]
    with log.open("wb") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            wait_until(lambda: "Server is ready" in log.read_text(), "NATS to start")
            yield process
        finally:
            process.kill()
