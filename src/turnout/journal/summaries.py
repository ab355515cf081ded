"""The rows that reports read in place of folding journals. They are written in the journal's own transaction."""

import json

from turnout.journal import events as e
from turnout.journal.ledger import write_call
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store.database import Database

_INSERT_RUN = """
    INSERT INTO runs (
        updated_at, status, route_step_id, route_id, error_step_id, error_code, error_message, id, epoch,
        workflow_key, kind, revision, group_name, schedule_id, created_at
    ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
_UPDATE_RUN = """
    UPDATE runs SET
        updated_at = ?, status = ?, route_step_id = ?, route_id = ?,
        error_step_id = ?, error_code = ?, error_message = ?
    WHERE id = ? AND epoch = ?"""


def write_run(db: Database, state: RunState, epoch: int, *, new: bool) -> bool:
    """False if the run belongs to someone else by now."""
    step_id = state.current.step_id if state.current else None
    error = (step_id, state.error.code, _storable(state.error.message)) if state.error else (None, None, None)
    values = [state.updated_at, state.status, *(state.tag or (None, None)), *error, state.run_id, epoch]
    if new:
        run = state.created
        values += [run.workflow_key, run.kind, run.revision, run.group_name, run.schedule_id, state.created_at]
    return db.execute(_INSERT_RUN if new else _UPDATE_RUN, values) == 1


def write_details(db: Database, state: RunState, entries: list[JournalEntry]) -> None:
    for entry in entries:
        match entry.event:
            case e.Replied() as call:
                write_call(db, state, entry, call)
            case e.QuestionAsked() as asked:
                _write_question(db, state, asked, entry.at)
            case e.RouteSelected(visit=number) if state.visits[number].started.type == "routing":
                _write_route(db, state, state.visits[number].step_id, entry.event.route_id)
            case e.Scored() as scored:
                _write_score(db, state, scored, entry.at)
    if state.questions:
        _close_questions(db, state)


def _write_route(db: Database, state: RunState, step_id: str, route_id: str) -> None:
    if state.created.kind == "run":
        values = [state.created.workflow_key, step_id, route_id, state.created_at, state.run_id]
        db.execute("INSERT INTO run_routes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", values)


def _write_question(db: Database, state: RunState, asked: e.QuestionAsked, at: float) -> None:
    shown = [_storable(asked.question), json.dumps(asked.options), json.dumps(asked.context)]
    db.execute(
        "INSERT INTO questions VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)",
        [asked.id, state.run_id, state.visits[asked.visit].step_id, *shown, at, asked.deadline],
    )


def _close_questions(db: Database, state: RunState) -> None:
    rows = db.rows("SELECT id FROM questions WHERE run_id = ? AND open = 1", [state.run_id])
    closed = [[row["id"]] for row in rows if row["id"] not in state.open_questions]
    db.execute_many("UPDATE questions SET open = 0 WHERE id = ?", closed)


def _write_score(db: Database, state: RunState, scored: e.Scored, at: float) -> None:
    outcome = [scored.status, scored.score, scored.max_score, _storable(scored.reasoning or "")]
    db.execute(
        "INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [state.run_id, scored.step_id, state.created.workflow_key, at, *(state.tag or (None, None)), *outcome],
    )


def _storable(text: str) -> str:
    """A text column takes neither a NUL nor half a surrogate pair, and a script can print both."""
    return text.encode(errors="replace").decode().replace("\0", "")
