"""./dev on platforms where it cannot work."""

import os
import subprocess

import pytest

from tests.support.data import ROOT


@pytest.mark.parametrize(
    ("system", "machine", "getconf", "name"),
    [
        ("Darwin", "arm64", "false", "Darwin on arm64"),
        ("Linux", "aarch64", "echo glibc 2.39", "Linux on aarch64"),
        ("Linux", "x86_64", "false", "Linux without glibc"),
        ("Linux", "x86_64", "echo glibc 2.33", "Linux with glibc 2.33"),
    ],
)
def test_it_names_the_platform_before_it_installs_anything(
    system, machine, getconf, name, tmp_path
):
    uname = f'[ "$1" = -s ] && echo {system} || echo {machine}'
    # Were the check to let it through, it would stop at its first install.
    for program, script in {"uname": uname, "getconf": getconf, "mkdir": "exit 99"}.items():
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    demo = subprocess.run([ROOT / "dev", "demo"], env=env, capture_output=True, text=True)
    assert demo.returncode == 1
    assert demo.stderr.startswith(f"dev: {name} is not supported: this needs Linux on x86-64")
    assert "usage:" in subprocess.check_output([ROOT / "dev", "help"], env=env, text=True)
