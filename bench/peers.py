"""The servers that the gateway is compared with, on loopback. tools/peers.sh has their versions."""

import functools
import json
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from tests.support import wait_until
from tests.support.data import ROOT
from tools.kafka import free_port

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"


@functools.cache
def built(name: str) -> Path:
    """`centrifugo`, `nats-server` or `stock`. The first call for each can take minutes."""
    done = subprocess.run([ROOT / "tools/peers.sh", name], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise BenchError(f"cannot build {name}")
    return Path(done.stdout.strip())


@contextmanager
def nats(log: Path) -> Iterator[Server]:
    """With its default settings."""
    port = free_port()
    with _serving([built("nats-server"), "--addr", HOST, "--port", str(port)], port, log) as server:
        yield server


def centrifugo_settings(brokers: str, topic: str, group: str, port: int) -> dict[str, object]:
    kafka = {
        "brokers": [brokers],
        "topics": [topic],
        "consumer_group": group,
        "publication_data_mode": {"enabled": True},
    }
    return {
        "http_server": {"address": HOST, "port": free_port()},
        "uni_grpc": {"enabled": True, "address": HOST, "port": port},
        "usage_stats": {"disabled": True},
        # At the default of 1 MiB, a short stall of the machine would disconnect a busy client.
        "client": {"insecure": True, "queue_max_size": 64 * 2**20},
        "consumers": [{"name": "feed", "enabled": True, "type": "kafka", "kafka": kafka}],
    }


@contextmanager
def centrifugo(brokers: str, topic: str, group: str, log: Path) -> Iterator[Server]:
    """It may not have joined the consumer group yet."""
    port, config = free_port(), log.with_suffix(".json")
    config.write_text(json.dumps(centrifugo_settings(brokers, topic, group, port)))
    with _serving([built("centrifugo"), "--config", config], port, log) as server:
        yield server


@contextmanager
def _serving(command: Sequence[str | Path], port: int, log: Path) -> Iterator[Server]:
    # Centrifugo lets the environment, and a .env in its folder, override its settings.
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env={}, cwd=log.parent) as process,
    ):

        def listens() -> bool:
            if process.poll() is not None:
                last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise BenchError(f"{Path(command[0]).name} ended: {last_line}")
            with socket.socket() as probe:
                return probe.connect_ex((HOST, port)) == 0

        try:
            wait_until(listens, f"{Path(command[0]).name} to listen")
            yield Server(process.pid, port)
        finally:
            process.kill()
