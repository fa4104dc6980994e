"""Proxies that change how a failure looks, and proxy variables. test_faults.py has nginx."""

import os
import select
import socket

import grpc
import pytest
import tickgate
from tickgate._address import is_local
from tickgate.v1 import market_data_pb2 as pb

from tests.python.helpers import rows, run_python, take
from tests.python.relay import has_rows, relay
from tests.support import assert_exactly

CODES = grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN, grpc.StatusCode.CANCELLED


def test_every_call_resumes_after_what_a_proxy_makes_of_a_lost_gateway(gateway, shared_feed, tbbo):
    gateway.wait_for(sent := shared_feed.trades(tbbo, ["PROXIED"], each=3))
    codes = []

    def fault(_, response):
        return codes.pop() if codes and has_rows(response) else None

    with relay(gateway, fault) as address, tickgate.connect(address) as md:
        for read, expected in (
            (lambda: take(md.subscribe(tbbo, "PROXIED", start="-1h"), 3), sent),
            (lambda: rows(md.history(tbbo, "PROXIED", start="-1h")), sent),
            (lambda: rows(md.snapshot(tbbo, "PROXIED")), sent[-1:]),
        ):
            codes += CODES
            assert_exactly(read(), expected)
            assert not codes


def test_a_call_that_always_fails_at_the_same_place_gives_up(gateway, tbbo, symbol):
    def fault(method, response):
        ends = any(notice.kind == pb.NOTICE_KIND_SNAPSHOT_END for notice in response.notices)
        replays = has_rows(response) and response.phase != pb.PHASE_SNAPSHOT
        return grpc.StatusCode.INTERNAL if ends or replays else None

    name, patience = symbol(), {"timeout": 0.2, "reconnect_for": 0.2}
    with relay(gateway, fault) as address, tickgate.connect(address, **patience) as md:
        for call in md.snapshot, md.table, lambda *what: md.history(*what, start=1e9):
            with pytest.raises(tickgate.UnavailableError, match="INTERNAL: broken by the relay"):
                call(tbbo, name)


def test_loopback_is_reached_whatever_the_proxy_variables_say(gateway):
    program = """
import sys, tickgate
for host in "127.0.0.1", "localhost":
    print(tickgate.connect(f"{host}:{sys.argv[1]}", timeout=2).status().ready)
"""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        env |= dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy"], url)
        output = run_python(program, gateway.address.rpartition(":")[2], env=env)
        assert output.split() == ["True", "True"]
        assert select.select([proxy], [], [], 0)[0] == []


def test_only_this_machine_counts_as_local():
    local = "LocalHost:1 127.1.2.3:1 [::1]:1 [::ffff:127.0.0.1]:1 dns:///localhost:1 unix:/a"
    others = "localhost.example:1 127.0.0.1.example:1 192.0.2.1:1 [2001:db8::1]:1 dns:///example:1"
    assert [a for a in f"{local} {others}".split() if is_local(a)] == local.split()
