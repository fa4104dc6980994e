"""./dev kafka."""

import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support import DEADLINE, Feed, wait_until
from tools.kafka import free_port


def command(port, directory):
    return [sys.executable, "-m", "tools.kafka", "--quick", "--port", str(port), "--dir", directory]


@contextmanager
def running(directory):
    port, log = free_port(), directory / "output"
    with log.open("w") as output:
        broker = subprocess.Popen(command(port, directory), stdout=output, stderr=output)
    try:
        wait_until(lambda: "Server started" in log.read_text(), "the broker", 4 * DEADLINE)
        yield Feed(f"127.0.0.1:{port}")
        broker.terminate()
        broker.wait(DEADLINE)
    finally:
        broker.kill()
        broker.wait()


def test_data_survives_a_restart_on_another_port_and_no_topic_makes_itself(tmp_path):
    with running(tmp_path) as feed:
        topic = feed.create(partitions=1)
        feed.send(topic, "A", b"kept")
        feed.producer().list_topics("asked.for", timeout=DEADLINE)
    with running(tmp_path) as feed:
        assert [message.value() for message in feed.read(topic, 1)] == [b"kept"]
        assert "asked.for" not in feed.admin.list_topics(timeout=DEADLINE).topics


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = subprocess.run(command(port, tmp_path), capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == f"kafka: cannot listen on 127.0.0.1:{port}; choose another --port\n"
