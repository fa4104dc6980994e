"""Records with times of their own, and the order in which a replay gives them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tests.support.feed import Feed, Payload
from tests.support.gateway import Gateway
from tests.support.wait import DEADLINE, wait_until

SCANNED = "tickgate_replay_records_scanned_total"


class Stamped(NamedTuple):
    """Sorts as a replay does, if its partition's times do not step back."""

    ms: int
    topic: str
    partition: int
    offset: int
    symbol: str


def at(ms: int) -> dict[str, int]:
    """As a Timestamp."""
    return {"seconds": ms // 1000, "nanos": ms % 1000 * 1_000_000}


def load(feed: Feed, topic: str, records: Iterable[tuple[int, str, Payload]]) -> list[Stamped]:
    """Writes (Kafka time in ms, key, payload) in this order."""
    producer = feed.producer({"compression.type": "lz4", "batch.size": 50_000})
    stored: list[Stamped] = []

    def delivered(error: object, message: Any) -> None:
        assert not error, error
        where = message.partition(), message.offset()
        stored.append(Stamped(message.timestamp()[1], topic, *where, message.key().decode()))

    for count, (ms, key, payload) in enumerate(records, 1):
        value = None if payload is None else json.dumps(payload)
        producer.produce(topic, value, key, on_delivery=delivered, timestamp=ms)
        if count % 50_000 == 0:
            producer.flush(DEADLINE)
    assert producer.flush(DEADLINE) == 0
    return sorted(stored, key=lambda one: (one.partition, one.offset))


def stamps(updates: Iterable[Any]) -> list[Stamped]:
    return [
        Stamped(u.kafka_time_ns // 1_000_000, u.topic, u.partition, u.offset, u.symbol)
        for u in updates
    ]


def wait_until_cached(gateway: Gateway, records: Sequence[Stamped]) -> None:
    """Until the cache of a lone gateway reaches back to these records of one topic."""

    def cached() -> bool:
        (topic,) = (topic for topic in gateway.status().topics if topic.name == records[0].topic)
        return bool(0 < topic.history_start_ns <= min(records).ms * 1_000_000)

    wait_until(cached, "the cache to be filled")
