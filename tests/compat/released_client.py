"""Runs the release's own tests of its Python client. `./dev compat` starts it in that tree."""

import sys
from functools import partialmethod
from pathlib import Path
from types import FunctionType

import pytest
import tickgate

# The other files test packaging, arguments and the client's process, in which no gateway has a say.
_FILES = "test_streams.py", "test_frames.py", "test_faults.py", "test_access.py"


class Allowances:
    """For the one test that asks for two things which no later gateway can give it."""

    @pytest.fixture(autouse=True)
    def _allow(self, request, monkeypatch):
        if request.node.name != "test_mistakes_are_explained":
            return
        # The released `history` can hang, on any gateway, if its window is empty and has no end.
        ended = partialmethod(tickgate.Client.history, end="-1s")
        monkeypatch.setattr(tickgate.Client, "history", ended)
        subscribe = tickgate.Client.subscribe

        # It expects a snapshot with a start to be refused, which now takes an end before that.
        def refused(*args, **how):
            return subscribe(*args, **how, **({"end": "-1h"} if "start" in how else {}))

        # A warning names the first caller outside the package, which must remain the test.
        inside = FunctionType(
            refused.__code__, {"__package__": "tickgate"}, closure=refused.__closure__
        )
        monkeypatch.setattr(tickgate.Client, "subscribe", inside)


if __name__ == "__main__":
    assert Path(tickgate.__file__).resolve().is_relative_to(Path.cwd()), "not the released client"
    files = [f"tests/python/{name}" for name in _FILES]
    sys.exit(pytest.main(["-p", "no:cacheprovider", *files], plugins=[Allowances()]))
