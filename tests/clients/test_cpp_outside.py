"""Projects outside the checkout build the C++ example on the library, and it runs."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.data import ROOT
from tests.support.gateway import environment

CMAKE_LISTS = f"""
cmake_minimum_required(VERSION 3.20)
project(app LANGUAGES CXX)
add_subdirectory("{ROOT}/client" tickgate)
add_executable(app subscribe.cc)
target_link_libraries(app PRIVATE tickgate::client)
"""

WORKSPACE = f"""
local_repository(name = "tickgate", path = "{ROOT}", repo_mapping = {{"@conda": "@libraries"}})

# A project with libraries of its own would name those. Nothing here is downloaded.
local_repository(name = "rules_cc", path = "{ROOT}/bazel/rules_cc")
load("@tickgate//bazel:conda.bzl", "conda_libraries")
conda_libraries(name = "libraries")
"""

BUILD = 'cc_binary(name = "app", srcs = ["subscribe.cc"], deps = ["@tickgate//client"])'


def run(project, tools, *command):
    variables = {
        "PATH": f"{tools}/bin:/usr/bin:/bin",
        "CC": f"{tools}/bin/gcc",
        "CXX": f"{tools}/bin/g++",
        "JAVA_HOME": f"{tools}/lib/jvm",
    }
    subprocess.run(command, cwd=project, env=os.environ | variables, check=True)


def with_cmake(project, tools):
    cmake = shutil.which("cmake")
    if cmake is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cmake is not installed")
    (project / "CMakeLists.txt").write_text(CMAKE_LISTS)
    # As one file, the library's headers are parsed once.
    cheap = "-DCMAKE_CXX_FLAGS=-O0 -DNDEBUG", "-DCMAKE_UNITY_BUILD=ON"
    cheap += ("-DCMAKE_UNITY_BUILD_BATCH_SIZE=0",)
    run(project, tools, cmake, "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={tools}", *cheap)
    run(project, tools, cmake, "--build", "build")
    return project / "build/app"


def with_bazel(project, tools):
    (project / "WORKSPACE").write_text(WORKSPACE)
    (project / "BUILD").write_text(BUILD)
    install = next(path for path in tools.glob("share/bazel/install/*") if path.is_dir())
    run(
        project,
        tools,
        *(tools / "bin/bazel-real", "--batch", f"--install_base={install}"),
        f"--output_user_root={project.parent / 'bazel'}",
        *("build", "//:app", "--noenable_bzlmod", "--spawn_strategy=local", "--jobs=2"),
        f"--override_repository=rules_java_builtin={ROOT}/bazel/rules_java",
        *("--cxxopt=-std=c++20", "--copt=-O0", "--copt=-DNDEBUG"),
        *("--linkopt=-fuse-ld=bfd", "--features=-supports_start_end_lib"),
    )
    return project / "bazel-bin/app"


@pytest.mark.parametrize("build", [with_cmake, with_bazel])
def test_the_example_builds_elsewhere_and_reaches_loopback_directly(build, feed, serve, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    shutil.copy(ROOT / "examples/cpp/subscribe.cc", project)
    app = build(project, Path(os.environ["TICKGATE_DEV_BUILD_ENV"]))

    topic = feed.create(partitions=1)
    out = tmp_path / "out"
    with socket.socket() as refusing, out.open("w") as stdout:
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        variables = dict.fromkeys(("grpc_proxy", "https_proxy", "http_proxy"), proxy)
        variables |= {"no_grpc_proxy": "", "no_proxy": ""}
        command = [app, serve().address, topic, "A,B"]
        with subprocess.Popen(command, stdout=stdout, env=environment(variables)) as process:
            try:
                wait_until(out.read_text, "the stream to open")
                feed.trades(topic, "ACB")
                wait_until(lambda: out.read_text().count("\n") >= 3, "the updates")
            finally:
                process.kill()
    assert out.read_text() == f"subscribed\n{topic} 0 0 A\n{topic} 0 2 B\n"
