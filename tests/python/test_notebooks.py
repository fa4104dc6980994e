"""The client in a real Jupyter kernel, and the example notebook."""

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from tests.support import DEADLINE
from tests.support.data import ROOT


@pytest.fixture(autouse=True)
def private_settings(tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))


@pytest.fixture
def run_cell():
    """Gives a cell's output, or its exception's name. Printing "interrupt" has it interrupted."""
    kernel, client = start_new_kernel(startup_timeout=DEADLINE)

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

    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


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


def test_the_example_runs_against_the_demo(launch, monkeypatch):
    monkeypatch.setenv("TICKGATE_GATEWAY", launch("demo").address)
    monkeypatch.setenv("LIVE_SECONDS", "1.2")
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    NotebookClient(notebook, timeout=int(DEADLINE)).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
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
