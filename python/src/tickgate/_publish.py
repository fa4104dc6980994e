"""Sending records through a gateway. Only what surely was not written is ever sent again."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import grpc

from tickgate import errors
from tickgate._notices import warn
from tickgate._records import Record, record_of, records_of
from tickgate._times import Zone
from tickgate._transport import _SERVICE, Gateways, _error_of
from tickgate.v1 import market_data_pb2 as pb

_TRAILER = "tickgate-publish-failure-bin"
_MAX_RECORDS = 10_000
_MAX_BYTES = 1 << 20
# Longer than a gateway waits for Kafka, since its answer says more than a time-out.
_ANSWER_SECONDS = 45
_LIMIT_PAUSE_SECONDS = 0.05
# What gRPC or a proxy says of a request that it has not passed on.
_TURNED_AWAY = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
)


class Position(NamedTuple):
    """Where Kafka has a record."""

    partition: int
    offset: int


class _FinalRefusal(Exception):
    """Carries an AuthenticationError past the retries."""


def publish(
    gateways: Gateways, client_name: str, topic: str, symbol: Any, values: Any, zone: Zone
) -> Any:
    if not isinstance(topic, str) or not topic:
        raise errors.InvalidArgumentError(f"topic must be one topic's name, not {topic!r}")
    empty = pb.PublishRequest(topic=topic, client_name=client_name)
    if isinstance(symbol, str) or values is not None:
        return _Upload(gateways, empty, [record_of(symbol, values, zone)]).run()[0]

    import pandas as pd

    if not isinstance(symbol, pd.DataFrame):
        raise errors.InvalidArgumentError(
            f"publish takes a symbol and a dict, or a DataFrame; not {type(symbol).__name__}"
        )
    positions = _Upload(gateways, empty, records_of(symbol, zone)).run()
    return pd.DataFrame(positions, index=symbol.index, columns=Position._fields, dtype="int64")


class _Upload:
    """One request after another, which keeps each symbol's records in order."""

    def __init__(self, gateways: Gateways, empty: Any, records: Sequence[Record]) -> None:
        self._gateways, self._empty, self._records = gateways, empty, records
        self._positions: list[Position] = []  # Of the requests that have succeeded.
        # Rows of the latest request, until it succeeds.
        self._written: Sequence[int] = ()
        self._in_doubt: Sequence[int] = ()
        self._size = _MAX_RECORDS

    def run(self) -> list[Position]:
        try:
            self._send_next()
            while len(self._positions) < len(self._records):
                self._send_next()
        except errors.Error as error:
            if not (self._positions or self._written or self._in_doubt):
                raise
            raise self._failure(str(error)) from error
        except KeyboardInterrupt:
            if self._positions or self._in_doubt:
                warn(str(self._failure("publishing was interrupted")))
            raise
        return self._positions

    def _send_next(self) -> None:
        """At a limit it waits, and sends less at a time."""
        deadline = time.monotonic() + self._gateways.timeout
        while True:
            rows = self._next_rows()
            try:
                self._gateways.retry(
                    lambda address: self._send(address, self._next_rows()),
                    under_way=lambda: bool(self._positions),
                )
            except _FinalRefusal as refusal:
                raise errors.AuthenticationError(str(refusal)) from None
            except errors.LimitError:
                if len(rows) <= 1 and time.monotonic() >= deadline:
                    raise
                self._size = max(1, len(rows) // 2)
                time.sleep(_LIMIT_PAUSE_SECONDS)
            else:
                self._size = min(_MAX_RECORDS, 2 * self._size)
                return

    def _next_rows(self) -> range:
        first, size = len(self._positions), 0
        rows = range(first, min(first + self._size, len(self._records)))
        for row in rows:
            size += sum(map(len, self._records[row]))
            if size > _MAX_BYTES and row > first:
                return range(first, row)
        return rows

    def _send(self, address: str, rows: range) -> None:
        """Raises an error of a kind that is tried again only if nothing was written."""
        gateways = self._gateways
        metadata = gateways.token.metadata()
        request = pb.PublishRequest()
        request.CopyFrom(self._empty)
        for symbol, payload in self._records[rows.start : rows.stop]:
            request.records.add(symbol=symbol, payload=payload)
        channel = gateways.take_channel(address)
        try:
            call = channel.unary_unary(_SERVICE + "Publish")
            # A link that was dead already looks like one that died after the gateway had written.
            # So a request without records goes first, which may fail without leaving any doubt.
            call(self._empty.SerializeToString(), gateways.timeout, metadata)
            self._in_doubt = rows
            answer = call(request.SerializeToString(), _ANSWER_SECONDS, metadata)
        except BaseException as error:
            if not isinstance(error, grpc.RpcError):
                channel.close()
                raise
            verdict = self._judge(error, rows)
            if isinstance(verdict, errors.LimitError):
                gateways.keep_channel(address, channel)
            else:
                channel.close()
            raise verdict from None
        gateways.keep_channel(address, channel)
        positions = pb.PublishResponse.FromString(answer).positions
        self._positions += [Position(at.partition, at.offset) for at in positions]
        self._in_doubt = ()

    def _judge(self, failed: Any, rows: range) -> Exception:
        """Notes what became of the rows."""
        error, sent = _error_of(failed), bool(self._in_doubt)
        trailer = dict(failed.trailing_metadata() or ()).get(_TRAILER)
        if trailer is not None:
            report = pb.PublishFailure.FromString(trailer)
            self._written = _marked(rows, report.written)
            self._in_doubt = _marked(rows, report.maybe_written)
        elif failed.code() in _TURNED_AWAY or _is_too_large(error):
            self._in_doubt = ()
            # Rows that have left are sent again only on the gateway's own word.
            if sent and isinstance(error, errors.AuthenticationError):
                return _FinalRefusal(str(error))
        # The gateway numbers the records of one request.
        message = re.sub(r"^record (\d+)", lambda at: f"row {rows.start + int(at[1])}", str(error))
        return (errors.Error if self._written or self._in_doubt else type(error))(message)

    def _failure(self, cause: str) -> errors.PublishError:
        done = len(self._positions)
        sent = {*self._written, *self._in_doubt}
        written, in_doubt = [*range(done), *self._written], list(self._in_doubt)
        left = [row for row in range(done, len(self._records)) if row not in sent]
        fates = {"written": written, "maybe written": in_doubt, "not written": left}
        summary = "; ".join(f"{fate}: {_spans(rows)}" for fate, rows in fates.items() if rows)
        error = errors.PublishError(f"{cause} (rows {summary})")
        error.written, error.maybe_written, error.not_written = written, in_doubt, left
        return error


def _is_too_large(error: errors.Error) -> bool:
    """gRPC refuses such a request itself, with a code that a connection's end may have too."""
    return isinstance(error, errors.LimitError) and "larger than max" in str(error)


def _marked(rows: range, bits: bytes) -> list[int]:
    mask = int.from_bytes(bits, "little")
    return [row for index, row in enumerate(rows) if mask >> index & 1]


def _spans(rows: Iterable[int]) -> str:
    """As in "0-9, 12", and only the first few."""
    spans: list[list[int]] = []
    for row in rows:
        if spans and spans[-1][1] == row - 1:
            spans[-1][1] = row
        else:
            spans.append([row, row])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in spans[:5]]
    return ", ".join(shown) + (" and more" if len(spans) > 5 else "")
