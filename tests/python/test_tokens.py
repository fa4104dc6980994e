"""Tokens from a file or a function, in the client and in the commands."""

import json
import logging
import os
import subprocess
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import grpc
import pandas as pd
import pytest
import tickgate
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import rows, take
from tests.python.relay import has_rows, relay
from tests.support import DEADLINE, assert_exactly, binary, flowing, run_tickgate, wait_until
from tests.support.gateway import environment

REFUSED = grpc.StatusCode.UNAUTHENTICATED
SYMBOLS = ["AAPL", "MSFT", "SPY"]
STATIC, JWT = "tg_" + "s" * 43, "eyJ" + "h" * 30 + ".claims.signature"


def answers(*given):
    """A function that returns or raises each in turn, and repeats the last."""
    left = list(given)

    def function():
        answer = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(answer, Exception):
            raise answer
        return answer

    return function


@contextmanager
def fake_gateway(answer):
    """Its address, and each call's token. `answer(request, context)` serves every method."""
    tokens = []

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            tokens.append(dict(details.invocation_metadata)["authorization"][len("Bearer ") :])
            return grpc.unary_unary_rpc_method_handler(answer)

    server = grpc.server(ThreadPoolExecutor(1), [Handler()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}", tokens
    finally:
        server.stop(0).wait()


def accept(*_):
    return b""


@pytest.mark.filterwarnings("ignore::tickgate.StaleWarning")
def test_everything_goes_on_after_a_token_expires(feed, serve, tmp_path, caplog):
    def issue(name, *flags):
        done = run_tickgate("token", "--tokens", tmp_path / "tokens.yaml", "--name", name, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def accepted(token):
        try:
            return tickgate.connect(gateway.address, token=token).topics()
        except tickgate.AuthenticationError:
            return False

    def printed():
        return [json.loads(line) for line in output.read_text().split("\n")[:-1]]

    caplog.set_level(logging.INFO, "tickgate")
    topic = feed.create()
    feed.trades(topic, SYMBOLS)
    fresh = issue("fresh", "--max-streams", 4)
    gateway = serve("--tokens", tmp_path / "tokens.yaml")
    end = int(time.time()) + 8
    old = issue("old", "--expires", f"{datetime.fromtimestamp(end, UTC):%Y-%m-%dT%H:%M:%SZ}")
    wait_until(lambda: accepted(old), "the gateway to read the token")
    file, output, notes = tmp_path / "token", tmp_path / "output", tmp_path / "notes"
    file.write_text(old)

    command = [binary(), "tail", topic, *SYMBOLS, "--json", "--gateway", gateway.address]
    variables = environment({"TICKGATE_TOKEN_FILE": str(file)})
    with (
        output.open("w") as stdout,
        notes.open("w") as stderr,
        subprocess.Popen(command, env=variables, stdout=stdout, stderr=stderr) as tail,
        tickgate.connect(gateway.address, token_file=file) as by_file,
        tickgate.connect(gateway.address, token=lambda: old if time.time() < end else fresh) as md,
        tickgate.connect(gateway.address, token=old) as fixed,
    ):
        try:
            streams = [client.subscribe(topic, SYMBOLS) for client in (by_file, md)]
            doomed, table = fixed.subscribe(topic, SYMBOLS), md.table(topic, SYMBOLS)
            wait_until(notes.read_text, "tail to subscribe")
            with flowing(feed, topic, SYMBOLS) as sent:
                with pytest.raises(tickgate.AuthenticationError, match="expired"):
                    list(doomed.updates(duration=DEADLINE))
                # The file is late, and is then written in place, slowly.
                for text, cause in ("", "is empty"), (fresh[:20], "gateway"):
                    caplog.clear()
                    file.write_text(text)
                    wait_until(lambda c=cause: c in caplog.text, "another attempt")
                file.write_text(fresh + "\n")
            sent += feed.trades(topic, SYMBOLS, each=2)
            for stream in streams:
                assert_exactly(take(stream, len(sent)), sent)
            wait_until(lambda: table.df()["price"].tolist() == [2] * len(SYMBOLS), "the new rows")
            wait_until(lambda: len(printed()) >= len(sent), "tail to print every record")
        finally:
            tail.terminate()
    places = sorted((line["partition"], int(line["offset"])) for line in printed())
    assert places == sorted((record.partition, record.offset) for record in sent)
    assert "expired" in notes.read_text()
    assert old not in notes.read_text()


def test_every_call_in_progress_outlasts_a_source_that_fails(gateway, shared_feed, tbbo):
    gateway.wait_for(sent := shared_feed.trades(tbbo, ["RENEWED"], each=3))
    codes = []

    def fault(_, response):
        ends = any(notice.kind == pb.NOTICE_KIND_SNAPSHOT_END for notice in response.notices)
        replays = has_rows(response) and response.phase == pb.PHASE_REPLAY
        return codes.pop() if codes and (ends or replays) else None

    with relay(gateway, fault) as address:
        for read, expected in (
            (lambda md: take(md.subscribe(tbbo, "RENEWED", start="-1h"), 3), sent),
            (lambda md: rows(md.history(tbbo, "RENEWED", start="-1h")), sent),
            (lambda md: rows(md.snapshot(tbbo, "RENEWED")), sent[-1:]),
            (lambda md: rows(md.table(tbbo, "RENEWED").df()), sent[-1:]),
        ):
            codes += [REFUSED] * 2
            source = answers("a", OSError("down"), None, "b")
            with tickgate.connect(address, token=source) as md:
                assert_exactly(read(md), expected)
            assert not codes


def test_a_stream_fails_with_the_cause_and_keeps_its_place(gateway, shared_feed, tbbo, symbol):
    name = symbol()
    source = answers("opaque-secret", KeyError(f"opaque-secret, {JWT} or {STATIC}"))
    with (
        relay(gateway, lambda _, response: REFUSED if has_rows(response) else None) as address,
        tickgate.connect(address, token=source, renew_for=0.3) as md,
    ):
        stream = md.subscribe(tbbo, name)
        sent = shared_feed.trades(tbbo, [name])
        with pytest.raises(tickgate.AuthenticationError, match="raised KeyError") as caught:
            take(stream, 1)
        shown = "".join([*traceback.format_exception(caught.value), repr(md), repr(stream)])
        assert not any(token in shown for token in ("opaque-secret", JWT, STATIC))
    with tickgate.connect(gateway.address) as md:
        assert_exactly(take(md.subscribe(tbbo, name, resume=stream.cursor), 1), sent)


def test_a_new_call_waits_only_for_a_jwt_or_a_source_that_has_worked():
    refusals = []

    def answer(_, context):
        return context.abort(refusals.pop(), "not valid") if refusals else b""

    with fake_gateway(answer) as (address, tokens):
        for token, tries in (JWT, 1), (answers(STATIC), 2):
            refusals[:], tokens[:] = [REFUSED] * 3, []
            with pytest.raises(tickgate.AuthenticationError, match="not valid"):
                tickgate.connect(address, token=token).topics()
            assert len(tokens) == tries
        proven = tickgate.connect(address, token=answers(STATIC))
        proven.topics()
        for md in proven, tickgate.connect(address, token=answers(JWT)):
            refusals[:] = [REFUSED] * 3
            assert md.topics() == []


def test_a_function_that_hangs_or_raises_is_named():
    release, cause = threading.Event(), OSError("the issuer is down")
    with fake_gateway(accept) as (address, tokens):
        md = tickgate.connect(address, token=release.wait, timeout=0.1, renew_for=0.1)
        with pytest.raises(tickgate.AuthenticationError, match="did not return"):
            md.topics()
        release.set()
        with pytest.raises(tickgate.AuthenticationError, match="issuer is down") as caught:
            tickgate.connect(address, token=answers(cause)).topics()
        assert caught.value.__cause__ is cause
        assert tokens == []


def test_a_file_is_read_for_each_call_and_a_pipe_once(tmp_path, monkeypatch):
    file = tmp_path / "token"
    file.write_text("a\n")
    monkeypatch.setenv("TICKGATE_TOKEN", "beaten")
    monkeypatch.setenv("TICKGATE_TOKEN_FILE", str(file))
    reader, writer = os.pipe()
    os.write(writer, b"piped\n")
    os.close(writer)
    with fake_gateway(accept) as (address, tokens), open(reader):
        md = tickgate.connect(address)
        md.topics()
        file.write_text("b\r\n", encoding="utf-16")
        md.topics()
        tickgate.connect(address, token="given").topics()
        md = tickgate.connect(address, token_file=f"/dev/fd/{reader}")
        md.topics()
        md.topics()
        flags = "--gateway", address, "--token-file", "/dev/stdin"
        assert run_tickgate("symbols", "equity.tbbo", *flags, stdin="stdin\n").returncode == 0
    assert tokens == ["a", "b", "given", "piped", "piped", "stdin"]


def test_bad_arguments_are_refused_without_quoting_a_token(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "words").write_text(f"Bearer {STATIC}")
    for arguments, problem in [
        ({"token": STATIC, "token_file": "file"}, "not both"),
        ({"token": tmp_path}, "goes in token_file"),
        ({"token_file": STATIC}, "cannot read"),
        ({"token_file": tmp_path / "empty"}, "is empty"),
        ({"token_file": tmp_path / "words"}, "without spaces"),
        ({"renew_for": -1}, "renew_for"),
    ]:
        with pytest.raises(tickgate.InvalidArgumentError, match=problem) as caught:
            tickgate.connect(**arguments)
        assert STATIC not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("trailer", "sends", "error"),
    [
        (pb.PublishFailure(), 2, None),
        (pb.PublishFailure(maybe_written=b"\1"), 1, tickgate.PublishError),
        (pb.PublishFailure(written=b"\1"), 1, tickgate.PublishError),
        (None, 1, tickgate.AuthenticationError),
    ],
)
def test_refused_rows_are_sent_again_only_if_the_gateway_wrote_none(trailer, sends, error):
    seen = []

    def answer(request, context):
        records = pb.PublishRequest.FromString(request).records
        if records:
            seen.append(records)
        if records and len(seen) == 1:
            if trailer is not None:
                report = trailer.SerializeToString()
                context.set_trailing_metadata([("tickgate-publish-failure-bin", report)])
            context.abort(REFUSED, "expired")
        return pb.PublishResponse(positions=[{} for _ in records]).SerializeToString()

    frame = pd.DataFrame({"symbol": SYMBOLS})
    with fake_gateway(answer) as (address, _), tickgate.connect(address, token=answers(JWT)) as md:
        if error is None:
            assert len(md.publish("signals.alpha", frame)) == len(SYMBOLS)
        else:
            with pytest.raises(error, match="expired"):
                md.publish("signals.alpha", frame)
    assert len(seen) == sends
