"""The tickgate binary as a child process."""

import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.support.data import ROOT
from tests.support.metrics import Metrics
from tests.support.stream import Stream
from tests.support.wait import DEADLINE, wait_until

_LISTENING = re.compile(r"listening: grpc=(\S+:\d+) http=(\S+:\d+)")
_CHANNEL = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
]
# Without the probe the window stays at 64 KiB, so a client that stops reading is soon felt.
_SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def binary() -> Path:
    path = Path(os.environ.get("TICKGATE_TEST_BINARY", ROOT / "bazel-bin/cli/tickgate"))
    assert path.exists(), f"{path} does not exist: run ./dev build"
    return path


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, without the variables that would change the binary's settings."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("TICKGATE_")}
    return {**ours, **(extra or {})}


def run_tickgate(
    *args: object, env: Mapping[str, str] | None = None, stdin: str = "", seconds: float = DEADLINE
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end. The caller checks `returncode`."""
    return subprocess.run(
        [binary(), *map(str, args)],
        env=environment(env),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=seconds,
    )


def _threads(pid: int) -> Iterator[str]:
    """Each one's name, state and niceness, and where in the kernel it waits."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with suppress(OSError):
            name, _, rest = (task / "stat").read_text().rpartition(")")
            state, nice = rest.split()[0], rest.split()[16]
            yield f"{name}) {state} nice {nice} {(task / 'wchan').read_text()}"


class Gateway:
    """`tickgate ARGS...` on free ports, which it keeps over a restart. Its output goes to `log`.

    Set `credentials` if it speaks TLS, `token` if it wants one, and `program` for another binary.
    """

    def __init__(
        self, args: Sequence[object], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.args = [str(arg) for arg in args]
        self.address = self.http_address = "127.0.0.1:0"
        self.credentials: grpc.ChannelCredentials | None = None
        self.token: str | None = None
        self.program: Path | None = None
        self.process: subprocess.Popen[bytes] | None = None
        self._log = log
        self._env = environment(env)
        self._channels: list[grpc.Channel] = []
        self._stub: Any = None

    # ---- The process ----

    def start(self, ready: bool = True) -> "Gateway":
        """Waits until it listens and, with `ready`, until /readyz says yes."""
        command = [str(self.program or binary()), *self.args]
        for flag, address in ("--listen", self.address), ("--http-listen", self.http_address):
            if flag not in self.args:
                command += [flag, address]
        earlier = len(self.log)
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._stub = None
        found = wait_until(
            lambda: _LISTENING.search(self.log, earlier) or self._assert_running(), "its ports"
        )
        self.address, self.http_address = found.groups()
        return self.wait_until_ready() if ready else self

    def wait_until_ready(self, seconds: float = DEADLINE) -> "Gateway":
        wait_until(lambda: self.ready or self._assert_running(), "/readyz", seconds)
        return self

    def stop(self, seconds: float = 30) -> None:
        """Sends SIGTERM, unless it was killed or stopped already, and requires a clean exit."""
        if (process := self.process) is None:
            return
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            threads = "\n".join(_threads(process.pid))
            raise AssertionError(
                f"the gateway outlived SIGTERM by {seconds:g} s:\n{threads}"
            ) from None
        finally:
            self.kill()
        assert status == 0, f"the gateway exited with {status}:\n{self.log[-3000:]}"

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def restart(self) -> "Gateway":
        self.stop()
        return self.start()

    def pause(self) -> None:
        """Returns once every thread has stopped, which a signal alone does not ensure."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def close(self) -> None:
        """Closes its clients, then stops it."""
        for channel in self._channels:
            channel.close()
        self.stop()

    @property
    def pid(self) -> int:
        assert self.process is not None, "the gateway is not running"
        return self.process.pid

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def rss(self, peak: bool = False) -> int:
        """Resident bytes, now or at their highest."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024

    def _assert_running(self) -> None:
        if self.process is not None and (status := self.process.poll()) is not None:
            self.process = None
            raise AssertionError(f"the gateway exited with {status}:\n{self.log[-3000:]}")

    # ---- HTTP ----

    def get(self, path: str) -> tuple[int, str]:
        """The status code and the body."""
        try:
            with _HTTP.open(f"http://{self.http_address}{path}", timeout=DEADLINE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    @property
    def ready(self) -> bool:
        try:
            return self.get("/readyz")[0] == 200
        except OSError:
            return False

    def metrics(self) -> Metrics:
        code, body = self.get("/metrics")
        assert code == 200, body
        return Metrics(body)

    def metric(self, name: str, **labels: object) -> float | None:
        """The sum of the matching series; None if there is none."""
        return self.metrics().sum(name, **labels)

    def wait_for_metric(self, name: str, value: float, **labels: object) -> None:
        try:
            wait_until(lambda: self.metric(name, **labels) == value, f"{name}{labels} = {value}")
        except AssertionError as error:
            raise AssertionError(f"{error}; it is {self.metric(name, **labels)}") from None

    # ---- gRPC ----

    def channel(self, small_window: bool = False) -> grpc.Channel:
        """A connection of its own, which `close` closes."""
        options = _CHANNEL + _SMALL_WINDOW if small_window else _CHANNEL
        if self.credentials is None:
            channel = grpc.insecure_channel(self.address, options)
        else:
            channel = grpc.secure_channel(self.address, self.credentials, options)
        self._channels.append(channel)
        return channel

    @property
    def stub(self) -> Any:
        if self._stub is None:
            self._stub = MarketDataStub(self.channel())
        return self._stub

    @property
    def metadata(self) -> list[tuple[str, str]]:
        return [("authorization", f"Bearer {self.token}")] if self.token else []

    def open(self, small_window: bool = False, **request: Any) -> Stream:
        """Calls Subscribe with these request fields, and reads nothing yet."""
        stub = MarketDataStub(self.channel(small_window=True)) if small_window else self.stub
        message = pb.SubscribeRequest(**request)
        return Stream(stub.Subscribe(message, metadata=self.metadata), message.resume)

    def subscribe(self, small_window: bool = False, **request: Any) -> Stream:
        """Calls Subscribe, and reads up to SUBSCRIBED."""
        stream = self.open(small_window, **request)
        stream.notice("SUBSCRIBED")
        return stream

    def snapshot(self, **request: Any) -> Stream:
        """Calls GetSnapshot, and reads nothing yet: `.all()` gives the rows."""
        message = pb.GetSnapshotRequest(**request)
        return Stream(self.stub.GetSnapshot(message, metadata=self.metadata))

    def status(self) -> pb.GetStatusResponse:
        status: pb.GetStatusResponse = self.stub.GetStatus(
            pb.GetStatusRequest(), timeout=DEADLINE, metadata=self.metadata
        )
        return status

    def wait_for(self, records: Sequence[Any]) -> None:
        """Waits until the gateway, which must own their partitions, has read these records."""
        ends: dict[tuple[str, int], int] = {}
        for record in records:
            where = record.topic, record.partition
            ends[where] = max(ends.get(where, 0), record.offset + 1)

        def has_read() -> bool:
            topics = self.status().topics
            at = {(t.name, p.partition): p.next_offset for t in topics for p in t.partitions}
            return all(at.get(where, 0) >= end for where, end in ends.items())

        wait_until(has_read, f"the gateway to read {len(records)} records")
