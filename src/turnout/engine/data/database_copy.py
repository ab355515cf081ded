"""A consistent copy of a workflow's own database, which a step may be writing to or may have tampered with."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from turnout.engine.data.contents import LeftOut, masked_bytes, refuse_link
from turnout.sandbox.policy import Policy
from turnout.sandbox.sqlite_client import SqlError, SqliteWorker
from turnout.store.masking import Mask

TIMEOUT_SECONDS = 60
MASKING_SECONDS = 600


def copy_database(source: Path, target: Path, mask: Mask | None = None, timeout: float = TIMEOUT_SECONDS) -> bool:
    """Copy a live database page by page, or raise LeftOut. This blocks, so call it from a thread.

    With `mask`, the copy's cells are masked; returns whether any changed.
    """
    refuse_link(source)
    if not source.is_file():
        raise LeftOut("it is not a regular file")
    # SQLite opens files by name, so only the sandbox can rule out a link that appears after the check above.
    policy = Policy(write=(source.parent, target.parent), network=False)
    try:
        with closing(SqliteWorker(policy)) as worker:
            worker.request("copy", source_uri=source.as_uri(), target=str(target), timeout=timeout)
        if not mask:
            return False
        # Nobody else uses the copy, so its locks do not matter and it can be opened in this process.
        with closing(sqlite3.connect(target, isolation_level=None)) as copied:
            copied.executescript("PRAGMA temp_store = MEMORY; PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")
            return _mask_cells(copied, mask)
    except (SqlError, sqlite3.Error) as error:
        raise LeftOut(f"SQLite says: {error}") from None


def _mask_cells(db: sqlite3.Connection, mask: Mask) -> bool:
    """Cell by cell, because a long value is split across pages, where no search of the file would find it."""
    deadline = time.monotonic() + MASKING_SECONDS
    db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    db.create_function("masked", 1, lambda value: masked_bytes(mask, value))
    triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
        "WHERE t.type = 'table' AND t.rootpage > 0"
    ).fetchall()
    for name, _ in triggers:
        db.execute(f"DROP TRIGGER {identifier(name)}")
    for table, column in (map(identifier, pair) for pair in columns):
        raw = f"CAST({column} AS BLOB)"
        hidden = f"CASE typeof({column}) WHEN 'blob' THEN masked({raw}) ELSE CAST(masked({raw}) AS TEXT) END"
        holds_one = f"CASE WHEN typeof({column}) IN ('text', 'blob') AND length({raw}) THEN masked({raw}) <> {raw} END"
        db.execute(f"UPDATE {table} SET {column} = {hidden} WHERE {holds_one}")
    changed = db.total_changes > 0
    for _, sql in triggers:
        db.execute(sql)
    db.execute("VACUUM")  # or free pages would keep what was deleted
    return changed


def identifier(name: str) -> str:
    """Quote a table's or column's name for use in SQL."""
    return '"' + name.replace('"', '""') + '"'
