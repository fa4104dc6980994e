"""A signal goes from a notebook to a service in another language."""

import nbformat
from nbclient import NotebookClient

from tests.support import DEADLINE, Record


def test_the_go_example_receives_what_a_notebook_publishes(
    feed, serve, run_example, tmp_path, monkeypatch
):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    topic = feed.create("signals.desk.alpha", partitions=1)
    gateway = serve("--publish-topics", topic)
    service = run_example("go", [gateway.address], topic, ["AAPL"])
    service.wait_until_subscribed()

    cell = nbformat.v4.new_code_cell(f"""
import tickgate
md = tickgate.connect({gateway.address!r})
md.publish({topic!r}, "AAPL", {{"score": 0.7}})""")
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=int(DEADLINE)).execute()

    signal = Record(topic, 0, 0, "AAPL")
    service.wait_for([signal])
    assert service.printed() == [signal]
    [row] = gateway.snapshot(topics=[topic], symbols=["AAPL"]).all()
    assert row.fields["score"].double_value == 0.7
