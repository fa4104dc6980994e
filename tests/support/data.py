"""Finds the real market data, which is licensed and so is kept outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("TICKGATE_TEST_DATA", ROOT.parent / "shared" / "data"))


def real_data(name: str) -> Path:
    """A file or folder such as "options/spx_chain.jsonl.gz". Skips the test if it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"no real market data at {path}; set TICKGATE_TEST_DATA to its folder")
    return path
