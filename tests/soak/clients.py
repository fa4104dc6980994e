"""Clients that stay subscribed through every fault, and note all that they get."""

import itertools
import threading
import time
import warnings
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import grpc
import tickgate
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.soak.progress import Progress
from tests.support import Record

# A gateway sends a heartbeat every second.
_SILENCE_SECONDS = 3


class Client(threading.Thread):
    def __init__(
        self, name: str, addresses: Sequence[str], topic: str, symbols: Sequence[str]
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.addresses, self.topic, self.symbols = addresses, topic, symbols
        self.subscribed = threading.Event()
        self.failure: Exception | None = None
        self.gaps = 0
        self.serials = array("q")
        self.progress = Progress()
        self._partitions, self._offsets = array("i"), array("q")
        self._stopping = threading.Event()

    def received(self) -> Iterator[Record]:
        for partition, offset in zip(self._partitions, self._offsets, strict=False):
            yield Record(self.topic, partition, offset, None)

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
        self._partitions.append(partition)
        self._offsets.append(offset)
        self.serials.append(int(size))


class PlainClient(Client):
    """Generated stubs alone. On an error or on silence it tries the next gateway."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.reading = threading.Event()  # Clear it to make the client stall.
        self.reading.set()

    def _read(self) -> None:
        request = pb.SubscribeRequest(topics=[self.topic], symbols=self.symbols)
        request.client_name = self.name
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
        for address in itertools.cycle(self.addresses):
            try:
                with grpc.insecure_channel(address, options) as channel:
                    self._follow(MarketDataStub(channel).Subscribe(request), request)
            except grpc.RpcError as error:
                if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
                    raise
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
            for update in response.updates:
                self.note(update.partition, update.offset, update.tbbo.size)
            self.gaps += sum(notice.kind == pb.NOTICE_KIND_GAP for notice in response.notices)
            request.resume.MergeFrom(response.cursor)
            self.subscribed.set()
            while not (self.reading.wait(0.25) or self._stopping.is_set()):
                heard = time.monotonic()


class PackageClient(Client):
    """The tickgate package, which reconnects by itself."""

    def stop(self) -> None:
        self._stopping.set()
        if self.subscribed.is_set():
            self._stream.close()
        super().stop()

    def _read(self) -> None:
        # Outages are the point here. A gap is an exception, not a warning.
        for expected in tickgate.StaleWarning, tickgate.UnknownSymbolWarning:
            warnings.simplefilter("ignore", expected)
        with (
            tickgate.connect(list(self.addresses)) as gateways,
            gateways.subscribe(self.topic, list(self.symbols)) as self._stream,
        ):
            self.subscribed.set()
            for update in self._stream:
                self.note(update.partition, update.offset, update.tbbo.size)
