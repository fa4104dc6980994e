"""Asks one member for the soak's trades in every way that the relay serves, and checks them."""

import json
import math
import time
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import tickgate
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.soak.load import SYMBOLS, Trades
from tests.support import DEADLINE, Gateway, run_tickgate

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
    request = pb.ListSymbolsRequest(topic=topic, page_size=_ROUND // 3)
    listed: list[tuple[str, int]] = []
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


class View(NamedTuple):
    """A request field that the release ignores, as each client spells it, and what it must give."""

    request: Any
    flag: str
    keywords: dict[str, Any]
    symbols: list[str]
    fields: frozenset[str] = frozenset(("price", "size", "side", "bid_px", "ask_px"))

    def check(self, updates: Iterable[pb.Update]) -> set[str]:
        """Each update must be of the view. Returns the symbols that they lack."""
        missing = set(self.symbols)
        for update in updates:
            fields = {field.name for field, _ in update.tbbo.ListFields()}
            assert update.symbol in self.symbols, f"{update.symbol} is outside the view"
            assert fields == self.fields, f"{sorted(fields)} are not the view's fields"
            missing.discard(update.symbol)
        return missing

    def is_whole(self, updates: Iterable[pb.Update]) -> bool:
        return not self.check(updates)


_MIDDLE = SYMBOLS[_ROUND // 2]
VIEWS = {
    "where": View(
        [{"field": "symbol", "op": pb.OP_LT, "values": [{"string_value": _MIDDLE}]}],
        f"symbol<{_MIDDLE}",
        {"where": [("symbol", "<", _MIDDLE)]},
        SYMBOLS[: _ROUND // 2],
    ),
    "select": View(["size"], "size", {"columns": ["size"]}, SYMBOLS, frozenset(["size"])),
    "share": View(
        {"index": 1, "count": 3},
        "1/3",
        {"share": (1, 3)},
        [symbol for symbol in SYMBOLS if zlib.crc32(symbol.encode()) % 3 == 1],
    ),
}


def check_views_work(member: Gateway, topic: str) -> None:
    """Of a group in which every member has views."""
    for name, view in VIEWS.items():
        request = {"topics": [topic], "all_symbols": True, name: view.request}
        rows = member.snapshot(**request).all()
        assert view.is_whole(rows) and len(rows) == len(view.symbols), f"a snapshot with {name}"
        with closing(member.subscribe(**request)) as stream:
            stream.until(partial(view.is_whole, stream.updates), f"each symbol of {name}")
        done = run_tickgate(*_command("snapshot", member, topic), f"--{name}", view.flag)
        printed = sorted(json.loads(line)["symbol"] for line in done.stdout.splitlines())
        assert printed == view.symbols, f"snapshot --{name}: {done.stderr}"
        with tickgate.connect(member.address) as md:
            frame = md.snapshot(topic, all_symbols=True, **view.keywords)
        assert len(frame) == len(view.symbols), f"Python's snapshot with {name}"


def check_views_fail_at_an_old_owner(member: Gateway, topic: str) -> None:
    """Of a member that has views. Before it fails, it may send what it has filtered itself."""
    for name, view in VIEWS.items():
        for call in member.open, member.snapshot:
            stream = call(topics=[topic], all_symbols=True, **{name: view.request})
            outcome = stream.end(), f"too old to honour {name}" in stream.details
            assert outcome == (StatusCode.UNIMPLEMENTED, True), f"{stream.code}: {stream.details}"
            view.check(stream.updates)


def check_clients_refuse_an_old_member(member: Gateway, topic: str) -> None:
    """Our clients name what the release would ignore, and hand out nothing."""
    flags = {f"--{name}": view.flag for name, view in VIEWS.items()} | {"--depth": "2"}
    for command, own in ("tail", {}), ("snapshot", {"--at": "1s"}):
        for flag, value in (flags | own).items():
            done = run_tickgate(*_command(command, member, topic), flag, value)
            outcome = done.returncode, done.stdout, f"too old for {flag}" in done.stderr
            assert outcome == (1, "", True), f"{command} {flag}: {done.stderr}"

    with tickgate.connect(member.address) as md:
        views = [view.keywords for view in VIEWS.values()]
        calls: list[tuple[Callable[..., object], list[dict[str, Any]]]] = [
            (partial(md.subscribe, snapshot=True), [*views, {"depth": 2}]),
            (md.snapshot, [*views, {"depth": 2}, {"at": "-1s"}]),
            (md.table, views),
        ]
        for call, each in calls:
            for keywords in each:
                try:
                    call(topic, all_symbols=True, **keywords)
                except tickgate.Error as error:
                    assert "too old" in str(error) and min(keywords) in str(error), error
                else:
                    raise AssertionError(f"Python took {keywords} from {member.address}")


def _command(name: str, member: Gateway, topic: str) -> list[str]:
    return [name, topic, "--all", "--json", "--gateway", member.address]
