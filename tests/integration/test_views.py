"""`where`, `select` and `share` on every path, from a lone gateway and from a group of two."""

import time
import zlib
from array import array
from datetime import timedelta
from types import SimpleNamespace

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import assert_exactly, assert_rows, option, trade
from tests.support.group import owned, settle
from tests.support.history import at

PARTITIONS = 4
BLOCK = 10_000
FORMATS = {"typed": pb.FORMAT_TYPED, "raw": pb.FORMAT_RAW, "columns": pb.FORMAT_COLUMNS}
KINDS = {bool: "bool_value", int: "int_value", float: "double_value", str: "string_value"}


def condition(field, op, *values, absolute=False):
    values = [{KINDS[type(value)]: value} for value in values]
    return {"field": field, "op": f"OP_{op}", "values": values, "absolute": absolute}


BLOCKS = [condition("size", "GE", BLOCK)]


def places(stream):
    """Where each update so far came from, whatever the format."""
    found = list(stream.updates)
    for table in (table for response in stream.responses for table in response.columns):
        data = {column.name: column.data for column in table.columns}
        pairs = zip(array("i", data["partition"]), array("q", data["offset"]), strict=True)
        found += [SimpleNamespace(topic=table.topic, partition=p, offset=o) for p, o in pairs]
    return found


def take(stream, count):
    return places(stream.until(lambda: len(places(stream)) >= count, f"{count} updates"))


def finish(stream):
    stream.all()
    return places(stream)


def moment():
    """A Kafka time after that of every record so far, and not after that of any to come."""
    ms = time.time_ns() // 10**6 + 1
    while time.time_ns() < ms * 10**6:
        pass
    return at(ms)


@pytest.fixture(scope="module")
def topics(module_feed):
    return SimpleNamespace(
        tbbo=module_feed.create("equity.tbbo", PARTITIONS),
        options=module_feed.create("options.snaps_1s", PARTITIONS),
    )


@pytest.fixture(scope="module")
def gateways(module_serve, module_feed, topics):
    members = [module_serve("--group", module_feed.name, ready=False) for _ in range(2)]
    alone = module_serve()
    settle(members, 2 * PARTITIONS)
    return SimpleNamespace(alone=alone, member=members[0], all=[alone, *members])


@pytest.fixture(params=["alone", "member"])
def gateway(request, gateways):
    return getattr(gateways, request.param)


class Market:
    """A test's own symbols, one on each partition, so that a member owns some and relays others."""

    def __init__(self, feed, gateways, topic, prefix):
        self.symbols = [f"{prefix}{n}" for n in range(PARTITIONS)]
        self.selection = {"topics": [topic], "symbol_prefixes": [prefix]}
        self._feed, self._gateways, self._topic = feed, gateways, topic

    def write(self, payloads):
        """Writes `payloads(symbol)` for each. Returns the first record of each, the second, ..."""
        by_symbol = [
            self._feed.send_all(self._topic, [(name, p) for p in payloads(name)], partition=n)
            for n, name in enumerate(self.symbols)
        ]
        for gateway in self._gateways:
            ours = owned(gateway)
            gateway.wait_for([r for sent in by_symbol for r in sent if r[:2] in ours])
        return [list(records) for records in zip(*by_symbol, strict=True)]

    def trades(self, *sizes, **more):
        return self.write(lambda name: [trade(name, size=size, **more) for size in sizes])


@pytest.fixture
def market(module_feed, gateways, topics, symbol):
    return Market(module_feed, gateways.all, topics.tbbo, symbol)


@pytest.fixture
def chains(module_feed, gateways, topics, symbol):
    return Market(module_feed, gateways.all, topics.options, symbol)


@pytest.mark.parametrize("form", FORMATS)
def test_a_filter_is_alike_on_every_path(gateway, market, form):
    view = {**market.selection, "where": BLOCKS, "format": FORMATS[form]}
    start, live = moment(), gateway.subscribe(**view)
    _, first, _, second = market.trades(1, BLOCK, BLOCK - 0.5, BLOCK + 1)
    passing = moment()
    market.trades(2)
    failing = moment()
    assert finish(gateway.snapshot(**view)) == []
    (third,) = market.trades(3 * BLOCK)
    blocks = first + second + third

    assert_exactly(take(live, len(blocks)), blocks)
    assert_exactly(finish(gateway.open(**view, start_time=start, end_time=moment())), blocks)
    assert_rows(finish(snapshot := gateway.snapshot(**view)), third)
    assert_rows(finish(gateway.snapshot(**view, at=passing)), second)
    assert finish(gateway.snapshot(**view, at=failing)) == []
    assert_rows(finish(gateway.snapshot(**view, depth=4)), second + third)
    resumed = gateway.subscribe(**view, resume=live.responses[0].cursor)
    assert_exactly(take(resumed, len(blocks)), blocks)
    assert live.responses[0].applied == snapshot.responses[0].applied == ["where"]
    assert snapshot.notice("SNAPSHOT_END").rows == PARTITIONS


@pytest.mark.parametrize("form", FORMATS)
def test_conflation_never_hides_a_block_behind_a_small_trade(gateway, market, form):
    view = {**market.selection, "where": BLOCKS, "format": FORMATS[form]}
    stream = gateway.subscribe(**view, conflate_interval=timedelta(seconds=0.2))
    _, blocks, _ = market.trades(1, BLOCK, 2)
    assert_rows(take(stream, PARTITIONS), blocks)


def test_each_type_of_field_can_be_tested(gateway, market):
    start = moment()
    first, second, bare = market.write(
        lambda name: [
            trade(name, ts_event="2025-10-28T13:30:00Z", venue="XNYS", odd=True, edge=-2),
            trade(
                name, ts_event="2025-10-28T14:30:00Z", venue="ARCX", odd=False, edge=0.5, side="A"
            ),
            {"price": 1, "edge": "wide"},
        ]
    )
    window = {**market.selection, "start_time": start, "end_time": moment()}
    for where, want in (
        ([condition("side", "EQ", "buy")], first),
        ([condition("ts_event", "GT", "2025-10-28T10:00:00-04:00")], second),
        ([condition("venue", "NOT_IN", "XNYS", "BATS")], second),
        ([condition("odd", "NE", False)], first),
        ([condition("edge", "GE", 1, absolute=True)], first),
        ([condition("edge", "EQ", "wide")], bare),
        ([condition("symbol", "EQ", market.symbols[1]), condition("price", "LT", 2)], bare[1:2]),
    ):
        assert_exactly(gateway.open(**window, where=where).all(), want)


@pytest.mark.parametrize("conflate_seconds", [0, 0.05])
def test_a_row_that_stops_passing_leaves_once(gateway, chains, conflate_seconds):
    def quote(*deltas):
        return chains.write(
            lambda root: [option(root, "2035-01-19", "P", 100, delta=delta) for delta in deltas]
        )

    (near,) = quote(-0.25)
    view = {**chains.selection, "where": [condition("delta", "LE", 0.3, absolute=True)]}
    interval = timedelta(seconds=conflate_seconds)
    stream = gateway.subscribe(**view, snapshot=True, conflate_interval=interval)
    assert_rows(stream.take(PARTITIONS), near)
    (far,) = quote(-0.6)
    left = stream.take(2 * PARTITIONS)[PARTITIONS:]
    assert_rows(left, far)
    for update in left:
        assert update.left_view
        assert (update.WhichOneof("body"), update.deleted) == (None, False)
        assert update.contract == f"{update.symbol:<6}350119P00100000"
    assert gateway.snapshot(**view).all() == []

    *_, back = quote(-0.7, -0.8, -0.1)
    again = stream.take(3 * PARTITIONS)[2 * PARTITIONS :]
    assert_rows(again, back)
    assert [update.option.delta for update in again] == [-0.1] * PARTITIONS


def test_a_row_leaves_while_its_client_is_away_only_if_it_asks_for_a_snapshot(gateway, market):
    market.trades(BLOCK)
    view = {**market.selection, "where": BLOCKS}
    before = gateway.snapshot(**view)
    assert len(before.all()) == PARTITIONS
    small, _, block = market.trades(1, 2, BLOCK)
    table = gateway.subscribe(**view, snapshot=True, resume=before.cursor)
    table.until(lambda: sum(u.HasField("tbbo") for u in table.updates) == PARTITIONS, "the blocks")
    assert_rows([update for update in table.updates if update.left_view], small)
    assert_exactly(gateway.subscribe(**view, resume=before.cursor).take(PARTITIONS), block)


def test_in_columns_a_row_leaves_by_a_column(gateway, market):
    market.trades(BLOCK)
    view = {**market.selection, "where": BLOCKS, "format": pb.FORMAT_COLUMNS}
    stream = gateway.subscribe(**view, snapshot=True)
    stream.notice("SNAPSHOT_END")
    seen = len(stream.responses)
    (small,) = market.trades(1)
    assert_rows(take(stream, 2 * PARTITIONS)[PARTITIONS:], small)
    for table in (table for response in stream.responses[seen:] for table in response.columns):
        (flags,) = (column for column in table.columns if column.name == "left_view")
        assert (flags.type, flags.data[0]) == (pb.COLUMN_TYPE_BOOL, 2**table.rows - 1)


def test_select_keeps_what_is_named_and_what_places_an_update(gateway, market):
    view = {**market.selection, "where": BLOCKS, "select": ["price", "venue"]}
    start, live = moment(), gateway.subscribe(**view)
    conflated = gateway.subscribe(**view, conflate_interval=timedelta(seconds=0.05))
    (blocks,) = market.trades(BLOCK, venue="XNYS", note="long", ts_event=1_761_658_200)
    end = moment()
    for updates in (
        live.take(PARTITIONS),
        conflated.take(PARTITIONS),
        gateway.open(**view, start_time=start, end_time=end).all(),
        gateway.snapshot(**view).all(),
        gateway.snapshot(**view, at=end).all(),
    ):
        assert_rows(updates, blocks)
        for update in updates:
            assert update.tbbo == pb.Tbbo(price=100)
            assert dict(update.fields) == {"venue": pb.Value(string_value="XNYS")}
            assert update.symbol == market.symbols[update.partition]
            assert update.kafka_time_ns > 0
    assert live.responses[0].applied == ["where", "select"]

    columns = gateway.snapshot(**view, format=pb.FORMAT_COLUMNS)
    assert_rows(finish(columns), blocks)
    names = {c.name for r in columns.responses for table in r.columns for c in table.columns}
    assert names - set(pb.Update.DESCRIPTOR.fields_by_name) == {"price", "venue"}


def test_shares_divide_the_symbols_by_their_crc(gateway, market):
    def share(index, **selection):
        return {**market.selection, **selection, "share": {"index": index, "count": 3}}

    def falling_to(index, records):
        return [record for record in records if zlib.crc32(record.key.encode()) % 3 == index]

    start, live = moment(), [gateway.subscribe(**share(index)) for index in range(3)]
    (first,) = market.trades(1)
    between = moment()
    (second,) = market.trades(2)
    for index, stream in enumerate(live):
        want = falling_to(index, first + second)
        assert_exactly(stream.take(len(want)), want)
        assert stream.responses[0].applied == ["share"]
        replay = gateway.open(**share(index), start_time=start, end_time=moment())
        assert_exactly(replay.all(), want)
        assert_rows(gateway.snapshot(**share(index)).all(), falling_to(index, second))
        assert_rows(gateway.snapshot(**share(index), at=between).all(), falling_to(index, first))

    # A share that none of the named symbols falls to is empty, and not a selection of everything.
    name = market.symbols[0]
    none = share((zlib.crc32(name.encode()) + 1) % 3, symbols=[name], symbol_prefixes=[])
    for call in (
        gateway.snapshot(**none),
        gateway.snapshot(**none, at=between),
        gateway.open(**none, start_time=start, end_time=moment()),
    ):
        assert call.all() == []
        assert "UNKNOWN_SYMBOL" not in call.kinds
    idle = gateway.subscribe(**none, snapshot=True)
    idle.notice("SNAPSHOT_END")
    market.trades(3)
    written_ns = time.time_ns()
    idle.until(lambda: idle.responses[-1].time_ns > written_ns, "a heartbeat")
    assert idle.updates == []


@pytest.mark.parametrize("form", ["typed", "raw"])
def test_a_filter_hides_no_tombstone_and_nothing_that_it_could_not_read(gateway, market, form):
    view = {**market.selection, "where": BLOCKS, "format": FORMATS[form]}
    start, live = moment(), gateway.subscribe(**view)
    broken, _, bad_size, tombstones = market.write(
        lambda name: [b"{not json", trade(name, size=1), trade(name, size="many"), None]
    )
    want = broken + bad_size + tombstones
    replay = gateway.open(**view, start_time=start, end_time=moment())
    for updates in live.take(len(want)), replay.all():
        assert_exactly(updates, want)
        assert sum(update.deleted for update in updates) == PARTITIONS
        assert sum(update.raw == b"{not json" for update in updates) == PARTITIONS
        assert form == "raw" or all(update.deleted or update.decode_error for update in updates)


def test_a_view_that_makes_no_sense_is_refused_with_its_cause(gateway, market):
    for view, cause in (
        ({"where": [condition("price", "EQ", "high")]}, '"price" can never hold'),
        ({"where": [condition("side", "EQ", "long")]}, "BUY, SELL"),
        ({"where": [condition("side", "GT", "buy")]}, "no order"),
        ({"where": [condition("price", "LT", 0, absolute=True)]}, "not negative"),
        ({"where": [condition("price", "EQ", float("nan"))]}, "NaN"),
        ({"where": [condition("price", "IN")]}, "no value"),
        ({"where": [condition("price", "UNSPECIFIED", 1)]}, "no op"),
        ({"where": [condition("venue", "EQ", "x" * 1025)]}, "1024"),
        ({"where": [condition("price", "NE", n) for n in range(33)]}, "32"),
        ({"where": [condition("price", "IN", *range(10_001))]}, "10000"),
        ({"select": [f"f{n}" for n in range(1001)]}, "1000"),
        ({"select": ["price"], "format": pb.FORMAT_RAW}, "select"),
        ({"share": {"index": 2, "count": 2}}, "share"),
        ({"share": {}}, "share"),
    ):
        for call in gateway.open, gateway.snapshot:
            refused = call(**market.selection, **view)
            assert refused.end() == StatusCode.INVALID_ARGUMENT, cause
            assert cause in refused.details


def test_an_unknown_field_draws_near_matches_from_every_member(gateway, gateways, market):
    # Each name is on one partition only, and so known to one member.
    names = [f"venue_{name.lower()}" for name in market.symbols]
    market.write(lambda name: [trade(name, **{f"venue_{name.lower()}": "XNYS"})])
    typo = "prise" if gateway is gateways.alone else "prive"  # The topic has it afterwards.
    meant = {name.upper(): name for name in names} | {typo: "price"}
    view = {"where": [condition(typo, "GT", 1)], "select": [*names, *meant, "size"]}
    live = gateway.subscribe(**market.selection, **view)
    live.notice("UNKNOWN_FIELD", nth=len(meant))
    snapshot = gateway.snapshot(**market.selection, **view)
    assert snapshot.all() == []
    for call in live, snapshot:
        notices = call.notices("UNKNOWN_FIELD")
        assert sorted((n.field, n.suggestions[0]) for n in notices) == sorted(meant.items())
        assert all(f'did you mean "{n.suggestions[0]}"' in n.message for n in notices)

    (late,) = market.trades(1, **{typo: 2})
    assert_exactly(live.take(PARTITIONS), late)


def test_a_field_that_only_the_past_has_is_not_unknown(feed, serve):
    topic, then = feed.create(partitions=1), int(time.time()) - 3 * 86_400
    old = feed.send(topic, "A", trade("A", retired=1), time=then)
    feed.send(topic, "A", trade("A"))
    gateway = serve()
    view = {"topics": [topic], "symbols": ["A"], "where": [condition("retired", "EQ", 1)]}
    assert gateway.subscribe(**view).notice("UNKNOWN_FIELD").field == "retired"
    for call in (
        gateway.open(**view, start_time={"seconds": then}, end_time=moment()),
        gateway.snapshot(**view, at={"seconds": then + 1}),
    ):
        assert_exactly(call.all(), [old])
        assert "UNKNOWN_FIELD" not in call.kinds
