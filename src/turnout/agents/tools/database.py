"""The workflow's own SQLite database, for agents' tools, gates and `foreach`."""

import asyncio
import json
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from turnout.agents.tools import Tool, tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.confine import confined
from turnout.sandbox.policy import Policy

MAX_SECONDS = 120
MAX_TOOL_ROWS = 1000
MAX_RESULT_BYTES = 64 * 2**20

T = TypeVar("T")
Value = str | int | float | None

# Any other pragma could reach beyond this connection: some set limits and folders for the whole process.
_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list", "data_version"}


@dataclass(frozen=True)
class WorkflowDatabase:
    path: Path
    policy: Policy

    def tools(self) -> list[Tool]:
        return [tool(self.query_workflow_db, repeatable=True), tool(self.mutate_workflow_db)]

    async def query_workflow_db(self, sql: str, params: Sequence[Value] = ()) -> str:
        """Run one read-only query on the workflow's SQLite database. `params` fill its "?" marks."""
        rows = await self.rows(sql, params, limit=MAX_TOOL_ROWS + 1)
        more = f"\n[Only the first {MAX_TOOL_ROWS} rows. Use LIMIT and OFFSET.]" if len(rows) > MAX_TOOL_ROWS else ""
        return json.dumps(rows[:MAX_TOOL_ROWS], ensure_ascii=False) + more

    async def mutate_workflow_db(self, sql: str, params: Sequence[Value] = ()) -> str:
        """Change the workflow's SQLite database, all or nothing: one statement with `params`, or several without."""

        def change(connection: sqlite3.Connection) -> int:
            connection.executescript("BEGIN IMMEDIATE;" if params else f"BEGIN IMMEDIATE;\n{sql}")
            if params:
                connection.execute(sql, params).fetchall()
            connection.commit()
            return connection.total_changes

        return f"Done. {await self._use(change, read_only=False)} rows changed."

    async def rows(self, sql: str, params: Sequence[Value] = (), *, limit: int) -> list[dict[str, Value]]:
        def fetch(connection: sqlite3.Connection) -> list[dict[str, Value]]:
            cursor = connection.execute(sql, params)
            columns = list(_distinct(column[0] for column in cursor.description or ()))
            rows, size = [], 0
            for row in islice(cursor, limit):
                size += sum(len(value) for value in row if isinstance(value, str | bytes))
                if size > MAX_RESULT_BYTES:
                    raise sqlite3.DataError(f"the result passes {MAX_RESULT_BYTES >> 20} MB; select less")
                rows.append({name: _as_json(value) for name, value in zip(columns, row, strict=True)})
            return rows

        return await self._use(fetch, read_only=True)

    async def _use(self, work: Callable[[sqlite3.Connection], T], *, read_only: bool) -> T:
        path = self.policy.resolve(self.path, write=True)
        abandoned = threading.Event()

        def connected() -> T:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
                connection.executescript(f"PRAGMA temp_store = MEMORY; PRAGMA query_only = {read_only}")
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RESULT_BYTES)
                connection.set_authorizer(_authorize)
                connection.set_progress_handler(abandoned.is_set, 10_000)
                return work(connection)

        task = asyncio.ensure_future(confined(self.policy, connected))
        try:
            return await asyncio.wait_for(asyncio.shield(task), MAX_SECONDS)
        except TimeoutError:
            raise Failure(ErrorCode.SQL_ERROR, f"The statement was stopped after {MAX_SECONDS} seconds.") from None
        except (sqlite3.Error, ValueError, OverflowError) as error:
            raise Failure(ErrorCode.SQL_ERROR, f"SQLite says: {error}.") from None
        finally:
            # A statement must not outlive the step that was cancelled.
            abandoned.set()
            with suppress(Exception):
                await task


def _authorize(action: int, name: str | None, *_: Any) -> int:
    refused = action == sqlite3.SQLITE_PRAGMA and (name or "").lower() not in _PRAGMAS
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A join often gives two columns one name. The second "id" becomes "id:2"."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}:{seen[name]}"


def _as_json(value: Value | bytes) -> Value:
    return f"[{len(value)} bytes]" if isinstance(value, bytes) else value
