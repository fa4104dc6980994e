"""`connect`: from its arguments and the environment to a client."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable

from tickgate import _process, errors
from tickgate._address import address_of, is_local
from tickgate._client import Client
from tickgate._notices import warn
from tickgate._selection import Names, names, seconds
from tickgate._subscription import Link
from tickgate._times import Zone, zone_of
from tickgate._token import TokenSource
from tickgate._transport import Gateways, Pem, Tls


def connect(
    gateways: Names = None,
    *,
    token: str | Callable[[], str] | None = None,
    token_file: str | os.PathLike[str] | None = None,
    tls: bool | Pem | Tls | None = None,
    tz: Zone = None,
    name: str | None = None,
    timeout: float = 10,
    silence: float = 6,
    reconnect_for: float | None = None,
    renew_for: float = 30,
) -> Client:
    """A client of one gateway, or of several that serve the same Kafka. It dials on first use.

    Args:
        gateways: "host:port", or a list to fail over between. By default $TICKGATE_GATEWAY, or
            else localhost:50051.
        token: A bearer token, or a function that returns one. That is called on another thread for
            each attempt at a call, so it should cache. By default $TICKGATE_TOKEN.
        token_file: In place of `token`, a file that is read again for each attempt. By default
            $TICKGATE_TOKEN_FILE, which beats $TICKGATE_TOKEN.
        tls: True to trust public roots, the path of a CA file, or a `Tls` for mutual TLS.
        tz: The zone of times that are given without one.
        name: What operators see. By default the name of the script.
        timeout: Seconds for which a call looks for an available gateway.
        silence: Seconds without a heartbeat after which a stream takes its link for dead.
        reconnect_for: Seconds for which an open stream or table tries to reconnect. By default,
            for ever.
        renew_for: Seconds for which work whose token has expired waits for the function or file to
            give one that is accepted.
    """
    _process.check_not_forked()
    if gateways is None:
        gateways = os.environ.get("TICKGATE_GATEWAY") or "localhost"
    addresses = [address_of(a) for listed in names(gateways, "gateways") for a in listed.split(",")]
    if not addresses:
        raise errors.InvalidArgumentError("gateways is empty")
    timeout = seconds(timeout, "timeout")
    source = TokenSource(token, token_file, seconds(renew_for, "renew_for"), timeout)
    if not isinstance(tls, Tls):
        tls = None if tls is None or tls is False else Tls(ca=None if tls is True else tls)
    if tls is not None:
        _process.use_grpc()
        tls.credentials()
    elif source and not all(map(is_local, addresses)):
        warn("the token will cross the network in the clear; pass tls=")
    if seconds(silence, "silence") < 2:
        raise errors.InvalidArgumentError("silence must be at least 2 s: heartbeats take 1 s")
    link = Link(
        Gateways(list(dict.fromkeys(addresses)), source, tls, timeout),
        silence,
        math.inf if reconnect_for is None else seconds(reconnect_for, "reconnect_for"),
    )
    script = os.path.basename(sys.argv[0]) if sys.argv else ""
    return Client(link, zone_of(tz), name or f"python {script}".strip())
