"""Packs the binary and its libraries as a wheel. It holds no Python, so no build back end helps."""

import base64
import hashlib
import platform
import shutil
import stat
import zipfile
from pathlib import Path

from tools.package_symbols import GLIBC

# Installers put "scripts" in PREFIX/bin and "data" in PREFIX, so the binary finds its libraries
# without a launcher. They are not in lib/, which `pip install --target` leaves out.
LIBRARIES = "libexec/tickgate"

_METADATA = """\
Metadata-Version: 2.4
Name: tickgate-gateway
Version: {version}
Summary: The tickgate command: a gRPC gateway for market data that is in Kafka
Classifier: Operating System :: POSIX :: Linux
Description-Content-Type: text/markdown
{licences}
Run `tickgate demo` to try it. The Python client is the separate package `tickgate`.

tickgate is under the Apache License 2.0. `licenses/third_party/NOTICE` lists the bundled libraries.
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: tickgate\nRoot-Is-Purelib: false\nTag: {tag}\n"


def _files_under(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f'"{name}",sha256={digest},{len(data)}\n'


def pack(bundle: Path, version: str, out: Path, compression: int) -> Path:
    """`bundle` has bin/, LIBRARIES and the licences, and is rearranged in place."""
    name = f"tickgate_gateway-{version}"
    tag = f"py3-none-manylinux_{GLIBC[0]}_{GLIBC[1]}_{platform.machine()}"
    data, info = bundle / f"{name}.data", bundle / f"{name}.dist-info"
    for source, target in {
        "bin": data / "scripts",
        LIBRARIES: data / "data" / LIBRARIES,
        "LICENSE": info / "licenses/LICENSE",
        "third_party": info / "licenses/third_party",
    }.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(bundle / source, target)
    licences = "".join(f"License-File: {file}\n" for file in _files_under(info / "licenses"))
    (info / "METADATA").write_text(_METADATA.format(version=version, licences=licences))
    (info / "WHEEL").write_text(_WHEEL.format(tag=tag))

    path = out / f"{name}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:

        def add(file: str, content: bytes) -> None:
            entry = zipfile.ZipInfo(file)
            mode = 0o755 if file.startswith(data.name) else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, compression)

        record = ""
        for file in _files_under(bundle):
            content = (bundle / file).read_bytes()
            add(file, content)
            record += _record_line(file, content)
        add(f"{info.name}/RECORD", f"{record}{info.name}/RECORD,,\n".encode())
    return path
