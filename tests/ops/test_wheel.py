"""The gateway's wheel, installed by pip and run on a host without the build."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.ops.isolation import assert_https_trusts_the_host, without_the_build
from tests.support import binary, run_tickgate
from tools import package

CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new virtual environment with only that wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    wheel = package.make_gateway_wheel(binary().resolve(), folder, compression=0)
    assert wheel.name.endswith("-py3-none-manylinux_2_34_x86_64.whl")
    environment = folder / "some place"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-index", wheel], env=CLEAN, check=True)
    wheel.unlink()
    yield environment
    shutil.rmtree(folder)


def test_the_demo_runs(installed, authority, launch, tmp_path, monkeypatch):
    isolated = without_the_build(installed / "bin/tickgate", authority.cert, tmp_path)
    monkeypatch.setenv("TICKGATE_TEST_BINARY", str(isolated))
    demo = launch("demo", "--rate", 100)
    demo.subscribe(topics=["equity.tbbo"], all_symbols=True).take(1)
    status = run_tickgate("status", "--gateway", demo.address)
    assert "equity.tbbo" in status.stdout, status.stderr


def test_https_trusts_the_hosts_authorities(
    installed, authority, feed, serve, tmp_path, monkeypatch
):
    program = installed / "bin/tickgate"
    assert_https_trusts_the_host(program, authority, feed, serve, tmp_path, monkeypatch)


def test_the_licences_are_installed(installed):
    (licences,) = installed.glob("lib/*/site-packages/tickgate_gateway-*.dist-info/licenses")
    assert (licences / "LICENSE").exists()
    assert "\nopenssl " in (licences / "third_party/NOTICE").read_text()
