"""Random filters select what pandas selects from the unfiltered data."""

import operator
import random
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tickgate

from tests.support import DEADLINE, option, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::tickgate.UnknownFieldWarning")

# Recent, since a search for the last records goes back only so far.
T = int(time.time()) - 10
BIG = 2**53
PARTITIONS = 2
TOPICS = {"trades": "equity.tbbo", "options": "options.snaps_1s", "signals": "signals.features"}
SYMBOLS = [f"S{n}" for n in range(40)]
NUMBERS = [-3, -2.5, -1, -0.0, 0, 0.1, 1, 1.0, 2, 2.5, 3]
# Neighbours that only an exact comparison tells apart.
LARGE = [BIG - 1, BIG, BIG + 1, BIG + 2, -BIG - 1, float(BIG), float(BIG + 2), -float(BIG)]
LARGE += [2**63 - 1, -(2**63), 2.0**63, 1e300]
TEXTS = ["", "1", "a", "ab", "B", "true", "é", "日本"]
TIMES = [pd.Timestamp(T * 10**9 + ns, tz="UTC") for ns in (0, 1, 2, 1000, 10**9)]
EXPIRIES = ["2035-01-19", "2035-02-16", "2036-01-18"]
MEMBERS = {
    "n": NUMBERS,
    "big": LARGE,
    "note": TEXTS,
    "flag": [True, False],
    "mixed": [0, 1, 1.5, -1, BIG + 1, "1", "a", True, False],
}
CONTRACTS = [option(s, e, "C", 100)["chain"] for s in SYMBOLS[:4] for e in EXPIRIES]
COMMON = MEMBERS | {
    "symbol": SYMBOLS[:8],
    "kafka_time": [pd.Timestamp(T + n, unit="s", tz="UTC") for n in range(4)],
}
QUOTED = COMMON | {"ts_event": TIMES, "price": NUMBERS + LARGE}
# What conditions compare each field with.
VALUES = {
    "trades": QUOTED | {"size": NUMBERS, "side": ["BUY", "SELL", "NONE"]},
    "options": QUOTED
    | {
        "delta": NUMBERS,
        "strike": [100, 102.5, 105],
        "put_or_call": ["PUT", "CALL"],
        "expiry": EXPIRIES,
        "contract": CONTRACTS,
    },
    "signals": COMMON | {"price": NUMBERS + TEXTS, "ts_event": [T, T + 1]},
}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARE = ORDERS | {"==": operator.eq, "!=": operator.ne}


def random_record(rng, kind):
    symbol = rng.choice(SYMBOLS[:4] if kind == "options" else SYMBOLS)
    if rng.random() < 0.02:
        return symbol, None
    pools = MEMBERS | {"mixed": [*MEMBERS["mixed"], None, [1], {"a": 1}]}
    if kind == "signals":
        pools |= {name: VALUES[kind][name] for name in ("price", "ts_event")}
    else:
        pools |= {"ts_event": [t.value for t in TIMES], "price": [*NUMBERS, float(BIG)]}
        pools |= {"size": NUMBERS, "side": "BAN"} if kind == "trades" else {"delta": NUMBERS}
    payload = {name: rng.choice(pool) for name, pool in pools.items() if rng.random() < 0.8}
    if kind == "trades":
        payload["bid_px"] = 1  # With no typed field at all, it would be a bad record.
    if kind == "options":
        terms = rng.choice(EXPIRIES), rng.choice("CP"), rng.choice(VALUES[kind]["strike"])
        payload |= option(symbol, *terms)
    return symbol, {"symbol": symbol, **payload}


def random_condition(rng, kind):
    name, pool = rng.choice(list(VALUES[kind].items()))
    value, op = rng.choice(pool), rng.choice([*COMPARE, "in", "not in"])
    if op in ORDERS and (isinstance(value, bool) or name in ("side", "put_or_call")):
        op = "!="
    if type_of(value) == "number" and rng.random() < 0.3:
        name, pool = f"abs({name})", [v for v in pool if type_of(v) == "number" and v > 0]
        value = rng.choice(pool)
    return name, op, rng.choices(pool, k=rng.randint(1, 4)) if op.endswith("in") else value


def random_filters(kind, count, seed):
    rng = random.Random(f"{kind} {seed}")
    lengths = rng.choices([1, 1, 2, 3], k=count)
    return [[random_condition(rng, kind) for _ in range(length)] for length in lengths]


def type_of(value):
    return "number" if type(value) in (int, float) else type(value)


def holds(frame, name, op, value):
    """A frame has a column for each type of a member. As objects, numbers compare exactly."""
    field = name.removeprefix("abs(").removesuffix(")")
    values = value if op.endswith("in") else [value]
    # The gateway tests a signal's time as its producer wrote it.
    if f"fields.{field}" in frame:
        frame = frame.assign(**{field: frame[f"fields.{field}"]})
    mask = pd.Series(False, frame.index)
    for column in frame.filter([field, f"{field}.double", f"{field}.bool", f"{field}.string"]):
        present = frame[column].dropna().astype(object)
        if alike := [v for v in values if len(present) and type_of(v) == type_of(present.iloc[0])]:
            present = present if field == name else present.abs()
            if op in COMPARE:
                passes = COMPARE[op](present, value)
            else:
                passes = pd.concat([present == v for v in alike], axis=1).any(axis=1) == (
                    op == "in"
                )
            mask[passes.index[passes]] = True
    return mask


def places(frame):
    return sorted(zip(frame["partition"], frame["offset"], strict=True))


def in_pandas(frame, where):
    mask = pd.concat([holds(frame, *condition) for condition in where], axis=1).all(axis=1)
    return places(frame[mask | frame.get("deleted", False)])


def write(feed, topic, kind, seed):
    rng, sent = random.Random(f"{kind} {seed}"), []
    for second in range(4):
        records = [random_record(rng, kind) for _ in range(100)]
        sent += feed.send_all(topic, records, time=T + second)
    return sent


@pytest.fixture(scope="module")
def served(module_feed, module_serve):
    topics = {kind: module_feed.create(name, PARTITIONS) for kind, name in TOPICS.items()}
    return module_serve(), topics


@pytest.fixture(scope="module", params=TOPICS)
def data(request, served, module_feed):
    (gateway, topics), kind = served, request.param
    gateway.wait_for(write(module_feed, topics[kind], kind, "past"))
    with tickgate.connect(gateway.address) as md:
        yield SimpleNamespace(md=md, gateway=gateway, kind=kind, topic=topics[kind])


@pytest.mark.parametrize(
    ("call", "arguments", "count"),
    [
        ("history", {"start": T}, 50),
        ("history", {"last": 3}, 20),
        ("snapshot", {}, 50),
        ("snapshot", {"at": T + 2}, 20),
    ],
    ids=["history", "last", "snapshot", "at"],
)
@pytest.mark.filterwarnings("ignore::tickgate.OutOfOrderWarning")
def test_the_past(data, call, arguments, count):
    def fetch(where):
        return getattr(data.md, call)(data.topic, all_symbols=True, where=where, **arguments)

    everything, telling = fetch(None), 0
    assert "decode_error" not in everything
    for where in random_filters(data.kind, count, (call, *arguments)):
        frame = fetch(where)
        assert places(frame) == in_pandas(everything, where), where
        telling += np.sum(frame.get("deleted", 0)) < len(frame) < len(everything)
    assert telling >= count / 4


def test_live_streams_and_tables(data, module_feed):
    md, topic, filters = data.md, data.topic, random_filters(data.kind, 12, "live")

    def read(stream):
        """Up to the tombstones of END, which pass any filter."""
        frames, ends = [], 0
        for frame in stream.frames(duration=DEADLINE):
            frames.append(frame)
            if (ends := ends + (frame["symbol"] == "END").sum()) == PARTITIONS:
                return frames
        raise AssertionError(f"the end did not come; {stream!r}")

    with ExitStack() as stack:
        whole, *streams = (
            stack.enter_context(md.subscribe(topic, all_symbols=True, where=w, format="columns"))
            for w in [None, *filters]
        )
        tables = [stack.enter_context(md.table(topic, all_symbols=True, where=w)) for w in filters]
        sent = write(module_feed, topic, data.kind, "live")
        sent += [module_feed.send(topic, "END", None, partition=p) for p in range(PARTITIONS)]
        data.gateway.wait_for(sent)
        everything, latest = whole.catch_up(), md.snapshot(topic, all_symbols=True)
        assert len(everything) == len(sent)
        for where, stream, table in zip(filters, streams, tables, strict=True):
            assert places(pd.concat(read(stream))) == in_pandas(everything, where), where
            due = in_pandas(latest, where)
            wait_until(lambda t=table, due=due: places(t.df()) == due, f"a table of {where}")
