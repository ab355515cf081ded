"""The workflow's own SQLite database, for agents' tools, gates and `foreach`."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from turnout.agents.tools import Tool, tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.policy import Policy
from turnout.sandbox.sqlite_client import SqlError, run_sql

TIMEOUT_SECONDS = 120
MAX_TOOL_ROWS = 1000

Value = str | int | float | None


@dataclass(frozen=True)
class WorkflowDatabase:
    """One step's access to db/db.sqlite. Every statement runs in a child process, within the step's policy."""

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
        [changed] = await self._run("mutate", sql=sql, params=list(params))
        return f"Done. {changed} rows changed."

    async def rows(self, sql: str, params: Sequence[Value] = (), *, limit: int) -> list[dict[str, Value]]:
        """Up to `limit` rows of a read-only query. A blob is given as its size, such as "[12 bytes]"."""
        names, *rows = await self._run("query", sql=sql, params=list(params), limit=limit)
        columns = list(_distinct(names))
        return await asyncio.to_thread(lambda: [dict(zip(columns, row, strict=True)) for row in rows])

    async def _run(self, operation: Literal["query", "mutate"], **arguments: object) -> list[Any]:
        try:
            return await run_sql(self.policy, self.path, operation, timeout=TIMEOUT_SECONDS, **arguments)
        except TimeoutError:
            raise Failure(ErrorCode.SQL_ERROR, f"The statement was stopped after {TIMEOUT_SECONDS} seconds.") from None
        except SqlError as error:
            raise Failure(ErrorCode.SQL_ERROR, f"SQLite says: {error}.") from None


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A join often gives two columns one name. The second "id" becomes "id:2"."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}:{seen[name]}"
