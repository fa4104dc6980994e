"""The headline comparisons. Each sets the gateway beside a baseline that does the same work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench.processes import MAX_P99_MS
from bench.results import Result
from bench.suite.peers import CASES
from bench.table import markdown, number, with_unit

_HEAD = ("Work", "Measure", "tickgate", "Baseline", "Baseline's figure", "tickgate is")
_DELAY = "delay, median / p99"


@dataclass(frozen=True)
class Comparison:
    benchmark: str
    work: str
    measure: str
    unit: str
    baseline: str  # A name in braces gets its version, from Result.versions.
    keys: Sequence[tuple[str, str]]  # Ours and the baseline's, for each value in the row.
    more_is_better: bool = False
    scale: float = 1
    in_readme: bool = False

    def measured(self, results: Mapping[str, Result]) -> bool:
        result = results.get(self.benchmark)
        return result is not None and result.has(*(key for pair in self.keys for key in pair))

    def advantages(self, result: Result) -> list[float]:
        """Above 1 where the gateway does better."""
        ratios = (result.median(ours) / result.median(theirs) for ours, theirs in self.keys)
        return [ratio if self.more_is_better else 1 / ratio for ratio in ratios]

    def row(self, results: Mapping[str, Result]) -> tuple[str, ...]:
        if not self.measured(results):
            baseline = self.baseline.replace("{", "").replace("}", "")
            return self.work, self.measure, "", baseline, "", "not measured"
        result = results[self.benchmark]
        ours, theirs = (
            with_unit(" / ".join(number(result.median(k) * self.scale) for k in side), self.unit)
            for side in zip(*self.keys, strict=True)
        )
        names = {name: f"{name} {version}" for name, version in result.versions.items()}
        verdict = " / ".join(map(_verdict, self.advantages(result)))
        return self.work, self.measure, ours, self.baseline.format_map(names), theirs, verdict


def _verdict(advantage: float) -> str:
    factor = number(max(advantage, 1 / advantage))
    if factor == "1":
        return "level"
    return f"{factor} times better" if advantage > 1 else f"**{factor} times worse**"


def _against_centrifugo() -> Iterator[Comparison]:
    for case in CASES:
        cpu, *delays = (
            (f"{case.key}_tickgate_{key}", f"{case.key}_centrifugo_{key}")
            for key in ("per_cpu", "p50_ms", "p99_ms")
        )
        work, peer, shown = case.label, "{Centrifugo}", case.key in ("sparse", "busy")
        measure = "deliveries per CPU-second"
        yield Comparison(
            "peers", work, measure, "", peer, [cpu], more_is_better=True, in_readme=shown
        )
        yield Comparison("peers", work, _DELAY, "ms", peer, delays, in_readme=shown)


COMPARISONS = (
    *_against_centrifugo(),
    Comparison(
        "nats",
        "Every record to 100 clients",
        f"highest input rate with p99 within {MAX_P99_MS} ms",
        "/s",
        "{NATS}",
        [("tickgate_rate", "nats_rate")],
        more_is_better=True,
        in_readme=True,
    ),
    Comparison(
        "python",
        "A million records into a DataFrame",
        "client's CPU per record",
        "µs",
        "{confluent-kafka} with {pyarrow}",
        [("frame", "arrow_frame")],
        in_readme=True,
    ),
    Comparison(
        "typed",
        "Reading and decoding 110,000/s for one client",
        "CPU per record",
        "µs",
        "{librdkafka}, only reading",
        [("gateway_us", "bare_us")],
        in_readme=True,
    ),
    Comparison(
        "latency",
        "One client at 1,000/s",
        _DELAY,
        "ms",
        "{librdkafka}, reading Kafka directly",
        [(f"gateway_{key}_us_1000", f"direct_{key}_us_1000") for key in ("p50", "p99")],
        scale=1e-3,
    ),
    Comparison(
        "floor",
        "Small responses to 1,000 clients",
        "CPU per response",
        "µs",
        "a bare `send`",
        [("response_us", "send_us")],
    ),
)


def full(results: Mapping[str, Result]) -> str:
    return markdown(_HEAD, (each.row(results) for each in COMPARISONS))


def brief(results: Mapping[str, Result]) -> str:
    """For the README. It also names each load that it leaves out and at which a peer wins."""
    text = markdown(_HEAD, (each.row(results) for each in COMPARISONS if each.in_readme))
    left_out = (each for each in COMPARISONS if each.benchmark == "peers" and not each.in_readme)
    losses = [
        f"- {each.work}: {each.measure}, {each.row(results)[-1]}"
        for each in left_out
        if each.measured(results) and min(each.advantages(results["peers"])) < 1
    ]
    if losses:
        text += "\n\nOf the other loads, tickgate loses to Centrifugo at these:\n\n"
    return text + "\n".join(losses)
