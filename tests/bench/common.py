"""What the sections share: their settings, the order events, and timing a process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = 2
PARTITIONS = 4
PIPELINE = Path(__file__).resolve().parents[2] / "docker" / "pipeline.sql"

# The same in both dialects. It touches a number, a fraction and a string of every row.
TOTALS = (
    "SELECT COUNT(*), SUM(order_id), SUM(quantity), SUM(ROUND(price * 100)::BIGINT), "
    "SUM(LENGTH(category)) FROM orders"
)

LOADED = "SELECT NVL(SUM(rows_inserted), 0) FROM penstock.monitor.channels"

Word = str | Path | int


@dataclass(frozen=True)
class Bench:
    binary: Path
    brokers: str
    folder: Path
    rows: int
    runs: int
    chart: Path | None

    @property
    def events(self) -> Path:
        return self.folder / "orders.ndjson"

    @property
    def topic(self) -> str:
        return self.folder.name

    def write_config(self, *extra_lines: str, tables: Mapping[str, str] | None = None) -> Path:
        """`tables` gives the table of each topic to load, in place of the bench's own."""
        tables = tables or {self.topic: "orders"}
        path = self.folder / "penstock.properties"
        lines = [
            f"bootstrap.servers={self.brokers}",
            f"topics={','.join(tables)}",
            f"topic2table.map={','.join(map(':'.join, tables.items()))}",
            "data.dir=data",
            "http.listen=127.0.0.1:0",
            *extra_lines,
        ]
        path.write_text("\n".join(lines) + "\n")
        return path


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str

    def report(self) -> Any:
        return json.loads(self.output)


def script(name: str, *arguments: Word) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name(name)), *map(str, arguments)]


def measure(command: Sequence[Word]) -> Run:
    """Runs a command to its end, and exits with its log if it fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        os.sync()  # or its first fsync would wait for what the last command wrote
        start = time.perf_counter()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{log.read()}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output.read())


def cpu_seconds(process_id: int) -> float:
    fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_bytes(process_id: int) -> int:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024


def publish_orders(bench: Bench) -> list[int]:
    """Writes the events to a file and to a new topic. Returns what TOTALS must give."""
    print(f"\nProducing {bench.rows:,} order events...", end=" ", flush=True)
    run = measure(script("orders.py", bench.rows, bench.events, bench.brokers, bench.topic))
    size = bench.events.stat().st_size / bench.rows - 1
    print(f"{size:.0f} bytes each, in {PARTITIONS} partitions.", flush=True)
    totals: list[int] = run.report()
    return totals


def check_totals(who: str, actual: Sequence[int | str], expected: list[int]) -> None:
    if [int(value) for value in actual] != expected:
        sys.exit(f"{who} loaded the wrong rows: totals are {actual}, and should be {expected}")


def load_with_penstock(bench: Bench, config: Path, expected: list[int], query: str = TOTALS) -> Run:
    run = measure([bench.binary, "run", config, "--until-caught-up"])
    data = bench.folder / "data"
    totals = measure([bench.binary, "sql", "--data", data, "--format", "json", "-c", query])
    check_totals("Penstock", totals.report()["rows"][0], expected)
    return run
