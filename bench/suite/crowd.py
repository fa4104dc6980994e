"""What the other topics of a cluster cost a gateway that does not serve them."""

import time
from collections.abc import Iterator

from confluent_kafka.admin import NewTopic

from bench.cpu import Meter
from bench.harness import Bench
from bench.registry import Figure, Sample, benchmark
from bench.suite.ingest import STANDARD_TOPICS
from tests.support import DEADLINE, assert_exactly, wait_until

UNRELATED = 2_000


@benchmark(
    "crowd",
    Figure("ratio", "Idle beside 2,000 unrelated topics: CPU, against none", "times", at_most=1.5),
    Figure("alone_percent", "CPU with none", "% of a core"),
    Figure("found_s", "A new topic's first record arrives after", "s", at_most=10),
)
def crowd(bench: Bench) -> Iterator[Sample]:
    def idle_percent() -> float:
        time.sleep(bench.seconds(5))
        meter = Meter(gateway)
        time.sleep(bench.seconds(30))  # Long enough to hold each periodic task.
        return meter.percent_of_core(gateway)

    def unrelated() -> int:
        listed = bench.feed.admin.list_topics(timeout=DEADLINE).topics
        return sum(name.startswith("unrelated.") for name in listed)

    for _ in range(bench.runs):
        with bench.scope():
            feed = bench.feed
            for name in STANDARD_TOPICS:
                bench.topic(name)
            wait_until(lambda: not unrelated(), "the last run's topics to go")
            gateway = bench.gateway([feed.patterns])
            alone = idle_percent()
            names = [f"unrelated.{feed.name}.{n}" for n in range(bench.scaled(UNRELATED))]
            for created in feed.admin.create_topics([NewTopic(n, 1) for n in names]).values():
                created.result(DEADLINE)
            wait_until(lambda: unrelated() == bench.scaled(UNRELATED), "the unrelated topics")
            crowded = idle_percent()

            stream = gateway.subscribe(all_symbols=True)
            topic = bench.topic("signals.new", 1)
            start = time.monotonic()
            sent = feed.trades(topic, "ABC")
            assert_exactly(stream.take(len(sent)), sent)
            found_s = time.monotonic() - start
            yield {"ratio": crowded / alone, "alone_percent": alone, "found_s": found_s}
