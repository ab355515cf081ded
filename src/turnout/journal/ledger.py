"""Turning each model call in the journal into a row of the ledger."""

import json
import time

from turnout.journal.events import Replied
from turnout.journal.lineage import CallingRun, calling_runs, plan_run_id
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.writer import Write


def call_write(state: RunState, entry: JournalEntry, call: Replied) -> Write:
    """The write that bills one model call."""
    visit, workflow_key, day = state.visits[call.visit], state.created.workflow_key, day_of(entry.at)
    parent = None if visit.started.parent is None else state.visits[visit.started.parent].step_id
    routes = dict([visit.tag] if visit.tag else []) | (call.branches or {})
    route_step_id, route_id = visit.tag or ("", "")
    row = tables.ledger.CallRow(
        run_id=state.run_id,
        seq=entry.seq,
        workflow_key=workflow_key,
        day=day,
        route_step_id=route_step_id,
        route_id=route_id,
        step_id=visit.step_id,
        model=call.model,
        phase=visit.started.phase,
        parent_step_id=parent,
        routes=json.dumps(routes),
        input_tokens=call.input_tokens,
        cache_read_tokens=call.cache_read_tokens,
        cache_write_tokens=call.cache_write_tokens,
        output_tokens=call.output_tokens,
        usd=call.usd,
    )
    callers = calling_runs(state.created)
    above = {plan_run_id(state.run_id), *(caller.run_id for caller in callers)} - {state.run_id}

    def write(db: Database) -> None:
        tables.ledger.add_call(db, row, routes.items())
        if above and row.usd:
            tables.ledger.add_to_descendant_spend(db, sorted(above), row.usd)
        for caller in callers:
            _bill_caller(db, row, caller)

    return write


def _bill_caller(db: Database, call: tables.ledger.CallRow, caller: CallingRun) -> None:
    """The calling workflow sees the cost under its `workflow` step, on the route that it had taken."""
    route_step_id, route_id = caller.tag or ("", "")
    routes = ({route_step_id: route_id} if caller.tag else {}) | caller.branches
    theirs = call._replace(
        workflow_key=caller.workflow_key, route_step_id=route_step_id, route_id=route_id, step_id=caller.step_id
    )
    tables.ledger.add_to_totals(db, theirs, routes.items())


def day_of(at: float) -> str:
    """The UTC day of a timestamp, as YYYY-MM-DD."""
    return time.strftime("%Y-%m-%d", time.gmtime(at))
