"""Stands between a gateway and one real broker, which it can make slow or old."""

import socket
import struct
import threading
from contextlib import suppress

_FETCH, _LIST_OFFSETS, _METADATA, _API_VERSIONS = 1, 2, 3, 18
_LAST_WITHOUT_TOPIC_IDS = {_FETCH: 12, _METADATA: 9}
_HOST = b"127.0.0.1"


def _frame(link: socket.socket) -> bytes:
    """Empty at the connection's end."""
    size = link.recv(4, socket.MSG_WAITALL)
    return link.recv(int.from_bytes(size), socket.MSG_WAITALL) if len(size) == 4 else b""


def _without_topic_ids(versions: bytes) -> bytes:
    """Rewrites an ApiVersions 3 response: an id, an error, a count, then 7 bytes for each API."""
    out = bytearray(versions)
    for at in range(7, 7 * versions[6], 7):
        key, _, most = struct.unpack_from(">hhh", out, at)
        struct.pack_into(">h", out, at + 4, _LAST_WITHOUT_TOPIC_IDS.get(key, most))
    return bytes(out)


class KafkaProxy:
    """A broker at `address`. As in Kafka, the requests of a connection wait for one another."""

    def __init__(self, broker: str, topic_ids: bool = True) -> None:
        self.held = 0  # Look-ups that have had to wait.
        self.metadata_sizes: list[int] = []  # Of the responses.
        self._broker_port = int(broker.rpartition(":")[2])
        self._topic_ids = topic_ids
        self._slow_times: list[bytes] = []
        self._released = threading.Event()
        self._listener = socket.create_server((_HOST.decode(), 0))
        self._port = self._listener.getsockname()[1]
        self.address = f"{_HOST.decode()}:{self._port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def hold_look_ups(self, seconds: int) -> None:
        """A look-up of this time, since the epoch, gets no answer until `release`."""
        self._slow_times.append(struct.pack(">q", seconds * 1000))

    def release(self) -> None:
        self._released.set()

    def close(self) -> None:
        self.release()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        to = _HOST.decode(), self._broker_port
        with suppress(OSError), client, socket.create_connection(to) as broker:
            while request := _frame(client):
                key = int.from_bytes(request[:2])
                if key == _LIST_OFFSETS and any(time in request for time in self._slow_times):
                    self.held += 1
                    self._released.wait()
                broker.sendall(len(request).to_bytes(4) + request)
                if not (response := _frame(broker)):
                    return
                client.sendall(len(response).to_bytes(4) + self._rewrite(key, response))

    def _rewrite(self, key: int, response: bytes) -> bytes:
        if key == _API_VERSIONS and not self._topic_ids:
            return _without_topic_ids(response)
        if key == _METADATA:
            self.metadata_sizes.append(len(response))
        # Wherever the broker names itself, as a leader or a coordinator.
        return response.replace(
            _HOST + self._broker_port.to_bytes(4), _HOST + self._port.to_bytes(4)
        )
