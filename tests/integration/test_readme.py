"""The README's example works as printed."""

import re

from tests.support import plain_stubs
from tests.support.data import ROOT


def test_the_plain_stub_example_prints_trades_from_the_demo(launch, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    demo = launch("demo")
    plain_stubs.generate(tmp_path)
    output = plain_stubs.run(tmp_path, example, {"TICKGATE_GATEWAY": demo.address})
    assert len(re.findall(r"AAPL.*\d+\.\d", output)) >= 2, output
