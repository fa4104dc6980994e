"""A schema registry that is down, denies, or wants credentials."""

import io
import json
import time
from contextlib import closing

import fastavro
import pytest

from tests.support import assert_exactly, wait_until
from tests.support.history import SCANNED
from tests.support.registry import MockRegistry

LONG_AGO = {"seconds": 1_000_000_000}


def schema(*names):
    return {"type": "record", "name": "T", "fields": [{"name": n, "type": "double"} for n in names]}


def avro(**values):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema(*values), values)
    return out.getvalue()


def prices(updates):
    assert [update.decode_error for update in updates if update.decode_error] == []
    return [update.tbbo.price for update in updates]


@pytest.fixture
def registry():
    with closing(MockRegistry()) as registry:
        yield registry


def test_while_it_is_down_only_records_of_a_new_schema_wait(feed, serve, registry):
    held, other = feed.create("a.tbbo", 1), feed.create("b.tbbo", 1)
    old, new = registry.add(schema("price")), registry.add(schema("size", "price"))
    gateway = serve("--schema-registry", registry.url)
    waiting, flowing = (gateway.subscribe(topics=[one], symbols=["A"]) for one in (held, other))
    sent = [feed.send(held, "A", old + avro(price=1))]
    waiting.take(1)

    registry.down = True
    sent += feed.send_all(held, [("A", new + avro(size=9, price=2)), ("A", old + avro(price=3))])
    assert "registry" in waiting.notice("SOURCE_DOWN").message
    feed.send_all(other, [("A", old + avro(price=4)), ("A", b"\0\0\0\0\x63" + b'{"price":5}')])
    assert prices(flowing.take(2)) == [4, 5]
    assert (len(waiting.updates), flowing.notices("SOURCE_DOWN"), gateway.ready) == (1, [], True)
    (problem,) = gateway.status().problems
    assert (problem.topic, problem.reason) == (held, "schema_registry")

    registry.down = False
    assert_exactly(waiting.take(3), sent)
    waiting.notice("SOURCE_UP")
    assert prices(waiting.updates) == [1, 2, 3]
    assert registry.asked.count("/schemas/ids/1") == 1
    assert gateway.metric("tickgate_bad_records_total") == 0


def test_rows_and_the_cache_keep_a_header_and_wait_for_its_schema_after_a_restart(
    feed, serve, registry, tmp_path
):
    topic, plain = feed.create("a.tbbo", 1), feed.create("b.tbbo", 1)
    flags = "--state-dir", tmp_path, "--history-bytes", "16MiB", "--schema-registry", registry.url
    gateway = serve(*flags)
    first = {"__value_schema_id": registry.add(schema("size", "price"), guid=True)}
    second = {
        "__value_schema_id": registry.add(schema("price"), guid=True),
        "__key_schema_id": registry.add("string", guid=True),
    }
    sent = [feed.send(topic, "A", avro(size=9, price=1), headers=first)]
    sent += [feed.send(topic, b"\2A", avro(price=2), headers=second), *feed.trades(plain, "A")]
    gateway.wait_for(sent)
    wait_until(lambda: all(t.history_start_ns for t in gateway.status().topics), "the cache")

    registry.down = True
    gateway.restart()
    assert prices(gateway.snapshot(topics=[plain], symbols=["A"]).all()) == [1]
    wait_until(lambda: gateway.status().problems, "the registry to be named")
    registry.down = False
    wait_until(lambda: gateway.metric("tickgate_rows") == 2, "the rows")
    assert prices(gateway.snapshot(topics=[topic], symbols=["A"]).all()) == [2]
    assert gateway.metric("tickgate_records_consumed_total", topic=topic) == 0

    window = {"topics": [topic], "symbols": ["A"], "start_time": LONG_AGO}
    window["end_time"] = {"seconds": int(time.time()) + 1}
    assert prices(gateway.open(**window).all()) == [1, 2]
    raw = gateway.open(**window, format="FORMAT_RAW").all()
    assert [update.raw for update in raw] == [avro(size=9, price=1), avro(price=2)]
    assert gateway.metric(SCANNED) == 0


def test_a_denied_id_is_an_error_and_a_flood_of_them_is_bounded(feed, serve, registry):
    topic = feed.create(partitions=1)
    known = registry.add(schema("price"))
    stream = serve("--schema-registry", registry.url).subscribe(symbols=["A"])
    invented = [("A", b"\0" + n.to_bytes(4) + avro(price=0)) for n in range(7, 5_007)]
    good = "A", known + avro(price=1)
    sent = feed.send_all(topic, [good, *invented, good])
    updates = stream.take(len(sent))
    assert_exactly(updates, sent)
    assert prices([updates[0], updates[-1]]) == [1, 1]
    assert "schema id 7, but the registry does not have" in updates[1].decode_error
    assert all(update.decode_error and update.raw for update in updates[1:-1])
    assert len(registry.asked) < 200


@pytest.mark.parametrize("how", ["password", "token"])
def test_tls_and_credentials_which_stay_secret(feed, serve, authority, tmp_path, how):
    identity, secret = authority.issue("registry"), tmp_path / "secret"
    secret.write_text("outdated\n")
    flags = [f"--schema-registry-{how}-file", secret, "--schema-registry-ca", identity.ca]
    flags += ["--schema-registry-user", "me"] if how == "password" else []
    with closing(MockRegistry(identity)) as registry:
        registry.authorization = "Bearer s3cret" if how == "token" else "Basic bWU6czNjcmV0"
        topic = feed.create(partitions=1)
        gateway = serve("--schema-registry", registry.url, *flags, "--log-level", "debug")
        stream = gateway.subscribe(symbols=["A"])
        feed.send(topic, "A", registry.add(schema("price")) + avro(price=1))
        assert "credentials" in stream.notice("SOURCE_DOWN").message
        secret.write_text("s3cret\r\n")
        assert prices(stream.take(1)) == [1]
    shown = gateway.log + json.dumps(str(gateway.status()))
    assert "s3cret" not in shown and "outdated" not in shown
