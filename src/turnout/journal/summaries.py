"""The rows that reports read in place of folding journals. They are written in the journal's own transaction.

Each function takes what it needs from the run's state at once, and returns a write for the writer's thread to make.
"""

import json
from collections.abc import Callable
from functools import partial

from turnout.journal import budget_questions, children, inbox, outbox
from turnout.journal import events as e
from turnout.journal.answerers import Answerers
from turnout.journal.failures import failure_writes, record_fork
from turnout.journal.ledger import call_write
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.writer import Write


def run_write(state: RunState, epoch: int) -> Callable[[Database, bool], bool]:
    """The write of the run's own row, given whether it is new. It returns False if the run has another owner."""
    step_id, run = state.current.step_id if state.current else None, state.created
    error: tuple[str | None, str | None, str | None, str | None] = (None, None, None, None)
    step_id, failure = children.handled_failure(state) or (step_id, state.error)
    if failure:
        error = step_id, failure.code, _storable(failure.message), json.dumps(failure.details.stored())
    route_step_id, route_id = state.tag or (None, None)
    progress = tables.runs.RunProgress(state.updated_at, state.status, route_step_id, route_id, *error, state.due_at)
    origin = tables.runs.RunOrigin(
        run.workflow_key, run.kind, run.revision, run.group_name, run.schedule_id, state.created_at
    )

    def write(db: Database, new: bool) -> bool:
        if new:
            record_fork(db, state.run_id, run)
            return tables.runs.insert(db, state.run_id, epoch, origin, progress)
        return tables.runs.update(db, state.run_id, epoch, progress)

    return write


def detail_writes(state: RunState, entry: JournalEntry) -> list[Write]:
    """The writes that go with an event which has just been applied to `state`."""
    return [
        *_report_writes(state, entry),
        *failure_writes(state, entry),
        *inbox.writes_for(state, entry.event),
        *children.writes_for(state, entry.event),
        *budget_questions.writes_for(state, entry.event),
        *outbox.writes_for(state, entry),
    ]


def _report_writes(state: RunState, entry: JournalEntry) -> list[Write]:
    match entry.event:
        case e.Replied() as call:
            return [call_write(state, entry, call)]
        case e.CostReported(visit=number, model=model, usd=usd, branches=branches):
            return [
                call_write(state, entry, e.Replied(visit=number, model=model, response={}, usd=usd, branches=branches))
            ]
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
    if not state.traits.reported:
        return []
    key, created_at, run_id = state.created.workflow_key, state.created_at, state.run_id
    return [lambda db: tables.run_routes.insert(db, key, (step_id, route_id), created_at, run_id)]


def _question_write(state: RunState, asked: e.QuestionAsked, at: float) -> Write:
    row = tables.questions.QuestionRow(
        id=asked.id,
        run_id=state.run_id,
        step_id=state.visits[asked.visit].step_id,
        question=_storable(asked.question),
        options=json.dumps(asked.options),
        context=json.dumps(asked.context),
        asked_at=at,
        deadline=asked.deadline,
        approvers=json.dumps(asked.approvers) if asked.approvers else None,
        files=json.dumps(asked.files or []),
        fields=json.dumps(asked.fields or []),
        least_role=Answerers.of(state.created.workflow_key, state.created.kind, asked.key, None).least_role,
    )
    return partial(tables.questions.insert, question=row)


def _close_questions(db: Database, run_id: str, still_open: set[str]) -> None:
    tables.questions.close(db, set(tables.questions.open_ids(db, run_id)) - still_open)


def _score_write(state: RunState, scored: e.Scored, at: float) -> Write:
    route_step_id, route_id = state.tag or (None, None)
    row = tables.scores.ScoreRow(
        run_id=state.run_id,
        step_id=scored.step_id,
        workflow_key=state.created.workflow_key,
        at=at,
        route_step_id=route_step_id,
        route_id=route_id,
        status=scored.status,
        score=scored.score,
        max_score=scored.max_score,
        reasoning=_storable(scored.reasoning or ""),
    )
    return partial(tables.scores.insert, score=row)


def _storable(text: str) -> str:
    """Remove NULs and lone surrogates, which a script can print but a text column cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "")
