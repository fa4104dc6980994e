"""Asks one member for the soak's trades in every way that the relay serves, and checks them."""

import json
import math
import time
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from typing import Any

from tickgate.v1 import market_data_pb2 as pb

from tests.soak.load import SYMBOLS, Trades
from tests.support import DEADLINE, Gateway

# A symbol's trades have serial numbers this far apart.
_ROUND = len(SYMBOLS)


def _trades_in(response: pb.SubscribeResponse) -> Iterator[tuple[str, int, int]]:
    """The symbol, serial number and `skipped` of each update, whatever the format."""
    for update in response.updates:
        size = json.loads(update.raw)["size"] if update.raw else update.tbbo.size
        yield update.symbol, int(size), update.skipped
    for table in response.columns:
        columns = {column.name: column for column in table.columns}
        symbols = [columns["symbol"].dictionary[n] for n in array("i", columns["symbol"].data)]
        sizes = array("d", columns["size"].data)
        skipped = array("q", columns["skipped"].data) if "skipped" in columns else [0] * table.rows
        yield from zip(symbols, map(int, sizes), skipped, strict=True)


class Sequences:
    """Checks that each symbol's updates account for every trade since its first.

    Unless `exact`, `skipped` may fall short of the trades that were left out.
    """

    def __init__(self, exact: bool) -> None:
        self.latest: dict[str, int] = {}
        self.skipped = 0
        self._exact = exact

    def add(self, symbol: str, serial: int, skipped: int) -> None:
        assert SYMBOLS[serial % _ROUND] == symbol, f"trade {serial} came as {symbol}"
        if (before := self.latest.get(symbol)) is not None:
            left_out = (serial - before) // _ROUND - 1
            assert skipped == left_out if self._exact else 0 <= skipped <= left_out, (
                f"{symbol}: trade {serial} followed {before}, with skipped={skipped}"
            )
        self.latest[symbol] = serial
        self.skipped += skipped

    def all_reach(self, serial: float) -> bool:
        return len(self.latest) == _ROUND and min(self.latest.values()) >= serial


class _Probe:
    """One stream of every symbol. It has begun, and has any snapshot, once this is made."""

    def __init__(self, member: Gateway, stable: bool, **request: Any) -> None:
        self.goal = math.inf  # `follow` returns once each symbol has a trade from this one on.
        self._conflated = "conflate_interval" in request
        self._sequences = Sequences(exact=stable or not self._conflated)
        self._checked = 0
        self._stream = member.subscribe(all_symbols=True, **request)
        if request.get("snapshot"):
            rows = self._stream.notice("SNAPSHOT_END").rows
            assert rows == _ROUND, f"the snapshot has {rows} rows"

    def follow(self) -> None:
        self._stream.until(self._check_new, "each symbol's latest trades", 2 * DEADLINE)
        for kind in "GAP", "UNKNOWN_SYMBOL":
            assert not self._stream.notices(kind), self._stream.notices(kind)
        assert bool(self._sequences.skipped) == self._conflated, (
            f"{self._sequences.skipped} updates were skipped"
        )

    def close(self) -> None:
        self._stream.close()

    def _check_new(self) -> bool:
        for response in self._stream.responses[self._checked :]:
            for found in _trades_in(response):
                self._sequences.add(*found)
            self._checked += 1
        return self._sequences.all_reach(self.goal)


@contextmanager
def watching(member: Gateway, trades: Trades, stable: bool) -> Iterator[None]:
    """Checks a stream of each kind from before the block until after it.

    `stable` says that no partition moves meanwhile, so that `skipped` must be exact.
    """
    # Several trades of a symbol fall in each interval.
    conflated = {"conflate_interval": timedelta(seconds=3 * _ROUND / trades.rate)}
    requests: dict[str, dict[str, Any]] = {
        "raw": {"format": pb.FORMAT_RAW},
        "snapshot": {"snapshot": True},
        "replay": {"start_time": {"seconds": int(time.time()) - 2}},
        "conflated": {"snapshot": True, **conflated},
        "columns": {"snapshot": True, "format": pb.FORMAT_COLUMNS},
        "conflated columns": {"format": pb.FORMAT_COLUMNS, **conflated},
    }
    with ThreadPoolExecutor(len(requests)) as pool, ExitStack() as stack:
        probes, outcomes = [], {}
        for name, request in requests.items():
            probe = _Probe(member, stable, topics=[trades.topic], client_name=name, **request)
            probes.append(stack.enter_context(closing(probe)))
            outcomes[name] = pool.submit(probe.follow)
        yield
        for probe in probes:
            probe.goal = trades.written + 8 * _ROUND
        for name, outcome in outcomes.items():
            if error := outcome.exception():
                raise AssertionError(f"the {name} stream of {member.address}: {error}") from error


def check_discovery(member: Gateway, topic: str) -> None:
    """Listings, and what is said of a misspelt symbol, cover the partitions of every member."""
    request, listed = pb.ListSymbolsRequest(topic=topic, page_size=_ROUND // 3), []
    while not listed or request.page_token:
        page = member.stub.ListSymbols(request, timeout=DEADLINE)
        assert page.symbols, f"{member.address} gave an empty page after {len(listed)} symbols"
        listed += [(entry.symbol, entry.rows) for entry in page.symbols]
        request.page_token = page.next_page_token
    assert listed == [(symbol, 1) for symbol in SYMBOLS], f"{member.address} listed {listed}"

    rows = member.snapshot(topics=[topic], all_symbols=True).all()
    one_of_each_partition = {row.partition: row.symbol for row in rows}.values()
    meant = {symbol.lower(): [symbol] for symbol in one_of_each_partition}
    with closing(member.subscribe(topics=[topic], symbols=[*SYMBOLS, *meant])) as stream:
        stream.notice("UNKNOWN_SYMBOL", nth=len(meant))
        stream.take(_ROUND)
    said = {notice.symbol: notice.suggestions[:1] for notice in stream.notices("UNKNOWN_SYMBOL")}
    assert said == meant, f"{member.address} suggested {said}"
