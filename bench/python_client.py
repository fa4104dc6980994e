"""The Python client's CPU per record, beside confluent-kafka on the same records.

Each reader runs in a new interpreter, and counts all its threads from its first connection to its
last record. Imports are left out. Both sides read the price of each record, or build a DataFrame.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from bench.errors import BenchError
from bench.harness import PARTITIONS, Bench
from bench.registry import Figure, Sample, benchmark

RECORDS = 1_000_000
_DEADLINE_SECONDS = 300


def _from_kafka(brokers: str, topic: str, count: int) -> Iterator[list[Any]]:
    """Batches, with no commits and no back-off: the cheapest way to use the library."""
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

    settings = {"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False}
    consumer = Consumer({**settings, "fetch.queue.backoff.ms": 10})
    consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])
    while count:
        messages = consumer.consume(min(count, 1000), timeout=1)
        count -= len(messages)
        yield messages
    consumer.close()


def _arrow_frame(batches: Iterator[list[Any]]) -> Any:
    """The best plain way to a DataFrame: no record is parsed in Python."""
    import pyarrow as pa
    import pyarrow.json

    options = pyarrow.json.ReadOptions(use_threads=False)  # Threads would only add CPU.
    lines = (b"\n".join([message.value() for message in messages]) for messages in batches)
    tables = [pyarrow.json.read_json(pa.BufferReader(each), options) for each in lines if each]
    return pa.concat_tables(tables).to_pandas(use_threads=False)


def _read(reader: str, address: str, topic: str, count: int) -> Sample:
    import confluent_kafka  # noqa: F401
    import numpy as np
    import pyarrow.json  # noqa: F401
    import tickgate
    import tickgate._frames

    prices: Any = []
    frame = None
    started, cpu_started = time.monotonic(), time.process_time()
    if reader == "kafka_iterate":
        for messages in _from_kafka(address, topic, count):
            for message in messages:
                prices.append(json.loads(message.value())["price"])
    elif reader == "arrow_frame":
        frame = _arrow_frame(_from_kafka(address, topic, count))
    elif reader == "iterate":
        md = tickgate.connect(address)
        with md.subscribe(topic, all_symbols=True, start="-1h", end="now") as stream:
            for update in stream:
                prices.append(update.tbbo.price)
    else:
        frame = tickgate.connect(address).history(topic, all_symbols=True, start="-1h")
    cpu, seconds = time.process_time() - cpu_started, time.monotonic() - started

    if frame is not None:
        if not np.array_equal(np.sort(frame["sequence"]), np.arange(count)):
            raise BenchError("the frame does not hold each record once")
        prices = frame["price"]
    cents = int(np.rint(np.asarray(prices) * 100).sum())
    return {"records": len(prices), "cents": cents, "cpu": cpu, "seconds": seconds}


def _run(reader: str, address: str, topic: str, count: int) -> Sample:
    command = [sys.executable, "-m", "bench.python_client", reader, address, topic, str(count)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_DEADLINE_SECONDS)
    if done.returncode:
        raise BenchError(f"the {reader} reader failed: {done.stderr[-2000:]}")
    result: Sample = json.loads(done.stdout)
    if result["records"] != count:
        raise BenchError(f"the {reader} reader got {result['records']} of {count} records")
    return result


@benchmark(
    "python",
    Figure(
        "iterate_ratio",
        "Iterating in Python: CPU against confluent-kafka with `json.loads`",
        "times",
        at_most=0.5,
    ),
    Figure("iterate", "Python client's CPU per record", "µs"),
    Figure("kafka_iterate", "confluent-kafka's CPU per record, with `json.loads`", "µs"),
    Figure(
        "arrow_ratio",
        "Into a DataFrame: CPU against confluent-kafka with `pyarrow.json`",
        "times",
        at_most=0.1,
    ),
    Figure("frame", "Python client's CPU per record", "µs"),
    Figure("arrow_frame", "confluent-kafka's CPU per record, with `pyarrow.json`", "µs"),
)
def python(bench: Bench) -> Iterator[Sample]:
    count = bench.scaled(RECORDS)
    with bench.scope():
        topic = bench.topic()
        gateway = bench.gateway([topic])
        bench.load(topic).fill(count)
        gateway.wait_consumed(count)
        sources = dict.fromkeys(("kafka_iterate", "arrow_frame"), bench.brokers)
        sources |= dict.fromkeys(("iterate", "frame"), gateway.address)
        for _ in range(bench.runs):
            runs = {name: _run(name, address, topic, count) for name, address in sources.items()}
            if len({run["cents"] for run in runs.values()}) != 1:
                raise BenchError(f"the readers disagree on the sum of the prices: {runs}")
            micros = {name: run["cpu"] * 1e6 / count for name, run in runs.items()}
            yield {
                **micros,
                **{f"{name}_seconds": run["seconds"] for name, run in runs.items()},
                "iterate_ratio": micros["iterate"] / micros["kafka_iterate"],
                "arrow_ratio": micros["frame"] / micros["arrow_frame"],
            }


if __name__ == "__main__":
    print(json.dumps(_read(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))))
