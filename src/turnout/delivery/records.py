"""Exporting a workflow's rows from Turnout's database into a backup, and importing them again.

A table with a `workflow_key` or a `run_id` column is backed up automatically, with all of its columns. Any other table
must be listed in `NOT_EXPORTED` with the reason, and a test fails until it is.
"""

import json
import sqlite3
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from turnout.engine.data.contents import masked_bytes
from turnout.engine.data.database_copy import identifier
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import notifications
from turnout.store.database import MIGRATIONS, Database, Row
from turnout.store.masking import Mask
from turnout.store.sqlite import Sqlite
from turnout.store.tables import events, failures, questions, runs, stages, ticks
from turnout.store.tables.sql import insert_into, placeholders

NOT_EXPORTED = {
    "workflows": "The index of a backup has the workflow's key and id.",
    "revisions": "A backup has an entry for each revision that a run uses.",
    "blobs": "They are the files of those revisions.",
    "migrations": "The index of a backup lists them.",
    "secrets": "They belong to the home, and never leave it.",
    "users": "They belong to the home, and a restore must not let anyone in.",
    "sessions": "They are valid only in this home.",
    "outbox": "A restored workflow sends no message about what happened before.",
    "slack_messages": "Only the home that posted a message closes it.",
    "used_buttons": "Their tokens are valid only in this home.",
    "home": "It pairs this database with its home folder.",
    "idempotency_keys": "They only keep a request that is sent twice to this home from being done twice.",
    "passed_variables": "They describe this home's environment.",
}
"""The tables whose rows do not go into a backup, each with the reason."""

RUN_DETAILS = frozenset({"events", "questions", "run_routes", "scores", "stages", "ledger", "http_exchanges"})
"""Tables whose rows change only when their run's row does, so that those of an unchanged run need not be read."""

RUNS_PER_BATCH = 64
ROWS_PER_BATCH = 1024
INTERRUPTED = "The backup was taken while this run was going on, so it may have got further. Check, and then resume it."

T = TypeVar("T")
Tables = dict[str, list[Row]]
RowBatch = tuple[str, Callable[[], Tables]]
"""A stamp that changes whenever the rows do, and a function that reads them."""

_OF_WORKFLOW = "workflow_key = ?"
_OF_ITS_RUNS = "run_id IN (SELECT id FROM runs WHERE workflow_key = ?)"


def exported_tables(db: Database) -> dict[str, str]:
    """Each table that is backed up, with the SQL condition that selects one workflow's rows."""
    return {
        table: _OF_WORKFLOW if "workflow_key" in columns else _OF_ITS_RUNS
        for table, columns in sorted(db.tables().items())
        if table not in NOT_EXPORTED and ("workflow_key" in columns or "run_id" in columns)
    }


def applied_migrations(db: Database) -> list[str]:
    return [row["name"] for row in db.rows("SELECT name FROM migrations ORDER BY name")]


def batches(db: Database, key: str) -> Iterator[RowBatch]:
    """All of a workflow's rows, in batches that mostly stay the same from one backup to the next."""
    conditions = exported_tables(db)
    details = sorted(RUN_DETAILS & conditions.keys())
    # A batch at a time, since a thread keeps the memory of its largest allocation, and history only grows.
    for run_ids in _split(runs.ids_of_workflow(db, key), RUNS_PER_BATCH, str):
        batch = runs.with_ids(db, run_ids)
        yield _stamp("runs", batch), partial(_with_details, db, details, batch)
    yield from _tick_batches(db, key)
    for table in sorted(conditions.keys() - RUN_DETAILS - {"runs", "ticks"}):
        rows = db.rows(f"SELECT * FROM {identifier(table)} WHERE {conditions[table]}", [key])
        for batch in _split(rows, ROWS_PER_BATCH, lambda row: str(row[:3])):
            yield _stamp(table, batch), partial(dict, [(table, batch)])


def _tick_batches(db: Database, key: str) -> Iterator[RowBatch]:
    """Ticks can far outnumber runs, so they are stamped by counts: the only change to one is from skipped to not."""

    def read(first: int, last: int) -> Tables:
        return {"ticks": ticks.between(db, key, first, last)}

    spans, start, size = ticks.counts_by_period(db, key), 0, 0
    for end, span in enumerate(spans, 1):
        size += span["size"]
        if size >= ROWS_PER_BATCH or end == len(spans):
            yield _stamp("ticks", spans[start:end]), partial(read, spans[start]["earliest"], span["latest"])
            start, size = end, 0


def _split(rows: list[T], mean_size: int, key: Callable[[T], str]) -> Iterator[list[T]]:
    """Content-defined chunking: a row's hash decides whether a batch ends there, so a new row changes one batch."""
    start = 0
    for end, row in enumerate(rows, 1):
        if crc32(key(row).encode()) % mean_size == 0 or end - start == 8 * mean_size or end == len(rows):
            yield rows[start:end]
            start = end


def _stamp(table: str, rows: list[Row]) -> str:
    return f"{table}-{sha256(repr(list(map(tuple, rows))).encode()).hexdigest()[:20]}"


def _with_details(db: Database, details: list[str], batch: list[Row]) -> Tables:
    ids = [run["id"] for run in batch]
    condition = f"run_id IN ({placeholders(ids)})"
    return {"runs": batch} | {table: db.rows(f"SELECT * FROM {table} WHERE {condition}", ids) for table in details}


def encode(tables: Tables, mask: Mask) -> bytes:
    """Rows as JSON. They need masking again, since a value may have become a secret after it was recorded."""
    plain = {
        table: [{name: _encode_cell(name, row[name], mask) for name in dict(row)} for row in rows]
        for table, rows in tables.items()
    }
    return json.dumps(plain, separators=(",", ":")).encode()


def _encode_cell(column: str, value: Any, mask: Mask) -> Any:
    if isinstance(value, bytes):
        return {"base64": b64encode(masked_bytes(mask, value)).decode()}
    structural = column in ("id", "revision", "kind", "status") or column.endswith(("_id", "_key"))
    if structural or not isinstance(value, str) or mask(value) == value:
        return value
    try:  # JSON has to stay JSON, even where a secret is a run of digits
        return json.dumps(mask(json.loads(value))) if value.startswith(("{", "[")) else mask(value)
    except ValueError:
        return mask(value)


def load_and_migrate(path: Path, migrations: list[str], batches: Iterable[bytes]) -> Sqlite:
    """Load a backup's rows into a new database with the schema that they were saved from, and migrate it as usual."""
    known = {file.stem: file for file in MIGRATIONS.glob("*.sql")}
    if not known.keys() >= set(migrations):
        raise Refusal(ErrorCode.NEWER_BACKUP, "This backup was made by a newer release. Upgrade Turnout.")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; CREATE TABLE migrations (name TEXT PRIMARY KEY);")
        for name in sorted(migrations):
            connection.executescript(known[name].read_text("utf-8"))
            connection.execute("INSERT INTO migrations (name) VALUES (?)", [name])
        for table, rows in (each for batch in batches for each in json.loads(batch).items() if each[1]):
            values = ([b64decode(v["base64"]) if isinstance(v, dict) else v for v in row.values()] for row in rows)
            connection.executemany(_insert(table, list(rows[0])), values)
        connection.commit()
    return Sqlite(path)


def end_work_in_progress(loaded: Sqlite) -> None:
    """Fail the runs that were going at the time of the backup, and drop unsent messages.

    That work has probably been finished since, so it must not be repeated unless a person asks.
    """
    now, ending = time.time(), json.dumps({"status": "failed", "code": ErrorCode.RESTORED, "message": INTERRUPTED})
    for run in runs.active(loaded):
        run_id = run["id"]
        if run["kind"] == "run":
            failures.add(loaded, run_id, run["workflow_key"], None, run["group_name"], now)
        seq = (events.last_seq(loaded, run_id, run["epoch"]) or 0) + 1
        events.append(loaded, [events.EventRow(run_id, seq, now, "RunEnded", ending)])
        questions.close(loaded, questions.open_ids(loaded, run_id))
        runs.mark_failed(loaded, run_id, now, ErrorCode.RESTORED, INTERRUPTED)
    runs.mark_all_finalized(loaded)
    notifications.drop_pending(loaded)
    stages.delete_unfinished(loaded)


def rename_revision(loaded: Sqlite, old: str, new: str) -> None:
    if new != old:
        runs.replace_revision(loaded, old, new)


def copy_rows(source: Sqlite, target: Database) -> None:
    """Copy every row of the backed-up tables, a page at a time."""
    for table in exported_tables(source):
        after = 0
        page = f"SELECT rowid, * FROM {identifier(table)} WHERE rowid > ? ORDER BY rowid LIMIT {ROWS_PER_BATCH}"
        while rows := source.rows(page, [after]):
            target.execute_many(_insert(table, rows[0].keys()[1:]), (row[1:] for row in rows))
            after = rows[-1][0]


def _insert(table: str, columns: list[str]) -> str:
    return insert_into(identifier(table), map(identifier, columns))
