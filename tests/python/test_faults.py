"""Gateways that die, links that go silent, and a proxy that resets idle streams."""

import logging
import os
import socket
import subprocess
from contextlib import closing, contextmanager

import pytest
import tickgate

from tests.python.helpers import take
from tests.support import DEADLINE, Feed, assert_exactly, flowing, wait_until
from tests.support.group import settle
from tools.kafka import free_port

SYMBOLS = ["AAPL", "MSFT", "SPY", "NVDA", "TSLA"]

pytestmark = pytest.mark.filterwarnings("ignore::tickgate.StaleWarning")


@pytest.fixture
def topic(feed):
    topic = feed.create(partitions=4)
    feed.trades(topic, SYMBOLS)
    return topic


def test_a_stream_and_a_table_ride_out_kill_9_and_a_restart(feed, topic, serve):
    gateway = serve()
    with tickgate.connect(gateway.address) as md:
        stream, table = md.subscribe(topic, SYMBOLS), md.table(topic, SYMBOLS)
        with flowing(feed, topic, SYMBOLS) as sent:
            got = take(stream, 12)
            gateway.kill()
            wait_until(lambda: table.state == "reconnecting", "the table to notice")
            with pytest.warns(tickgate.StaleWarning, match="out of date"):
                assert len(table.df()) == len(SYMBOLS)
            gateway.start()
        sent += feed.trades(topic, SYMBOLS, each=2)
        assert_exactly(got + take(stream, len(sent) - len(got)), sent)
        wait_until(lambda: table.df()["price"].tolist() == [2] * len(SYMBOLS), "the new rows")
        assert table.state == "live"


def test_failover_from_a_silent_link_and_from_a_gateway_that_stops(feed, topic, serve):
    first, second = serve(), serve()
    addresses = [f"127.0.0.1:{free_port()}", first.address, second.address]
    with tickgate.connect(addresses, silence=2) as md:
        stream = md.subscribe(topic, SYMBOLS)
        assert stream.gateway == first.address
        with flowing(feed, topic, SYMBOLS) as sent:
            got = take(stream, 12)
            # Its socket stays open, and its kernel goes on acknowledging.
            first.pause()
            for update in stream.updates(duration=60):
                got.append(update)
                if stream.gateway == second.address:
                    break
            assert stream.gateway == second.address
            first.resume()
            second.stop()
        sent += feed.trades(topic, SYMBOLS)
        assert_exactly(got + take(stream, len(sent) - len(got)), sent)
        assert len(md.snapshot(topic, SYMBOLS)) == len(SYMBOLS)


def test_a_stream_rides_out_the_death_of_its_member(feed, topic, serve):
    group = ["--group", feed.name, "-X", "session.timeout.ms=6000"]
    members = [serve(*group), serve(*group)]
    settle(members, partitions=4)
    with tickgate.connect([member.address for member in members]) as md:
        stream = md.subscribe(topic, SYMBOLS)
        with flowing(feed, topic, SYMBOLS) as sent:
            got = take(stream, 12)
            [own] = [member for member in members if member.address == stream.gateway]
            own.kill()
        sent += feed.trades(topic, SYMBOLS, each=3)
        assert_exactly(got + take(stream, len(sent) - len(got)), sent)


def test_giving_up_names_every_gateway(feed, topic, serve):
    gateway, nobody = serve(), f"127.0.0.1:{free_port()}"
    with tickgate.connect([gateway.address, nobody], timeout=0.2, reconnect_for=0.2) as md:
        stream = md.subscribe(topic, SYMBOLS)
        gateway.kill()
        for call in md.topics, lambda: md.subscribe(topic, SYMBOLS), lambda: take(stream, 1):
            with pytest.raises(tickgate.UnavailableError) as raised:
                call()
            assert gateway.address in str(raised.value) and nobody in str(raised.value)


def test_a_gateway_that_gives_a_reason_is_not_taken_for_a_wrong_address(feed, topic, serve):
    gateway, producer = serve(), feed.producer({"transactional.id": feed.name})
    producer.init_transactions(DEADLINE)
    producer.begin_transaction()
    feed.trades(topic, SYMBOLS, producer=producer)
    with tickgate.connect(gateway.address, timeout=0.2, reconnect_for=0.2) as md:
        with pytest.raises(tickgate.UnavailableError, match="open transaction") as raised:
            md.history(topic, SYMBOLS, start="-1h", end="-1ms")
        assert "check the address" not in str(raised.value)
        producer.abort_transaction(DEADLINE)
        gateway.kill()
        with pytest.raises(tickgate.UnavailableError, match="check the address"):
            md.topics()


@contextmanager
def nginx(folder, upstream):
    port = free_port()
    # As root it looks up the group "nobody", which not every system has.
    user = "user root;" if os.geteuid() == 0 else ""
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(f"""
        {user} daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port}; http2 on;
                location / {{ grpc_pass grpc://{upstream}; grpc_read_timeout 5s; }}
            }}
        }}""")

    def listens():
        assert process.poll() is None, (folder / "errors").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    files = ["-p", folder, "-c", folder / "nginx.conf", "-e", folder / "errors"]
    with subprocess.Popen(["nginx", *files]) as process:
        try:
            wait_until(listens, "nginx")
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def test_a_quiet_symbol_outlasts_the_read_timeout_of_nginx(feed, topic, serve, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tickgate")
    gateway = serve()
    with nginx(tmp_path, gateway.address) as proxy, tickgate.connect(proxy) as md:
        stream = md.subscribe(topic, "AAPL")
        assert list(stream.updates(duration=6.5)) == []
        sent = feed.trades(topic, ["AAPL"])
        got = take(stream, 1)
        assert caplog.messages == []
        assert "timed out" not in (tmp_path / "errors").read_text()

        # Behind a proxy, a death looks different: a reset, then 502.
        reader = iter(stream.updates(duration=60))
        gateway.kill()
        sent += feed.trades(topic, ["AAPL"])
        gateway.start()
        assert_exactly([*got, next(reader)], sent)
        assert caplog.messages


def test_by_default_a_dead_link_is_noticed_within_ten_seconds():
    assert tickgate.connect("127.0.0.1")._link.silence < 10


def test_catching_up_gives_up_on_a_gateway_that_has_lost_kafka(private_kafka, serve):
    with closing(Feed(private_kafka.address)) as feed:
        topic = feed.create(partitions=1)
        # More than the client and gRPC will hold, so that the replay cannot end unread.
        feed.trades(topic, SYMBOLS, each=8000, padding=1000)
        gateway = serve("--max-ring-bytes", "1MiB", feed=feed)
        with tickgate.connect(gateway.address, reconnect_for=1) as md:
            stream = md.subscribe(topic, SYMBOLS, start="-1h", format="columns")
            private_kafka.pause()
            try:
                with pytest.raises(tickgate.UnavailableError, match="Kafka"):
                    stream._collect(progress=False)
            finally:
                private_kafka.resume()
