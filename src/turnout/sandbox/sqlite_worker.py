"""The program that runs SQL on a workflow's database. `sqlite_client` starts it and explains why it is a process.

It runs with `python -I -S` to start quickly, so it may import only the standard library. Each request is one line of
JSON on standard input. The reply is any number of {"values": [...]} lines, and then {"error": null or a message}.
"""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

LOCK_TIMEOUT_SECONDS = 100
MAX_RESULT_BYTES = 64 * 2**20
VALUES_PER_LINE = 1000
"""Parsing one huge line would stall every thread of the client."""

Value = str | int | float | None

# Any other pragma could affect later requests: some set limits and folders for the whole process.
_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list", "data_version"}


def query(path: str, sql: str, params: list[Value], limit: int) -> list[object]:
    """Run a read-only statement. Returns its column names, followed by up to `limit` rows."""
    with closing(_connect(path, read_only=True)) as connection:
        cursor = connection.execute(sql, params)
        return [[column[0] for column in cursor.description or ()], *_json_rows(cursor, limit)]


def mutate(path: str, sql: str, params: list[Value]) -> list[object]:
    """Run one statement with parameters, or several without, as one transaction. Returns the count of changed rows."""
    with closing(_connect(path, read_only=False)) as connection:
        connection.executescript("BEGIN IMMEDIATE;" if params else f"BEGIN IMMEDIATE;\n{sql}")
        if params:
            connection.execute(sql, params).fetchall()
        _exit_if_orphaned()
        connection.commit()
        return [connection.total_changes]


def copy(source_uri: str, target: str, timeout: float) -> list[object]:
    """Copy a database page by page."""
    deadline = time.monotonic() + timeout

    def enforce_deadline(status: int, *_: int) -> None:
        if status != sqlite3.SQLITE_DONE and time.monotonic() > deadline:
            raise sqlite3.OperationalError(f"something kept it locked for {timeout:g} seconds")

    with closing(sqlite3.connect(target, isolation_level=None)) as copied:
        copied.executescript("PRAGMA temp_store = MEMORY; PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")
        with closing(sqlite3.connect(f"{source_uri}?mode=rw", uri=True, timeout=min(timeout, 5))) as original:
            original.backup(copied, progress=enforce_deadline)
    return []


def _connect(path: str, *, read_only: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
    connection.executescript(f"PRAGMA temp_store = MEMORY; PRAGMA query_only = {read_only}")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES)
    connection.set_authorizer(_authorize)
    connection.set_progress_handler(_exit_if_orphaned, 10_000)
    return connection


def _authorize(action: int, name: str | None, *_: object) -> int:
    refused = action == sqlite3.SQLITE_PRAGMA and (name or "").lower() not in _PRAGMAS
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


def _exit_if_orphaned() -> None:
    """A statement must not take effect after Turnout was killed. SQLite rolls it back on the next use."""
    if os.getppid() != int(sys.argv[1]):
        os._exit(1)


def _json_rows(cursor: sqlite3.Cursor, limit: int) -> Iterator[list[Value]]:
    size = 0
    for row in islice(cursor, limit):
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if size > MAX_RESULT_BYTES:
            raise sqlite3.DataError(f"the result passes {MAX_RESULT_BYTES >> 20} MB; select less")
        yield [f"[{len(value)} bytes]" if isinstance(value, bytes) else value for value in row]


def _handle(operation: str, arguments: dict[str, object]) -> None:
    handler = {"query": query, "mutate": mutate, "copy": copy}[operation]
    try:
        values, problem = handler(**arguments), None  # type: ignore[operator]
    except (sqlite3.Error, ValueError, OverflowError) as error:
        values, problem = [], str(error)
    # The connection is closed by now, so a client that is slow to read keeps nobody waiting for a lock.
    for start in range(0, len(values), VALUES_PER_LINE):
        print(json.dumps({"values": values[start : start + VALUES_PER_LINE]}))
    print(json.dumps({"error": problem}), flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        _handle(*json.loads(line))
