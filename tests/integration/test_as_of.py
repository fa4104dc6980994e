"""`at`, `depth`, and a snapshot before a replay, with the history cache and without."""

import time

import pytest
from grpc import StatusCode
from tickgate.v1 import market_data_pb2 as pb

from tests.support import option, run_tickgate, trade
from tests.support.history import SCANNED, at, load, stamps, wait_until_cached

MINUTE, DAY = 60_000, 86_400_000
NOW = int(time.time()) * 1000
THEN = NOW - DAY
STRIKES = range(100, 150)


class Past:
    def __init__(self, feed):
        self.ticks, self.bars = feed.create(partitions=4), feed.create("equity.bars_1m", 2)
        self.chain = feed.create("options.snaps_1s", 2)
        old = [(NOW - 30 * DAY + n, f"OLD{n % 9}", trade("OLD")) for n in range(20_000)]
        day = [(THEN + n * 10, f"S{n % 20}", trade("S", n)) for n in range(20_000)]
        gone = [(THEN + 300_000 + n, "GONE", body) for n, body in enumerate([{}, {}, None, {}])]
        self.trades = sorted(load(feed, self.ticks, old + day + gone))
        # Thursday's session, and ten minutes of Tuesday's.
        minutes = [NOW - 5 * DAY + n * MINUTE for n in range(390)]
        minutes += [NOW - n * MINUTE for n in range(30, 20, -1)]
        bars = ((ms, name, {"close": 1}) for ms in minutes for name in ("AAPL", "MSFT"))
        self.minutes = sorted(load(feed, self.bars, bars))
        quotes = [
            (THEN + second * 1000, root, option(root, "2030-01-18", side, strike, price=second))
            for second in range(10)
            for root in ("SPX", "NDX")
            for side in "CP"
            for strike in (STRIKES if second < 3 else STRIKES[:40])
        ]
        cleared = [(THEN + 20_000, "SPX", None), (THEN + 21_000, *quotes[0][1:])]
        self.quotes = load(feed, self.chain, quotes + cleared)

    def last(self, count, symbol, before=NOW):
        records = self.trades + self.minutes
        return [one for one in records if one.symbol == symbol and one.ms < before][-count:]


@pytest.fixture(scope="module")
def past(module_feed):
    return Past(module_feed)


@pytest.fixture(scope="module", params=["kafka", "cache"])
def gateway(request, module_serve, past, tmp_path_factory):
    folder = tmp_path_factory.mktemp("as-of")
    cache = ("--state-dir", folder / "state", "--history-bytes", "1GiB")
    gateway = module_serve(*(cache if request.param == "cache" else ()))
    if request.param == "cache":
        for records in past.trades, past.minutes, past.quotes:
            wait_until_cached(gateway, records)
    yield gateway
    assert (gateway.metric(SCANNED) == 0) == (request.param == "cache")
    gateway.close()


def test_at_gives_the_rows_just_before_it_and_a_cursor_to_go_on_from(gateway, past):
    when = THEN + 100_000  # S0 has a record at this very time.
    snapshot = gateway.snapshot(topics=[past.ticks], symbols=["S0", "S1"], at=at(when))
    assert stamps(snapshot.all()) == past.last(1, "S0", when) + past.last(1, "S1", when)
    assert snapshot.responses[0].applied == ["at"]
    assert snapshot.kinds == ["SNAPSHOT_END"]
    assert snapshot.notice("SNAPSHOT_END").complete_since_ns == (when - 7 * DAY) * 10**6
    rest = gateway.subscribe(topics=[past.ticks], symbols=["S0"], resume=snapshot.cursor)
    assert stamps(rest.take(500)) == past.last(500, "S0")

    everything = gateway.snapshot(topics=[past.ticks], all_symbols=True, at=at(when))
    assert stamps(everything.all()) == sorted(past.last(1, f"S{n}", when)[0] for n in range(20))


def test_a_depth_of_one_reaches_further_back_than_a_plain_snapshot(gateway, past):
    assert gateway.snapshot(topics=[past.ticks], symbols=["S1"]).all() == []
    last = gateway.snapshot(topics=[past.ticks], symbols=["S1"], depth=1)
    assert stamps(last.all()) == past.last(1, "S1")


def test_a_tombstone_hides_all_before_it(gateway, past):
    def offsets(ms, depth):
        how = {"at": at(THEN + 300_000 + ms), "depth": depth}
        return stamps(gateway.snapshot(topics=[past.ticks], symbols=["GONE"], **how).all())

    records = past.last(4, "GONE")
    assert (offsets(2, 5), offsets(3, 5), offsets(3, 0)) == (records[:2], [], [])
    assert offsets(4, 5) == records[3:]


def test_a_chain_as_it_stood_has_contracts_that_had_gone_quiet(gateway, past):
    def prices(ms, **how):
        rows = gateway.snapshot(topics=[past.chain], symbols=["SPX"], at=at(THEN + ms), **how).all()
        return sorted((row.option.strike, row.option.put_or_call, row.option.price) for row in rows)

    sides = pb.PUT_OR_CALL_PUT, pb.PUT_OR_CALL_CALL
    assert prices(7_500) == [(k, side, 7 if k < 140 else 2) for k in STRIKES for side in sides]
    calls = {"put_or_call": sides[1], "min_strike": 139, "max_strike": 140}
    assert [row[::2] for row in prices(7_500, options=calls, depth=2)] == [
        (139, 6),
        (139, 7),
        (140, 1),
        (140, 2),
    ]
    assert (prices(20_500), prices(30_000)) == ([], [(100, sides[1], 0)])


def test_a_symbol_that_never_traded_is_looked_for_over_a_week_only(gateway, past):
    before = gateway.metric(SCANNED)
    snapshot = gateway.snapshot(topics=[past.ticks], symbols=["NEVER", "OLD1"], depth=200)
    assert snapshot.all() == []
    assert snapshot.kinds == ["UNKNOWN_SYMBOL", "UNKNOWN_SYMBOL", "SNAPSHOT_END"]
    assert gateway.metric(SCANNED) - before <= 20_004


def test_a_warm_up_leads_into_a_replay_of_ticks_and_bars(gateway, past):
    start, end = THEN + 50_000, NOW - 25 * MINUTE
    request = {"topics": [past.ticks, past.bars], "symbols": ["S3", "AAPL"], "depth": 200}
    stream = gateway.open(**request, snapshot=True, start_time=at(start), end_time=at(end))
    stream.all()
    assert stream.kinds == ["SUBSCRIBED", "SNAPSHOT_END"]
    assert stream.responses[0].applied == ["depth", "time_order"]
    warm_up = past.last(200, "AAPL", start) + past.last(200, "S3", start)
    assert stamps(stream.in_phase("SNAPSHOT")) == warm_up
    assert stamps(stream.in_phase("REPLAY")) == past.last(750, "S3") + past.last(5, "AAPL", end)


def test_the_last_bars_reach_across_a_long_weekend_and_lead_into_live(module_feed, gateway, past):
    stream = gateway.subscribe(topics=[past.bars], symbols=["MSFT"], snapshot=True, depth=200)
    want = past.last(200, "MSFT", before=NOW + DAY)
    live = load(module_feed, past.bars, [(int(time.time() * 1000), "MSFT", {"close": 2})])
    past.minutes += live
    assert stamps(stream.take(201)) == want + live
    assert stamps(stream.in_phase("LIVE")) == live
    assert stream.kinds == ["SUBSCRIBED", "SNAPSHOT_END"]


def test_bad_requests_are_refused_and_entitlements_hold(module_serve, past, tmp_path):
    tokens = tmp_path / "tokens.yaml"
    made = run_tickgate("token", "--tokens", tokens, "--name", "desk", "--symbols", "S1,S2")
    gateway = module_serve("--tokens", tokens, "--max-row-bytes", "256KiB")
    gateway.token = made.stdout.strip()
    rows = gateway.snapshot(topics=[past.ticks], all_symbols=True, depth=2, at=at(NOW)).all()
    assert stamps(rows) == sorted(past.last(2, "S1") + past.last(2, "S2"))
    for call, code, cause in (
        (gateway.snapshot(symbols=["S3"], at=at(THEN)), "PERMISSION_DENIED", "S3"),
        (gateway.snapshot(symbols=["S1"], at=at(NOW + DAY)), "INVALID_ARGUMENT", "at is in the"),
        (gateway.snapshot(symbols=["S1"], depth=100_001), "INVALID_ARGUMENT", "100000"),
        (gateway.open(symbols=["S1"], depth=2), "INVALID_ARGUMENT", "depth needs snapshot"),
        (gateway.snapshot(symbols=["S1"], depth=1_000), "RESOURCE_EXHAUSTED", "less depth"),
    ):
        assert call.end() == StatusCode[code]
        assert cause in call.details
