"""Checks the protocol against the last release's, and that release's client against this build."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tests.support import binary
from tests.support.data import DATA, ROOT
from tools import release

# The released client has waits without a deadline. SIGINT lets pytest stop what it started.
_TIME_LIMIT = "timeout", "--foreground", "--verbose", "--signal=INT", "--kill-after=1m", "10m"


def check_protocol() -> bool:
    command = ["buf", "breaking", "--against", str(release.source())]
    return subprocess.run(command, cwd=ROOT).returncode == 0


def check_client() -> bool:
    command = [*_TIME_LIMIT, sys.executable, str(ROOT / "tests/compat/released_client.py")]
    return _run_with_released_client(command, release.source(), gateway=binary())


def save() -> bool:
    command = [sys.executable, "-m", "tests.compat.save"]
    return _run_with_released_client(command, ROOT, gateway=release.binary())


def _run_with_released_client(command: list[str], tree: Path, gateway: Path) -> bool:
    """`import tickgate` gives the release's package; `tests` and `tools` are those of `tree`."""
    variables = {
        "PYTHONPATH": f"{tree}:{release.source()}/python/src",
        "TICKGATE_TEST_BINARY": str(gateway.resolve()),
        "TICKGATE_TEST_DATA": str(DATA.resolve()),
    }
    return subprocess.run(command, cwd=tree, env=os.environ | variables).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev compat", description=__doc__)
    parser.add_argument(
        "--save", action="store_true", help="instead, add the release's files to tests/compat/saved"
    )
    if parser.parse_args().save:
        return 0 if save() else 1
    results = {"protocol": check_protocol(), "Python client": check_client()}
    for name, passed in results.items():
        print(f"{'ok' if passed else 'FAILED':<7}the {name} of {release.COMMIT[:12]}")
    return 0 if all(results.values()) else 1


sys.exit(main())
