"""Two instances under load on a Kafka of their own: python -m examples.ride_matching.benchmark"""

import argparse
import math
import os
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from examples.ride_matching.harness import PARTITIONS, City, Instance
from tests.support import wait_until
from tools.kafka import Cluster

DRIVERS_PER_KM2 = 50
REPORT_SECONDS = 4
STEP_KM = 0.04  # Between two reports: 36 km/h.
KM_PER_DEGREE = 111.2  # The city is on the equator.


class Fleet:
    """Drivers who wander over a square whose size gives them the same density at any count."""

    def __init__(self, city: City, drivers: int) -> None:
        self._city = city
        self._random = random.Random(1)
        self._side = math.sqrt(drivers / DRIVERS_PER_KM2) / KM_PER_DEGREE
        self._places = [self._anywhere() for _ in range(drivers)]

    def _anywhere(self) -> tuple[float, float]:
        return self._random.uniform(0, self._side), self._random.uniform(0, self._side)

    def report(self, number: int) -> None:
        driver = number % len(self._places)
        heading, step = self._random.uniform(0, math.tau), STEP_KM / KM_PER_DEGREE
        lat, lng = self._places[driver]
        lat, lng = lat + step * math.sin(heading), lng + step * math.cos(heading)
        self._places[driver] = lat, lng
        payload = b'{"driver_id":"d%d","lat":%.6f,"lng":%.6f,"available":true}' % (driver, lat, lng)
        self._city.send("driver-locations", payload, key=b"d%d" % driver)

    def request(self, name: str, partition: int) -> None:
        lat, lng = self._anywhere()
        payload = b'{"request_id":"%s","lat":%.6f,"lng":%.6f}' % (name.encode(), lat, lng)
        self._city.send("ride-requests", payload, partition=partition % PARTITIONS)


def collect(city: City, names: set[str]) -> dict[str, tuple[str, float]]:
    """The status and time of the first result of each of these requests."""
    first: dict[str, tuple[str, float]] = {}

    def has_all() -> bool:
        for result, at in city.new_results():
            if result["request_id"] in names:
                first.setdefault(result["request_id"], (result["status"], at))
        return len(first) == len(names)

    wait_until(has_all, f"{len(names)} results", seconds=300)
    return first


def cpu_seconds(instance: Instance) -> float:
    fields = Path(f"/proc/{instance.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(city: City, drivers: int, moving: bool, rate: int, seconds: float) -> list[str]:
    fleet = Fleet(city, drivers)
    for number in range(drivers):
        fleet.report(number)
        if number % 50_000 == 0:
            city.flush()
    city.flush()
    pair = city.start_pair()
    for partition in range(PARTITIONS):  # Answers to these show that both stores are restored.
        fleet.request(f"first-{partition}", partition)
    collect(city, {f"first-{partition}" for partition in range(PARTITIONS)})

    # A request's delay runs from when it was due, so a sender that falls behind cannot hide any.
    reports_per_second = drivers / REPORT_SECONDS if moving else 0
    reports = requests = 0
    cpu_before, started = sum(map(cpu_seconds, pair)), time.time()
    elapsed = 0.0
    while elapsed < seconds:
        time.sleep(0.005)
        elapsed = min(time.time() - started, seconds)
        while reports < int(elapsed * reports_per_second):
            fleet.report(reports)
            reports += 1
        while requests < int(elapsed * rate):
            fleet.request(str(requests), requests)
            requests += 1
        city.producer.poll(0)
    city.flush()
    took = time.time() - started
    cores = (sum(map(cpu_seconds, pair)) - cpu_before) / len(pair) / took

    results = collect(city, {str(n) for n in range(requests)})
    delays = [results[str(n)][1] - started - n / rate for n in range(requests)]
    percentiles = statistics.quantiles(delays, n=100)
    matched = sum(status == "MATCHED" for status, _ in results.values())
    costs = [instance.stop() for instance in pair]
    look_up = sum(count * cost for count, cost in costs) / sum(count for count, _ in costs)
    return [
        f"{drivers:,}",
        f"{reports / took:,.0f}",
        f"{requests / took:,.0f}",
        f"{matched:,} of {requests:,}",
        f"{percentiles[49] * 1000:.0f} ms",
        f"{percentiles[98] * 1000:.0f} ms",
        f"{cores:.2f}",
        f"{look_up:.1f} µs",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drivers", type=int, default=50_000)
    parser.add_argument("--requests", type=int, default=3_000, help="a second")
    parser.add_argument("--seconds", type=float, default=30, help="of each of the four runs")
    parser.add_argument("--brokers", help="a running Kafka on this machine, in place of a new one")
    args = parser.parse_args()
    if args.drivers < 10 or args.requests * args.seconds < 100:
        parser.error("give it at least 10 drivers and 100 requests")
    if args.brokers and not args.brokers.startswith(("127.0.0.1:", "localhost:")):
        parser.error("--brokers must be on loopback")

    def show(cells: list[str]) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers
        if not brokers:
            brokers = stack.enter_context(Cluster(folder / "kafka", full_jit=True)).address
        heads = ["Drivers", "Reports/s", "Requests/s", "Matched", "Median delay", "p99 delay"]
        heads += ["Cores an instance", "CPU a look-up"]
        show(heads)
        show(["--:"] * len(heads))
        runs = (0.1, True), (1, True), (1, False), (10, False)
        for scale, moving in runs:
            with closing(City(brokers, folder)) as city:
                show(measure(city, int(args.drivers * scale), moving, args.requests, args.seconds))


if __name__ == "__main__":
    main()
