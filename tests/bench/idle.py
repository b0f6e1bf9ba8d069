"""What a caught-up `run` costs while nothing arrives. Several can be watched side by side."""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from common import (
    LOADED,
    PARTITIONS,
    PIPELINE,
    TOTALS,
    Bench,
    check_totals,
    cpu_seconds,
    load_with_penstock,
    measure,
    publish_orders,
    resident_bytes,
    script,
)
from contest import MIB
from streams import running

SETTLING_SECONDS = 15
WINDOW_SECONDS = 10
PATIENCE_SECONDS = 600


def watch(process_ids: list[int]) -> list[tuple[float, int]]:
    """Returns each one's share of a core, and its memory."""
    before = list(map(cpu_seconds, process_ids))
    time.sleep(WINDOW_SECONDS)
    return [
        ((cpu_seconds(one) - earlier) / WINDOW_SECONDS, resident_bytes(one))
        for one, earlier in zip(process_ids, before, strict=True)
    ]


def set_up(bench: Bench, name: str, topic: str, *settings: str) -> tuple[Bench, Path]:
    own = replace(bench, folder=bench.folder / name)
    own.folder.mkdir()
    return own, own.write_config(f"name={name}", *settings, tables={topic: "orders"})


def run(bench: Bench) -> None:
    expected = publish_orders(bench)
    empty_topic = f"{bench.topic}-empty"
    measure(script("topics.py", bench.brokers, PARTITIONS, empty_topic))
    cases = {
        "on an empty topic": set_up(bench, "fresh", empty_topic),
        "with the demo's pipeline": set_up(bench, "demo", empty_topic, f"sql.files={PIPELINE}"),
        "restarted after a load": (restarted := set_up(bench, "restarted", bench.topic)),
        "after a load": set_up(bench, "loaded", bench.topic),
    }
    load_with_penstock(*restarted, expected)
    with ExitStack() as stack:
        servers = [stack.enter_context(running(own, "run", file)) for own, file in cases.values()]
        loader, _ = servers[-1]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while int(loader.ask(LOADED)[1][0][0]) < bench.rows:
            if time.monotonic() > deadline:
                sys.exit("the load did not end")
            time.sleep(0.5)
        print(f"Waiting {SETTLING_SECONDS} s, then watching {bench.runs} times.", flush=True)
        time.sleep(SETTLING_SECONDS)
        windows = [watch([process_id for _, process_id in servers]) for _ in range(bench.runs)]
        for sql, _ in servers[-2:]:
            check_totals("Penstock", sql.ask(TOTALS)[1][0], expected)
    print(f"\n{'Idle':30}{'of a core':>10}{'resident':>11}")
    for name, readings in zip(cases, zip(*windows, strict=True), strict=True):
        share, size = map(median, zip(*readings, strict=True))
        print(f"{name:30}{share:10.1%}{size / MIB:8,.0f} MB", flush=True)
