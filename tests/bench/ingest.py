"""JSON from Kafka into typed columns, with the default settings, against three yardsticks."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import chart
import connect
from common import (
    LOADED,
    TOTALS,
    Bench,
    Run,
    Word,
    check_totals,
    cpu_seconds,
    load_with_penstock,
    measure,
    memory_bytes,
    publish_orders,
    script,
)
from contest import Contender, compete
from streams import running

POLL_SECONDS = 0.05
PATIENCE_SECONDS = 600
CREATED = "SELECT DATE_PART(EPOCH_MILLISECOND, created) FROM information_schema.tables"


def by_its_own_clock(name: str, run: Run, expected: list[int]) -> Run:
    report = run.report()
    check_totals(name, report["totals"], expected)
    return replace(run, seconds=report["seconds"], cpu_seconds=report["cpu_seconds"])


def load_with(name: str, bench: Bench, expected: list[int], *source: Word) -> Run:
    run = measure(script("yardsticks.py", name, bench.folder / "data" / "orders.duckdb", *source))
    return by_its_own_clock(name, run, expected)


def load_once_started(bench: Bench, config: Path, expected: list[int]) -> Run:
    """As Kafka Connect is timed: from before the first fetch until the last row is seen."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with running(bench, "run", config) as (sql, process_id):
        while int(sql.ask(LOADED)[1][0][0]) < bench.rows:
            if time.monotonic() > deadline:
                sys.exit("the load did not end")
            time.sleep(POLL_SECONDS)
        end, cpu, peak = time.time(), cpu_seconds(process_id), memory_bytes(process_id, "VmHWM")
        check_totals("Penstock", sql.ask(TOTALS)[1][0], expected)
        return Run(end - int(sql.ask(CREATED)[1][0][0]) / 1000, cpu, peak, "")


def run(bench: Bench) -> None:
    expected = publish_orders(bench)
    config = bench.write_config()
    connect.build(bench)
    loads = {
        "Penstock": lambda: load_with_penstock(bench, config, expected),
        "Penstock, once started": lambda: load_once_started(bench, config, expected),
        "Python peer": lambda: load_with("peer", bench, expected, bench.brokers, bench.topic),
        "Kafka Connect": lambda: by_its_own_clock("Connect", connect.consume(bench), expected),
        "ceiling": lambda: load_with("ceiling", bench, expected, bench.events),
    }
    contenders = [Contender(name, bench.rows, load) for name, load in loads.items()]
    ours, started, peer, framework, ceiling = compete(bench, contenders, warm_up=contenders[:1])
    print(
        f"\nPenstock's rate is {ours.rate / peer.rate:.2f}x the Python peer and "
        f"{ours.rate / ceiling.rate:.2f}x the ceiling.\n"
        f"It is {ours.rate / framework.rate:.2f}x Kafka Connect, which stores nothing, "
        f"in {ours.peak_bytes / framework.peak_bytes:.2f}x its memory; "
        f"and {started.rate / framework.rate:.2f}x when neither's start and stop count.",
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
