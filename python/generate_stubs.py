"""Regenerates the stubs in src/tickgate/v1 from proto/: ./dev exec python python/generate_stubs.py

The generator is old on purpose. Newer ones write code that refuses any runtime older than itself.
"""

import os
import subprocess
import sys
from pathlib import Path

GENERATOR = "1.59.0"
ROOT = Path(__file__).resolve().parent.parent


def generator_python() -> Path:
    """The interpreter of a cached virtual environment that holds the generator."""
    env = Path(os.environ["TICKGATE_DEV_CACHE"]) / f"grpcio-tools-{GENERATOR}"
    python = env / "bin" / "python"
    if not (env / ".complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", env], check=True)
        # grpc_tools finds the well-known types through pkg_resources.
        packages = [f"grpcio-tools=={GENERATOR}", "setuptools<80"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (env / ".complete").touch()
    return python


def main() -> None:
    if "TICKGATE_DEV_CACHE" not in os.environ:
        sys.exit("run this as: ./dev exec python python/generate_stubs.py")
    outputs = [f"--{kind}_out=python/src" for kind in ("python", "pyi", "grpc_python")]
    protoc = [str(generator_python()), "-W", "ignore", "-m", "grpc_tools.protoc", "-Iproto"]
    subprocess.run([*protoc, *outputs, "tickgate/v1/market_data.proto"], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
