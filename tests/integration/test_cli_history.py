"""The commands that read or load the past."""

import gzip
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import grpc
import pytest
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1 import market_data_pb2_grpc as rpc

from tests.integration.test_cli import failure, objects, running, succeed
from tests.integration.test_feed_commands import lines, read, run
from tests.support import DEADLINE, trade, wait_until

OPEN_MS = 1_761_658_200_000  # 2025-10-28 09:30 in New York.


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")


def publish(feed, topic, records, *flags):
    return run(feed, "publish", topic, "-", "--time-from", "t", *flags, stdin=lines(records))


def stamped(times):
    return [trade("AAPL", price, t=ms) for price, ms in enumerate(times, 1)]


def prices(done):
    return [update.tbbo["price"] for update in objects(done.stdout)]


def test_at_and_depth_select_the_past(feed, serve):
    topic = feed.create(partitions=1)
    assert publish(feed, topic, stamped(range(OPEN_MS, OPEN_MS + 6000, 1000))).stderr == ""
    what = topic, "AAPL", "--json", "--gateway", serve().address
    cut = iso(OPEN_MS + 4000)
    assert prices(succeed("snapshot", *what, "--at", cut)) == [4]
    assert prices(succeed("snapshot", *what, "--at", cut, "--depth", 3)) == [2, 3, 4]
    window = "--since", cut, "--until", "now"
    assert prices(succeed("tail", *what, *window, "--snapshot")) == [4, 5, 6]
    assert prices(succeed("tail", *what, *window, "--depth", 2)) == [3, 4, 5, 6]


def test_speed_paces_a_replay_past_stray_times_and_can_be_stopped(feed, serve, tmp_path):
    topic = feed.create(partitions=1)
    now_ms = int(time.time() * 1000)
    start = now_ms - 3_600_000
    times = [start + 600_000, start, now_ms + 1_800_000, start + 601_000, start + 3_000_000]
    assert publish(feed, topic, stamped(times)).returncode == 0
    tail = "tail", topic, "AAPL", "--json", "--gateway", serve().address, "--since", iso(start)
    assert "out_of_order: " in succeed(*tail, "--until", "now").stderr

    began = time.monotonic()
    with running(tmp_path, *tail, "--speed", 2) as paced:
        wait_until(lambda: paced.out.read_text().count("\n") >= 4, "the updates that are due")
        assert time.monotonic() - began >= 0.5
        paced.process.send_signal(signal.SIGINT)
        assert paced.process.wait(DEADLINE) == 0
    assert [update.offset for update in objects(paced.out.read_text())] == [0, 1, 2, 3]


@pytest.fixture
def old_gateway():
    """The address of a gateway that ignores the newer request fields, and so applies none."""

    class Service(rpc.MarketDataServicer):
        def Subscribe(self, request, context):
            yield pb.SubscribeResponse(updates=[pb.Update(symbol="AAPL")])

        def GetSnapshot(self, request, context):
            yield pb.GetSnapshotResponse(updates=[pb.Update(symbol="AAPL")])

    server = grpc.server(ThreadPoolExecutor(1))
    rpc.add_MarketDataServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(0)


def test_a_gateway_that_ignores_a_flag_is_an_error(old_gateway):
    what = "equity.tbbo", "AAPL", "--gateway", old_gateway
    for command, *flags in (
        ("snapshot", "--at", "1m"),
        ("snapshot", "--depth", 2),
        ("tail", "--depth", 2),
        ("tail", "--speed", 2, "--since", "1m"),
    ):
        assert f"too old for {flags[0]}" in failure(command, *what, *flags, code=1)
    assert "AAPL" in succeed("tail", *what, "--since", "1m").stdout


def test_the_demo_has_a_past_and_caches_it(launch):
    demo = launch("demo", "--rate", 200)
    what = "equity.tbbo,equity.bars_1s", "AAPL", "--json", "--gateway", demo.address
    cut_ms = int(time.time() * 1000) - 60_000
    past = objects(succeed("tail", *what, "--since", "1h", "--until", "now").stdout)
    before = [u for u in past if u.kafka_time_ns < cut_ms * 10**6]
    expected = [u for u in before if "tbbo" in u.topic][-5:]
    expected += [u for u in before if "bars" in u.topic][-5:]
    rows = objects(succeed("snapshot", *what, "--at", iso(cut_ms), "--depth", 5).stdout)
    assert len(rows) == 10
    assert {(u.topic, u.offset) for u in rows} == {(u.topic, u.offset) for u in expected}
    wait_until(lambda: all(t.history_start_ns for t in demo.status().topics), "a full cache")


def test_time_from_reads_every_form_of_a_time(feed, tmp_path):
    topic = feed.create(partitions=1)
    ms = OPEN_MS + 250
    forms = [ms / 1000, ms, ms * 1000, ms * 10**6, str(ms), iso(ms), "2025-10-28 09:30:00.25"]
    records = [{"symbol": "A", "t": form, "T": 2, "ts_event": 1} for form in forms]
    records.append({"symbol": "A", "hd": {"t": str(ms * 10**6)}})
    file = tmp_path / "day.gz"
    file.write_bytes(gzip.compress(lines(records).encode("utf-16")))
    done = run(feed, "publish", topic, file, "--time-from", "t", "--tz", "America/New_York")
    assert (done.returncode, done.stderr) == (0, "")
    alias = lines([{"symbol": "A", "timestamp": ms}])
    assert run(feed, "publish", topic, "-", "--time-from", "ts_event", stdin=alias).returncode == 0
    assert [record.timestamp()[1] for record in read(feed, topic)] == [ms] * 9


def test_time_from_names_the_line_without_a_time(feed):
    topic = feed.create(partitions=1)
    for member, cause in (
        ({"ts_event": OPEN_MS}, 'no time: member "t" has no value'),
        ({"t": "10/28/2025"}, 'member "t": not a time'),
        ({"t": "2025-10-28 09:30:00"}, "--tz"),
        ({"t": "1969-01-01T00:00:00Z"}, "before 1970"),
    ):
        done = publish(feed, topic, [*stamped([OPEN_MS]), {"symbol": "A", **member}])
        assert done.returncode == 1
        assert "line 2: " in done.stderr
        assert cause in done.stderr


def test_time_from_warns_once_of_what_spoils_a_replay(feed):
    records = stamped([OPEN_MS + 5000, OPEN_MS, OPEN_MS + 1000, int(time.time() * 1000)])
    brief = feed.create(partitions=1, config={"retention.ms": "3600000"})
    done = publish(feed, brief, records)
    steps, expired = done.stderr.splitlines()
    assert done.returncode == 0
    assert "steps back in 2 records, first at line 2, by up to 5s" in steps
    assert "(1h) has already passed for 3 records, first at line 1" in expired

    restamping = feed.create("futures.tbbo", 1, {"message.timestamp.type": "LogAppendTime"})
    (warning,) = publish(feed, restamping, records).stderr.splitlines()
    assert "LogAppendTime" in warning
