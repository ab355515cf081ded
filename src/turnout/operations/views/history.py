"""Operations that list runs, logs and open questions."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.answerers import Answerers
from turnout.journal.inbox import read_state
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.reports import runs
from turnout.reports.logs import RunLog, compacted, run_log
from turnout.reports.questions import QuestionDetail, question_detail
from turnout.reports.route_runs import latest_with_choice
from turnout.reports.run_details import RunDetails, run_details
from turnout.reports.runs import Question, RunSummary
from turnout.store import tables
from turnout.store.tables.runs.searching import RunFilter

RouteFilter = Annotated[dict[str, str] | None, Field(description='One route, as {"<switch id>": "<route id>"}.')]
StatusFilter = Annotated[
    Literal["queued", "running", "waiting", "completed", "failed", "cancelled", "unresolved"] | None,
    Field(description='"running" includes interrupted runs. "unresolved" is a failure that needs attention.'),
]
SearchText = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


@dataclass
class RunList:
    runs: list[RunSummary]


@dataclass
class QuestionList:
    questions: list[Question]
    total: int
    """How many are open, including those beyond the limit."""
    answerable: int
    """How many of that total the caller may answer."""


@operation("read")
def list_runs(
    ctx: Context,
    workflow: WorkflowName | None = None,
    *,
    route: RouteFilter = None,
    status: StatusFilter = None,
    group_name: SearchText | None = None,
    text: Annotated[SearchText | None, Field(description="Part of its id, error, group, schedule or route.")] = None,
    since: Annotated[AwareDatetime | None, Field(description="Only runs created at or after this.")] = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100,
    before: Annotated[AwareDatetime | None, Field(description="The created_at of the last run of a page.")] = None,
) -> RunList:
    """Runs, newest first, of one workflow or of all. A route can only be given with a workflow."""
    where = RunFilter(
        statuses=[status] if status and status != "unresolved" else [],
        unresolved=status == "unresolved",
        group_name=group_name,
        text=text,
        since=since.timestamp() if since else None,
        before=runs.timestamp_before(before),
    )
    if not (choice := one_route(route)):
        return RunList(runs.recent(ctx.home, ctx.workflow_keys(workflow), limit, where))
    if workflow is None:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "A route belongs to a workflow. Name the workflow too.")
    rows = latest_with_choice(ctx.home.db, ctx.workflow_key(workflow), ctx.workflow(workflow), choice, where, limit)
    return RunList(runs.summaries(ctx.home, [row["id"] for row in rows]))


@operation("read", for_agents=False)
def get_run_details(ctx: Context, run_id: str) -> RunDetails:
    """A run's summary, the variables that it started with, its source and its forks. It works for a pruned run too."""
    return run_details(ctx.home, ctx.run(run_id))


@operation("read")
def get_logs(
    ctx: Context,
    run_id: str,
    *,
    route: RouteFilter = None,
    compact: Annotated[bool, Field(description="Give each error's text once, and leave out system prompts.")] = False,
) -> RunLog:
    """A run with each visit's turns, tool calls, gates and output."""
    log = run_log(ctx.home, ctx.run(run_id), one_route(route))
    return compacted(log) if compact else log


@operation("read")
def list_questions(
    ctx: Context,
    workflow: WorkflowName | None = None,
    *,
    limit: Annotated[int | None, Field(ge=0, le=1_000_000, description="By default, all of them.")] = None,
) -> QuestionList:
    """Everything that waits for a person, oldest first."""
    keys, total, answerable = ctx.workflow_keys(workflow), 0, 0
    for row in tables.questions.open_counts(ctx.home.db):
        if row["workflow_key"] in keys:
            answerers = Answerers(row["workflow_key"], row["least_role"], json.loads(row["approvers"] or "null"))
            total += row["size"]
            answerable += row["size"] if ctx.principal.may_answer(answerers) else 0
    return QuestionList(runs.open_questions(ctx.home, keys, total if limit is None else limit), total, answerable)


@operation("read")
def get_question(ctx: Context, question_id: str) -> QuestionDetail:
    """One question, open or closed: what it is about, its files and fields, and who answered it and how."""
    run = ctx.run_of_question(question_id)
    return question_detail(run, read_state(ctx.home.db, run["id"]), question_id)


def one_route(route: dict[str, str] | None) -> tuple[str, str] | None:
    """The switch and route of a `route` argument, or None if it is empty."""
    if route and len(route) > 1:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Filter by one route at a time.")
    return next(iter((route or {}).items()), None)
