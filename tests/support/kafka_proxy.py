"""A loopback relay before one broker, which counts requests, and can make it dead, slow or old."""

import contextlib
import socket
import struct
import threading
from collections import Counter
from typing import BinaryIO

from tools.kafka.ports import free_port

FETCH, LIST_OFFSETS, METADATA, FIND_COORDINATOR, API_VERSIONS = 1, 2, 3, 10, 18
_LAST_WITHOUT_TOPIC_IDS = {FETCH: 12, METADATA: 9}
# After the correlation id: no tags, no throttling, no error, no session, no topics, no tags.
_EMPTY_FETCH = bytes(11) + b"\x01\x00"


def _frame(stream: BinaryIO) -> bytes:
    size = int.from_bytes(stream.read(4))
    body = stream.read(size)
    if size == 0 or len(body) < size:
        raise ConnectionError
    return body


def _without_topic_ids(versions: bytes) -> bytes:
    """Rewrites an ApiVersions 3 response: an id, an error, a count, then 7 bytes for each API."""
    out = bytearray(versions)
    for at in range(7, 7 * versions[6], 7):
        key, _, most = struct.unpack_from(">hhh", out, at)
        struct.pack_into(">h", out, at + 4, _LAST_WITHOUT_TOPIC_IDS.get(key, most))
    return bytes(out)


class KafkaProxy:
    """Clients that start at `address` stay with it, as it names itself in place of the broker.

    A fetch that names a topic id in `slow` takes that many seconds, as from tiered storage. With
    `gives_up`, one whose long poll is shorter comes back empty, as in Kafka 3.6 and 3.7.
    """

    def __init__(self, broker: str, topic_ids: bool = True) -> None:
        host, _, port = broker.rpartition(":")
        self.slow: dict[bytes, float] = {}
        self.gives_up = False
        self.slow_fetches = 0
        self.held = 0  # Look-ups by time that have had to wait.
        self.metadata_sizes: list[int] = []  # Of the responses.
        self.requests: Counter[tuple[str, int]] = Counter()  # By client id and API key.
        self._target = (host, int(port))
        self._topic_ids = topic_ids
        self._slow_times: list[bytes] = []
        self._released = threading.Event()
        own_port = free_port()
        self._listener = socket.create_server(("127.0.0.1", own_port))
        self._names = [host.encode() + struct.pack(">i", p) for p in (int(port), own_port)]
        self._stopped = threading.Event()
        self.address = f"127.0.0.1:{own_port}"
        self.start()

    def hold_look_ups(self, seconds: int) -> None:
        """A look-up of this time, since the epoch, gets no answer until `release`."""
        self._slow_times.append(struct.pack(">q", seconds * 1000))

    def release(self) -> None:
        self._released.set()

    def start(self) -> None:
        self._stopped.clear()
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self) -> None:
        """Refuses connections as a dead broker's host does, and hangs up at the next request."""
        self._stopped.set()
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.release()
        self.stop()
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(near,), daemon=True).start()

    def _relay(self, near: socket.socket) -> None:
        """One request at a time, as a broker takes them."""
        with (
            near,
            contextlib.suppress(OSError),
            socket.create_connection(self._target) as far,
            near.makefile("rb") as requests,
            far.makefile("rb") as responses,
        ):
            while True:
                request = _frame(requests)
                if self._stopped.is_set():
                    return
                key, version, _, id_size = struct.unpack_from(">hhih", request)
                self.requests[request[10 : 10 + id_size].decode(), key] += 1
                if key == LIST_OFFSETS and any(time in request for time in self._slow_times):
                    self.held += 1
                    self._released.wait()
                if key == FETCH and not self._wait(version, request[11 + id_size :]):
                    response = request[4:8] + _EMPTY_FETCH
                else:
                    far.sendall(len(request).to_bytes(4) + request)
                    response = self._rewrite(key, _frame(responses))
                near.sendall(len(response).to_bytes(4) + response)

    def _rewrite(self, key: int, response: bytes) -> bytes:
        if key == API_VERSIONS and not self._topic_ids:
            return _without_topic_ids(response)
        if key == METADATA:
            self.metadata_sizes.append(len(response))
        return response.replace(*self._names) if key in (METADATA, FIND_COORDINATOR) else response

    def _wait(self, version: int, fetch: bytes) -> bool:
        """Returns whether the fetch gets its records."""
        seconds = max((s for topic, s in self.slow.copy().items() if topic in fetch), default=0)
        if seconds == 0:
            return True
        self.slow_fetches += 1
        long_poll = struct.unpack_from(">i", fetch, 0 if version >= 15 else 4)[0] / 1000
        gives_up = self.gives_up and long_poll < seconds
        self._stopped.wait(long_poll if gives_up else seconds)
        return not gives_up
