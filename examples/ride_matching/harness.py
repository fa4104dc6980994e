"""Runs instances of the example against topics of their own, for its test and its benchmark."""

import json
import re
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from tests.support import DEADLINE, wait_until

BINARY = Path(__file__).parents[2] / "bazel-bin/examples/ride_matching/ride_matching"
PARTITIONS = 24
TOPICS = {"driver-locations": PARTITIONS, "ride-requests": PARTITIONS, "match-results": 1}


class Instance:
    def __init__(self, brokers: str, name: str, folder: Path) -> None:
        self.folder = folder
        self._log = folder.with_suffix(".log")
        names = ["--group", name, "--topic-prefix", f"{name}."]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [BINARY, "--brokers", brokers, "--state-dir", folder, *names], stderr=log
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def partitions(self) -> int:
        assert self.process.poll() is None, self.log
        return int(["0", *re.findall(r"Answering (\d+) partitions", self.log)][-1])

    def stop(self) -> tuple[int, float]:
        """Returns how many look-ups it made, and the microseconds of CPU that each took."""
        self.process.terminate()
        assert self.process.wait(DEADLINE) == 0, self.log
        ((count, cost),) = re.findall(r"Made (\d+) look-ups, at ([\d.]+) us", self.log)
        return int(count), float(cost)


class City:
    """The three topics, under a prefix of their own. `close` removes them and every instance."""

    def __init__(self, brokers: str, folder: Path) -> None:
        self.name = f"city{secrets.token_hex(4)}"
        self._brokers = brokers
        self._folder = folder
        self._instances: list[Instance] = []
        settings: dict[str, Any] = {"bootstrap.servers": brokers, "log_level": 0}
        self._admin = AdminClient(settings)
        topics = [NewTopic(self.topic(name), count) for name, count in TOPICS.items()]
        for created in self._admin.create_topics(topics).values():
            created.result(DEADLINE)
        wait_until(
            lambda: {t.topic for t in topics} <= set(self._admin.list_topics().topics), "topics"
        )
        self._refusals: list[object] = []
        only_failures = {
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: self._refusals.append(error),
        }
        self.producer = Producer({**settings, **only_failures, "enable.idempotence": True})
        self._results = Consumer({**settings, "group.id": "unused", "enable.auto.commit": False})
        self._results.assign([TopicPartition(self.topic("match-results"), 0, OFFSET_BEGINNING)])

    def topic(self, name: str) -> str:
        return f"{self.name}.{name}"

    def start(self, folder: Path | None = None) -> Instance:
        """An instance with an empty disk, unless it is given an earlier one's folder."""
        folder = folder or self._folder / f"{self.name}-{len(self._instances)}"
        self._instances.append(Instance(self._brokers, self.name, folder))
        return self._instances[-1]

    def start_pair(self) -> list[Instance]:
        pair = [self.start(), self.start()]
        wait_until(lambda: all(one.partitions == PARTITIONS / 2 for one in pair), "an even split")
        return pair

    def send(self, topic: str, payload: Mapping[str, object] | bytes | None, **how: Any) -> None:
        value = json.dumps(payload) if isinstance(payload, Mapping) else payload
        self.producer.produce(self.topic(topic), value, **how)

    def flush(self) -> None:
        assert self.producer.flush(DEADLINE) == 0, "Kafka did not take every record"
        assert not self._refusals, f"Kafka refused a record: {self._refusals[0]}"

    def new_results(self) -> list[tuple[dict[str, Any], float]]:
        """Those not yet returned, each with its Kafka time in seconds."""
        records = [r for r in self._results.consume(100_000, 0.1) if not r.error()]
        return [(json.loads(r.value() or ""), r.timestamp()[1] / 1000) for r in records]

    def close(self) -> None:
        for instance in self._instances:
            instance.process.kill()
            instance.process.wait()
        self._results.close()
        for deleted in self._admin.delete_topics([self.topic(name) for name in TOPICS]).values():
            deleted.result(DEADLINE)
