"""The ledger: one row for each model call, and running totals so that no report has to add them all up."""

import json
import time

from turnout.journal.events import Replied
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store.database import Database
from turnout.store.writer import Write

NO_FILTER = ("", "")
MEASURES = (
    "calls",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "usd",
    "unpriced_calls",
)

_MARKS = ", ".join("?" * 16)
_ADD_CALL = f"INSERT INTO ledger VALUES ({_MARKS})"
_ADD_TO_TOTAL = f"""
    INSERT INTO ledger_totals VALUES ({_MARKS})
    ON CONFLICT (workflow_key, on_step, on_route, day, route_step_id, route_id, step_id, model, phase)
    DO UPDATE SET {", ".join(f"{name} = ledger_totals.{name} + excluded.{name}" for name in MEASURES)}"""


def call_write(state: RunState, entry: JournalEntry, call: Replied) -> Write:
    """The write that bills one model call."""
    visit, workflow_key, day = state.visits[call.visit], state.created.workflow_key, day_of(entry.at)
    parent = None if visit.started.parent is None else state.visits[visit.started.parent].step_id
    routes = dict([visit.tag] if visit.tag else []) | (call.branches or {})
    whose = [*(visit.tag or ("", "")), visit.step_id, call.model, visit.started.phase]
    tokens = [call.input_tokens, call.cache_read_tokens, call.cache_write_tokens, call.output_tokens]
    row = [state.run_id, entry.seq, workflow_key, day, *whose, parent, json.dumps(routes), *tokens, call.usd]
    measures = [1, *tokens, call.usd or 0.0, int(call.usd is None)]
    grains = [["", *whose], [day, *[""] * len(whose)]]
    filters = [NO_FILTER, *routes.items()]
    totals = [[workflow_key, *on, *grain, *measures] for on in filters for grain in grains]
    return lambda db: (db.execute(_ADD_CALL, row), db.execute_many(_ADD_TO_TOTAL, totals))


def day_of(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def spent_in_run(db: Database, run_id: str) -> float:
    return float(db.rows("SELECT SUM(usd) AS usd FROM ledger WHERE run_id = ?", [run_id])[0]["usd"] or 0)


def spent_on_day(db: Database, workflow_key: str, day: str) -> float:
    query = "SELECT usd FROM ledger_totals WHERE workflow_key = ? AND on_step = ? AND on_route = ? AND day = ?"
    row = db.row(query, [workflow_key, *NO_FILTER, day])
    return float(row["usd"]) if row else 0.0
