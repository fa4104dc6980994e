"""`connect`: from its arguments and the environment to a client."""

from __future__ import annotations

import math
import os
import sys

from tickgate import _process, errors
from tickgate._address import address_of, is_local
from tickgate._client import Client
from tickgate._notices import warn
from tickgate._selection import Names, names, seconds
from tickgate._subscription import Link
from tickgate._times import Zone, zone_of
from tickgate._transport import Gateways, Pem, Tls


def connect(
    gateways: Names = None,
    *,
    token: str | None = None,
    tls: bool | Pem | Tls | None = None,
    tz: Zone = None,
    name: str | None = None,
    timeout: float = 10,
    silence: float = 6,
    reconnect_for: float | None = None,
) -> Client:
    """A client of one gateway, or of several that serve the same Kafka. It dials on first use.

    Args:
        gateways: "host:port", or a list to fail over between. By default $TICKGATE_GATEWAY, or
            else localhost:50051.
        token: A bearer token. By default $TICKGATE_TOKEN.
        tls: True to trust public roots, the path of a CA file, or a `Tls` for mutual TLS.
        tz: The zone of times that are given without one.
        name: What operators see. By default the name of the script.
        timeout: Seconds for which a call looks for an available gateway.
        silence: Seconds without a heartbeat after which a stream takes its link for dead.
        reconnect_for: Seconds for which an open stream or table tries to reconnect. By default,
            for ever.
    """
    _process.check_not_forked()
    if gateways is None:
        gateways = os.environ.get("TICKGATE_GATEWAY") or "localhost"
    addresses = [address_of(a) for listed in names(gateways, "gateways") for a in listed.split(",")]
    if not addresses:
        raise errors.InvalidArgumentError("gateways is empty")
    token = (os.environ.get("TICKGATE_TOKEN", "") if token is None else token).strip() or None
    if not isinstance(tls, Tls):
        tls = None if tls is None or tls is False else Tls(ca=None if tls is True else tls)
    if tls is not None:
        _process.use_grpc()
        tls.credentials()
    elif token and not all(map(is_local, addresses)):
        warn("the token will cross the network in the clear; pass tls=")
    if seconds(silence, "silence") < 2:
        raise errors.InvalidArgumentError("silence must be at least 2 s: heartbeats take 1 s")
    link = Link(
        Gateways(list(dict.fromkeys(addresses)), token, tls, seconds(timeout, "timeout")),
        silence,
        math.inf if reconnect_for is None else seconds(reconnect_for, "reconnect_for"),
    )
    script = os.path.basename(sys.argv[0]) if sys.argv else ""
    return Client(link, zone_of(tz), name or f"python {script}".strip())
