"""Formatters in check mode, linters and the type checker: ./dev lint [--fix] [FILES]."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tools import lint_tidy

ROOT = Path(__file__).resolve().parent.parent
TYPED_FOLDERS = ("python/src/", "tools/", "bench/", "examples/")


@dataclass(frozen=True)
class Tool:
    """A program that is given the files it wants, and exits with 0 if they are clean."""

    name: str
    wants: Callable[[str], bool]
    check: Sequence[str]
    fix: Sequence[str] = ()
    before_each_file: Sequence[str] = ()

    def run(self, files: Sequence[str], fix: bool) -> bool:
        arguments = [word for file in files for word in (*self.before_each_file, file)]
        if fix and self.fix:
            subprocess.run([*self.fix, *arguments], stdout=subprocess.DEVNULL)
        return subprocess.run([*self.check, *arguments]).returncode == 0


def named(*patterns: str) -> Callable[[str], bool]:
    return lambda file: any(Path(file).match(pattern) for pattern in patterns)


def is_shell(file: str) -> bool:
    with open(file, "rb") as source:
        first_line = source.readline(80).strip()
    return file.endswith(".sh") or (first_line.startswith(b"#!") and first_line.endswith(b"sh"))


def is_typed(file: str) -> bool:
    return file.endswith(".py") and file.startswith(TYPED_FOLDERS) and "_pb2" not in file


TOOLS = (
    Tool(
        "clang-format",
        named("*.cc", "*.h", "*.js"),
        check=["clang-format", "--dry-run", "--Werror"],
        fix=["clang-format", "-i"],
    ),
    Tool(
        "buf format",
        named("*.proto"),
        check=["buf", "format", "--diff", "--exit-code"],
        fix=["buf", "format", "--write"],
        before_each_file=["--path"],
    ),
    Tool("buf lint", named("*.proto"), check=["buf", "lint"], before_each_file=["--path"]),
    Tool(
        "buildifier",
        named("BUILD", "WORKSPACE", "*.bzl"),
        check=["buildifier", "-mode=check", "-lint=warn"],
        fix=["buildifier", "-lint=fix"],
    ),
    Tool("shellcheck", is_shell, check=["shellcheck", "--external-sources"]),
    Tool(
        "ruff check",
        named("*.py", "*.ipynb"),
        check=["ruff", "check", "--quiet", "--force-exclude"],
        fix=["ruff", "check", "--fix-only", "--force-exclude"],
    ),
    Tool(
        "ruff format",
        named("*.py", "*.ipynb"),
        check=["ruff", "format", "--diff", "--quiet", "--force-exclude"],
        fix=["ruff", "format", "--force-exclude"],
    ),
    Tool("mypy", is_typed, check=["mypy", "--no-error-summary"]),
)


def project_files(paths: Sequence[Path]) -> list[str]:
    """The files at or under `paths` that Git has or would add, relative to the root."""
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths],
        text=True,
    )
    return sorted({file for file in listing.split("\0") if os.path.isfile(file)})


def timed(name: str, files: Sequence[str], run: Callable[[Sequence[str]], bool]) -> bool:
    if not files:
        return True
    start = time.monotonic()
    passed = run(files)
    verdict = "ok" if passed else "FAILED"
    print(f"{name:<13}{verdict:<7}{len(files):>4} files{time.monotonic() - start:7.1f} s")
    sys.stdout.flush()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat, and apply safe fixes")
    parser.add_argument("files", nargs="*", type=Path, help="files or folders (default: all)")
    args = parser.parse_args()
    paths = [path.resolve() for path in args.files]
    for path in paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not in the repository")
    os.chdir(ROOT)
    files = project_files(paths)

    results = [
        timed(tool.name, list(filter(tool.wants, files)), partial(tool.run, fix=args.fix))
        for tool in TOOLS
    ]
    jobs = 1 if paths else len(os.sched_getaffinity(0))
    results.append(timed("clang-tidy", lint_tidy.units(files), partial(lint_tidy.run, jobs=jobs)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
