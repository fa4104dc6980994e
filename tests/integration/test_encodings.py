"""Records that confluent-kafka's own serializers write, with a real schema registry."""

import datetime
import json
import time
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.support import run_tickgate
from tests.support.registry import compile_protos, real_registry

AVRO_TYPES = {int: "long", float: "double", str: "string"}
CONNECT_TYPES = {int: "int64", float: "double", str: "string"}
KINDS = "equity.tbbo", "equity.bars_1s", "equity.imbalance", "options.snaps_1s", "signals.features"
DRAFT = "http://json-schema.org/draft-07/schema#"
LONG_AGO = {"seconds": 1_000_000_000}


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("registry") / "log") as url:
        yield url


@pytest.fixture
def client(registry):
    return SchemaRegistryClient({"url": registry})


def write(serializer, topic, value, part="value"):
    return serializer(value, SerializationContext(topic, part))


def contents(updates):
    """What does not depend on where and when a record was stored."""
    texts = []
    for update in updates:
        for field in "topic", "kafka_time_ns", "leader_epoch":
            update.ClearField(field)
        texts.append(update.SerializeToString(deterministic=True))
    return sorted(texts)


def simulated(launch):
    """A few hundred (key, payload) of each kind of topic, from the demo."""
    demo = launch("demo", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
    for kind in KINDS:
        topic = "khawk.quant_features" if kind.startswith("signals") else kind
        stream = demo.subscribe(
            topics=[topic], all_symbols=True, snapshot=True, format="FORMAT_RAW"
        )
        yield kind, [(u.symbol, json.loads(u.raw)) for u in stream.take(10)[:300]]
        stream.close()


def encoders(client, directory, topic, name, types):
    fields = [{"name": n, "type": ["null", AVRO_TYPES[t]]} for n, t in types.items()]
    avro = AvroSerializer(client, json.dumps({"type": "record", "name": name, "fields": fields}))
    lines = (f"optional {CONNECT_TYPES[t]} {n} = {i};" for i, (n, t) in enumerate(types.items(), 1))
    text = f'syntax = "proto3"; message {name} {{ {" ".join(lines)} }}'
    message = compile_protos(directory, {f"{name}.proto": text})[1][name]
    protobuf = ProtobufSerializer(message, client)
    schema = JSONSerializer(json.dumps({"$schema": DRAFT, "title": name}), client)
    connect = [{"field": n, "type": CONNECT_TYPES[t]} for n, t in types.items()]
    return {
        "json": json.dumps,
        "connect": lambda one: {"schema": {"type": "struct", "fields": connect}, "payload": one},
        "avro": lambda one: write(avro, f"{topic}.avro", one),
        "protobuf": lambda one: write(protobuf, f"{topic}.protobuf", message(**one)),
        "jsonschema": lambda one: write(schema, f"{topic}.jsonschema", one),
    }


def test_the_simulated_feed_is_the_same_in_every_encoding(
    feed, serve, launch, registry, client, tmp_path
):
    records = {}
    for number, (kind, sample) in enumerate(simulated(launch)):
        types = {name: type(value) for _, payload in sample for name, value in payload.items()}
        for how, encode in encoders(
            client, tmp_path, feed.name + kind, f"M{number}", types
        ).items():
            name = f"signals.{how}" if kind.startswith("signals") else f"{how}.{kind}"
            records[kind, how] = feed.create(name, 2), [(k, encode(one)) for k, one in sample]
    config = tmp_path / "config.yaml"
    config.write_text(f"topic_settings: {{{feed.topic('signals.connect')}: {{unwrap: true}}}}")
    flags = "--schema-registry", registry, "--config", config
    gateway = serve(*flags)
    live = gateway.subscribe(all_symbols=True)
    sent = [one for topic, pairs in records.values() for one in feed.send_all(topic, pairs)]
    live.take(len(sent))
    assert not any(update.decode_error for update in live.updates)
    # Another gateway has no ring and no schemas, so it reads the past from Kafka and the registry.
    fresh = serve(*flags, "--max-ring-bytes", 0)
    end = {"seconds": int(time.time()) + 1}
    past = fresh.open(all_symbols=True, start_time=LONG_AGO, end_time=end).all()
    assert len(past) == len(sent)

    for updates in live.updates, gateway.snapshot(all_symbols=True).all(), past:
        by_topic = {}
        for update in updates:
            by_topic.setdefault(update.topic, []).append(update)
        by_topic = {topic: contents(own) for topic, own in by_topic.items()}
        for (kind, how), (topic, _) in records.items():
            assert by_topic[topic] == by_topic[records[kind, "json"][0]], (kind, how)
    assert gateway.metric("tickgate_bad_records_total") == 0
    assert gateway.metric("tickgate_schemas") == 3 * len(KINDS)

    topic, pairs = records["equity.tbbo", "avro"]
    raw = gateway.snapshot(topics=[topic], all_symbols=True, format="FORMAT_RAW").all()
    assert {update.symbol: update.raw for update in raw} == dict(pairs)
    doctor = "doctor", "--brokers", feed.brokers, "--topics", topic, "--window", "0s"
    assert "--schema-registry" in run_tickgate(*doctor).stdout
    found = json.loads(run_tickgate(*doctor, "--schema-registry", registry, "--json").stdout)
    assert {finding["rule"] for finding in found["findings"]} <= {"too_few_partitions"}


def test_avro_with_references_logical_types_a_framed_key_and_a_new_version(
    feed, serve, registry, client
):
    topic = feed.create(partitions=1)
    venue = {"type": "record", "name": "a.Venue", "fields": [{"name": "mic", "type": "string"}]}
    client.register_schema(f"{feed.name}/venue", Schema(json.dumps(venue), "AVRO"))
    money = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 4}
    fields = [
        {"name": "ts_event", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "price", "type": ["null", money]},
        {"name": "side", "type": {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]}},
        {"name": "venue", "type": "a.Venue"},
    ]

    def serializer(fields):
        text = json.dumps({"type": "record", "name": "Trade", "fields": fields})
        references = [SchemaReference("a.Venue", f"{feed.name}/venue", 1)]
        return AvroSerializer(client, Schema(text, "AVRO", references))

    now = datetime.datetime.now(datetime.UTC).replace(microsecond=123_456)
    one = {"ts_event": now, "price": Decimal("268.8100"), "side": "SELL", "venue": {"mic": "XNAS"}}
    newer = serializer([{"name": "size", "type": "int", "default": 0}, *fields])
    values = write(serializer(fields), topic, one), write(newer, topic, one | {"size": 5})
    key = write(AvroSerializer(client, '"string"'), topic, "AAPL", "key")
    stream = serve("--schema-registry", registry).subscribe(symbols=["AAPL"])
    feed.send_all(topic, [(key, value) for value in values])

    first, second = stream.take(2)
    assert first.tbbo.ts_event == int(now.timestamp()) * 10**9 + 123_456_000
    assert (first.tbbo.price, first.tbbo.side, first.tbbo.HasField("size")) == (268.81, 2, False)
    assert first.fields["venue"].json_value == '{"mic":"XNAS"}'
    assert (second.tbbo.size, second.tbbo.price, second.decode_error) == (5, 268.81, "")


def test_protobuf_with_indexes_and_references_or_from_a_descriptor_file(
    feed, serve, registry, client, tmp_path
):
    descriptors, classes = compile_protos(
        tmp_path,
        {
            "venue.proto": 'syntax = "proto3"; package a; message Venue { string mic = 1; }',
            "feed.proto": """syntax = "proto3"; package a;
                import "google/protobuf/timestamp.proto"; import "venue.proto";
                enum Side { SIDE_UNSPECIFIED = 0; SIDE_BUY = 1; }
                message Other { string text = 1; }
                message Feed {
                  message Quote { double bid = 1; }
                  message Trade {
                    google.protobuf.Timestamp ts_event = 1; double price = 2; int32 size = 3;
                    optional double bid = 4; Side side = 5; Venue venue = 6;
                  }
                }""",
        },
    )
    trade = classes["a.Feed"].Trade
    seconds = int(time.time())
    message = trade(ts_event={"seconds": seconds}, price=268.81, side=1, venue={"mic": "XNAS"})
    framed, bare = feed.create("a.tbbo", 1), feed.create("b.tbbo", 1)
    config = tmp_path / "config.yaml"
    settings = {bare: {"descriptor_file": str(descriptors), "message": "a.Feed.Trade"}}
    config.write_text(json.dumps({"topic_settings": settings}))
    stream = serve("--schema-registry", registry, "--config", config).subscribe(symbols=["AAPL"])
    feed.send(framed, "AAPL", write(ProtobufSerializer(trade, client), framed, message))
    feed.send(bare, "AAPL", message.SerializeToString())

    for update in stream.take(2):
        body = update.tbbo
        assert (body.ts_event, body.price, body.side) == (seconds * 10**9, 268.81, 1)
        assert (body.HasField("size"), body.size, body.HasField("bid_px")) == (True, 0, False)
        assert (update.fields["venue"].json_value, update.decode_error) == ('{"mic":"XNAS"}', "")
