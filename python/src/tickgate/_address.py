"""A gateway's address, as gRPC takes it."""

from __future__ import annotations

import ipaddress
import re

from tickgate.errors import InvalidArgumentError

_DEFAULT_PORT = 50051
_HOST = re.compile(r"(?:dns:(?:///)?|ipv[46]:/*)?\[?(.*?)\]?(?::\d+)?")


def address_of(text: str) -> str:
    text = text.strip()
    if not text or text.startswith(("http://", "https://", "grpc://")):
        raise InvalidArgumentError(f'a gateway is "host:port", not {text!r}')
    return text if ":" in text.rpartition("]")[2] else f"{text}:{_DEFAULT_PORT}"


def is_local(address: str) -> bool:
    """Whether it names this machine, without looking anything up."""
    if address.startswith(("unix:", "unix-abstract:")):
        return True
    host = match[1] if (match := _HOST.fullmatch(address.lower())) else ""
    try:
        ip = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host in ("localhost", "localhost.")
    return ip.is_loopback or ip.is_unspecified
