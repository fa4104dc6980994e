"""Clients that stay subscribed through every fault, and note all that they get."""

import itertools
import threading
import time
import warnings
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import grpc
import tickgate
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.soak.liveness import Liveness
from tests.soak.progress import Progress

# A gateway sends a heartbeat every second.
_SILENCE_SECONDS = 3
BROKEN = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED
DENIED = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.PERMISSION_DENIED


class Client(threading.Thread):
    def __init__(
        self, name: str, addresses: Sequence[str], topic: str, symbols: Sequence[str]
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.addresses, self.topic, self.symbols = addresses, topic, symbols
        self.conflates = False  # Then only the last trade of each symbol is owed to it.
        self.pace = 0.0  # The seconds that it spends on each update.
        self.may_be_denied = False  # While set, it asks again when it is refused the topic.
        self.liveness: Liveness | None = None
        self.subscribed = threading.Event()
        self.failure: Exception | None = None
        self.updates = self.gaps = 0
        # By partition.
        self.offsets: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self.serials: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self.progress = Progress()
        self._free_at = 0.0
        self._stopping = threading.Event()

    def run(self) -> None:
        try:
            self._read()
        except Exception as error:
            if not self._stopping.is_set():
                self.failure = error

    def stop(self) -> None:
        self._stopping.set()
        self.join(10)

    def _read(self) -> None:
        raise NotImplementedError

    def note(self, partition: int, offset: int, size: float) -> None:
        self.progress.note(partition, int(size))
        self.offsets[partition].append(offset)
        self.serials[partition].append(int(size))
        self.updates += 1
        if pace := self.pace:
            # By a schedule, so that a sleep that overruns on a busy machine is made up for.
            now = time.monotonic()
            self._free_at = max(self._free_at, now - 1) + pace
            if self._free_at > now:
                time.sleep(self._free_at - now)


class PlainClient(Client):
    """Generated stubs alone. On an error or on silence it tries the next gateway."""

    def __init__(self, *args: Any, conflate: float = 0) -> None:
        super().__init__(*args)
        self.conflate, self.conflates = conflate, conflate > 0
        self.reading = threading.Event()  # Clear it to make the client stall.
        self.reading.set()
        self.told: Counter[str] = Counter()  # Kinds of notice, and codes that refused the topic.

    def _read(self) -> None:
        request = pb.SubscribeRequest(topics=[self.topic], symbols=self.symbols)
        request.client_name = self.name
        if self.conflates:
            request.conflate_interval.FromTimedelta(timedelta(seconds=self.conflate))
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
        for address in itertools.cycle(self.addresses):
            try:
                with grpc.insecure_channel(address, options) as channel:
                    self._follow(MarketDataStub(channel).Subscribe(request), request)
            except grpc.RpcError as error:
                if self.may_be_denied and error.code() in DENIED:
                    self.told[error.code().name] += 1
                    time.sleep(0.25)
                elif error.code() not in BROKEN:
                    raise
                self.told["the cause"] += "grant it" in (error.details() or "")
            if self._stopping.wait(0.05):
                return

    def _follow(self, call: Any, request: pb.SubscribeRequest) -> None:
        heard = time.monotonic()

        def watch() -> None:
            while call.is_active() and not self._stopping.wait(0.25):
                if self.reading.is_set() and time.monotonic() - heard > _SILENCE_SECONDS:
                    break
            call.cancel()

        threading.Thread(target=watch, daemon=True).start()
        for response in call:
            heard = time.monotonic()
            if self.liveness is not None:
                self.liveness.check(response)
            for update in response.updates:
                self.note(update.partition, update.offset, update.tbbo.size)
                heard = time.monotonic()
            for notice in response.notices:
                self.gaps += notice.kind == pb.NOTICE_KIND_GAP
                self.told[pb.NoticeKind.Name(notice.kind).removeprefix("NOTICE_KIND_")] += 1
            request.resume.MergeFrom(response.cursor)
            self.subscribed.set()
            while not (self.reading.wait(0.25) or self._stopping.is_set()):
                heard = time.monotonic()


class PackageClient(Client):
    """The tickgate package, which reconnects by itself."""

    def __init__(self, *args: Any, on_slow: str = "catch_up") -> None:
        super().__init__(*args)
        self._on_slow, self.conflates = on_slow, on_slow == "conflate"

    def stop(self) -> None:
        self._stopping.set()
        if self.subscribed.is_set():
            self._stream.close()
        super().stop()

    def _read(self) -> None:
        # Outages are the point here. A gap is an exception, not a warning.
        for expected in tickgate.StaleWarning, tickgate.UnknownSymbolWarning:
            warnings.simplefilter("ignore", expected)
        cursor = None
        with tickgate.connect(list(self.addresses), name=self.name) as gateways:
            while not self._stopping.wait(0.25 if cursor else 0):
                self._stream = gateways.subscribe(
                    self.topic, list(self.symbols), resume=cursor, on_slow=self._on_slow, wait=False
                )
                try:
                    return self._follow()
                except (
                    tickgate.NotFoundError,
                    tickgate.PermissionDeniedError,
                    tickgate.UnavailableError,
                ):
                    if not self.may_be_denied:
                        raise
                    cursor = self._stream.cursor

    def _follow(self) -> None:
        with self._stream:
            self.subscribed.set()
            for update in self._stream:
                self.note(update.partition, update.offset, update.tbbo.size)
