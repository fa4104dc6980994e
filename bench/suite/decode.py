"""From a payload to its encoded update, in one thread and with no I/O. See bench/decode."""

import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterator

from bench.errors import BenchError
from bench.harness import Bench
from bench.processes import BINARIES
from bench.registry import Figure, Sample, benchmark


@benchmark(
    "decode",
    Figure("ratio", "Decoding tbbo, against a decoder of one form only", "times", at_most=1.1),
    Figure("avro", "Decoding tbbo from Avro, against JSON", "times", at_most=1.5),
    Figure("protobuf", "Decoding tbbo from Protobuf, against JSON", "times", at_most=1.5),
    Figure("tbbo_clean", "A tbbo record with the main spellings", "ns"),
    Figure("tbbo_odd_forms", "One with other spellings, and numbers as text", "ns"),
    Figure("tbbo_databento", "One in Databento's form", "ns"),
    Figure("tbbo_raw", "One encoded raw", "ns"),
    Figure("option_clean", "An option record", "ns"),
)
def decode(bench: Bench) -> Iterator[Sample]:
    command = [
        str(BINARIES / "decode/decode"),
        "--benchmark_format=json",
        "--benchmark_enable_random_interleaving",
        f"--benchmark_repetitions={1 if bench.quick else 5}",
        "--benchmark_min_time=0.05s",
    ]
    for _ in range(bench.runs):
        times = defaultdict(list)
        for case in json.loads(subprocess.check_output(command))["benchmarks"]:
            if case.get("error_occurred"):
                raise BenchError(f"{case['name']}: {case['error_message']}")
            if case["run_type"] == "iteration":
                times[case["run_name"]].append(case["cpu_time"])
        sample = {name: statistics.median(each) for name, each in times.items()}
        ratios = {
            name: sample[f"tbbo_{name}"] / sample["tbbo_clean"] for name in ("avro", "protobuf")
        }
        yield sample | ratios | {"ratio": sample["tbbo_clean"] / sample["tbbo_minimal_decoder"]}
