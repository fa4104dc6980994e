"""The history cache on a real Kafka and disk. tests/gateway/history has its random faults."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support import trade, wait_until
from tests.support.disk import on_a_small_disk
from tests.support.history import SCANNED, at, load, stamps, wait_until_cached

THEN = int(time.time()) * 1000 - 86_400_000
SERVED = "tickgate_history_records_served_total"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


def trades(feed, topic, count, start=THEN, noise=0):
    def body(n):
        return trade(f"S{n % 50}", n, noise=os.urandom(noise).hex())

    return sorted(load(feed, topic, ((start + n, f"S{n % 50}", body(n)) for n in range(count))))


def replay(gateway, **request):
    window = {"start_time": at(THEN), "end_time": at(THEN + 3_600_000)}
    return gateway.open(**window, **(request or {"all_symbols": True}))


def files(folder):
    return sorted((folder / "history").glob("*"))


def test_it_outlasts_restarts_and_damage_and_applies_new_settings_to_the_past(feed, serve, folder):
    topic = feed.create()
    old = trades(feed, topic, 20_000)
    flags = "--state-dir", folder, "--history-bytes", "16MiB"
    gateway = serve(*flags)
    wait_until_cached(gateway, old)
    records = old + trades(feed, topic, 1_000, start=THEN + 60_000)
    gateway.wait_for(records)
    payloads = 21_000 * len(json.dumps(trade("S10", 10_000, noise="")))
    gateway.stop()
    assert sum(file.stat().st_size for file in files(folder)) < payloads / 3

    config = folder.parent / "config.yaml"
    config.write_text(f"topic_settings:\n  {topic}: {{price_scale: 100}}\n")
    gateway = serve(*flags, "--config", config)
    for _ in range(2):
        updates = replay(gateway, symbols=["S7"]).all()
        assert stamps(updates) == [one for one in records if one.symbol == "S7"]
        assert updates[0].tbbo.price == 0.07
        assert (gateway.metric(SCANNED), gateway.metric(SERVED)) == (0, len(updates))
        gateway.kill()
        gateway.start()
    gateway.wait_for_metric("tickgate_history_start_timestamp_seconds", THEN / 1000, topic=topic)

    largest = max(files(folder), key=lambda file: file.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(1_000)
        file.write(bytes(100))
    assert stamps(replay(gateway).all()) == records
    assert gateway.metric("tickgate_history_failures_total") == 1
    assert f"history cache cannot use {largest}" in gateway.log
    wait_until(lambda: gateway.metric("tickgate_history_records_backfilled_total"), "a refill")


def test_it_follows_retention_recreation_and_deletion_and_leaves_out_compaction(
    feed, serve, folder
):
    topic = feed.create(partitions=1)
    compacted = feed.create("futures.tbbo", 1, {"cleanup.policy": "compact"})
    records = trades(feed, topic, 1_000)
    trades(feed, compacted, 10)
    gateway = serve("--state-dir", folder, "--history-bytes", "16MiB")
    wait_until_cached(gateway, records)
    assert [t.history_problem for t in gateway.status().topics] == ["", "it is compacted"]
    assert gateway.metric("tickgate_history_start_timestamp_seconds", topic=compacted) is None

    feed.delete_records(topic, 0, 400)
    short = replay(gateway, topics=[topic], all_symbols=True)
    assert stamps(short.all()) == records[400:]
    assert len(short.notices("GAP")) == 1

    gateway.stop()
    feed.delete(topic)
    records = trades(feed, feed.create(partitions=1), 1_200, start=THEN + 7)
    assert stamps(replay(gateway.start(), topics=[topic], all_symbols=True).all()) == records
    wait_until_cached(gateway, records)
    feed.delete(topic)
    wait_until(lambda: not files(folder), "the deleted topic's files to go")


def test_it_keeps_the_newest_within_its_size(feed, serve, folder):
    topic = feed.create()
    records = trades(feed, topic, 8_000, noise=200)
    gateway = serve("--state-dir", folder, "--history-bytes", "1MiB")
    wait_until(lambda: gateway.metric("tickgate_history_bytes") > 700_000, "it to fill")
    newer = trades(feed, topic, 3_000, start=THEN + 60_000, noise=200)
    evicted_ns = records[-2_000].ms * 10**6
    wait_until(lambda: gateway.status().topics[0].history_start_ns > evicted_ns, "evictions")
    assert stamps(replay(gateway.restart()).all()) == records + newer
    assert gateway.metric(SERVED) > 2_000
    gateway.stop()
    assert 1 << 19 < sum(file.stat().st_size for file in files(folder)) <= 1 << 20


def test_it_leaves_room_for_checkpoints_on_a_small_disk(feed, serve, tmp_path):
    topic = feed.create()
    disk = tmp_path / "disk"
    flags = "--history-bytes", "1GiB", "--checkpoint-interval", "200ms"
    gateway = serve("--state-dir", disk / "state", *flags)
    gateway.stop()
    shutil.rmtree(disk)
    gateway.program = on_a_small_disk(disk, tmp_path / "confined")
    gateway.start()
    records = trades(feed, topic, 6_000, noise=500)
    gateway.wait_for_metric("tickgate_history_problem", 1)
    assert "nearly full" in gateway.status().history.problem
    assert shutil.disk_usage(Path(f"/proc/{gateway.pid}/root{disk}")).free > 256 << 10
    assert stamps(replay(gateway).all()) == records
    assert gateway.metric("tickgate_checkpoints_total") > 0
    assert gateway.metric("tickgate_checkpoint_failures_total") == 0
