"""Connections to gateways: TLS, tokens, failover and the detection of a dead link."""

from __future__ import annotations

import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from tickgate import _process, errors
from tickgate._address import is_local
from tickgate._notices import printable
from tickgate._token import TokenSource
from tickgate.v1 import market_data_pb2 as pb

T = TypeVar("T")
Pem = str | os.PathLike[str] | bytes

_SERVICE = "/tickgate.v1.MarketData/"
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_PROBE_SECONDS = 1
_IDLE_SECONDS = 10
_OPTIONS = [
    # A connection per call: a stream that is not read delays no other, and a new attempt inherits
    # neither a dead socket nor gRPC's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 64 << 20),
]
_ERRORS: dict[grpc.StatusCode, type[errors.Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidArgumentError,
    grpc.StatusCode.NOT_FOUND: errors.NotFoundError,
    grpc.StatusCode.UNAUTHENTICATED: errors.AuthenticationError,
    grpc.StatusCode.PERMISSION_DENIED: errors.PermissionDeniedError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.LimitError,
    grpc.StatusCode.UNAVAILABLE: errors.UnavailableError,
    # A broken connection or a proxy's reset surfaces as any of these.
    grpc.StatusCode.CANCELLED: errors.UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.UnavailableError,
    grpc.StatusCode.INTERNAL: errors.UnavailableError,
    grpc.StatusCode.UNKNOWN: errors.UnavailableError,
}


@dataclass(frozen=True, repr=False)
class Tls:
    """Each of `ca`, `cert` and `key` is a path, read at every connection, or PEM bytes.

    Without `ca`, gRPC's public roots are trusted. `cert` and `key` make it mutual TLS.
    `server_name` is the name to expect in the gateway's certificate, if not the one dialled.
    """

    ca: Pem | None = None
    cert: Pem | None = None
    key: Pem | None = None
    server_name: str | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if (self.cert is None) != (self.key is None):
            raise errors.InvalidArgumentError("mutual TLS needs both cert= and key=")
        ca, key, cert = _pem(self.ca, "ca"), _pem(self.key, "key"), _pem(self.cert, "cert")
        return grpc.ssl_channel_credentials(ca, key, cert)


def _pem(source: Pem | None, name: str) -> bytes | None:
    if source is None:
        return None
    if isinstance(source, str) and "-----BEGIN" in source:
        source = source.encode()
    try:
        pem = source if isinstance(source, bytes) else Path(source).expanduser().read_bytes()
    except OSError as error:
        raise errors.InvalidArgumentError(f"cannot read the TLS {name}: {error}") from None
    if b"-----BEGIN" not in pem:
        raise errors.InvalidArgumentError(f"the TLS {name} is not in PEM format")
    return pem


class Gateways:
    """Gateways that serve the same Kafka. Safe to use from any thread."""

    def __init__(
        self, addresses: Sequence[str], token: TokenSource, tls: Tls | None, timeout: float
    ) -> None:
        self.addresses = list(addresses)
        self.tls = tls
        self.timeout = timeout
        self.token = token
        # The gateway to try first: the last one that answered.
        self.preferred = self.addresses[0]
        self.closed = False
        self._lock = threading.Lock()
        self._idle: tuple[str, grpc.Channel, float] | None = None

    def check_usable(self) -> None:
        _process.use_grpc()
        if self.closed:
            raise errors.Error("the client is closed")

    def retry(self, attempt: Callable[[str], T], under_way: Callable[[], bool] = bool) -> T:
        """The result of `attempt(address)` at the first gateway that is available in time.

        `under_way()` says whether a gateway has accepted a part of the work.
        """
        attempts = Attempts(self)
        while True:
            self.check_usable()
            try:
                result = attempt(attempts.address)
            except errors.UnavailableError as error:
                time.sleep(attempts.failed(error, self.timeout))
            except errors.AuthenticationError as error:
                time.sleep(attempts.refused(error, under_way()))
            else:
                attempts.succeeded()
                return result

    def topics(self) -> list[pb.TopicInfo]:
        data = self.unary("ListTopics", pb.ListTopicsRequest())
        return list(pb.ListTopicsResponse.FromString(data).topics)

    def kinds(self, topics: Iterable[str]) -> dict[str, int]:
        """The kinds of the topics that a request with these `topics` selects, by full name."""
        known: dict[str, int] = {topic.name: topic.kind for topic in self.topics()}
        kinds = {}
        for topic in list(topics) or list(known):
            names = (topic, f"market_data.{topic}", f"signals.{topic}")
            name = next((name for name in names if name in known), topic)
            kinds[name] = known.get(name, pb.KIND_UNSPECIFIED)
        return kinds

    def answers(self, address: str) -> bool:
        """Whether a server is reached there. A status does not say if it or gRPC is the sender."""
        with self.take_channel(address) as channel:
            try:
                channel.unary_unary(_HEALTH_CHECK)(b"", _PROBE_SECONDS)
            except grpc.RpcError as error:
                return not isinstance(_error_of(error), errors.UnavailableError)
        return True

    def unary(self, method: str, request: Message) -> bytes:
        def attempt(address: str) -> bytes:
            metadata = self.token.metadata()
            channel = self.take_channel(address)
            try:
                call = channel.unary_unary(_SERVICE + method)
                response: bytes = call(request.SerializeToString(), self.timeout, metadata)
            except BaseException as error:
                channel.close()
                if isinstance(error, grpc.RpcError):
                    raise _error_of(error) from None
                raise
            self.keep_channel(address, channel)
            return response

        return self.retry(attempt)

    def take_channel(self, address: str) -> grpc.Channel:
        with self._lock:
            if self._idle is not None and self._idle[0] == address:
                channel, self._idle = self._idle[1], None
                _process.unwatch(self)
                return channel
        # gRPC would send even loopback to $http_proxy, where it means another machine.
        options = [*_OPTIONS, ("grpc.enable_http_proxy", 0)] if is_local(address) else _OPTIONS
        if self.tls is None:
            return grpc.insecure_channel(address, options)
        name = self.tls.server_name
        override = [("grpc.ssl_target_name_override", name)] if name else []
        return grpc.secure_channel(address, self.tls.credentials(), [*options, *override])

    def keep_channel(self, address: str, channel: grpc.Channel) -> None:
        """Keeps one good connection for a while, to spare the next call the handshakes."""
        with self._lock:
            older, self._idle = self._idle, (address, channel, time.monotonic() + _IDLE_SECONDS)
            _process.watch(self)
        if older is not None:
            older[1].close()

    def tick(self) -> None:
        if (idle := self._idle) is not None and time.monotonic() > idle[2]:
            self.cancel()

    def cancel(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, None
            _process.unwatch(self)
        if idle is not None:
            idle[1].close()


class Attempts:
    """Takes the gateways in turn, and backs off after each round of failures."""

    def __init__(self, gateways: Gateways) -> None:
        self._gateways = gateways
        self.address = gateways.preferred
        self._causes: dict[str, str] = {}
        self._failures = 0
        self._since: float | None = time.monotonic()
        # Of the token, in a row.
        self.refusals = 0
        self._refused_since = 0.0

    @property
    def retrying(self) -> bool:
        return self._failures > 0 or self.refusals > 0

    @property
    def failing_for(self) -> float:
        return 0 if self._since is None else time.monotonic() - self._since

    @property
    def summary(self) -> str:
        causes = "; ".join(f"{address}: {cause}" for address, cause in self._causes.items())
        return f"no gateway is available ({causes})"

    def succeeded(self) -> None:
        self._gateways.preferred = self.address
        self._gateways.token.accepted = True
        self._causes, self._failures, self._since, self.refusals = {}, 0, None, 0

    def refused(self, error: errors.AuthenticationError, under_way: bool) -> float:
        """The seconds to wait before trying a fresh token. The first is tried at once.

        Raises `error` if the token is fixed, or the time is up.
        """
        token, now = self._gateways.token, time.monotonic()
        if not token.renewable:
            raise error
        self._since = self._since or now
        self.refusals += 1
        if self.refusals == 1:
            self._refused_since = now
            return 0
        if now - self._refused_since >= token.patience(under_way):
            raise error
        return min(0.5, 0.025 * 2.0 ** min(self.refusals, 5)) * random.uniform(0.5, 1)

    def failed(self, error: errors.Error, give_up_after: float) -> float:
        """The seconds to wait. Raises once the time is up and every gateway has been tried."""
        addresses = self._gateways.addresses
        self._since = self._since or time.monotonic()
        self._causes[self.address] = str(error)
        self._failures += 1
        # No token can be tried during an outage, so that does not count against its renewal.
        self.refusals = 0
        rounds, within_round = divmod(self._failures, len(addresses))
        if rounds and self.failing_for >= give_up_after:
            if all(map(self._gateways.answers, addresses)):
                raise errors.UnavailableError(self.summary) from None
            if "status: 50" in self.summary:
                raise errors.UnavailableError(
                    f"{self.summary}; a proxy answers there, but reaches no gateway"
                ) from None
            tls = "is not" if self._gateways.tls is None else "is"
            raise errors.UnavailableError(
                f"{self.summary}; check the address, and TLS, which this client {tls} using"
            ) from None
        self.address = addresses[(addresses.index(self.address) + 1) % len(addresses)]
        # Jitter spreads out the clients of a gateway that has died.
        return 0 if within_round else min(1, 0.05 * 2.0 ** min(rounds, 5)) * random.uniform(0.5, 1)


class Call:
    """One streaming call, as a context manager that iterates over serialized responses.

    It fails as unavailable after `silence` seconds without a response, or once `unwanted()`.
    Heartbeats, unlike pings, cross proxies and prove that the gateway itself is alive.
    """

    def __init__(
        self,
        gateways: Gateways,
        address: str,
        method: str,
        request: Message,
        silence: float,
        unwanted: Callable[[], bool] = bool,
    ) -> None:
        self._gateways, self._address = gateways, address
        self._silence, self._unwanted = silence, unwanted
        # Ticks, not seconds, so that a suspended process does not blame the link on waking.
        self._ticks = 0
        self._waiting_since: int | None = None
        self._timed_out = False
        self.let_go = False  # It was cancelled for being unwanted.
        metadata = gateways.token.metadata()
        self._channel = gateways.take_channel(address)
        start = self._channel.unary_stream(_SERVICE + method)
        self._call: Any = start(request.SerializeToString(), metadata=metadata)
        _process.watch(self)

    def __enter__(self) -> Call:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.cancel()
        _process.unwatch(self)
        if error_type is None and self._call.code() == grpc.StatusCode.OK:
            self._gateways.keep_channel(self._address, self._channel)
        else:
            self._channel.close()

    def __iter__(self) -> Iterator[bytes]:
        try:
            self._waiting_since = self._ticks
            for response in self._call:
                self._waiting_since = None
                yield response
                self._waiting_since = self._ticks
        except grpc.RpcError as error:
            if self._timed_out:
                raise errors.UnavailableError(f"silent for {self._silence:g} s") from None
            raise _error_of(error) from None

    def tick(self) -> None:
        if (since := self._waiting_since) is not None:
            self._timed_out |= (self._ticks - since) * _process.TICK_SECONDS >= self._silence
        self._ticks += 1
        self.let_go |= self._unwanted()
        if self._timed_out or self.let_go:
            self.cancel()

    def cancel(self) -> None:
        self._call.cancel()


def _error_of(error: Any) -> errors.Error:
    code, details = error.code(), printable(error.details() or "")
    if code == grpc.StatusCode.UNIMPLEMENTED:
        return errors.Error(
            f"the server is not a tickgate gateway, or is too old: {details or code.name}"
        )
    if details and code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN):
        # If it lasts, it is a fault and not an outage, which the text alone may not show.
        details = f"{code.name}: {details}"
    return _ERRORS.get(code, errors.Error)(details or code.name)
