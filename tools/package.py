"""Makes the relocatable release archive, the gateway's wheel and the client's wheel, in dist/."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tools import package_symbols, package_wheel

ROOT = Path(__file__).resolve().parent.parent
# They are compiled or linked into the binary, so ldd does not list them.
BUILT_IN_PACKAGES = ("cli11", "cpp-httplib", "jwt-cpp", "librdkafka", "picojson")
# Loaded by name at run time, so ldd does not list it.
KERBEROS_PLUGIN = "sasl2/libgssapiv2.so"

# OpenSSL, curl, SASL and Kerberos hold paths into the build environment, where they would look for
# trusted authorities, settings and plug-ins. OpenSSL tries both a folder and a file, so between
# them the first two find the authorities of the Debian and the Red Hat families.
HOST_PATHS = {
    b"/ssl/certs": b"/etc/ssl/certs",
    b"/ssl/cert.pem": b"/etc/pki/tls/cert.pem",
    b"/ssl/cacert.pem": b"/etc/ssl/certs/ca-certificates.crt",
}
INSTALL_PREFIX = b"/opt/tickgate"


class PackageError(Exception):
    pass


def libraries(binary: Path, env: Path) -> dict[str, Path]:
    """Those that the binary loads from the environment, by the name that it asks for."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    if missing := re.findall(r"(\S+) => not found", listing):
        raise PackageError(f"{binary} needs {missing[0]}, which was not found")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(env.resolve())}


def relocate(data: bytes, env: Path) -> bytes:
    """Rewrites the C strings that name the environment. Each keeps its size, as in conda itself."""
    prefix = os.fsencode(env)

    def rewrite(match: re.Match[bytes]) -> bytes:
        old = match[0]
        new = HOST_PATHS.get(old.removeprefix(prefix)) or old.replace(prefix, INSTALL_PREFIX)
        if len(new) > len(old):
            raise PackageError(f"{env} is too short a path: set TICKGATE_DEV_CACHE to a longer one")
        return new.ljust(len(old), b"\0")

    return re.sub(re.escape(prefix) + rb"[^\0]*", rewrite, data)


def install(source: Path, target: Path, env: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(relocate(source.read_bytes(), env))
    target.chmod(0o755)


def write_notices(folder: Path, bundled: Iterable[Path], env: Path) -> None:
    """Copies the licences of the packages that own the bundled files, and lists the packages."""
    files = {str(path.resolve().relative_to(env.resolve())) for path in bundled}
    lines = ["tickgate is distributed with this software, whose licences are in these folders.", ""]
    for record in sorted((env / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        name = package["name"]
        if name not in BUILT_IN_PACKAGES and files.isdisjoint(package["files"]):
            continue
        info = Path(package["extracted_package_dir"]) / "info"
        if not info.is_dir():
            raise PackageError(f"{name}'s licence went with conda's cache: delete {env} and retry")
        if (info / "licenses").is_dir():
            shutil.copytree(info / "licenses", folder / name)
        for file in package["files"]:
            if file.startswith("share/licenses/"):
                (folder / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(env / file, folder / name)
        if not (folder / name).is_dir():
            raise PackageError(f"{name} comes without the text of its licence")
        about = json.loads((info / "about.json").read_text())
        source = about.get("dev_url") or about.get("home", "")
        lines.append(f"{name} {package['version']}: {package['license']}. Source: {source}")
    (folder / "NOTICE").write_text("\n".join(lines) + "\n")


def bundle(binary: Path, folder: Path, library_folder: str) -> None:
    """Fills `folder` with bin/tickgate, its libraries and the licences."""
    env = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
    sources = libraries(binary, env) | {KERBEROS_PLUGIN: env / "lib" / KERBEROS_PLUGIN}
    bundled = {folder / library_folder / name: path for name, path in sources.items()}
    program = folder / "bin/tickgate"
    for target, source in (bundled | {program: binary}).items():
        install(source, target, env)
    # Unlike RUNPATH, RPATH also holds for the libraries' libraries and beats LD_LIBRARY_PATH.
    rpath = ["--force-rpath", "--set-rpath", f"$ORIGIN/../{library_folder}"]
    subprocess.check_call([env / "bin/patchelf", *rpath, program])

    if unmet := list(package_symbols.unmet_needs([program, *bundled], env / "bin/readelf")):
        glibc = ".".join(map(str, package_symbols.GLIBC))
        raise PackageError("\n  ".join([f"it would not run with only glibc {glibc}:", *unmet]))
    write_notices(folder / "third_party", bundled.values(), env)
    shutil.copy(ROOT / "LICENSE", folder)


def stage(binary: Path, folder: Path) -> None:
    """Fills `folder` with what the archive holds."""
    bundle(binary, folder, "lib")
    for name in "deploy", "docs", "proto/tickgate/v1":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("BUILD"))
    shutil.copy(ROOT / "README.md", folder)


def version_of(binary: Path) -> str:
    return subprocess.check_output([binary, "--version"], text=True).split()[-1]


def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def make_archive(binary: Path, out: Path, compression: int = 6) -> Path:
    name = f"tickgate-{version_of(binary)}-linux-{platform.machine()}"
    archive = out / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        stage(binary, Path(scratch))
        with tarfile.open(archive, "w:gz", compresslevel=compression) as tar:
            tar.add(scratch, name, filter=owned_by_root)
    return archive


def make_gateway_wheel(binary: Path, out: Path, compression: int = 6) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        bundle(binary, Path(scratch), package_wheel.LIBRARIES)
        return package_wheel.pack(Path(scratch), version_of(binary), out, compression)


def make_wheel(out: Path) -> Path:
    # From a copy, because setuptools would pack whatever an earlier build left in the source tree.
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "python")
        shutil.copytree(ROOT / "python", source, ignore=shutil.ignore_patterns("build", "*.egg-*"))
        options = ["--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", str(out)]
        subprocess.check_call([sys.executable, "-m", "pip", "wheel", *options, source])
    return next(out.glob("tickgate-*.whl"))


def main() -> None:
    argparse.ArgumentParser(prog="./dev package", description=__doc__).parse_args()
    out = ROOT / "dist"
    try:
        built = subprocess.check_output([ROOT / "dev", "build"], text=True)
        out.mkdir(exist_ok=True)
        for earlier in [*out.glob("tickgate-*.tar.gz"), *out.glob("tickgate[-_]*.whl")]:
            earlier.unlink()
        binary = Path(built.splitlines()[-1])
        print(make_archive(binary, out))
        print(make_gateway_wheel(binary, out))
        print(make_wheel(out))
    except (PackageError, subprocess.CalledProcessError) as error:
        sys.exit(f"package: {error}")


if __name__ == "__main__":
    main()
