"""Whether files and memory level off, while a table of 100 rows changes again and again."""

import json
import shutil
import sys
import time
from pathlib import Path

from analytics import Session
from common import Bench, resident_bytes
from streams import add_rows, running

CYCLES = 10_000
LIVE_ROWS = 100
MIB = 1 << 20

FOLLOWERS = """
    CREATE TABLE orders (id INT, record_metadata VARIANT);
    CREATE TABLE seen (changes INT) DATA_RETENTION_TIME_IN_DAYS = 0;
    CREATE STREAM changes ON TABLE orders;
    CREATE TASK consume SCHEDULE = '1 second' AS
        INSERT OVERWRITE INTO seen SELECT COUNT(*) FROM changes;
    ALTER TASK consume RESUME;
    CREATE DYNAMIC TABLE copied TARGET_LAG = '1 second' AS SELECT id FROM orders;
"""


def print_heading(title: str) -> None:
    print(f"\n{title}, with retention 0:\n{'cycles':>8}{'files':>12}{'memory':>12}", flush=True)


def print_sizes(cycle: int, data: Path, server_id: int) -> None:
    files = sum(path.stat().st_size for path in data.iterdir())
    memory = resident_bytes(server_id)
    print(f"{cycle:8,}{files / MIB:8.1f} MiB{memory / MIB:8.1f} MiB", flush=True)


def watch_growth(bench: Bench, title: str, setup: list[str], work: list[str]) -> None:
    data = bench.folder / "data"
    shutil.rmtree(data, ignore_errors=True)
    print_heading(title)
    with running(bench, "serve", "--data", data) as (sql, server_id):
        sql.ask("CREATE TABLE source (id INT, name STRING) DATA_RETENTION_TIME_IN_DAYS = 0")
        add_rows(sql, "source", 100)
        for statement in setup:
            sql.ask(statement)
        for cycle in range(1, CYCLES + 1):
            for statement in work:
                sql.ask(statement)
            if cycle % (CYCLES // 10) == 0:
                print_sizes(cycle, data, server_id)


def run_cycles(bench: Bench) -> None:
    watch_growth(
        bench,
        "Updating and consuming 100 rows",
        [
            "CREATE TABLE target (changes INT) DATA_RETENTION_TIME_IN_DAYS = 0",
            "CREATE STREAM changes ON TABLE source",
        ],
        [
            "UPDATE source SET id = id + 1",
            "INSERT OVERWRITE INTO target SELECT COUNT(*) FROM changes",
        ],
    )
    watch_growth(
        bench,
        "Replacing 100 keys and refreshing a dynamic table",
        [
            "CREATE DYNAMIC TABLE latest TARGET_LAG = DOWNSTREAM REFRESH_MODE = INCREMENTAL "
            "AS SELECT id, MAX(name) AS name FROM source GROUP BY id"
        ],
        [
            "INSERT OVERWRITE INTO source SELECT id + 100, name FROM source",
            "ALTER DYNAMIC TABLE latest REFRESH",
        ],
    )


def await_cycle(sql: Session, cycle: int) -> None:
    expected = [[str(LIVE_ROWS), str(cycle * LIVE_ROWS)]]
    deadline = time.monotonic() + 600
    while (rows := sql.ask("SELECT COUNT(*), MIN(id) FROM copied")[1]) != expected:
        if time.monotonic() > deadline:
            sys.exit(f"after cycle {cycle} the table has {rows}, not {expected}")
        time.sleep(0.5)


def run_churn(bench: Bench) -> None:
    """Each cycle is a commit of its own."""
    from confluent_kafka import Producer
    from confluent_kafka.admin import AdminClient
    from confluent_kafka.cimpl import NewTopic

    admin = AdminClient({"bootstrap.servers": bench.brokers})
    admin.create_topics([NewTopic(bench.topic, 1)])[bench.topic].result()
    producer = Producer({"bootstrap.servers": bench.brokers, "enable.idempotence": True})
    (bench.folder / "orders.sql").write_text(FOLLOWERS)
    config = bench.write_config(
        "sql.files=orders.sql",
        "write.mode=upsert",
        "write.keys=id",
        f"buffer.count.records={2 * LIVE_ROWS}",
    )
    print_heading(
        "Upserting 100 keys and deleting the last 100, under a stream and a dynamic table"
    )
    with running(bench, "run", config) as (sql, server_id):
        for cycle in range(1, CYCLES + 1):
            for key in range(cycle * LIVE_ROWS, (cycle + 1) * LIVE_ROWS):
                producer.produce(bench.topic, json.dumps({"id": key}).encode(), b"%d" % key)
                producer.produce(bench.topic, None, b"%d" % (key - LIVE_ROWS))
            if cycle % 250 == 0:
                producer.flush()
                await_cycle(sql, cycle)
            if cycle % (CYCLES // 10) == 0:
                print_sizes(cycle, bench.folder / "data", server_id)
