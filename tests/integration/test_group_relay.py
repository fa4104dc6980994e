"""Any member of a settled group answers for every partition."""

import time
from collections import Counter
from datetime import timedelta

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.support import DEADLINE, assert_exactly, assert_rows, option, run_tickgate, wait_until
from tests.support.group import owned, settle


@pytest.fixture(scope="module")
def topic(module_feed):
    return module_feed.create("options.snaps_1s", 10)


@pytest.fixture(scope="module")
def members(module_serve, module_feed, topic):
    members = [module_serve("--group", module_feed.name, ready=False) for _ in range(3)]
    settle(members, 10)
    return members


@pytest.fixture
def spread(module_feed, members, topic, symbol):
    """Writes two contracts of a root of its own to each partition, and waits for their owners."""

    def spread(**how):
        sent = []
        for n in range(10):
            root = f"{symbol}{n}"
            quotes = [(root, option(root, "2035-01-19", side, 100)) for side in "CP"]
            sent += module_feed.send_all(topic, quotes, partition=n, **how)
        for member in members:
            ours = owned(member)
            member.wait_for([record for record in sent if (topic, record.partition) in ours])
        return sent

    return spread


def test_three_members_divide_ten_partitions(module_feed, members, topic):
    rows = module_feed.describe_group(module_feed.name)
    assert sorted(Counter(row["CONSUMER-ID"] for row in rows).values()) == [3, 3, 4]
    shares = {m.address: {f"{topic}/{partition}" for _, partition in owned(m)} for m in members}
    for member in members:
        wait_until(
            lambda m=member: (
                {e.address: set(e.partitions) for e in m.status().group.members} == shares
            ),
            "each member to know the others",
        )
        lags = member.metrics().series("tickgate_consumer_lag_records")
        assert {f"{topic}/{labels['partition']}" for labels, _ in lags} == shares[member.address]

    shown = run_tickgate("status", "--gateway", members[0].address).stdout.splitlines()
    at = next(n for n, line in enumerate(shown) if members[1].address in line and "TOPIC" in line)
    for address, cell in zip(shown[at].split()[1:], shown[at + 1].split()[1:], strict=True):
        runs = [[int(end) for end in run.split("-")] for run in cell.split(",")]
        listed = {f"{topic}/{n}" for run in runs for n in range(run[0], run[-1] + 1)}
        assert listed == shares[address]


def test_a_client_of_any_member_gets_every_symbol(members, spread, symbol):
    streams = [member.subscribe(symbol_prefixes=[symbol]) for member in members]
    assert [len(stream.cursor.positions) for stream in streams] == [10, 10, 10]
    sent = spread() + spread()
    for stream in streams:
        assert_exactly(stream.take(len(sent)), sent)
        assert stream.kinds == ["SUBSCRIBED"]


def test_formats_filters_and_conflation_hold_across_members(members, spread, symbol):
    request = {"symbol_prefixes": [symbol], "options": {"put_or_call": pb.PUT_OR_CALL_PUT}}
    raw = members[0].subscribe(**request, format=pb.FORMAT_RAW)
    conflated = members[1].subscribe(**request, conflate_interval=timedelta(seconds=0.1))
    columns = members[2].subscribe(**request, format=pb.FORMAT_COLUMNS)
    puts = spread()[1::2]
    assert_exactly(raw.take(10), puts)
    assert all(update.raw.startswith(b"{") for update in raw.updates)
    assert_exactly(conflated.take(10), puts)
    columns.until(lambda: sum(t.rows for r in columns.responses for t in r.columns) == 10, "rows")


def test_the_later_of_a_key_on_several_members_wins(module_feed, members, topic, symbol):
    def write(partition, at, payload):
        sent = module_feed.send(topic, symbol, payload, partition=partition, time=at)
        for member in members:
            if (topic, partition) in owned(member):
                member.wait_for([sent])
        return sent

    start = time.time()
    quote = option(symbol, "2035-01-19", "C", 100)
    sent = [write(partition, start + partition / 100, quote) for partition in range(10)]
    for member in members:
        assert_rows(member.snapshot(symbols=[symbol]).all(), sent[-1:])
    elsewhere = next(m for m in members if (topic, 9) not in owned(m))
    write(min(owned(elsewhere))[1], start + 1, None)
    for member in members:
        assert not member.snapshot(symbols=[symbol]).all()


def test_a_snapshot_ends_only_when_every_member_has_answered(members, spread, symbol):
    spread()
    rows = spread()
    for member in members:
        assert_rows(member.snapshot(symbol_prefixes=[symbol]).all(), rows)
    stream = members[0].subscribe(symbol_prefixes=[symbol], snapshot=True)
    assert stream.notice("SNAPSHOT_END").rows == 20
    assert_rows(stream.updates, rows)
    live = spread()
    assert_exactly(stream.take(40)[20:], live)
    assert stream.kinds == ["SUBSCRIBED", "SNAPSHOT_END"]


def test_a_cursor_and_a_time_window_hold_on_any_member(members, spread, symbol):
    cursor = members[0].subscribe(symbol_prefixes=[symbol]).cursor
    then = int(time.time()) - 5
    old, recent = spread(time=then), spread()
    resumed = members[1].subscribe(symbol_prefixes=[symbol], resume=cursor)
    resumed.notice("CAUGHT_UP")
    assert_exactly(resumed.updates, old + recent)
    window = {"start_time": {"seconds": then}, "end_time": {"seconds": then + 1}}
    assert_exactly(members[2].open(symbol_prefixes=[symbol], **window).all(), old)


def test_listings_and_near_matches_cover_every_member(members, spread, symbol):
    roots = sorted({record.key for record in spread()})
    for member in members:
        request = pb.ListSymbolsRequest(prefix=symbol, page_size=6)
        first = member.stub.ListSymbols(request, timeout=DEADLINE)
        request.page_token = first.next_page_token
        second = member.stub.ListSymbols(request, timeout=DEADLINE)
        assert [entry.symbol for entry in [*first.symbols, *second.symbols]] == roots
        assert not second.next_page_token

        stream = member.subscribe(symbols=[*roots, roots[0].lower()])
        notice = stream.notice("UNKNOWN_SYMBOL")
        assert (notice.symbol, notice.suggestions[0]) == (roots[0].lower(), roots[0])


def test_a_slow_client_of_a_relay_loses_nothing(module_feed, members, topic, symbol):
    stream = members[0].subscribe(small_window=True, symbol_prefixes=[symbol])
    roots = [f"{symbol}{n}" for n in range(30)]
    quotes = [(root, option(root, "2035-01-19", "C", 1, padding="x" * 10_000)) for root in roots]
    sent = module_feed.send_all(topic, quotes * 100)
    assert_exactly(stream.take(len(sent)), sent)
