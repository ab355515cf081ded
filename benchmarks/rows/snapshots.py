"""What the snapshots for replay cost a run, in disk space and time, when the workflow has a large database."""

import sqlite3
from contextlib import closing
from statistics import median

from benchmarks import workflows
from benchmarks.harness import sized, timed
from benchmarks.results import Result

RUNS = sized(30, 5)
ROWS = 15_000
CHANGE_TEN_ROWS = """import os, sqlite3
with sqlite3.connect(os.environ["DB_PATH"]) as db:
    db.execute("UPDATE t SET v = hex(randomblob(500)) WHERE rowid % 1500 = 0")
"""


def cost_of_a_run(folder, rows, code):
    """Kilobytes of disk blocks and median milliseconds, for each run after the first."""
    flow = workflows.scripts(folder / "flow", 1, code)
    (flow / "db").mkdir()
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db, db:
        db.execute("CREATE TABLE t (v)")
        db.executemany("INSERT INTO t VALUES (hex(randomblob(500)))", [()] * rows)
    with workflows.client(folder) as api:
        workflows.completed(api.run(flow))
        before = disk_bytes(folder)
        seconds = [timed(lambda: workflows.completed(api.run(flow)))[0] for _ in range(RUNS)]
        assert len(list(folder.glob("home/snapshots/*/refs/2*.after"))) == RUNS + 1, "a snapshot was not taken"
        return (disk_bytes(folder) - before) / RUNS / 1000, median(seconds) * 1000


def disk_bytes(folder):
    with workflows.records(folder) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


def measure(folder):
    kilobytes, milliseconds = cost_of_a_run(folder / "unchanged", ROWS, "pass")
    _, with_empty = cost_of_a_run(folder / "empty", 0, "pass")
    changed_kilobytes, changed_milliseconds = cost_of_a_run(folder / "changed", ROWS, CHANGE_TEN_ROWS)
    yield Result("Disk for each run that leaves a 15 MB database unchanged", kilobytes, "KB", at_most=100)
    yield Result("… time for that run", milliseconds, "ms", {"empty database": with_empty}, against="empty database")
    yield Result("… disk if it changes ten scattered rows", changed_kilobytes, "KB")
    yield Result("… time for that run", changed_milliseconds, "ms")
