"""The rows that reports read in place of folding journals. They are written in the journal's own transaction.

Each function takes what it needs from the run's state at once, and returns a write for the writer's thread to make.
"""

import json
from collections.abc import Callable
from functools import partial

from turnout.journal import events as e
from turnout.journal.ledger import call_write
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store.database import Database
from turnout.store.writer import Write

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


def run_write(state: RunState, epoch: int) -> Callable[[Database, bool], bool]:
    """The write of the run's own row, given whether it is new. It returns False if the run has another owner."""
    step_id, run = state.current.step_id if state.current else None, state.created
    error = (step_id, state.error.code, _storable(state.error.message)) if state.error else (None, None, None)
    values = [state.updated_at, state.status, *(state.tag or (None, None)), *error, state.run_id, epoch]
    fixed = [run.workflow_key, run.kind, run.revision, run.group_name, run.schedule_id, state.created_at]
    return lambda db, new: (db.execute(_INSERT_RUN, values + fixed) if new else db.execute(_UPDATE_RUN, values)) == 1


def detail_writes(state: RunState, entry: JournalEntry) -> list[Write]:
    """The writes that go with an event which has just been applied to `state`."""
    match entry.event:
        case e.Replied() as call:
            return [call_write(state, entry, call)]
        case e.QuestionAsked() as asked:
            return [_question_write(state, asked, entry.at)]
        case e.QuestionClosed() | e.VisitEnded() | e.RunEnded() if state.questions:
            return [partial(_close_questions, run_id=state.run_id, still_open=set(state.open_questions))]
        case e.RouteSelected(visit=number) if state.visits[number].started.type == "routing":
            return _route_writes(state, state.visits[number].step_id, entry.event.route_id)
        case e.Scored() as scored:
            return [_score_write(state, scored, entry.at)]
    return []


def _route_writes(state: RunState, step_id: str, route_id: str) -> list[Write]:
    values = [state.created.workflow_key, step_id, route_id, state.created_at, state.run_id]
    insert = "INSERT INTO run_routes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    return [lambda db: db.execute(insert, values)] if state.created.kind == "run" else []


def _question_write(state: RunState, asked: e.QuestionAsked, at: float) -> Write:
    shown = [_storable(asked.question), json.dumps(asked.options), json.dumps(asked.context)]
    values = [asked.id, state.run_id, state.visits[asked.visit].step_id, *shown, at, asked.deadline]
    return lambda db: db.execute("INSERT INTO questions VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)", values)


def _close_questions(db: Database, run_id: str, still_open: set[str]) -> None:
    rows = db.rows("SELECT id FROM questions WHERE run_id = ? AND open = 1", [run_id])
    closed = [[row["id"]] for row in rows if row["id"] not in still_open]
    db.execute_many("UPDATE questions SET open = 0 WHERE id = ?", closed)


def _score_write(state: RunState, scored: e.Scored, at: float) -> Write:
    outcome = [scored.status, scored.score, scored.max_score, _storable(scored.reasoning or "")]
    values = [state.run_id, scored.step_id, state.created.workflow_key, at, *(state.tag or (None, None)), *outcome]
    return lambda db: db.execute("INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


def _storable(text: str) -> str:
    """A text column takes neither a NUL nor half a surrogate pair, and a script can print both."""
    return text.encode(errors="replace").decode().replace("\0", "")
