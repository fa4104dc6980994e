"""Topics of a test's own on a shared broker, and a producer that knows what it wrote."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.support.wait import DEADLINE, wait_until
from tools.kafka import run_tool

Key = str | bytes | None
Payload = Mapping[str, object] | str | bytes | None


class Record(NamedTuple):
    """Where Kafka stored a record."""

    topic: str
    partition: int
    offset: int
    key: Key


def trade(symbol: str, price: float = 100.0, **more: object) -> dict[str, object]:
    quote = {"bid_px": price - 0.25, "ask_px": price + 0.25}
    return {"symbol": symbol, "price": price, "size": 10, "side": "B", **quote, **more}


def option(root: str, expiry: str, side: str, strike: float, **more: object) -> dict[str, object]:
    """`expiry` is YYYY-MM-DD, and `side` is C or P."""
    chain = f"{root:<6}{expiry[2:].replace('-', '')}{side}{round(strike * 1000):08}"
    return {"symbol": root, "chain": chain, "strike": strike, "put_or_call": side, **more}


class Feed:
    """Its topics share a name that no other feed has, and `close` deletes them."""

    def __init__(self, brokers: str, settings: Mapping[str, object] | None = None) -> None:
        self.brokers = brokers
        self.name = f"t{secrets.token_hex(4)}"
        self.patterns = f"market_data.{self.name}.*,signals.{self.name}.*"
        self._settings: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0}
        self._settings.update(settings or {})
        self.admin = AdminClient(self._settings)
        self._topics: set[str] = set()
        self._producer: Producer | None = None

    def topic(self, name: str) -> str:
        """The full name that "equity.tbbo" or "signals.features" has in this feed."""
        if name.startswith("signals."):
            return f"signals.{self.name}.{name.removeprefix('signals.')}"
        return f"market_data.{self.name}.{name}"

    def create(
        self,
        name: str = "equity.tbbo",
        partitions: int = 3,
        config: Mapping[str, str] | None = None,
    ) -> str:
        """Creates a topic, waits until it takes records, and returns its full name."""
        topic = self.topic(name)
        new = NewTopic(topic, partitions, config={"retention.ms": "-1", **(config or {})})
        self.admin.create_topics([new])[topic].result(DEADLINE)
        self._topics.add(topic)
        wait_until(lambda: self.is_led(topic, partitions), f"leaders of {topic}")
        return topic

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result(DEADLINE)
        self._topics.discard(topic)
        # Its sequence numbers would make no sense to a new topic of that name.
        self._producer = None
        wait_until(lambda: topic not in self.admin.list_topics().topics, f"{topic} to go")

    def delete_records(self, topic: str, partition: int, before: int) -> None:
        """Does what retention does."""
        for done in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            done.result(DEADLINE)

    def end_offsets(self, topic: str, partitions: int) -> list[int]:
        asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)}
        answers = self.admin.list_offsets(asked)
        return [answers[partition].result(DEADLINE).offset for partition in asked]

    def describe_group(self, group: str) -> list[dict[str, str]]:
        """A row per partition from Kafka's own ConsumerGroupCommand, by column heading."""
        tool = "consumer.group.ConsumerGroupCommand"
        table = run_tool(tool, self.brokers, "--describe", "--group", group).splitlines()
        headings = next((line.split() for line in table if line.startswith("GROUP")), [])
        rows = (line.split() for line in table if line.startswith(group))
        return [dict(zip(headings, row, strict=False)) for row in rows]

    def producer(self, settings: Mapping[str, object] | None = None) -> Producer:
        """A new producer that keeps the rules of the feed, unless `settings` break them."""
        rules = {"partitioner": "murmur2_random", "acks": "all", "linger.ms": 1}
        # An idempotent producer takes half a second to start, and one request in flight also keeps
        # order. Should a retry store a record twice, the test that wrote it fails.
        order = {"max.in.flight.requests.per.connection": 1}
        return Producer({**self._settings, **rules, **order, **(settings or {})})

    def send(self, topic: str, key: Key, payload: Payload, **how: Any) -> Record:
        """One record; None is a tombstone. See `send_all`."""
        return self.send_all(topic, [(key, payload)], **how)[0]

    def send_all(
        self,
        topic: str,
        records: Iterable[tuple[Key, Payload]],
        *,
        partition: int = -1,
        time: float = 0,
        producer: Producer | None = None,
        headers: Mapping[str, bytes] | None = None,
    ) -> list[Record]:
        """Writes (key, payload) pairs, at Kafka time `time` in seconds, and waits for Kafka."""
        if producer is None:
            if self._producer is None:
                self._producer = self.producer()
            producer = self._producer
        stored: dict[int, Record] = {}
        errors: list[object] = []
        count = 0
        for count, (key, payload) in enumerate(records, 1):

            def delivered(error: object, message: Any, n: int = count, key: Key = key) -> None:
                if error:
                    errors.append(error)
                stored[n] = Record(topic, message.partition(), message.offset(), key)

            value = json.dumps(payload) if isinstance(payload, Mapping) else payload
            producer.produce(
                topic,
                value,
                key,
                partition,
                on_delivery=delivered,
                timestamp=round(time * 1000),
                headers=dict(headers or {}),
            )
            if count % 20_000 == 0:
                producer.flush(DEADLINE)
        assert producer.flush(DEADLINE) == 0, f"Kafka did not take every record for {topic}"
        assert not errors, f"Kafka refused a record for {topic}: {errors[0]}"
        return [stored[n] for n in range(1, count + 1)]

    def trades(
        self, topic: str, symbols: Iterable[str], each: int = 1, padding: int = 0, **how: Any
    ) -> list[Record]:
        """`each` trades for each symbol in turn, priced 1, 2, ... and `padding` bytes longer."""
        more = {"padding": "x" * padding} if padding else {}
        names = list(symbols)
        records = ((name, trade(name, n + 1, **more)) for n in range(each) for name in names)
        return self.send_all(topic, records, **how)

    def read(self, topic: str, partitions: int) -> Iterator[Any]:
        """Every committed record that Kafka holds, as librdkafka's messages."""
        settings = {"group.id": "reader", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        # By default, a partition that had no leader may not be looked up again for five minutes.
        settings["topic.metadata.refresh.interval.ms"] = 1000
        consumer = Consumer({**self._settings, **settings, "enable.partition.eof": True})
        with closing(consumer):
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(partitions)])
            unfinished = set(range(partitions))
            while unfinished:
                message = consumer.poll(DEADLINE)
                assert message is not None, f"{topic} could not be read to its end"
                if (error := message.error()) is None:
                    yield message
                elif error.code() == KafkaError._PARTITION_EOF:
                    unfinished.discard(message.partition())

    def close(self) -> None:
        """Deletes the feed's topics, and any that a gateway named after it."""
        known = self.admin.list_topics(timeout=DEADLINE).topics
        if ours := sorted(self._topics | {topic for topic in known if self.name in topic}):
            for done in self.admin.delete_topics(ours).values():
                done.exception(DEADLINE)

    def is_led(self, topic: str, partitions: int) -> bool:
        # Asking for offsets first would make librdkafka remember that the topic is unknown.
        known = self.admin.list_topics(timeout=DEADLINE).topics.get(topic)
        if known is None or sum(p.leader >= 0 for p in known.partitions.values()) < partitions:
            return False
        try:
            self.end_offsets(topic, partitions)
        except KafkaException:
            return False
        return True
