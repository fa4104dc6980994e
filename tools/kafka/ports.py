"""Ports for servers that must know theirs before they start, and keep it over a restart."""

import os
import random
import socket

# Below the kernel's ephemeral range, so that no outgoing connection takes one while its server is
# down. Likewise, each of pytest's workers has ports of its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 8
_PORTS = range(20000 + _WORKER, 32000, 8)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def free_port() -> int:
    """A loopback port that is free now and that this process has not been given before."""
    for port in random.SystemRandom().sample(_PORTS, 200):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise OSError(f"no free port from {_PORTS.start} to {_PORTS.stop}")
