"""Checks that a release needs nothing of its host but the glibc that it promises."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

# environment.yml pins the compiler's sysroot to it, and ./dev checks that the host has it.
GLIBC = (2, 34)
_GLIBC_LIBRARY = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util)\.so\.\d")


def _is_promised(version: str) -> bool:
    """Names without a number, such as GLIBC_ABI_DT_RELR, are newer or private."""
    numbers = re.fullmatch(r"GLIBC_(\d+)\.(\d+)(\.\d+)?", version)
    return numbers is not None and (int(numbers[1]), int(numbers[2])) <= GLIBC


def unmet_needs(files: Sequence[Path], readelf: Path) -> Iterator[str]:
    """A line for each library or symbol version that neither `files` nor that glibc has."""
    shipped = {file.name for file in files}
    for file in files:
        options = "--wide", "--dynamic", "--version-info", "--dyn-syms"
        listing = subprocess.check_output([readelf, *options, file], text=True, env={"LC_ALL": "C"})
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
            if library not in shipped and not _GLIBC_LIBRARY.fullmatch(library):
                yield f"{file.name} needs {library}, which is not shipped"
        for version in sorted(set(re.findall(r"Name: (GLIBC_\S+)", listing))):
            if not _is_promised(version):
                symbols = re.findall(rf" UND (\w+)@{re.escape(version)} ", listing)
                cause = f", for {', '.join(symbols)}" if symbols else ""
                yield f"{file.name} needs {version}{cause}"
