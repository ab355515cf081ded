"""A consistent copy of a workflow's own database, which a step may be writing to or may have tampered with."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
        with open_copy(target) as copied:
            changed = mask_cells(copied, mask)
            copied.execute("VACUUM")  # or free pages would keep what was deleted
            return changed
    except (SqlError, sqlite3.Error) as error:
        raise LeftOut(f"SQLite says: {error}") from None


@contextmanager
def open_copy(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a private copy in this process, which is safe because nobody else locks it.

    A step wrote the database, so its schema is not trusted and the time that queries take is bounded.
    """
    deadline = time.monotonic() + MASKING_SECONDS
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        for setting in ("trusted_schema = OFF", "synchronous = OFF", "secure_delete = ON", "temp_store = MEMORY"):
            db.execute(f"PRAGMA {setting}")
        yield db


def mask_cells(db: sqlite3.Connection, mask: Mask) -> bool:
    """Mask every cell of a private copy, without firing its triggers. Returns whether any cell changed."""
    db.create_function("masked", 1, lambda value: masked_bytes(mask, value))
    triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:
        db.execute(f"DROP TRIGGER {identifier(name)}")
    for table, column, has_secret in _secret_conditions(db, mask):
        masked = f"masked(CAST({column} AS BLOB))"
        value = f"CASE typeof({column}) WHEN 'blob' THEN {masked} ELSE CAST({masked} AS TEXT) END"
        db.execute(f"UPDATE {table} SET {column} = {value} WHERE {has_secret}")
    changed = db.total_changes > 0
    for _, sql in triggers:
        db.execute(sql)
    return changed


def any_cell_has_secret(db: sqlite3.Connection, mask: Mask) -> bool:
    """Search cell by cell, because a long value is split across pages, where a search of the file can miss it."""
    queries = (
        f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1" for table, _, condition in _secret_conditions(db, mask)
    )
    return any(db.execute(query).fetchone() for query in queries)


def _secret_conditions(db: sqlite3.Connection, mask: Mask) -> Iterator[tuple[str, str, str]]:
    """Each column of each stored table, as the two quoted names and an SQL condition that the cell has a secret."""
    forms = mask.forms()
    db.create_function("has_secret", 1, lambda value: any(map(value.__contains__, forms)))
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
        "WHERE t.type = 'table' AND t.rootpage > 0"
    ).fetchall()
    for table, column in (map(identifier, pair) for pair in columns):
        raw = f"CAST({column} AS BLOB)"
        yield (
            table,
            column,
            f"CASE WHEN typeof({column}) IN ('text', 'blob') AND length({raw}) THEN has_secret({raw}) END",
        )


def identifier(name: str) -> str:
    """Quote a table's or column's name for use in SQL."""
    return '"' + name.replace('"', '""') + '"'
