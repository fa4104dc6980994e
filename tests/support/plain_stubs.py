"""Stubs made afresh from the .proto file, as a user without the Python package makes them."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.support.data import ROOT
from tests.support.gateway import environment
from tests.support.wait import DEADLINE


def generate(directory: Path) -> None:
    """Makes both `market_data_pb2` and `tickgate.v1.market_data_pb2` importable from there."""
    tools = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
    for include in ROOT / "proto", ROOT / "proto/tickgate/v1":
        subprocess.run(
            [
                tools / "bin/protoc",
                f"--plugin=protoc-gen-grpc_python={tools}/bin/grpc_python_plugin",
                f"--proto_path={include}",
                f"--proto_path={tools}/include",
                f"--python_out={directory}",
                f"--grpc_python_out={directory}",
                ROOT / "proto/tickgate/v1/market_data.proto",
            ],
            check=True,
        )


def run(stubs: Path, program: str, env: Mapping[str, str]) -> str:
    """The output of a Python program that can import those stubs and nothing else of ours."""
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=stubs,
        env=environment({**env, "PYTHONPATH": str(stubs)}),
        capture_output=True,
        text=True,
        timeout=DEADLINE,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
