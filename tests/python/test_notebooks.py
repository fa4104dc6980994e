"""The client in a real Jupyter kernel, and the example notebook."""

import re
import time

import nbformat
import pytest
import tickgate
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from tests.support import DEADLINE, trade
from tests.support.data import ROOT


@pytest.fixture(autouse=True)
def private_settings(tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def jupyter():
    kernel, client = start_new_kernel(startup_timeout=DEADLINE)
    yield kernel, client
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


@pytest.fixture
def run_cell(jupyter):
    """Gives a cell's output, or its exception's name. Printing "interrupt" has it interrupted."""
    kernel, client = jupyter

    def run(code):
        texts = []

        def on_output(message):
            content = message["content"]
            texts.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            if texts[-1].strip() == "interrupt":
                kernel.interrupt_kernel()

        reply = client.execute_interactive(
            code, timeout=DEADLINE, output_hook=on_output, stop_on_error=False
        )
        return reply["content"].get("ename") or "".join(texts).strip()

    return run


def test_interrupting_and_running_again_leaks_no_stream(
    run_cell, gateway, shared_feed, tbbo, symbol
):
    name = symbol()
    shared_feed.trades(tbbo, [name], each=2)
    setup = f"""
import asyncio, time, tickgate
md, topic, symbol = tickgate.connect({gateway.address!r}), {tbbo!r}, {name!r}
asyncio.get_running_loop().is_running()"""
    assert run_cell(setup) == "True"

    opening = "stream = md.subscribe(topic, symbol, start='-1h')\n"
    waiting = "for update in stream:\n  if update.tbbo.price == 2: print('interrupt', flush=True)"
    in_the_body = "for update in stream:\n  print('interrupt', flush=True); time.sleep(60)"
    for loop in waiting, in_the_body:
        assert run_cell(opening + loop) == "KeyboardInterrupt"
        gateway.wait_for_metric("tickgate_streams", 0)
    assert run_cell("async with stream: update = await anext(stream)\nupdate.tbbo.price") == "2.0"

    # Each result stays in Out, so no finalizer can help.
    for _ in range(3):
        assert "1 rows, live" in run_cell("table = md.table(topic, symbol)\ntable")
    gateway.wait_for_metric("tickgate_streams", 1)
    gateway.wait_for(shared_feed.trades(tbbo, [name], each=3))
    assert run_cell("__.df().price.tolist()") == "[3.0]"


def test_show_keeps_itself_current_and_says_when_it_is_not(jupyter, run_cell, feed, serve):
    topic, key = feed.create(), "<img src=x onerror=alert(1)>"
    feed.trades(topic, [key, *(f"S{n}" for n in range(30))])
    gateway, client = serve(), jupyter[1]

    def drawn(pattern):
        """The HTML of the next drawing that has the pattern."""
        deadline = time.monotonic() + DEADLINE
        while (left := deadline - time.monotonic()) > 0:
            content = client.get_iopub_msg(timeout=left)["content"]
            assert "ename" not in content, content
            if re.search(pattern, page := content.get("data", {}).get("text/html", "")):
                return page
        raise AssertionError(f"no drawing had {pattern}")

    run_cell(f"""
import threading, tickgate
md = tickgate.connect({gateway.address!r}, silence=60)
table = md.table({topic!r}, all_symbols=True, where=[("size", ">", 5)])""")
    for wrong in "rows=0", "rows=501", "every=0.1":
        assert run_cell(f"table.show({wrong})") == "InvalidArgumentError"
    showing = "table.show(rows=6, every=0.2)"
    client.execute(showing)
    drawn("31 rows, live")
    client.execute(showing)
    drawn("no longer redrawn")

    feed.send(topic, key, trade(key, **{"<i>": "\x1b<b>" + "x" * 1000}))
    feed.send(topic, "S0", trade("S0", size=1))
    page = drawn("(?s)30 rows, live.*&lt;i&gt;")
    assert "&lt;img src=x" in page and not re.search("<img|<i>|<b>|\x1b|x{100}", page)
    assert page.count("<tr") == 8  # With the heading and the row of dots.

    gateway.pause()
    try:
        assert float(re.search(r"stale, (\S+) s old", drawn("stale"))[1]) >= 3
    finally:
        gateway.resume()
    drawn("live")
    client.execute("table.close()")
    drawn("closed.*no longer redrawn")
    ended = "[t.join() for t in threading.enumerate() if t.name == 'tickgate-display']; 'ended'"
    assert run_cell(ended) == "'ended'"


def test_show_needs_jupyter(md, tbbo):
    with md.table(tbbo, all_symbols=True) as table, pytest.raises(tickgate.Error, match="Jupyter"):
        table.show()


def test_the_example_runs_against_the_demo(launch, monkeypatch):
    monkeypatch.setenv("TICKGATE_GATEWAY", launch("demo").address)
    monkeypatch.setenv("LIVE_SECONDS", "1.2")
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    NotebookClient(notebook, timeout=int(DEADLINE)).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    pages = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert re.search(r"filtered on delta; [1-9][\d,]* rows, live", pages)
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]


def test_the_strategy_runs_from_warm_up_to_live(launch, monkeypatch):
    monkeypatch.setenv("TICKGATE_GATEWAY", launch("demo").address)
    monkeypatch.setenv("LIVE_SECONDS", "2.5")
    notebook = nbformat.read(ROOT / "examples/backtest_to_live.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    checks = """
assert list(seen.phase.unique()) == ["warm-up", "replay", "live"]
assert (bars.phase == "warm-up").sum() == BARS
assert seen.time[seen.phase != "live"].is_monotonic_increasing
assert set(bars.time.diff().dropna().dt.round("1s")) == {pd.Timedelta("1s")}
assert seen.shares.any() and seen.shares.sum() == book.position"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    NotebookClient(notebook, timeout=int(DEADLINE)).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
