"""Runs, visits and questions, as every front end shows them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from posixpath import normpath
from urllib.parse import quote

from turnout.engine.run import run_folder
from turnout.errors import FailureDetails
from turnout.journal import state as folded
from turnout.journal.answerers import Answerers
from turnout.journal.events import FileKind, KeptFile, RunKind, ScoreStatus, SelectionSource, Status, VisitStatus
from turnout.journal.reader import live_status
from turnout.journal.state import Error, RunState
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.tables.runs.searching import RunFilter
from turnout.store.users import Role
from turnout.workflow.form import FieldType, FieldValue

LISTED_CHILD_QUESTIONS = 20
"""How many of its children's questions a run shows in a list of runs. A batch may have thousands."""


@dataclass
class ChildCounts:
    """How many child runs a visit has, in all and by status. Skipped items have none, and count only in `total`."""

    total: int
    statuses: dict[str, int]


@dataclass
class Visit:
    """One execution of one step within a run."""

    number: int
    step_id: str
    type: str
    status: VisitStatus
    route_step_id: str | None
    route_id: str | None
    selected_route_id: str | None
    selection_source: SelectionSource | None
    parent_step_id: str | None
    task_id: str | None
    reused: bool
    """Its result was kept from the run that this one was forked from."""
    started_at: datetime
    ended_at: datetime | None
    error: Error | None
    attempt: int
    children: ChildCounts | None
    """For a for_each, parallel or workflow step."""


@dataclass
class HandledFailure:
    """A failure that the run went on from."""

    step_id: str
    handled_by: str
    """It is "retry", "failure-path", or "allowed" for an item of a batch."""
    code: str
    message: str
    item_key: str | None = None


@dataclass
class QuestionFile:
    """A question's copy of one of its step's dependencies."""

    name: str
    kind: FileKind
    size: int | None
    whole: bool
    """Whether the question's `context` has all of its text."""
    editable: bool
    url: str | None
    """Its address on the server. The files in a folder are below that."""


@dataclass
class QuestionField:
    """A typed value to give with the answer."""

    name: str
    label: str
    type: FieldType
    choices: list[str]
    required: bool
    default: FieldValue | None
    optional_for: list[str] = field(default_factory=list)
    """The options with which it may be left empty, although it is required."""

    def is_required_for(self, option: str | None) -> bool:
        """`option` is None if the person has yet to choose. The field then counts only if every option needs it."""
        return self.required and not (option in self.optional_for if option else self.optional_for)


@dataclass
class Question:
    """A question for a person."""

    id: str
    run_id: str
    run_kind: RunKind
    """The kind of run that asks. It is "approval" if Pulse asks about a fix."""
    workflow: str
    step_id: str
    question: str
    options: list[str]
    context: dict[str, str]
    """The files to decide on, such as a draft, by name."""
    asked_at: datetime
    deadline: datetime | None
    group_name: str | None
    route_step_id: str | None
    route_id: str | None
    item_key: str | None
    approvers: list[str] | None
    """The users who may answer, besides admins. None if the step names none."""
    files: list[QuestionFile]
    fields: list[QuestionField]
    workflow_key: str
    least_role: Role
    """The lowest role that may answer. Turnout's own questions need an operator or an admin."""
    may_answer: bool | None = field(default=None, kw_only=True)
    """Whether the caller may answer it. Null for a caller who has no account."""


@dataclass
class Score:
    """The result of one evaluation step for one run."""

    step_id: str
    status: ScoreStatus
    score: float | None
    max_score: float | None
    reasoning: str | None


@dataclass
class RunSummary:
    """A run without its visits, as lists show it."""

    run_id: str
    workflow: str
    status: Status
    folder: str
    error: Error | None
    error_gist: str | None
    """The error's message in one line, for a list."""
    group_name: str | None
    schedule_id: str | None
    route_step_id: str | None
    route_id: str | None
    created_at: datetime
    updated_at: datetime
    questions: list[Question]
    evaluation: list[Score]
    pruned: bool
    """Retention has removed its folder and journal."""
    needs_attention: bool
    """It failed, and has not been resumed, forked or dismissed, nor followed by a success of its schedule and group."""
    wakes_at: datetime | None
    """When a waiting run goes on by itself."""
    parent_run_id: str | None
    item_key: str | None
    """For a child run: its item's key, its branch's id, or the called workflow's."""


@dataclass
class Run(RunSummary):
    """A run with its visits."""

    steps: list[Visit]
    handled_failures: list[HandledFailure]
    revised: bool
    """Whether it failed, and was resumed on a newer definition than it began with."""
    started_by: str | None
    """The name of whoever started it. Null if a schedule or a webhook did."""
    cancelled_by: str | None


def describe(state: RunState, workflow_id: str, workflow_folder: Path | str, status: Status | None = None) -> Run:
    """Report a run from its state. `status` overrides the status that its journal gives."""
    status = status or state.status
    route_step_id, route_id = state.tag or (None, None)
    return Run(
        run_id=state.run_id,
        workflow=workflow_id,
        status=status,
        folder=str(run_folder(workflow_folder, state.run_id)),
        error=state.error,
        error_gist=state.error.summary if state.error else None,
        group_name=state.created.group_name,
        schedule_id=state.created.schedule_id,
        route_step_id=route_step_id,
        route_id=route_id,
        created_at=utc_datetime(state.created_at),
        updated_at=utc_datetime(state.updated_at),
        questions=[describe_question(question, state, workflow_id) for question in state.open_questions.values()],
        evaluation=[Score(s.step_id, s.status, s.score, s.max_score, s.reasoning) for s in state.scores.values()],
        wakes_at=utc_datetime(state.wakes_at) if status == "waiting" and state.wakes_at else None,
        parent_run_id=state.created.parent_run_id,
        item_key=state.created.item_key,
        handled_failures=list(handled_failures(state)),
        started_by=state.created.actor,
        cancelled_by=state.cancelled_by,
        revised=state.revision != state.created.revision,
        pruned=False,
        needs_attention=status == "failed" and state.traits.reported,
        steps=[describe_visit(state, visit, status) for visit in state.visits if visit.started.phase != "evaluation"],
    )


def describe_stored(home: Home, row: Row, state: RunState, child_questions: int | None = None) -> Run:
    """Report a run that the caller does not own. If its owner has died, it is reported as interrupted."""
    # Its row is queued as soon as there is news for it, and its journal only once it has an owner.
    status = "queued" if row["status"] == "queued" and state.status in ("waiting", "failed") else state.status
    run = describe(state, row["workflow"], row["folder"], live_status(home, row["id"], status))
    if state.awaits_children:
        run.questions += map(_question, tables.questions.open_of_descendants(home.db, run.run_id, child_questions))
    run.needs_attention = run.needs_attention and bool(tables.failures.among(home.db, [run.run_id]))
    return run


def handled_failures(state: RunState) -> Iterator[HandledFailure]:
    for visit in state.visits:
        if visit.handled_by and visit.error:
            yield HandledFailure(visit.step_id, visit.handled_by, visit.error.code, visit.error.summary)
        for child in visit.batch.failures if visit.batch and not visit.retry else ():
            if child.handled or visit.status == "completed":
                handled_by = "failure-path" if child.handled else "allowed"
                yield HandledFailure(visit.step_id, handled_by, child.code, child.message, child.key)


def error_of(run: Row) -> Error | None:
    """The error in a run's row, which is there even after the run has been pruned."""
    details = FailureDetails.from_stored(json.loads(run["error_details"] or "null"))
    return Error(run["error_code"], run["error_message"] or "", details) if run["error_code"] else None


def describe_visit(state: RunState, visit: folded.VisitState, run_status: Status) -> Visit:
    """Report a visit. One that has not ended takes the status of its run."""
    started, selected = visit.started, visit.selected
    route_step_id, route_id = visit.tag or (None, None)
    return Visit(
        number=started.visit,
        step_id=started.step_id,
        type=started.type,
        status=run_status if visit.status == "running" else visit.status,
        route_step_id=route_step_id,
        route_id=route_id,
        selected_route_id=selected.route_id if selected else None,
        selection_source=selected.source if selected else None,
        parent_step_id=None if started.parent is None else state.visits[started.parent].step_id,
        task_id=started.task_id,
        reused=bool(started.reused),
        started_at=utc_datetime(visit.started_at),
        ended_at=utc_datetime(visit.ended_at) if visit.ended_at else None,
        error=visit.error,
        attempt=started.attempt,
        children=ChildCounts(visit.batch.count, visit.batch.statuses) if visit.batch else None,
    )


def recent(home: Home, workflow_keys: list[str], limit: int, where: RunFilter | None = None) -> list[RunSummary]:
    """The newest runs of these workflows, newest first. A query for each workflow reads only the end of its index."""
    rows = [row for key in workflow_keys for row in tables.runs.search(home.db, key, where or RunFilter(), limit)]
    return summaries(home, [row["id"] for row in sorted(rows, key=lambda row: -row["created_at"])[:limit]])


def summaries(home: Home, run_ids: list[str]) -> list[RunSummary]:
    """Report these runs from their summary rows, newest first, without reading their journals."""
    questions, scores = defaultdict(list), defaultdict(list)
    for row in tables.questions.open_of_runs(home.db, run_ids):
        questions[row["run_id"]].append(_question(row))
    for row in tables.scores.of_runs(home.db, run_ids):
        score = Score(row["step_id"], row["status"], row["score"], row["max_score"], row["reasoning"] or None)
        scores[row["run_id"]].append(score)
    rows, unresolved = tables.runs.by_ids(home.db, run_ids), tables.failures.among(home.db, run_ids)
    for run_id in (row["id"] for row in rows if row["status"] in ("queued", "running", "waiting")):
        questions[run_id] += map(_question, tables.questions.open_under_root(home.db, run_id, LISTED_CHILD_QUESTIONS))
    return [_summary(home, row, questions[row["id"]], scores[row["id"]], row["id"] in unresolved) for row in rows]


def open_questions(home: Home, workflow_keys: list[str], limit: int) -> list[Question]:
    """The oldest open questions of these workflows."""
    return list(map(_question, tables.questions.open_of_workflows(home.db, workflow_keys, limit)))


def timestamp_before(time: datetime | None) -> float | None:
    """A bound that excludes a run which was reported at this time, although reports round to microseconds."""
    return time.timestamp() - 1e-6 if time else None


def utc_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _summary(home: Home, row: Row, questions: list[Question], scores: list[Score], unresolved: bool) -> RunSummary:
    return RunSummary(
        run_id=row["id"],
        workflow=row["workflow"],
        status=live_status(home, row["id"], row["status"]),
        folder=str(run_folder(row["folder"], row["id"])),
        error=(error := error_of(row)),
        error_gist=error.summary if error else None,
        group_name=row["group_name"],
        schedule_id=row["schedule_id"],
        route_step_id=row["route_step_id"],
        route_id=row["route_id"],
        created_at=utc_datetime(row["created_at"]),
        updated_at=utc_datetime(row["updated_at"]),
        questions=questions,
        evaluation=scores,
        pruned=bool(row["pruned"]),
        needs_attention=unresolved,
        wakes_at=utc_datetime(row["wakes_at"]) if row["status"] == "waiting" and row["wakes_at"] else None,
        parent_run_id=row["parent_run_id"],
        item_key=row["item_key"],
    )


def _question(row: Row) -> Question:
    return Question(
        id=row["id"],
        run_id=row["run_id"],
        run_kind=row["kind"],
        workflow=row["workflow"],
        step_id=row["step_id"],
        question=row["question"],
        options=json.loads(row["options"]),
        context=json.loads(row["context"]),
        asked_at=utc_datetime(row["asked_at"]),
        deadline=utc_datetime(row["deadline"]) if row["deadline"] else None,
        group_name=row["group_name"],
        route_step_id=row["route_step_id"],
        route_id=row["route_id"],
        item_key=row["item_key"],
        approvers=json.loads(row["approvers"] or "null"),
        files=[_question_file(row["id"], file) for file in json.loads(row["files"])],
        fields=[QuestionField(**each) for each in json.loads(row["fields"])],
        workflow_key=row["workflow_key"],
        least_role=row["least_role"],
    )


def describe_question(question: folded.QuestionState, state: RunState, workflow_id: str) -> Question:
    asked = question.asked
    route_step_id, route_id = state.visits[asked.visit].tag or (None, None)
    return Question(
        id=asked.id,
        run_id=state.run_id,
        run_kind=state.created.kind,
        workflow=workflow_id,
        step_id=question.step_id,
        question=asked.question,
        options=asked.options,
        context=asked.context,
        asked_at=utc_datetime(question.asked_at),
        deadline=utc_datetime(asked.deadline) if asked.deadline else None,
        group_name=state.created.group_name,
        route_step_id=route_step_id,
        route_id=route_id,
        item_key=state.created.item_key,
        approvers=asked.approvers,
        files=[_question_file(asked.id, file) for file in asked.files or ()],
        fields=[QuestionField(**each) for each in asked.fields or ()],
        workflow_key=state.created.workflow_key,
        least_role=Answerers.of_question(state, asked.id).least_role,
    )


def _question_file(question_id: str, file: KeptFile) -> QuestionFile:
    url = None if file["kind"] == "missing" else f"/api/questions/{question_id}/files/{quote(normpath(file['name']))}"
    return QuestionFile(file["name"], file["kind"], file["size"], file["whole"], file["editable"], url)
