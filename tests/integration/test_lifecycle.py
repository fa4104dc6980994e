"""Starting, stopping, and losing Kafka."""

from contextlib import closing

import pytest
from grpc import StatusCode

from tests.support import Feed, assert_exactly, run_tickgate
from tools.kafka import free_port


def failed_start(flags):
    """The last line of a gateway that must not start."""
    flags = {"--listen": "127.0.0.1:0", "--http-listen": "127.0.0.1:0", **flags}
    done = run_tickgate("serve", *(word for pair in flags.items() for word in pair))
    assert done.returncode in (1, 2), done.stderr
    return done.stderr.splitlines()[-1]


def test_unreachable_brokers_are_named():
    nowhere = f"127.0.0.1:{free_port()}"
    assert nowhere in failed_start({"--brokers": nowhere, "--connect-timeout": "1s"})


@pytest.mark.parametrize("flag", ["--listen", "--http-listen"])
def test_a_port_that_another_gateway_has_is_named(gateway, module_feed, flag):
    taken = gateway.address if flag == "--listen" else gateway.http_address
    flags = {"--brokers": module_feed.brokers, "--topics": module_feed.patterns, flag: taken}
    assert taken in failed_start(flags)


def test_an_unknown_kafka_setting_is_named(brokers):
    assert "fetch.wiat" in failed_start({"--brokers": brokers, "-X": "fetch.wiat.max.ms=1"})


def test_kafka_with_scram_over_tls_is_read_and_the_password_stays_secret(sasl_kafka, serve):
    settings = sasl_kafka.sasl.client_settings()
    flags = [word for name, value in settings.items() for word in ("-X", f"{name}={value}")]
    with closing(Feed(sasl_kafka.sasl_address, settings)) as feed:
        topic = feed.create()
        sent = feed.trades(topic, ["A"], time=1000)
        gateway = serve(*flags, "--log-level", "debug", feed=feed)
        stream = gateway.subscribe(symbols=["A"], start_time={"seconds": 1})
        sent += feed.trades(topic, ["A"])
        assert_exactly(stream.take(2), sent)
        shown = gateway.log + gateway.metrics().text + str(gateway.status())
        assert sasl_kafka.sasl.password not in shown
        gateway.stop()

    wrong = [flag.replace(sasl_kafka.sasl.password, "not-it") for flag in flags]
    ports = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"
    done = run_tickgate(
        "serve", "--brokers", sasl_kafka.sasl_address, "--connect-timeout", "3s", *ports, *wrong
    )
    assert done.returncode == 1
    assert "authentication" in done.stderr.splitlines()[-1].lower()
    assert "not-it" not in done.stderr


def test_on_sigterm_streams_get_closing_and_a_cursor_that_holds(feed, serve):
    topic = feed.create()
    gateway = serve()
    first = gateway.subscribe(all_symbols=True)
    sent = feed.trades(topic, "ABCDEF", each=100)
    gateway.process.terminate()
    first.notice("CLOSING")
    assert not gateway.ready
    assert first.end() == StatusCode.UNAVAILABLE
    gateway.process.wait(10)
    sent += feed.trades(topic, "ABCDEF")
    second = gateway.restart().open(all_symbols=True, resume=first.cursor)
    assert_exactly(first.updates + second.take(len(sent) - len(first.updates)), sent)


def test_with_kafka_dead_one_gateway_exits_in_time_and_another_outlasts_it(private_kafka, serve):
    with closing(Feed(private_kafka.address)) as feed:
        topic = feed.create()
        leaving, staying = serve(feed=feed), serve(feed=feed)
        idle = leaving.subscribe(symbols=["QUIET"])
        unread = leaving.subscribe(small_window=True, all_symbols=True)
        stream = staying.subscribe(all_symbols=True)
        sent = feed.trades(topic, "ABCDEF", each=500, padding=1000)
        leaving.wait_for(sent)
        stream.take(len(sent))

        private_kafka.kill()
        try:
            stream.notice("SOURCE_DOWN")
            leaving.stop(seconds=10)
            assert idle.end() == StatusCode.UNAVAILABLE
            # No status can follow a write that never completes, so that call is cancelled.
            assert unread.end() in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)
            assert "CLOSING" in idle.kinds

            stale = staying.snapshot(all_symbols=True)
            assert stale.end() == StatusCode.UNAVAILABLE or "SOURCE_DOWN" in stale.kinds
        finally:
            private_kafka.start()
        stream.notice("SOURCE_UP")
        sent += feed.trades(topic, "ABCDEF")
        assert_exactly(stream.take(len(sent)), sent)
        assert not stream.notices("GAP")
        staying.stop()
