"""Calls to a gateway from Python, for what the checking clients of bench/tools cannot ask."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context

import grpc
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from bench.cpu import Meter
from bench.errors import BenchError
from bench.processes import Gateway

_GET_SNAPSHOT = "/tickgate.v1.MarketData/GetSnapshot"
_DEADLINE_SECONDS = 180
_READER_NICENESS = 10


def first_symbols(gateway: Gateway, count: int) -> list[str]:
    request = pb.ListSymbolsRequest(page_size=count)
    page = gateway.stub.ListSymbols(request, timeout=_DEADLINE_SECONDS)
    return [entry.symbol for entry in page.symbols]


def seconds_to_notice(gateway: Gateway, symbol: str, kind: int) -> float:
    """Subscribes to the symbol, and leaves at the first notice of that kind."""
    start = time.monotonic()
    call = gateway.stub.Subscribe(pb.SubscribeRequest(symbols=[symbol]), timeout=_DEADLINE_SECONDS)
    try:
        while not any(notice.kind == kind for notice in next(call).notices):
            pass
        return time.monotonic() - start
    finally:
        call.cancel()


def snapshot_rows(address: str) -> int:
    """Reads a snapshot of everything on a new connection. Zero if it ends with UNAVAILABLE.

    Only the last response, which has the count, is parsed.
    """
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    request = pb.GetSnapshotRequest(all_symbols=True).SerializeToString()
    with grpc.insecure_channel(address, options) as channel:
        get_snapshot = channel.unary_stream(_GET_SNAPSHOT)
        last = b""
        try:
            for response in get_snapshot(request, timeout=_DEADLINE_SECONDS):
                last = response
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                return 0
            raise BenchError(f"a snapshot failed: {error.details()}") from None
    return sum(notice.rows for notice in pb.GetSnapshotResponse.FromString(last).notices)


def snapshots_together(address: str, count: int) -> list[int]:
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(snapshot_rows, [address] * count))


def time_snapshots(
    gateway: Gateway, requests: Sequence[pb.GetSnapshotRequest], rows: int
) -> tuple[float, float]:
    """The mean time and gateway CPU of a request, in milliseconds. Each must give `rows` updates.

    They share a connection, and are parsed only when the clocks have stopped.
    """
    with gateway.channel() as channel:
        grpc.channel_ready_future(channel).result(_DEADLINE_SECONDS)
        get_snapshot = channel.unary_stream(_GET_SNAPSHOT)
        encoded = [request.SerializeToString() for request in requests]
        meter, start = Meter(gateway), time.monotonic()
        answers = [list(get_snapshot(each, timeout=_DEADLINE_SECONDS)) for each in encoded]
        seconds, cpu_seconds = time.monotonic() - start, meter.seconds(gateway)
    for request, answer in zip(requests, answers, strict=True):
        updates = [u for piece in answer for u in pb.GetSnapshotResponse.FromString(piece).updates]
        if len(updates) != rows:
            raise BenchError(f"a snapshot of {request.symbols} had {len(updates)} of {rows} rows")
        newest_ns = max(update.kafka_time_ns for update in updates)
        if request.HasField("at") and newest_ns >= request.at.ToNanoseconds():
            raise BenchError(f"a snapshot of {request.symbols} had a row from after its `at`")
    return 1e3 * seconds / len(requests), 1e3 * cpu_seconds / len(requests)


def _give_way() -> None:
    os.nice(_READER_NICENESS)


@contextmanager
def background_process() -> Iterator[ProcessPoolExecutor]:
    """For clients that should take neither the CPU nor the interpreter from those being timed."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_give_way).result()  # It has now started, and imported this module.
        yield pool


class Readers:
    """Streams that are read as fast as they come, each on a connection and a thread of its own."""

    def __init__(self, gateway: Gateway, request: pb.SubscribeRequest, count: int) -> None:
        self._channels = [gateway.channel() for _ in range(count)]
        self._calls = [MarketDataStub(channel).Subscribe(request) for channel in self._channels]
        self._updates = [0] * count
        self._threads = [threading.Thread(target=self._read, args=(n,)) for n in range(count)]
        for thread in self._threads:
            thread.start()

    @property
    def updates(self) -> Sequence[int]:
        """How many each stream has had. Raises if one has ended."""
        if ended := [call for call in self._calls if call.done()]:
            raise BenchError(f"a stream ended: {ended[0].details()}")
        return list(self._updates)

    def close(self) -> None:
        for channel in self._channels:
            channel.close()
        for thread in self._threads:
            thread.join()

    def _read(self, number: int) -> None:
        with suppress(grpc.RpcError):  # `updates` reports it.
            for response in self._calls[number]:
                rows = sum(table.rows for table in response.columns)
                self._updates[number] += len(response.updates) + rows
