"""Programs that come from the operating system rather than from ./dev."""

import os
import shutil

import pytest


def lacking(what):
    """Skips the test, except in CI, where nothing may go untested."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name) or lacking(f"{name} on PATH")
