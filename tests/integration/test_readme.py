"""The examples of the README and the tutorial work as printed."""

import contextlib
import io
import re
import shlex
from collections import defaultdict

import pytest

from tests.support import plain_stubs, run_tickgate
from tests.support.data import ROOT

# A block of commands or Python, and the block of output that follows it, if one does.
EXAMPLE = re.compile(r"```(console|python)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
PLAIN_STUBS = "import grpc\n"


@pytest.fixture
def demo(launch, monkeypatch):
    demo = launch("demo")
    monkeypatch.setenv("TICKGATE_GATEWAY", demo.address)
    monkeypatch.setenv("COLUMNS", "120")  # In a narrow terminal, pandas leaves columns out.
    return demo


def words(output):
    """What Python prints alike in every run."""
    return set(re.findall(r"\b[A-Za-z_]{2,}\b", output))


def headings(output):
    """Those of a command's table, which must have a row. The first names the host's time zone."""
    table = re.search(r"^TIME \(.*?\)(.*)\n\d", output, re.MULTILINE)
    assert table, output
    return table[1].split()


def run_examples(page, demo):
    """Runs a page's examples in order, and yields the Python variables after each."""
    variables = {}
    for language, code, shown in EXAMPLE.findall((ROOT / page).read_text()):
        if language == "console":
            for example in re.split(r"^\$ tickgate ", code, flags=re.MULTILINE)[1:]:
                command, _, output = example.partition("\n")
                arguments = shlex.split(command, comments=True)
                done = run_tickgate(*arguments, "--gateway", demo.address)
                assert done.returncode == 0, done.stderr
                assert headings(done.stdout) == headings(output), command
        elif PLAIN_STUBS not in code:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, variables)
            assert words(printed.getvalue()) == words(shown), code
            yield variables


def test_the_readme_prints_what_it_shows_and_plain_stubs_get_trades(demo, tmp_path):
    (variables,) = run_examples("README.md", demo)
    variables["md"].close()

    examples = EXAMPLE.findall((ROOT / "README.md").read_text())
    (example,) = [code for _, code, _ in examples if PLAIN_STUBS in code]
    plain_stubs.generate(tmp_path)
    output = plain_stubs.run(tmp_path, example, {"TICKGATE_GATEWAY": demo.address})
    assert len(re.findall(r"AAPL.*\d+\.\d", output)) >= 2, output


def test_the_tutorial_prints_what_it_shows_and_its_strategies_miss_no_bar(demo):
    times = defaultdict(list)
    steps = run_examples("docs/tutorial.md", demo)
    variables = next(variables for variables in steps if "Strategy" in variables)

    class Recording(variables["Strategy"]):
        def on_bar(self, bar):
            times[self].append(bar.ts_event)
            super().on_bar(bar)

    variables["Strategy"] = Recording
    list(steps)
    backtest, live = times.values()
    assert len(live) > 300
    for seen in backtest, live:
        assert seen == list(range(seen[0], seen[-1] + 1, 10**9))
