"""Prints every update of some symbols once, through restarts, failovers and dead links."""

import sys

import tickgate


def print_gap(gap: tickgate.GapError) -> None:
    print("gap", gap.topic, gap.partition, gap.first_offset, gap.end_offset, flush=True)


if len(sys.argv) != 4:
    sys.exit("usage: subscribe.py ADDR[,ADDR...] TOPIC SYMBOL[,SYMBOL...]")
addresses, topics, symbols = (word.split(",") for word in sys.argv[1:])

with tickgate.connect(addresses) as md, md.subscribe(topics, symbols, on_gap=print_gap) as stream:
    print("subscribed", flush=True)
    for update in stream:
        print(update.topic, update.partition, update.offset, update.symbol, flush=True)
