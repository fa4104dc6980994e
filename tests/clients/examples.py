"""The example clients as child processes, and what they print."""

import os
import subprocess
import sys
from typing import NamedTuple

from tests.support import Record, wait_until
from tests.support.data import ROOT
from tests.support.gateway import environment

LANGUAGES = "cpp", "go", "java", "python", "typescript"


class Gap(NamedTuple):
    topic: str
    partition: int
    first_offset: int
    end_offset: int


def command(language):
    def built(name):
        assert f"TICKGATE_DEV_{name}" in os.environ, "run these tests with ./dev conformance"
        return os.environ[f"TICKGATE_DEV_{name}"]

    target = f"{built('EXAMPLE_JAVA')}/target"
    return {
        "cpp": [ROOT / "bazel-bin/examples/cpp/subscribe"],
        "go": [f"{built('EXAMPLE_GO')}/subscribe"],
        "java": [built("JAVA"), "-cp", f"{target}/classes:{target}/dependency/*", "Subscribe"],
        "python": [sys.executable, ROOT / "examples/python/subscribe.py"],
        "typescript": [built("NODE"), f"{built('EXAMPLE_TYPESCRIPT')}/dist/subscribe.js"],
    }[language]


class Example:
    """One running client. Its output and its errors go to files in `directory`."""

    def __init__(self, language, addresses, topic, symbols, directory, env):
        self.name = f"{language} on {','.join(addresses)}"
        self._output, self._errors = directory / "output", directory / "errors"
        arguments = ",".join(addresses), topic, ",".join(symbols)
        with self._output.open("w") as output, self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [*command(language), *arguments],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
            )

    def close(self):
        self.process.kill()
        self.process.wait()
        # pytest shows this if the test has failed.
        print(f"---- {self.name}\n{self.errors[-2000:]}")

    @property
    def errors(self):
        return self._errors.read_text()

    def printed(self):
        """A Record or a Gap for each whole line after `subscribed`."""
        first, *lines = self._lines()
        assert first == "subscribed", f"{self.name} began with {first!r}"
        return [self._parse(line) for line in lines]

    def wait_until_subscribed(self):
        self._wait_for_lines({"subscribed"})

    def wait_for(self, records):
        self._wait_for_lines({f"{r.topic} {r.partition} {r.offset} {r.key}" for r in records})

    def _lines(self):
        return self._output.read_text().split("\n")[:-1]

    def _wait_for_lines(self, lines):
        def has_printed():
            assert self.process.poll() is None, f"{self.name} exited:\n{self.errors[-2000:]}"
            return lines.issubset(self._lines())

        wait_until(has_printed, f"{self.name} to print {sorted(lines)[:3]}")

    def _parse(self, line):
        match line.split(" "):
            case ["gap", topic, partition, first, end]:
                return Gap(topic, int(partition), int(first), int(end))
            case [topic, partition, offset, symbol]:
                return Record(topic, int(partition), int(offset), symbol)
        raise AssertionError(f"{self.name} printed {line!r}")
