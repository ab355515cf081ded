"""The `ledger` table, with a row for each model call, and `ledger_totals`, which keeps running sums of those rows."""

from collections.abc import Iterable
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into

ALL_ROUTES = ("", "")
"""The `on_step` and `on_route` of the totals that are not filtered by route."""

MEASURES = (
    "calls",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "usd",
    "unpriced_calls",
)


class CallRow(NamedTuple):
    """One model call. `routes` is JSON, and `usd` is None if the model has no known price."""

    run_id: str
    seq: int
    workflow_key: str
    day: str
    route_step_id: str
    route_id: str
    step_id: str
    model: str
    phase: str
    parent_step_id: str | None
    routes: str
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    usd: float | None


_TOTAL_KEY = ("workflow_key", "on_step", "on_route", "day", "route_step_id", "route_id", "step_id", "model", "phase")
_INSERT_CALL = insert_into("ledger", CallRow._fields)
_ADD_TO_TOTAL = f"""
    {insert_into("ledger_totals", _TOTAL_KEY + MEASURES)} ON CONFLICT ({", ".join(_TOTAL_KEY)})
    DO UPDATE SET {", ".join(f"{name} = ledger_totals.{name} + excluded.{name}" for name in MEASURES)}"""
_TOTALS = "SELECT * FROM ledger_totals WHERE workflow_key = ? AND on_step = ? AND on_route = ?"


def add_call(db: Database, call: CallRow, routes: Iterable[tuple[str, str]]) -> None:
    """Store a call, and add it to the workflow's totals and to those of each route that it was made on.

    Each of these has two rows to add to: one for the call's day, and one for its step, model and phase.
    """
    db.execute(_INSERT_CALL, call)
    add_to_totals(db, call, routes)


def add_to_totals(db: Database, call: CallRow, routes: Iterable[tuple[str, str]]) -> None:
    """Count a call in a workflow's totals. A called workflow's call counts in its caller's too."""
    tokens = [call.input_tokens, call.cache_read_tokens, call.cache_write_tokens, call.output_tokens]
    measures = [1, *tokens, call.usd or 0.0, int(call.usd is None)]
    source = [call.route_step_id, call.route_id, call.step_id, call.model, call.phase]
    groups = [["", *source], [call.day, *[""] * len(source)]]
    totals = [[call.workflow_key, *route, *group, *measures] for route in [ALL_ROUTES, *routes] for group in groups]
    db.execute_many(_ADD_TO_TOTAL, totals)


def add_to_descendant_spend(db: Database, run_ids: Iterable[str], usd: float) -> None:
    sql = f"""{insert_into("descendant_spend", ("run_id", "usd"))}
        ON CONFLICT (run_id) DO UPDATE SET usd = descendant_spend.usd + excluded.usd"""
    db.execute_many(sql, [[run_id, usd] for run_id in run_ids])


def calls_of_run(db: Database, run_id: str) -> list[Row]:
    """The calls of a run and of the child runs below it, whose ids go on from its own with "-" or "."."""
    return _select_of_run(db, "*", run_id)


def models_of_run(db: Database, run_id: str) -> list[Row]:
    """Each `step_id` and `model` with which a run or a child run below it made a call."""
    return _select_of_run(db, "DISTINCT step_id, model", run_id)


def _select_of_run(db: Database, columns: str, run_id: str) -> list[Row]:
    sql = f"SELECT {columns} FROM ledger WHERE run_id = ? OR (run_id > ? AND run_id < ?) OR (run_id > ? AND run_id < ?)"
    called = run_id.replace(".", "-")
    return db.rows(sql, [run_id, f"{run_id}.", f"{run_id}/", f"{called}-", f"{called}."])


def spent_in_run(db: Database, run_id: str) -> float:
    """What a run of a whole plan has cost, with its child runs."""
    own = db.rows("SELECT SUM(usd) FROM ledger WHERE run_id = ?", [run_id])[0][0]
    below = db.row("SELECT usd FROM descendant_spend WHERE run_id = ?", [run_id])
    return float(own or 0) + (below["usd"] if below else 0)


def spent_on_day(db: Database, workflow_key: str, day: str) -> float:
    row = db.row(f"{_TOTALS} AND day = ?", [workflow_key, *ALL_ROUTES, day])
    return float(row["usd"]) if row else 0.0


def totals(db: Database, workflow_key: str, route: tuple[str, str] | None = None) -> list[Row]:
    """The totals of a workflow, or of one route. The rows with a `day` and those without each add up to the whole."""
    return db.rows(_TOTALS, [workflow_key, *(route or ALL_ROUTES)])


def daily_totals_since(db: Database, workflow_key: str, day: str) -> list[Row]:
    return db.rows(f"{_TOTALS} AND day >= ?", [workflow_key, *ALL_ROUTES, day])


def spending_by_workflow(db: Database) -> dict[str, tuple[int, float]]:
    """The number of calls and their cost in dollars, by workflow id."""
    sql = """
        SELECT id, SUM(calls), SUM(usd) FROM ledger_totals JOIN workflows ON key = workflow_key
        WHERE on_step = '' AND day <> '' GROUP BY id"""
    return {workflow_id: (calls, usd) for workflow_id, calls, usd in db.rows(sql)}
