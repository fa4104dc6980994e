"""The time to get a symbol's history into a DataFrame, from a gateway and straight from Kafka.

Each reader runs in a new interpreter, and makes a new connection for each symbol. Imports and
closing the connection are left out.
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, NamedTuple

from bench.errors import BenchError
from bench.processes import LONG_SECONDS


class Wanted(NamedTuple):
    topic: str
    symbol: str
    from_seconds: float
    # Only the Kafka reader uses these.
    partition: int
    end_offset: int


def _from_kafka(brokers: str, wanted: Wanted) -> tuple[Any, float]:
    """Reads only the symbol's partition, and parses only its records."""
    import pandas as pd
    from confluent_kafka import Consumer, TopicPartition

    start = time.monotonic()
    settings = {"bootstrap.servers": brokers, "group.id": wanted.topic, "enable.auto.commit": False}
    with closing(Consumer({**settings, "fetch.queue.backoff.ms": 10})) as consumer:
        # With OFFSET_BEGINNING, a new consumer would idle for half a second first.
        consumer.assign([TopicPartition(wanted.topic, wanted.partition, 0)])
        key, left, rows = wanted.symbol.encode(), wanted.end_offset, []
        while left:
            messages: list[Any] = consumer.consume(min(left, 1000), timeout=1)
            left -= len(messages)
            rows += [json.loads(message.value()) for message in messages if message.key() == key]
        return pd.DataFrame(rows), time.monotonic() - start


def _from_gateway(address: str, wanted: Wanted) -> tuple[Any, float]:
    import tickgate
    import tickgate._frames

    since = datetime.fromtimestamp(wanted.from_seconds, UTC)
    start = time.monotonic()
    with tickgate.connect(address) as md:
        return md.history(wanted.topic, wanted.symbol, start=since), time.monotonic() - start


def _read(reader: str, address: str, symbols: Sequence[Wanted]) -> dict[str, Any]:
    read = _from_kafka if reader == "kafka" else _from_gateway
    frames, seconds = zip(*(read(address, wanted) for wanted in symbols), strict=True)
    return {"sequences": [frame["sequence"].tolist() for frame in frames], "seconds": sum(seconds)}


def _run(reader: str, address: str, symbols: Sequence[Wanted]) -> dict[str, Any]:
    command = [sys.executable, "-m", "bench.symbol_frames", reader, address, json.dumps(symbols)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=LONG_SECONDS)
    if done.returncode:
        raise BenchError(f"the {reader} reader failed: {done.stderr[-2000:]}")
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def compare(gateway: str, brokers: str, symbols: Sequence[Wanted]) -> tuple[float, float]:
    """Milliseconds per symbol from the gateway, and from Kafka. Raises if their frames differ."""
    ours, theirs = _run("gateway", gateway, symbols), _run("kafka", brokers, symbols)
    if ours["sequences"] != theirs["sequences"]:
        rows = [[len(frame) for frame in side["sequences"]] for side in (ours, theirs)]
        raise BenchError(f"the gateway's frames of {rows[0]} rows are not Kafka's, of {rows[1]}")
    return 1e3 * ours["seconds"] / len(symbols), 1e3 * theirs["seconds"] / len(symbols)


if __name__ == "__main__":
    asked = [Wanted(*fields) for fields in json.loads(sys.argv[3])]
    print(json.dumps(_read(sys.argv[1], sys.argv[2], asked)))
