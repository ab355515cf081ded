"""A workflow's rows in Turnout's database, on their way into a backup and back out.

A table belongs to a workflow if it has a `workflow_key` or a `run_id` column, so a new table needs no mention here.
"""

import json
import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

from turnout.engine.data.contents import masked_bytes
from turnout.engine.data.database_copy import identifier
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.database import MIGRATIONS, Database, Row
from turnout.store.masking import Mask
from turnout.store.sqlite import Sqlite

SETTLED = frozenset({"events", "questions", "run_routes", "scores", "stages", "ledger"})
"""Their rows change only along with their run's, so an old run's are not read again. Most others are read in full."""

RUNS_PER_BATCH = 64
ROWS_PER_BATCH = 1024

Tables = dict[str, list[Row]]
Batch = tuple[str, Callable[[], Tables]]
"""A stamp that changes whenever the rows do, and a way to read them."""

_OF_WORKFLOW = "workflow_key = ?"
_TICK_SPANS = """
    SELECT MIN(due_at) AS earliest, MAX(due_at) AS latest, COUNT(*) AS size, COUNT(NULLIF(outcome, 'skipped'))
    FROM ticks WHERE workflow_key = ? GROUP BY due_at / 100 ORDER BY earliest"""
_OF_ITS_RUNS = "run_id IN (SELECT id FROM runs WHERE workflow_key = ?)"


def owned_tables(db: Database) -> dict[str, str]:
    """Each table that holds workflows' rows, with the condition that picks one workflow's."""
    return {
        table: _OF_WORKFLOW if "workflow_key" in columns else _OF_ITS_RUNS
        for table, columns in sorted(db.tables().items())
        if "workflow_key" in columns or "run_id" in columns
    }


def batches(db: Database, key: str) -> Iterator[Batch]:
    tables = owned_tables(db)
    settled = sorted(SETTLED & tables.keys())
    changing = "updated_at, finalized_at, reviewed_at, pruned"
    query = f"SELECT id, {changing} FROM runs WHERE {_OF_WORKFLOW} ORDER BY kind, created_at"
    for runs in _cut(db.rows(query, [key]), RUNS_PER_BATCH, lambda row: row["id"]):
        yield _stamp("runs", runs), partial(_of_runs, db, settled, [run["id"] for run in runs])
    yield from _tick_batches(db, key)
    for table in sorted(tables.keys() - SETTLED - {"runs", "ticks"}):
        rows = db.rows(f'SELECT * FROM "{table}" WHERE {tables[table]}', [key])
        for batch in _cut(rows, ROWS_PER_BATCH, lambda row: str(row[:3])):
            yield _stamp(table, batch), partial(dict, [(table, batch)])


def _tick_batches(db: Database, key: str) -> Iterator[Batch]:
    """Ticks can far outnumber runs. One changes only by ceasing to be skipped, so counts tell what is new."""

    def read(first: int, last: int) -> Tables:
        within = f"{_OF_WORKFLOW} AND due_at BETWEEN ? AND ? ORDER BY due_at, schedule_id"
        return {"ticks": db.rows(f"SELECT * FROM ticks WHERE {within}", [key, first, last])}

    spans, start, size = db.rows(_TICK_SPANS, [key]), 0, 0
    for end, span in enumerate(spans, 1):
        size += span["size"]
        if size >= ROWS_PER_BATCH or end == len(spans):
            yield _stamp("ticks", spans[start:end]), partial(read, spans[start]["earliest"], span["latest"])
            start, size = end, 0


def _cut(rows: list[Row], size: int, mark: Callable[[Row], str]) -> Iterator[list[Row]]:
    """Where a batch ends depends on the row there, not on its position, so a new or deleted row changes one batch."""
    start = 0
    for end, row in enumerate(rows, 1):
        if crc32(mark(row).encode()) % size == 0 or end - start == 8 * size or end == len(rows):
            yield rows[start:end]
            start = end


def _stamp(table: str, rows: list[Row]) -> str:
    return f"{table}-{sha256(repr(list(map(tuple, rows))).encode()).hexdigest()[:20]}"


def _of_runs(db: Database, settled: list[str], ids: list[str]) -> Tables:
    marks = ", ".join("?" * len(ids))
    columns = {"runs": "id"} | dict.fromkeys(settled, "run_id")
    return {table: db.rows(f"SELECT * FROM {table} WHERE {by} IN ({marks})", ids) for table, by in columns.items()}


def encoded(tables: Tables, mask: Mask) -> bytes:
    """Masked again, since a value may have become a secret after it was recorded."""
    plain = {
        table: [{name: _cell(name, row[name], mask) for name in dict(row)} for row in rows]
        for table, rows in tables.items()
    }
    return json.dumps(plain, separators=(",", ":")).encode()


def _cell(column: str, value: Any, mask: Mask) -> Any:
    if isinstance(value, bytes):
        return {"base64": b64encode(masked_bytes(mask, value)).decode()}
    structural = column in ("id", "revision", "kind", "status") or column.endswith(("_id", "_key"))
    if structural or not isinstance(value, str) or mask(value) == value:
        return value
    try:  # JSON has to stay JSON, even where a secret is a run of digits
        return json.dumps(mask(json.loads(value))) if value.startswith(("{", "[")) else mask(value)
    except ValueError:
        return mask(value)


def upgraded(path: Path, migrations: list[str], batches: Iterable[bytes]) -> Sqlite:
    """A database of a backup's rows: loaded into the schema that they were saved from, and then migrated as usual."""
    known = {file.stem: file for file in MIGRATIONS.glob("*.sql")}
    if not known.keys() >= set(migrations):
        raise Refusal(ErrorCode.NEWER_BACKUP, "This backup was made by a newer release. Upgrade Turnout.")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; CREATE TABLE migrations (name TEXT PRIMARY KEY);")
        for name in sorted(migrations):
            connection.executescript(known[name].read_text("utf-8"))
            connection.execute("INSERT INTO migrations VALUES (?)", [name])
        for table, rows in (each for batch in batches for each in json.loads(batch).items() if each[1]):
            values = ([b64decode(v["base64"]) if isinstance(v, dict) else v for v in row.values()] for row in rows)
            connection.executemany(_insert(table, list(rows[0])), values)
        connection.commit()
    return Sqlite(path)


def copy(source: Sqlite, target: Database) -> None:
    for table in owned_tables(source):
        after = 0
        page = f'SELECT rowid, * FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT {ROWS_PER_BATCH}'
        while rows := source.rows(page, [after]):
            target.execute_many(_insert(table, rows[0].keys()[1:]), (row[1:] for row in rows))
            after = rows[-1][0]


def _insert(table: str, columns: list[str]) -> str:
    names = ", ".join(map(identifier, columns))
    return f"INSERT INTO {identifier(table)} ({names}) VALUES ({', '.join('?' * len(columns))})"
