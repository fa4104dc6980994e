"""`tickgate doctor` on Apache Kafka. Its analysis is tested in tests/cli/feed."""

import json
import re
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from kafka import KafkaProducer
from tests.support import Feed, run_tickgate, trade, wait_until
from tools.kafka.acls import Acls

SYMBOLS = ["AAPL", "MSFT", "SPY", "NVDA", "TSLA", "QQQ"]


def doctor(feed, *args):
    common = ["--brokers", feed.brokers, "--topics", feed.patterns, "--window", "0s"]
    return run_tickgate("doctor", *common, *args)


def report(feed, *args):
    result = doctor(feed, "--json", *args)
    found = json.loads(result.stdout)
    assert result.returncode == (1 if found["findings"] else 0)
    return found


def rules(found):
    return sorted(finding["rule"] for finding in found["findings"])


def test_a_default_librdkafka_producer_beside_kafka_python_is_named(feed):
    topic = feed.create(partitions=10)
    producer = KafkaProducer(bootstrap_servers=feed.brokers)
    for symbol in SYMBOLS:
        producer.send(topic, json.dumps(trade(symbol)).encode(), symbol.encode())
    producer.close()
    clean = doctor(feed)
    assert (clean.returncode, clean.stderr) == (0, "")
    assert clean.stdout.startswith("Sampled 6 records of 1 topic")

    feed.trades(topic, SYMBOLS, producer=Producer({"bootstrap.servers": feed.brokers}))
    result = doctor(feed)
    assert (result.returncode, result.stderr) == (1, "")
    assert '"AAPL" is on partitions 2, 7' in result.stdout
    assert "partitioner=murmur2_random" in result.stdout
    assert result.stdout.endswith("1 finding.\n")


def test_a_changed_partition_count_is_not_blamed_on_a_partitioner(feed):
    topic = feed.create(partitions=10)
    symbols = [f"S{n}" for n in range(50)]
    feed.trades(topic, symbols)
    feed.admin.create_partitions([NewPartitions(topic, 20)])[topic].result(30)
    wait_until(lambda: len(feed.admin.list_topics().topics[topic].partitions) == 20, "growth")
    wait_until(lambda: feed.is_led(topic, 20), "the new partitions")
    feed.trades(topic, symbols, producer=feed.producer())

    (finding,) = report(feed)["findings"]
    assert (finding["rule"], finding["topic"]) == ("partition_count_changed", topic)
    assert finding["evidence"].startswith("from 10 to 20")


def test_it_samples_the_end_of_each_partition_with_the_topics_settings(feed, tmp_path):
    topic = feed.create(partitions=10)
    feed.send(topic, None, b"\xff\x1b not JSON", partition=7)
    feed.send(topic, "AAPL", trade("AAPL", ts_event="2025-10-28 09:30:00"))
    feed.send(topic, "AAPL", None)
    found = report(feed)
    assert rules(found) == ["no_key", "undecodable"]
    assert found["topics"][0]["records_by_partition"] == [0] * 7 + [3, 0, 0]

    assert rules(report(feed, "--sample", 2)) == ["undecodable"]
    config = tmp_path / "tickgate.yaml"
    config.write_text(f"topic_settings:\n  {topic}:\n    time_zone: America/New_York\n")
    assert rules(report(feed, "--sample", 2, "--config", config)) == []


def test_kafka_times_that_step_back_are_found_far_from_the_end_of_the_log(feed):
    loaded, ahead, sound = (feed.create(f"{name}.equity.tbbo", 10) for name in "abc")
    opening = int(time.time()) - 86_400
    producer = feed.producer({"linger.ms": 20})

    def send(topic, symbol, minutes):
        for minute in minutes:
            payload, at = json.dumps(trade(symbol)), int((opening + 60 * minute) * 1000)
            producer.produce(topic, payload, symbol, timestamp=at)

    day = [n / 10 for n in range(3900)]
    send(loaded, "AAPL", day)
    send(loaded, "NVDA", day)  # On the same partition.
    send(ahead, "AAPL", [*day[:1000], day[1000] + 30, *day[1000:]])
    send(sound, "AAPL", [minute + 0.9 * (n % 2) for n, minute in enumerate(day)])
    assert producer.flush(30) == 0

    found = report(feed)
    assert rules(found) == ["kafka_time_backwards"] * 2
    evidence = {finding["topic"]: finding["evidence"] for finding in found["findings"]}
    assert evidence[loaded].startswith("partition 7 goes back 6h")
    assert re.match(r"partition 7 goes back 30m, from \S+ at offset 1000 to", evidence[ahead])


def test_a_compacted_topic_is_a_finding_unless_it_holds_open_fields(feed):
    topic = feed.create(partitions=10, config={"cleanup.policy": "compact,delete"})
    feed.create("signals.latest", partitions=10, config={"cleanup.policy": "compact"})
    (finding,) = report(feed)["findings"]
    assert (finding["rule"], finding["topic"]) == ("compacted", topic)


def test_a_policy_that_may_not_be_read_is_only_a_note(sasl_kafka):
    login = [
        w for pair in sasl_kafka.sasl.client_settings().items() for w in ("-X", "=".join(pair))
    ]
    with closing(Feed(sasl_kafka.address)) as feed:
        topic = feed.create(partitions=10, config={"cleanup.policy": "compact"})
        Acls(sasl_kafka).deny(topic, "DESCRIBE_CONFIGS")
        feed.brokers = sasl_kafka.sasl_address
        found = report(feed, *login)
    assert rules(found) == []
    (note,) = found["notes"]
    assert note.startswith("compaction was not checked for 1 topic")


def test_it_shows_a_group_without_joining_it(feed):
    topic = feed.create(partitions=10)
    feed.trades(topic, ["AAPL"], each=5)
    assert rules(report(feed, "--group", feed.name)) == ["idle_group"]

    settings = {"group.id": feed.name, "client.id": "reader-1", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": feed.brokers, **settings})
    consumer.subscribe([topic])
    wait_until(lambda: consumer.poll(0.1) or consumer.assignment(), "an assignment")
    consumer.commit(offsets=[TopicPartition(topic, 7, 2)], asynchronous=False)
    found, text = report(feed, "--group", feed.name), doctor(feed, "--group", feed.name).stdout
    consumer.close()

    assert rules(found) == []
    (member,) = found["group"]["members"]
    assert [(p["member_id"], p["lag"]) for p in found["group"]["partitions"]] == [
        (member["member_id"], 3 if partition == 7 else None) for partition in range(10)
    ]
    assert re.search(rf"reader-1 +\S+ +10 +3 +{topic}/0,1,2", text)


def test_the_python_producer_in_the_manual_keeps_the_rules(feed):
    topic = feed.create(partitions=10)
    page = (Path(__file__).parents[2] / "docs/producers.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    for example in examples:
        ours = example.replace("127.0.0.1:9092", feed.brokers)
        exec(ours.replace("market_data.equity.tbbo", topic), {})
    found = report(feed)
    assert rules(found) == []
    assert found["topics"][0]["records_by_partition"][7] == len(examples) == 2
