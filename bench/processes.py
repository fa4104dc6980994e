"""Handles on what a benchmark runs: the tools of bench/tools and bench/stock, and gateways."""

import json
import select
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.cpu import process_seconds
from bench.errors import BenchError
from tests import support
from tests.support.data import ROOT

BINARIES = ROOT / "bazel-bin/bench"
MAX_P99_MS = 50
LONG_SECONDS = 1800  # For what reads or writes tens of millions of records.
_ANSWER_SECONDS = 180


class Tool:
    """A running tool. bench/tools/control.h describes the dialogue.

    With `program`, it is that program's subcommand rather than a binary of bench/tools.
    """

    def __init__(
        self, name: str, arguments: Mapping[str, object], log: Path, program: Path | None = None
    ) -> None:
        self._name = name
        self._log = log
        words = [f"{key}={int(v) if isinstance(v, bool) else v}" for key, v in arguments.items()]
        command = [str(program), name] if program else [str(BINARIES / "tools" / name)]
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                [*command, *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
            )
        try:
            self.answer()
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def tell(self, *words: object) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(f"{' '.join(map(str, words))}\n".encode())
        except BrokenPipeError:
            raise self._failure() from None

    def has_answered(self, within_seconds: float = 0) -> bool:
        return bool(select.select([self._process.stdout], [], [], within_seconds)[0])

    def answer(self, within_seconds: int = _ANSWER_SECONDS) -> dict[str, int]:
        assert self._process.stdout
        if not self.has_answered(within_seconds):
            raise BenchError(f"{self._name} did not answer in {within_seconds} s")
        if not (line := self._process.stdout.readline()):
            raise self._failure()
        answer: dict[str, int] = json.loads(line)
        return answer

    def ask(self, *words: object, within_seconds: int = _ANSWER_SECONDS) -> dict[str, int]:
        self.tell(*words)
        return self.answer(within_seconds)

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _failure(self) -> BenchError:
        status = self._process.wait()
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return BenchError(f"{self._name}: {last_line or f'exit status {status}'}")


class Load(Tool):
    """A producer. `feed` describes its records to the tools that check them."""

    def __init__(
        self,
        feed: Mapping[str, object],
        to: Mapping[str, object],
        log: Path,
        program: Path | None = None,
    ) -> None:
        self.feed = {**feed, "topic": to.get("topic", "")}
        self.sent = 0
        self.payload_bytes = 0
        super().__init__("load", {**feed, **to}, log, program)

    def start(self, rate: int, count: int) -> None:
        self.tell("send", rate, count)

    def wait(self, within_seconds: int = _ANSWER_SECONDS) -> float:
        """Waits until every record is acknowledged, and returns the rate that was achieved."""
        answer = self.answer(within_seconds)
        count = answer["sent"] - self.sent
        self.sent, self.payload_bytes = answer["sent"], answer["bytes"]
        return count * 1e9 / answer["elapsed_ns"]

    def send(self, rate: int, count: int) -> float:
        self.start(rate, count)
        return self.wait()

    def fill(self, count: int) -> None:
        """Sends as fast as the broker takes them."""
        self.start(1_000_000_000, count)
        self.wait(LONG_SECONDS)

    def backdate(self, rate: int, count: int, from_ns: int) -> None:
        """Like `fill`, but with the times of a feed that ran at `rate` from `from_ns` on."""
        self.tell("backdate", rate, count, from_ns)
        self.wait(LONG_SECONDS)

    @contextmanager
    def sending(self, rate: int, at_most_seconds: int = 120) -> Iterator[None]:
        """Keeps sending while the block runs."""
        self.start(rate, rate * at_most_seconds)
        yield
        self.tell("stop")
        self.wait()
        self.answer()


@dataclass(frozen=True)
class Report:
    """What a tool's clients received since their last report."""

    deliveries: int
    p50_ns: int
    p99_ns: int
    behind: int
    last_ns: int

    @property
    def p99_ms(self) -> float:
        return self.p99_ns / 1e6

    @property
    def counts(self) -> bool:
        """Whether the rate was carried, rather than merely survived."""
        return self.p99_ms <= MAX_P99_MS and not self.behind


class Receivers(Tool):
    """Clients that check what they get."""

    def report(self, sent: int) -> Report:
        """Raises unless each client gets its share of `sent` records, once and in order."""
        return Report(**self.ask("report", sent))


class Gateway(support.Gateway):
    def cpu(self) -> float:
        return process_seconds(self.pid)

    def peak_mib(self) -> float:
        return self.rss(peak=True) / 2**20

    def consumed(self) -> int:
        """The sum of its positions, which on new topics is the number of records behind it."""
        topics = self.status().topics
        return sum(partition.next_offset for topic in topics for partition in topic.partitions)

    def wait_consumed(self, records: int) -> None:
        support.wait_until(lambda: self.consumed() >= records, f"{records} records to be read")
