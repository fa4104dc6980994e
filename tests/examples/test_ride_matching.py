"""The ride-matching example against a search of every driver."""

import ctypes
import itertools
import math
import os
import random
import subprocess
import time
from contextlib import closing
from functools import cache

import pytest

from examples.ride_matching.harness import BINARY, PARTITIONS, City
from tests.support import DEADLINE, wait_until

EARTH_RADIUS_M = 6_371_007.180918475
# A city centre, the date line, and one of the grid's twelve pentagons.
PLACES = [(40.75, -73.99), (-16.8, 180.0), (64.7000001279, 10.5361990755)]


@cache
def h3():
    return ctypes.CDLL(f"{os.environ['TICKGATE_DEV_BUILD_ENV']}/lib/libh3.so")


@cache
def cell_of(point):
    cell = ctypes.c_uint64()
    radians = (ctypes.c_double * 2)(*map(math.radians, point))
    assert h3().latLngToCell(radians, 9, ctypes.byref(cell)) == 0
    return cell.value


def cells_around(point):
    cells = (ctypes.c_uint64 * 7)()
    assert h3().gridDisk(ctypes.c_uint64(cell_of(point)), 1, cells) == 0
    return set(cells) - {0}


def metres(a, b):
    lat_a, lng_a, lat_b, lng_b = map(math.radians, (*a, *b))
    across = math.cos(lat_a) * math.cos(lat_b) * math.sin((lng_b - lng_a) / 2) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(math.sin((lat_b - lat_a) / 2) ** 2 + across))


class World:
    """Sends reports and requests to random partitions, and knows the right answers."""

    def __init__(self, city):
        self.city = city
        self.random = random.Random(1)
        self.drivers = {}  # Id to its newest report: time, and point if it can be matched.
        self.expected = {}
        self.answered = set()
        self.riders = {}
        self._now_ms = round(time.time() * 1000)
        self._ticks = itertools.count()

    def somewhere(self, spread=0.006):
        lat, lng = self.random.choice(PLACES)
        lng += self.random.gauss(0, spread) / math.cos(math.radians(lat))
        return lat + self.random.gauss(0, spread), (lng + 180) % 360 - 180

    def send(self, topic, payload, **how):
        self.city.send(topic, payload, partition=self.random.randrange(PARTITIONS), **how)

    def report(self, driver, point, available=True, age_s=0):
        at = self._now_ms + next(self._ticks) - age_s * 1000
        payload = {"driver_id": driver, "lat": point[0], "lng": point[1], "available": available}
        self.send("driver-locations", payload, timestamp=at)
        if at > self.drivers.get(driver, (0,))[0]:
            self.drivers[driver] = at, point if available and age_s < 300 else None

    def move_drivers(self, reports):
        for _ in range(reports):
            driver = f"driver-{self.random.randrange(900)}"
            age_s = self.random.choice([0, 0, 0, 0, 60, 3600])
            self.report(driver, self.somewhere(), self.random.random() < 0.85, age_s)
        self.city.flush()

    def request(self, point):
        name = f"request-{len(self.expected)}"
        cells = cells_around(point)
        placed = [(driver, at) for driver, (_, at) in self.drivers.items() if at]
        near = [(metres(point, at), driver) for driver, at in placed if cell_of(at) in cells]
        distance, driver = min(near, default=(None, None))
        self.riders[name] = point
        self.expected[name] = {
            "request_id": name,
            "status": "MATCHED" if near else "NO_DRIVER",
            "driver_id": driver,
            "distance_m": distance and pytest.approx(distance, abs=0.01),
        }
        self.send("ride-requests", {"request_id": name, "lat": point[0], "lng": point[1]})

    def ask(self, count):
        for point in [*PLACES, *(self.somewhere(spread=0.009) for _ in range(count))]:
            self.request(point)
        self.city.flush()

    def check(self):
        """An instance may answer again after a rebalance, by then from newer reports."""
        earlier = set(self.answered)

        def all_answered():
            for result, _ in self.city.new_results():
                if (name := result["request_id"]) not in earlier:
                    assert result == self.expected[name]
                    self.answered.add(name)
            return self.answered == set(self.expected)

        wait_until(all_answered, "every result")


@pytest.fixture
def city(brokers, tmp_path):
    with closing(City(brokers, tmp_path)) as city:
        yield city


def test_results_equal_a_search_of_every_driver_through_restarts(city):
    assert len(cells_around(PLACES[2])) == 6
    world = World(city)
    world.move_drivers(1500)
    first, second = city.start_pair()
    for _ in range(2):
        world.ask(300)
        world.check()
        world.move_drivers(1500)

    matched = {name: r["driver_id"] for name, r in world.expected.items() if r["driver_id"]}
    assert 100 < len(matched) < len(world.expected) - 30
    assert first.stop()[0] > 0
    assert second.stop()[0] > 0

    # Requests are waiting when an instance starts: on an empty disk, and on a stale one.
    for folder in None, first.folder:
        world.move_drivers(10_000)
        world.ask(300)
        instance = city.start(folder)
        world.check()
        instance.stop()
    crossings = [
        name
        for name, result in list(world.expected.items())[-300:]
        if result["driver_id"]
        and cell_of(world.drivers[result["driver_id"]][1]) != cell_of(world.riders[name])
    ]
    assert len(crossings) > 30


def test_bad_input_is_answered_or_skipped(city):
    here = {"lat": 1, "lng": 2.5}
    driver = 'a "quoted" driver\n'.ljust(32, "x")
    city.send("driver-locations", {"driver_id": driver, "available": True, **here}, partition=0)
    gone = {"driver_id": driver, "available": False}
    for bad in None, b"", b"[", {**gone, "available": 0}, {**gone, "driver_id": driver + "x"}:
        city.send("driver-locations", bad, partition=0)
    # The broker itself refuses a time that is over an hour ahead.
    city.send("driver-locations", gone, partition=0, timestamp=round(time.time() + 1800) * 1000)
    city.flush()
    requests = [
        (None, None, "not a JSON object"),
        (b"\xff", None, "not a JSON object"),
        (b" " * 70_000, None, "longer than 64 KiB"),
        (here, None, "request_id must be text of 1 to 256 bytes"),
        ({"request_id": "a", "lat": 91, "lng": 0}, "a", "lat must be a number from -90 to 90"),
        ({"request_id": "b", "lat": 0, "lng": "0"}, "b", "lng must be a number from -180 to 180"),
    ]
    for payload, _, _ in requests:
        city.send("ride-requests", payload, partition=0)
    city.send("ride-requests", {"request_id": "é\\", **here}, partition=0)
    city.flush()

    instance = city.start()
    results = []
    wait_until(lambda: results.extend(city.new_results()) or len(results) > len(requests), "all")
    assert [result for result, _ in results] == [
        *({"request_id": name, "status": "INVALID", "reason": why} for _, name, why in requests),
        {"request_id": "é\\", "status": "MATCHED", "driver_id": driver, "distance_m": 0},
    ]
    assert "Skipping bad locations" in instance.log

    command = instance.process.args
    twin = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
    assert (twin.returncode, "is locked" in twin.stderr) == (1, True)
    assert subprocess.run([BINARY], capture_output=True, timeout=DEADLINE).returncode == 2
