"""./dev bench: runs benchmarks on a real Kafka, and prints and saves their figures.

A full run with default settings replaces its results in bench/results, from which --publish
rewrites the figures in README.md, docs/performance.md and docs/benchmarks.md. Any other run is
saved only if --results names a folder.
"""

import argparse
import os
import resource
import shlex
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench import page, results, table
from bench.errors import BenchError
from bench.harness import Bench
from bench.registry import Benchmark
from bench.results import Result
from bench.suite import in_order
from tests.support.data import ROOT
from tools.kafka import Cluster, KafkaError

PUBLISHED = ROOT / "bench/results"


def parse(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(names)}")
    add("--runs", type=int, help="of each benchmark; 3, or 1 with --quick")
    add("--quick", action="store_true", help="tiny loads, to see that the benchmarks work")
    add("--keep-broker", action="store_true", help="only start and warm a broker, for --brokers")
    add("--brokers", help="a warm broker on this machine to use instead of a new one")
    add("--binary", type=Path, help="another tickgate to measure")
    add("--gateway-flags", default="", help="for every gateway: --gateway-flags='--lanes 2'")
    add("--results", type=Path, help="the folder to save to, or to publish from")
    add("--publish", action="store_true", help="only rewrite the pages from the saved results")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in names]:
        parser.error(f"no benchmark is named {unknown[0]}; there are {', '.join(names)}")
    if args.runs is None:
        args.runs = 1 if args.quick else 3
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.binary and not args.binary.is_file():
        parser.error(f"--binary {args.binary} is not a file")
    if args.brokers and not args.brokers.startswith(("127.0.0.1:", "localhost:")):
        parser.error("--brokers must be on loopback")
    if not (args.results or args.quick or args.binary or args.gateway_flags):
        args.results = PUBLISHED
    return args


def warm_broker(bench: Bench) -> None:
    """Has the JVM compile its paths for small and for large requests before anything is timed."""
    for linger_ms, rate, seconds in (0, 20_000, 15), (5, 200_000, 5):
        with bench.scope():
            load = bench.load(bench.topic(), linger_ms=linger_ms)
            bench.drive(load, rate, seconds, bench.bare_consumer(load))


def run(benchmark: Benchmark, bench: Bench, folder: Path | None) -> Result:
    """Saves after each run. A failure ends this benchmark only."""
    result = Result(benchmark.name)
    started = time.monotonic()
    try:
        with bench.scope():
            for sample in benchmark.body(bench):
                result.samples.append(sample)
                values = " ".join(f"{key}={table.number(sample[key])}" for key in sample)
                print(f"{benchmark.name} {len(result.samples)}/{bench.runs}: {values}")
                if folder:
                    result.save(folder)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
        print(f"{benchmark.name} FAILED: {result.error}")
        if folder:
            result.save(folder)
    print(f"{benchmark.name} took {time.monotonic() - started:.0f} s")
    return result


def measure(args: argparse.Namespace, chosen: list[Benchmark], work: Path) -> bool:
    """Returns whether every benchmark ran to its end."""
    with ExitStack() as stack:
        brokers = args.brokers
        if not brokers:
            print("starting and warming Kafka")
            data = stack.enter_context(tempfile.TemporaryDirectory(prefix="tickgate-kafka-"))
            brokers = stack.enter_context(Cluster(data, full_jit=not args.quick)).address
        bench = Bench(brokers, work, args.runs, args.quick, shlex.split(args.gateway_flags))
        if not args.brokers:
            warm_broker(bench)
        if args.keep_broker:
            print(f"ready: pass --brokers {brokers}; Ctrl-C stops it")
            signal.pause()
        measured = {each.name: run(each, bench, args.results) for each in chosen}
    print(table.figures(chosen, measured, align=True))
    if args.quick:
        print("With --quick, these figures mean nothing.")
    return not any(result.error for result in measured.values())


def main() -> None:
    benchmarks = in_order()
    args = parse([each.name for each in benchmarks])
    if args.publish:
        page.publish(benchmarks, results.load(args.results or PUBLISHED), ROOT)
        return
    if args.binary:
        os.environ["TICKGATE_TEST_BINARY"] = str(args.binary.resolve())
    # A thousand connections need more descriptors than a shell usually allows.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    chosen = [each for each in benchmarks if each.name in args.names or not args.names]
    work = Path(tempfile.mkdtemp(prefix="tickgate-bench-"))
    failed = False
    try:
        failed = not measure(args, chosen, work)
    finally:
        if not failed:
            shutil.rmtree(work)
    if failed:
        raise BenchError(f"a benchmark failed; the logs are in {work}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        main()
    except (BenchError, KafkaError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
