"""JSON from Kafka into typed columns, with the default settings, against three yardsticks."""

from dataclasses import replace

import chart
import connect
from common import (
    Bench,
    Run,
    Word,
    check_totals,
    load_with_penstock,
    measure,
    publish_orders,
    script,
)
from contest import Contender, compete


def by_its_own_clock(name: str, run: Run, expected: list[int]) -> Run:
    report = run.report()
    check_totals(name, report["totals"], expected)
    return replace(run, seconds=report["seconds"], cpu_seconds=report["cpu_seconds"])


def load_with(name: str, bench: Bench, expected: list[int], *source: Word) -> Run:
    run = measure(script("yardsticks.py", name, bench.folder / "data" / "orders.duckdb", *source))
    return by_its_own_clock(name, run, expected)


def run(bench: Bench) -> None:
    expected = publish_orders(bench)
    config = bench.write_config()
    connect.build(bench)
    loads = {
        "Penstock": lambda: load_with_penstock(bench, config, expected),
        "Python peer": lambda: load_with("peer", bench, expected, bench.brokers, bench.topic),
        "Kafka Connect": lambda: by_its_own_clock("Connect", connect.consume(bench), expected),
        "ceiling": lambda: load_with("ceiling", bench, expected, bench.events),
    }
    contenders = [Contender(name, bench.rows, load) for name, load in loads.items()]
    ours, peer, framework, ceiling = compete(bench, contenders, warm_up=contenders[:1])
    print(
        f"\nPenstock's rate is {ours.rate / peer.rate:.2f}x the Python peer and "
        f"{ours.rate / ceiling.rate:.2f}x the ceiling.\n"
        f"It is {ours.rate / framework.rate:.2f}x Kafka Connect, which stores nothing, "
        f"in {ours.peak_bytes / framework.peak_bytes:.2f}x its memory.",
        flush=True,
    )
    if bench.chart:
        bars = [
            chart.Row("Penstock", "Kafka to a table, exactly once", ours),
            chart.Row("Python consumer", "Kafka to a table, exactly once", peer),
            chart.Row("Kafka Connect", "parses, and stores nothing", framework),
            chart.Row("DuckDB read_json", "a local file, in one commit", ceiling),
        ]
        bench.chart.write_text(chart.draw(bars))
