"""The sizing guide: what each kind of work costs, from the results."""

from collections.abc import Mapping

from bench.results import Result
from bench.table import markdown, number


def sizing(results: Mapping[str, Result]) -> str:
    def median(name: str, key: str) -> float:
        return results[name].median(key)

    record_us = median("typed", "gateway_us")
    delivery_us = 1 / median("fanout", "typed_millions")
    response_us = median("many", "response_us")
    costs = [
        ("A record that no stream wants", f"{number(median('ingest', 'gateway_us'))} µs", "ingest"),
        ("A record that is wanted typed", f"{number(record_us)} µs", "typed"),
        ("A typed delivery, in large responses", f"{number(delivery_us)} µs", "fanout"),
        (
            "A raw delivery, in large responses",
            f"{number(1 / median('fanout', 'raw_millions'))} µs",
            "fanout",
        ),
        ("A small response", f"{number(response_us)} µs", "many"),
        ("A row", f"{number(median('restart', 'row_bytes'))} bytes", "restart"),
        ("A stream and its connection", f"{number(median('many', 'stream_kib'))} KiB", "many"),
        ("A busy gateway with 10,000 rows", f"{number(median('typed', 'peak_mib'))} MiB", "typed"),
    ]
    records, deliveries, responses = 500_000, 5_000_000, 20_000
    cores = (records * record_us + deliveries * delivery_us + responses * response_us) / 1e6
    return "\n\n".join(
        (
            markdown(("What", "Costs", "From"), [(*row, f"`{name}`") for *row, name in costs]),
            f"For example, {records:,} typed records, {deliveries:,} deliveries and {responses:,} "
            f"responses a second come to {number(cores)} cores.",
        )
    )
