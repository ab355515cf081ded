"""The new data that a backup stores when ten rows of a large database have changed."""

import random
import sqlite3
import time
from contextlib import closing

from benchmarks import workflows
from benchmarks.harness import sized
from benchmarks.results import Result

MEGABYTES = sized(300, 30)
ROWS = MEGABYTES * 970  # a row and its index entry take a little over 1 KB
SECRET = "a-made-up-token-0123456789"


def execute(flow, sql, values=((),)):
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db, db:
        db.executemany(sql, values) if "?" in sql else db.executescript(sql)


def change_ten_rows(flow, rng):
    """Rows that lie far apart. Each gets a longer value, and another place in the index."""
    changes = [(rng.randrange(2**40), row) for row in rng.sample(range(1, ROWS), 10)]
    execute(flow, "UPDATE items SET rank = ?, body = body || 'changed' WHERE id = ?", changes)


def back_up(api, flow, home):
    """The megabytes of the files that one backup adds, and its seconds."""
    before, start = set(home.glob("backups/*/*/*")), time.perf_counter()
    assert api.call("backup_workflow", workflow=flow).status == "completed"
    seconds = time.perf_counter() - start
    return sum(path.stat().st_size for path in set(home.glob("backups/*/*/*")) - before) / 1e6, seconds


def measure(folder):
    flow, home, rng = workflows.write(folder / "flow", workflows.diamonds(4)), folder / "home", random.Random(1)
    (flow / "db").mkdir(exist_ok=True)
    execute(
        flow,
        f"""CREATE TABLE items (id INTEGER PRIMARY KEY, rank INTEGER, body TEXT);
        WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {ROWS})
        INSERT INTO items SELECT id, abs(random()) >> 23, hex(randomblob(480)) FROM n;
        CREATE INDEX by_rank ON items (rank);""",
    )
    assert (flow / "db/db.sqlite").stat().st_size >= MEGABYTES * 1e6
    with workflows.client(folder) as api:
        api.call("set_secret", name="TOKEN", value=SECRET)
        first, _ = back_up(api, flow, home)
        change_ten_rows(flow, rng)
        added, seconds = back_up(api, flow, home)
        work = f"New backup data when ten rows of a {MEGABYTES} MB database change"
        yield Result(work, added, "MB", {"the first backup": first}, at_most=5)
        yield Result("… the time of that backup", seconds, "s")

        execute(flow, "UPDATE items SET body = ? WHERE id = ?", [(SECRET, row) for row in range(1, ROWS, ROWS // 20)])
        back_up(api, flow, home)
        change_ten_rows(flow, rng)
        yield Result("… if twenty of its rows hold a secret", back_up(api, flow, home)[0], "MB", at_most=5)
