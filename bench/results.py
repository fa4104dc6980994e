"""Saved results: a JSON file per benchmark, so that a run replaces only what it measured."""

import json
import os
import platform
import re
import statistics
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.errors import BenchError
from bench.registry import Sample
from tests.support.data import ROOT

VERSION = 1
# What the gateway is compared with: the file that pins each, and what precedes its version there.
_PINS = {
    "Centrifugo": ("tools/peers.sh", "centrifugo/v6@v"),
    "NATS": ("tools/peers.sh", "nats-server/v2@v"),
    "librdkafka": ("environment.yml", "- librdkafka="),
    "confluent-kafka": ("environment-dev.yml", "- python-confluent-kafka="),
    "pyarrow": ("environment-dev.yml", "- pyarrow="),
}


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = platform.release().partition("-")[0]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {next(models, platform.machine())}, {gib:.0f} GiB, Linux {kernel}"


def _revision() -> str:
    def git(*words: str) -> str:
        command = ["git", "-C", str(ROOT), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    # The results that this run has saved are no change to what it measures.
    changed = git("diff", "--name-only", "HEAD", "--", ":!bench/results")
    return git("describe", "--always") + ("-dirty" if changed else "")


def _pinned_versions() -> dict[str, str]:
    versions = {}
    for name, (file, before) in _PINS.items():
        if not (found := re.search(rf"{re.escape(before)}([\d.]+)", (ROOT / file).read_text())):
            raise BenchError(f"{file} pins no version of {name}")
        versions[name] = found[1]
    return versions


@dataclass
class Result:
    name: str
    samples: list[Sample] = field(default_factory=list)
    error: str = ""  # Why it stopped early. Its samples are then not to be published.
    machine: str = field(default_factory=describe_machine)
    revision: str = field(default_factory=_revision)
    # Saved, so that an upgrade does not put a new version's name on an old one's figures.
    versions: dict[str, str] = field(default_factory=_pinned_versions)

    def values(self, key: str) -> list[float]:
        return [sample[key] for sample in self.samples if key in sample]

    def median(self, key: str) -> float:
        return statistics.median(self.values(key))

    def has(self, *keys: str) -> bool:
        """Whether those figures may be published."""
        return not self.error and bool(self.samples) and all(map(self.values, keys))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        saved = {"version": VERSION, **asdict(self)}
        saved["samples"] = [{key: round(s[key], 4) for key in s} for s in self.samples]
        draft = folder / f"{self.name}.tmp"
        draft.write_text(json.dumps(saved, indent=1) + "\n")
        draft.replace(draft.with_suffix(".json"))


def load(folder: Path) -> dict[str, Result]:
    results = {}
    for path in sorted(folder.glob("*.json")):
        try:
            saved = json.loads(path.read_text())
            if saved.pop("version") != VERSION:
                raise ValueError("it has another version")
            results[path.stem] = Result(**saved)
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"cannot read {path}: {error}") from None
    return results
