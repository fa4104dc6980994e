"""The package as users get it: in a clean virtual environment, outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

from tests.python.helpers import run_python
from tests.support.data import ROOT

PROJECT = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

PROGRAM = """
import pathlib, sys, tickgate
address, topic, symbol = sys.argv[1:]
package = pathlib.Path(tickgate.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "v1/market_data_pb2.pyi").exists()
md = tickgate.connect(address)
with md.subscribe(topic, symbol, start="-1h") as stream:
    first = next(stream)
rest = md.subscribe(topic, symbol, resume=stream.cursor)
frames = md.history(topic, symbol, start="-1h"), md.snapshot(topic, symbol)
table = md.table(topic, symbol)
print(first.tbbo.price, next(rest).tbbo.price, *(f.price.tolist() for f in (*frames, table.df())))
print(*frames[0].dtypes[["symbol", "ts_event", "kafka_time"]])
"""


def run(*command, **how):
    done = subprocess.run(command, env=CLEAN, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def pip(python, *arguments):
    run(sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", python, *arguments)


def oldest_python():
    script = """set -e; source tools/env.sh; env=$(keyed_dir oldest-python "$0")
        install_once "$env" create_conda_env "$0"; echo "$env/bin/python" """
    return run("bash", "-c", script, Path(__file__).with_name("environment-oldest.yml"), cwd=ROOT)


def clean_environment(folder, base_python, requirements):
    """A new environment that has only `requirements`, which are installed once, in the cache."""
    key = hashlib.sha256(repr((os.path.realpath(base_python), requirements)).encode()).hexdigest()[
        :12
    ]
    cached = Path(os.environ["TICKGATE_DEV_CACHE"]) / f"client-requirements-{key}"
    run(base_python, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    if not (cached / ".complete").exists():
        shutil.rmtree(cached, ignore_errors=True)
        pip(python, "install", "--only-binary=:all:", "--target", cached, *requirements)
        (cached / ".complete").touch()
    [site_packages] = folder.glob("lib/*/site-packages")
    (site_packages / "requirements.pth").write_text(f"{cached}\n")
    return python


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository with python/ as it is in the work tree."""
    folder = tmp_path_factory.mktemp("repository")
    unwanted = shutil.ignore_patterns("__pycache__", "build", "*.egg-info")
    shutil.copytree(ROOT / "python", folder / "python", ignore=unwanted)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--no-verify", "--no-gpg-sign", "-m", "Copy"]:
        run("git", *identity, *command, cwd=folder)
    return folder


@pytest.fixture
def streams(gateway, shared_feed, tbbo, symbol, tmp_path):
    def check(python):
        name = symbol()
        gateway.wait_for(shared_feed.trades(tbbo, [name], each=2))
        arguments = gateway.address, tbbo, name
        output = run_python(PROGRAM, *arguments, python=python, env=CLEAN, cwd=tmp_path)
        assert output.splitlines() == [
            "1.0 2.0 [1.0, 2.0] [2.0] [2.0]",
            "category datetime64[ns, UTC] datetime64[ns, UTC]",
        ]
        no_zones = CLEAN | {"PYTHONTZPATH": ""}
        run_python(
            "import tickgate; tickgate.connect(tz='Asia/Tokyo')", python=python, env=no_zones
        )

    return check


def test_from_a_git_url_with_the_newest_dependencies(repository, tmp_path, streams):
    python = clean_environment(tmp_path / "env", sys.executable, PROJECT["dependencies"])
    pip(python, "install", f"git+{repository.as_uri()}#subdirectory=python")
    streams(python)


def test_from_the_wheel_with_the_oldest_python_and_dependencies(repository, tmp_path, streams):
    assert PROJECT["requires-python"] == ">=3.10"
    oldest = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    python = clean_environment(tmp_path / "env", oldest_python(), oldest)
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path]
    pip(sys.executable, "wheel", *options, repository / "python")
    [wheel] = tmp_path.glob("tickgate-*-py3-none-any.whl")
    pip(python, "install", "--no-index", wheel)
    streams(python)
