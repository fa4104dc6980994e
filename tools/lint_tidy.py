"""clang-tidy without Bazel, from the repository's root.

Parsing library headers is most of its cost, so they are precompiled. A pass is remembered under a
digest of all that it depends on.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
UNUSED_SECONDS = 24 * 3600

# Every file starts from these. Loading a precompiled header also takes time in proportion to its
# size, so a file gets one of HEAVY_HEADERS only if it includes something that matches the key.
COMMON_HEADERS = (
    "algorithm",
    "condition_variable",
    "deque",
    "filesystem",
    "fstream",
    "functional",
    "map",
    "thread",
    "absl/container/flat_hash_map.h",
    "absl/log/log.h",
    "absl/status/statusor.h",
    "absl/strings/str_format.h",
    "absl/time/time.h",
)
HEAVY_HEADERS = {
    r"\.pb\.h$": "tickgate/v1/market_data.pb.h",
    r"^grpcpp/|\.grpc\.pb\.h$": "grpcpp/grpcpp.h",
    r"^g(test|mock)/": "gmock/gmock.h",
    r"^CLI/": "CLI/CLI.hpp",
}


@cache
def direct_includes(file: str) -> list[str]:
    return INCLUDE.findall(Path(file).read_text())


def includes(file: str) -> set[str]:
    """All that `file` includes, directly or through the project's own headers."""
    found: set[str] = set()
    pending = [file]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += filter(os.path.isfile, new)
    return found


def units(files: Sequence[str]) -> list[str]:
    """The sources among `files`, and the headers that none of those sources includes."""
    sources = [file for file in files if file.endswith(".cc")]
    covered = {header for source in sources for header in includes(source)}
    return sources + [file for file in files if file.endswith(".h") and file not in covered]


def digest(words: Iterable[str], files: Iterable[str] = ()) -> str:
    parts = [*words, *(f"{file}\0{Path(file).read_text()}" for file in sorted(files))]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


def make_once(folder: Path, make: Callable[[], object]) -> None:
    """Calls `make` unless it has already filled `folder`. Safe across threads and processes."""
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            make()
            (folder / ".complete").touch()


class Tidy:
    def __init__(self) -> None:
        self._env = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
        self._cache = Path(os.environ["TICKGATE_DEV_CACHE"]) / "lint"
        self._protos = sorted(str(path) for path in Path("proto").rglob("*.proto"))
        self._flags = [
            *("-std=c++20", "-DNDEBUG", "-Wall", "-Wextra", "-Wno-missing-field-initializers"),
            "-Wthread-safety",
            *(
                "--no-default-config",
                f"--gcc-toolchain={self._env}",
                f"-isystem{self._env}/include",
            ),
            f"--sysroot={next(self._env.glob('*/sysroot'))}",
        ]
        # An environment's path changes with the versions in it.
        self._setup = digest([str(shutil.which("clang-tidy")), *self._flags], [".clang-tidy"])
        (self._cache / "passed").mkdir(parents=True, exist_ok=True)

    def check(self, file: str) -> bool:
        included = includes(file)
        uses_protos = any(name.endswith(".pb.h") for name in included)
        inputs = [file, *filter(os.path.isfile, included), *(self._protos if uses_protos else ())]
        passed = self._cache / "passed" / digest([self._setup], inputs)
        if passed.exists():
            return True
        flags = self._flags + ([f"-isystem{self._generated()}"] if uses_protos else [])
        flags += ["-include-pch", str(self._precompiled(included, flags)), "-iquote.", "-xc++"]
        if file.endswith(".h"):
            flags += ["-Wno-pragma-once-outside-header", "-Wno-unused"]
        result = subprocess.run(
            ["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        passed.touch()
        return True

    def drop_unused_headers(self) -> None:
        for folder in self._cache.glob("precompiled-*"):
            if time.time() - folder.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    def _generated(self) -> Path:
        folder = self._cache / f"generated-{digest([str(self._env)], self._protos)}"
        command = [
            *(f"{self._env}/bin/protoc", "-Iproto", f"--cpp_out={folder}", f"--grpc_out={folder}"),
            f"--plugin=protoc-gen-grpc={self._env}/bin/grpc_cpp_plugin",
        ]
        make_once(folder, lambda: subprocess.check_call([*command, *self._protos]))
        return folder

    def _precompiled(self, included: set[str], flags: Sequence[str]) -> Path:
        headers = list(COMMON_HEADERS)
        for pattern, header in HEAVY_HEADERS.items():
            if any(re.search(pattern, name) for name in included):
                headers.append(header)
        folder = self._cache / f"precompiled-{digest([self._setup, *flags, *headers])}"

        def make() -> None:
            (folder / "all.h").write_text("".join(f"#include <{name}>\n" for name in headers))
            options = ["-xc++-header", "-fpch-instantiate-templates", "-o", "all.pch"]
            subprocess.check_call(["clang++", *flags, *options, "all.h"], cwd=folder)

        make_once(folder, make)
        return folder / "all.pch"


def run(files: Sequence[str], jobs: int) -> bool:
    tidy = Tidy()
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(tidy.check, files))
    tidy.drop_unused_headers()
    return all(results)
