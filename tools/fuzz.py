"""Builds the fuzz targets of tests/fuzz with libFuzzer, ASan and UBSan, and runs them in turn.

Bazel's compiler is GCC, which has no libFuzzer, so this calls clang++ itself. Objects, corpora and
failing inputs are kept in the cache folder of ./dev.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGETS = ROOT / "tests/fuzz"
PROTO = ROOT / "proto/tickgate/v1/market_data.proto"
SOURCES = ["base/text.cc", "market/*.cc", "market/decoding/*.cc"]
PACKAGES = ["protobuf", "simdjson", "absl_crc32c", "absl_statusor", "absl_str_format", "absl_time"]

# The prebuilt libraries are not instrumented, and were compiled by GCC.
FLAGS = ["-std=c++20", "-DNDEBUG", "-DNDEBUG_SANITIZER", "-fclang-abi-compat=17"]
CHECKED = ["-O1", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
ASAN_OPTIONS = "detect_container_overflow=0:allow_user_poisoning=0"


class Builder:
    def __init__(self, libraries: Path, out: Path) -> None:
        self.libraries = libraries
        self.out = out
        self.generated = out / "generated"
        self.flags = [*FLAGS, f"-I{ROOT}", f"-isystem{self.generated}"]
        self.flags.append(f"-isystem{libraries}/include")

    def _compile(self, source: Path, flags: list[str]) -> Path:
        """Returns the object file, which is named after all that goes into it."""
        command = ["clang++", *self.flags, *flags, str(source)]
        expanded = subprocess.run([*command, "-E", "-P"], check=True, stdout=subprocess.PIPE).stdout
        digest = hashlib.sha256(expanded + source.read_bytes() + repr(flags).encode()).hexdigest()
        output = self.out / f"{source.stem}-{digest[:16]}.o"
        if not output.exists():
            print(f"compiling {source.name}", flush=True)
            for stale in self.out.glob(f"{source.stem}-*.o"):
                stale.unlink()
            subprocess.run([*command, "-c", "-o", output], check=True)
        return output

    def objects(self) -> list[Path]:
        """What every target links: the messages, and market/ with coverage."""
        self.generated.mkdir(parents=True, exist_ok=True)
        protoc = self.libraries / "bin/protoc"
        subprocess.run(
            [protoc, f"-I{ROOT}/proto", f"--cpp_out={self.generated}", PROTO], check=True
        )
        objects = [self._compile(self.generated / "tickgate/v1/market_data.pb.cc", ["-O0"])]
        for source in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
            objects.append(self._compile(source, [*CHECKED, "-fsanitize=fuzzer-no-link"]))
        return objects

    def link(self, target: str, objects: list[Path]) -> Path:
        lib = self.libraries / "lib"
        libraries = subprocess.run(
            [self.libraries / "bin/pkg-config", "--libs", *PACKAGES],
            env={"PKG_CONFIG_PATH": str(lib / "pkgconfig")},
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout.split()
        inputs = [self._compile(TARGETS / f"{target}_fuzz.cc", CHECKED), *objects]
        binary = self.out / f"{target}_fuzz"
        flags = [*CHECKED, "-fsanitize=fuzzer", *libraries, f"-Wl,-rpath,{lib}"]
        subprocess.run(["clang++", *inputs, *flags, "-o", binary], check=True)
        return binary


def run(target: str, binary: Path, seconds: int) -> bool:
    corpus = binary.parent / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate((TARGETS / f"{target}.seeds").read_bytes().splitlines()):
        (corpus / f"seed-{number}").write_bytes(seed)
    result = subprocess.run(
        [
            binary,
            corpus,
            f"-max_total_time={seconds}",
            "-timeout=60",
            "-print_final_stats=1",
            f"-artifact_prefix={binary.parent}/{target}-",
        ],
        env={**os.environ, "ASAN_OPTIONS": ASAN_OPTIONS},
        check=False,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    executions = re.search(r"number_of_executed_units: (\d+)", result.stderr)
    if result.returncode != 0 or not executions:
        report = [line for line in result.stderr.splitlines() if not line.startswith("#")]
        print("\n".join(report[-80:]), file=sys.stderr)
        print(f"{target}: FAILED; to repeat it, give that input's file to {binary}", flush=True)
        return False
    print(f"{target}: {int(executions[1]):,} executions in {seconds} s, no finding", flush=True)
    return True


def main() -> int:
    names = sorted(path.stem.removesuffix("_fuzz") for path in TARGETS.glob("*_fuzz.cc"))
    parser = argparse.ArgumentParser(prog="./dev fuzz", description="Runs the fuzz targets.")
    parser.add_argument("target", nargs="?", choices=names, help="default: each in turn")
    parser.add_argument("--seconds", type=int, default=10, help="for each target (default: 10)")
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be at least 1")

    libraries = Path(os.environ["TICKGATE_DEV_BUILD_ENV"])
    checkout = hashlib.sha256(f"{ROOT}:{libraries}".encode()).hexdigest()[:12]
    builder = Builder(libraries, Path(os.environ["TICKGATE_DEV_CACHE"]) / f"fuzz-{checkout}")
    try:
        objects = builder.objects()
        passed = [
            run(target, builder.link(target, objects), args.seconds)
            for target in ([args.target] if args.target else names)
        ]
    except subprocess.CalledProcessError as error:
        print(f"fuzz: {error.cmd[0]} failed", file=sys.stderr)
        return 1
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
