"""What the soak writes to Kafka: numbered trades, and an option chain."""

import gzip
import json
import math
import random
import threading
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tests.soak.progress import Progress
from tests.support import DEADLINE, Feed, Record, option, trade
from tests.support.data import DATA

SYMBOLS = [f"S{n:03}" for n in range(200)]
TRADE_PARTITIONS = 10
CHAIN_PARTITIONS = 2
_SURE = {
    "enable.idempotence": True,
    "topic.metadata.refresh.interval.ms": 2000,
    "request.timeout.ms": 3000,
    "socket.timeout.ms": 4000,
    "reconnect.backoff.max.ms": 1000,
}


class Trades(threading.Thread):
    """Writes trades at a steady rate until stopped. A trade's size is its serial number."""

    def __init__(self, feed: Feed, rate: int) -> None:
        super().__init__(daemon=True)
        self.topic = feed.create("equity.tbbo", TRADE_PARTITIONS)
        self.written = 0
        self.progress = Progress()  # Of what Kafka has acknowledged.
        self.skew = 0.0  # Seconds by which the clock that stamps the records is ahead.
        # By serial number, on the true clock: when each was written, and acknowledged.
        self.written_at, self.stored_at = array("d"), array("d")
        self._feed = feed
        self._producer = feed.producer({**_SURE, "linger.ms": 20})
        self.rate = rate
        self._stopping = threading.Event()

    def run(self) -> None:
        started = time.monotonic()
        while not self._stopping.wait(0.05):
            due = int((time.monotonic() - started) * self.rate)
            while self.written < due and len(self._producer) < 90_000:
                symbol = SYMBOLS[self.written % len(SYMBOLS)]
                payload = json.dumps(trade(symbol, size=self.written))
                stored = partial(self._on_stored, self.written)
                self.stored_at.append(math.inf)
                self.written_at.append(now := time.time())
                stamp = round((now + self.skew) * 1000)
                self._producer.produce(
                    self.topic, payload, symbol, on_delivery=stored, timestamp=stamp
                )
                self.written += 1
            self._producer.poll(0)

    def stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self.join()
            self._producer.flush(DEADLINE)

    @contextmanager
    def held_back(self, partition: int, commit: bool) -> Iterator[None]:
        """Keeps a transaction open on a partition. Its one record is owed to no client."""
        producer = self._feed.producer({"transactional.id": self._feed.name})
        producer.init_transactions(DEADLINE)
        producer.begin_transaction()
        key = "UNWANTED" if commit else SYMBOLS[0]
        self._feed.send(
            self.topic, key, trade(key, size=-1), partition=partition, producer=producer
        )
        yield
        (producer.commit_transaction if commit else producer.abort_transaction)(DEADLINE)

    def _on_stored(self, serial: int, error: object, message: Any) -> None:
        if error is None:
            self.stored_at[serial] = time.time()
            self.progress.note(message.partition(), serial)


class Chain:
    """The real SPXW chain if it is at hand, or else an invented one, and each latest record."""

    def __init__(self, feed: Feed) -> None:
        self.topic = feed.create("options.snaps_1s", CHAIN_PARTITIONS)
        self.latest: dict[object, Record] = {}
        self._feed = feed
        self._producer = feed.producer(_SURE)
        file = DATA / "options/spx_chain.jsonl.gz"
        self.real = file.exists()
        if self.real:
            with gzip.open(file) as lines:
                self._quotes = [q for q in map(json.loads, lines) if q["symbol"] == "SPXW"]
        else:
            strikes = range(1000, 7000)
            self._quotes = [option("SPXW", "2035-01-19", s, k) for k in strikes for s in "CP"]
        self._write(self._quotes)

    def requote(self, chance: random.Random) -> None:
        self._write(chance.sample(self._quotes, 200))

    def _write(self, quotes: list[dict[str, object]]) -> None:
        records = [("SPXW", quote) for quote in quotes]
        sent = self._feed.send_all(self.topic, records, producer=self._producer)
        self.latest.update(zip((quote["chain"] for quote in quotes), sent, strict=True))
