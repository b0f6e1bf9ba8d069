"""How long an order takes from its producer to a query's answer, under steady traffic.

Every row is timed, from when it was due to be sent to when the first answer that covers it came
back. So the producer's delays and the polling's both count against Penstock.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median, quantiles

from analytics import Session
from common import LOADED, PARTITIONS, PIPELINE, Bench, check_totals, measure, script
from paced_orders import LARGE_AMOUNT, LARGE_EVERY, RATE
from streams import running

# Long enough for several row groups, so that their checkpoints count.
MOST_SECONDS = 30
WARM_UP_SECONDS = 2
PATIENCE_SECONDS = 120
POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Route:
    name: str
    settings: tuple[str, ...]
    # Given how many of each partition's orders are known to have arrived, tells how many have now.
    probe: Callable[[Session, list[int]], dict[int, int]]
    check: Callable[[Session, int], None]


def probe_table(sql: Session, arrived: list[int]) -> dict[int, int]:
    _, rows = sql.ask(
        f"SELECT MAX(order_id) FROM orders WHERE order_id >= {min(arrived) * PARTITIONS} "
        f"GROUP BY order_id % {PARTITIONS}"
    )
    return {int(last) % PARTITIONS: int(last) // PARTITIONS + 1 for (last,) in rows}


def probe_chain(sql: Session, _: list[int]) -> dict[int, int]:
    rows = sql.ask("SELECT DAY(day) - 1, SUM(orders) FROM daily_totals GROUP BY day")[1]
    return {int(partition): int(large) * LARGE_EVERY for partition, large in rows}


def check_table(sql: Session, rows: int) -> None:
    totals = sql.ask("SELECT COUNT(*), SUM(order_id) FROM orders")[1][0]
    check_totals("Penstock", totals, [rows, sum(range(rows))])


def check_chain(sql: Session, rows: int) -> None:
    check_table(sql, rows)
    totals = sql.ask("SELECT SUM(orders), SUM(revenue)::INT FROM daily_totals")[1][0]
    check_totals("The chain", totals, [rows // LARGE_EVERY, rows // LARGE_EVERY * LARGE_AMOUNT])


ROUTES = (
    Route("a table, by default", (), probe_table, check_table),
    Route("the end of the demo's chain", (f"sql.files={PIPELINE}",), probe_chain, check_chain),
)


def await_first_rows(sql: Session, deadline: float) -> None:
    """They make the columns that a probe names."""
    while sql.ask(LOADED)[1] == [["0"]] and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def watch(sql: Session, route: Route, rows: int, start: float) -> list[float]:
    """Returns the delay of each order."""
    deadline = start + rows / RATE + PATIENCE_SECONDS
    delays = [0.0] * rows
    arrived = [0] * PARTITIONS
    await_first_rows(sql, deadline)
    while sum(arrived) < rows:
        if time.monotonic() > deadline:
            sys.exit(f"only {sum(arrived)} of {rows} orders reached {route.name}")
        time.sleep(POLL_SECONDS)
        counts = route.probe(sql, arrived)
        elapsed = time.monotonic() - start
        for partition, count in counts.items():
            for position in range(arrived[partition], count):
                number = position * PARTITIONS + partition
                delays[number] = elapsed - number / RATE
            arrived[partition] = count
    return delays


def time_route(bench: Bench, route: Route, rows: int) -> list[float]:
    """Returns the median, the 99th percentile and the worst of the delays."""
    topic = f"{bench.topic}-{time.time_ns()}"
    measure(script("topics.py", bench.brokers, PARTITIONS, topic))
    config = bench.write_config(*route.settings, tables={topic: "orders"})
    traffic = script("paced_orders.py", rows, bench.brokers, topic)
    with (
        running(bench, "run", config) as (sql, _),
        subprocess.Popen(traffic, stdout=subprocess.PIPE) as producer,
    ):
        assert producer.stdout
        delays = watch(sql, route, rows, float(producer.stdout.readline()))
        route.check(sql, rows)
    shutil.rmtree(bench.folder / "data")
    delays = delays[WARM_UP_SECONDS * RATE :]
    return [median(delays), quantiles(delays, n=100)[98], max(delays)]


def run(bench: Bench) -> None:
    seconds = min(MOST_SECONDS, max(1, bench.rows // RATE))
    rows = (WARM_UP_SECONDS + seconds) * RATE
    print(f"\nProducing {RATE:,} orders a second, {bench.runs} times {seconds} s each.", flush=True)
    rounds = [[time_route(bench, route, rows) for route in ROUTES] for _ in range(bench.runs)]
    print(f"\n{'From produce to':30}{'p50':>10}{'p99':>10}{'worst':>10}")
    for route, runs in zip(ROUTES, zip(*rounds, strict=True), strict=True):
        figures = "".join(f"{median(one) * 1000:7,.0f} ms" for one in zip(*runs, strict=True))
        print(f"{route.name:30}{figures}", flush=True)
