"""The last release, which this tree must stay compatible with: its source and its binary."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

COMMIT = "7bb78d4c9320b0c1f15db189d55e8ae5dd8f4a3d"

_ROOT = Path(__file__).resolve().parent.parent


def source() -> Path:
    """A folder with the release's files, taken from Git."""
    return _cached("source", _extract)


def binary() -> Path:
    """The release's `tickgate`: TICKGATE_TEST_RELEASE_BINARY, or else one that is built once."""
    if ready := os.environ.get("TICKGATE_TEST_RELEASE_BINARY"):
        if not Path(ready).is_file():
            sys.exit(f"dev: TICKGATE_TEST_RELEASE_BINARY is {ready}, which is not a file")
        return Path(ready).resolve()
    return _cached("build", _build) / "tickgate"


def _cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that `fill` has completed. Safe to call from two processes."""
    folder = Path(os.environ["TICKGATE_DEV_CACHE"]) / f"release-{COMMIT[:12]}" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def _extract(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", COMMIT], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(
            f"dev: cannot take the released commit {COMMIT[:12]} from Git. This needs a clone with "
            "its history; in a shallow one, run `git fetch --unshallow`.\n"
            + archive.stderr.decode().strip()
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def _build(folder: Path) -> None:
    """The release's own ./dev uses its own toolchain, and shares our cache of Bazel's results."""
    dev = source() / "dev"
    print(f"dev: building the release, {COMMIT[:12]} (first time only)", file=sys.stderr)
    try:
        output = subprocess.check_output([dev, "build"], text=True)
        shutil.copy(output.splitlines()[-1], folder / "tickgate")
    finally:
        subprocess.run([dev, "bazel", "clean", "--expunge"])  # Also stops its server.
