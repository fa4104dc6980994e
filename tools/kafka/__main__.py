"""./dev kafka: one Apache Kafka broker on 127.0.0.1, until Ctrl-C."""

import argparse
import os
import sys
from pathlib import Path

from tools.kafka.cluster import Cluster, KafkaError
from tools.kafka.ports import is_free


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev kafka", description=__doc__)
    parser.add_argument("--port", type=_port, default=9092, help="default: %(default)s")
    parser.add_argument("--dir", type=Path, required=True, help="data here survives a restart")
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a broker setting; may be repeated",
    )
    parser.add_argument(
        "--quick", action="store_true", help="less CPU to warm up, and a lower top speed"
    )
    args = parser.parse_args()
    if not is_free(args.port):
        sys.exit(f"kafka: cannot listen on 127.0.0.1:{args.port}; choose another --port")
    cluster = Cluster(args.dir, port=args.port, settings=dict(args.set), full_jit=not args.quick)
    try:
        command = cluster.brokers[0].prepare()
    except (KafkaError, OSError) as error:
        sys.exit(f"kafka: {error}")
    print(f"kafka: starting on {cluster.address}, data in {args.dir}; Ctrl-C stops it", flush=True)
    # The broker takes over this process, so that every signal reaches it.
    os.execv(command[0], command)


main()
