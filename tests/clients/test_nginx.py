"""The shipped nginx configuration, and the documented resume loop behind it."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.clients.nginx import SHIPPED, Nginx
from tests.support import DEADLINE, assert_exactly, run_tickgate, wait_until
from tests.support.data import ROOT

DIRECT = [("grpc.enable_http_proxy", 0)]


def documented(page, language):
    """The page's first block of code in that language."""
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@contextmanager
def through_nginx(directory, gateways):
    with (
        Nginx(directory, gateways) as nginx,
        grpc.insecure_channel(nginx.address, DIRECT) as channel,
    ):
        yield channel


def test_no_call_fails_while_a_rolling_restart_leaves_one_gateway_ready(feed, serve, tmp_path):
    request = pb.SubscribeRequest(topics=[feed.create()], symbols=["AAPL"])
    gateways = serve(), serve()
    with through_nginx(tmp_path, gateways) as channel:
        stub = MarketDataStub(channel)
        for gateway in gateways:
            gateway.stop()
            # nginx takes the gateways in turn, so it tries the stopped one.
            for _ in gateways:
                stream = stub.Subscribe(request, timeout=DEADLINE)
                assert next(stream).notices[0].kind == pb.NOTICE_KIND_SUBSCRIBED
                stream.cancel()
                assert stub.GetStatus(pb.GetStatusRequest(), timeout=DEADLINE).ready
            gateway.start()


def test_the_documented_loop_outlives_killed_gateways(feed, serve, tmp_path):
    topic, gateways = feed.create(), (serve(), serve())
    request = pb.SubscribeRequest(topics=[topic], symbols=["AAPL"])
    got, sent = [], []
    # Closing the channel ends the loop.
    with ThreadPoolExecutor(1) as pool, through_nginx(tmp_path, gateways) as channel:
        names = {"grpc": grpc, "time": time, "stub": MarketDataStub(channel), "request": request}
        names["handle"] = lambda updates, _: got.extend(updates)
        loop = pool.submit(exec, documented("protocol.md", "python"), names)
        wait_until(lambda: request.resume.positions or (loop.done() and loop.result()), "a cursor")
        for gateway in gateways:
            gateway.kill()
            sent.extend(feed.trades(topic, ["AAPL"], each=3))
            wait_until(lambda: len(got) >= len(sent) or (loop.done() and loop.result()), "trades")
            gateway.start()
    assert_exactly(got, sent)


def test_the_documented_tls_lines_carry_a_token(feed, serve, authority, tmp_path):
    topic, tokens = feed.create(), tmp_path / "tokens"
    token = run_tickgate("token", "--tokens", tokens, "--name", "a", "--operator").stdout.strip()
    own = authority.issue("tickgate", "DNS:tickgate.example.com,IP:127.0.0.1")
    for name, file in ("tls.crt", own.cert), ("tls.key", own.key), ("ca.crt", own.ca):
        (tmp_path / name).symlink_to(file)
    lines = documented("deployment.md", "nginx").replace("/etc/tickgate", str(tmp_path))
    lines = lines.replace("listen 443 ", "listen 127.0.0.1:50050 ")
    config = re.sub(r"listen \S+;", lines, SHIPPED).replace("grpc://", "grpcs://")
    flags = "--tls-cert", own.cert, "--tls-key", own.key, "--tokens", tokens
    trust = grpc.ssl_channel_credentials(own.ca.read_bytes())
    with (
        Nginx(tmp_path, (serve(*flags), serve(*flags)), config) as nginx,
        grpc.secure_channel(nginx.address, trust, DIRECT) as channel,
    ):
        list_topics, request = MarketDataStub(channel).ListTopics, pb.ListTopicsRequest()
        answer = list_topics(request, DEADLINE, [("authorization", f"Bearer {token}")])
        assert [listed.name for listed in answer.topics] == [topic]
        with pytest.raises(grpc.RpcError) as refusal:
            list_topics(request, DEADLINE)
        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
