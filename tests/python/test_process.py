"""The client as a guest in a process: Ctrl-C, exit, fork and memory."""

import signal
import subprocess
import sys

from tests.python.helpers import run_python
from tests.support import DEADLINE

PRELUDE = """
import os, sys, time, tickgate
address, topic, symbol = sys.argv[1:]
md = tickgate.connect(address)
"""


def test_ctrl_c_ends_the_call_and_the_program(gateway, tbbo, symbol):
    program = "stream = md.subscribe(topic, symbol); print(flush=True); list(stream)"
    command = [sys.executable, "-c", PRELUDE + program, gateway.address, tbbo, symbol()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=DEADLINE)[1].decode()
        finally:
            process.kill()
    assert errors.rstrip().endswith("KeyboardInterrupt"), errors
    gateway.wait_for_metric("tickgate_streams", 0)


def test_use_after_fork_raises_and_the_parent_goes_on_and_exits(gateway, tbbo, symbol):
    program = """
stream, table = md.subscribe(topic, symbol, snapshot=True), md.table(topic, symbol)
md.topics()
if os.fork() == 0:
    uses = [stream.__next__, lambda: stream.add("X"), table.df, md.topics, tickgate.connect,
            lambda: md.snapshot(topic, symbol), lambda: md.subscribe(topic, symbol)]
    for use in uses:
        try:
            use()
        except tickgate.ForkError:
            print("refused", flush=True)
    stream.close(), table.close(), md.close()
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), next(stream).symbol, len(md.snapshot(topic, symbol)))
"""
    name = symbol()
    output = run_python(PRELUDE + program, gateway.address, tbbo, name)
    assert output == "refused\n" * 7 + f"7 {name} 1\n"


def test_an_unread_stream_holds_little_and_loses_nothing(feed, serve):
    topic, count, padding = feed.create(partitions=1), 2000, 100_000
    producer = feed.producer({"compression.type": "lz4"})
    feed.trades(topic, ["BIG"], each=count, padding=padding, producer=producer)
    program = """
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
def sent():
    return md.status().totals.updates_sent
sent()
before = resident()
stream = md.subscribe(topic, symbol, start="-1h", end="now")
earlier = 0
while (now := sent()) == 0 or now != earlier:
    earlier = now
    time.sleep(0.5)
print(resident() - before, [update.offset for update in stream] == list(range(2000)))
"""
    grown, whole = run_python(PRELUDE + program, serve().address, topic, "BIG").split()
    assert int(grown) < count * padding / 3
    assert whole == "True"
