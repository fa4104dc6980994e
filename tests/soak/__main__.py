"""Runs gateways on a real Kafka under load and faults, and checks what their clients get."""

import argparse
import secrets
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.soak import faults, memory, upgrade


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=float, default=20, help="default: %(default)s")
    length.add_argument("--short", action="store_true", help="each of the quick faults once")
    length.add_argument(
        "--memory",
        nargs="*",
        metavar="WORD",
        help="check the memory limits instead: all, or those with such a word in their name",
    )
    length.add_argument(
        "--upgrade", action="store_true", help="go from the last release to this tree, and back"
    )
    parser.add_argument(
        "--faults", nargs="+", choices=faults.STEPS, metavar="NAME", help="only these: %(choices)s"
    )
    parser.add_argument(
        "--max-lag", type=float, default=2, help="the members', in seconds; default: %(default)s"
    )
    parser.add_argument("--rate", type=int, default=1000, help="records/s; default: %(default)s")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="of the faults")
    parser.add_argument("--gateway-flags", type=shlex.split, default=[], help="for every member")
    args = parser.parse_args()
    if args.rate < 100 or args.minutes <= 0:
        parser.error("--rate must be at least 100, and --minutes above 0")
    for word in args.memory or []:
        if not any(word in name for name in memory.NAMES):
            parser.error(f"no check has {word} in its name; there are {', '.join(memory.NAMES)}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that children are stopped.
    directory = Path(tempfile.mkdtemp(prefix="tickgate-soak-"))
    passed = False
    try:
        if args.memory is not None:
            words = args.memory or memory.NAMES
            passed = memory.run(directory, [n for n in memory.NAMES if any(w in n for w in words)])
        elif args.upgrade:
            passed = upgrade.run(directory, args.rate, args.seed, args.gateway_flags)
        else:
            minutes = 0 if args.short else args.minutes
            steps = args.faults or (faults.SHORT_STEPS if args.short else list(faults.STEPS))
            plan = faults.Plan(args.rate, args.seed, args.gateway_flags, steps, args.max_lag)
            passed = faults.run(directory, minutes, plan)
    finally:
        for data in directory.glob("broker-*/data"):
            shutil.rmtree(data)
        if passed:
            shutil.rmtree(directory)
        print("Passed." if passed else f"FAILED. The logs are in {directory}")
    return 0 if passed else 1


sys.exit(main())
