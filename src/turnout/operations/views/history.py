"""What has run, and what is waiting."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AwareDatetime, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.reports import runs
from turnout.reports.logs import RunLog, run_log
from turnout.reports.route_runs import latest_choosing
from turnout.reports.runs import Question, RunSummary

RouteFilter = Annotated[dict[str, str] | None, Field(description='One route, as {"<switch id>": "<route id>"}.')]


@dataclass
class RunList:
    runs: list[RunSummary]


@dataclass
class QuestionList:
    questions: list[Question]


@operation("read")
def list_runs(
    ctx: Context,
    workflow: WorkflowName | None = None,
    *,
    route: RouteFilter = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100,
    before: Annotated[AwareDatetime | None, Field(description="The created_at of the last run of a page.")] = None,
) -> RunList:
    """Runs, newest first, of one workflow or of all. With a route, those of one workflow's runs that took it."""
    if pair := one_route(route):
        if workflow is None:
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, "A route belongs to a workflow. Name the workflow too.")
        rows = latest_choosing(ctx.home.db, ctx.workflow_key(workflow), ctx.workflow(workflow), pair, limit, before)
        return RunList(runs.summaries(ctx.home, [row["id"] for row in rows]))
    return RunList(runs.recent(ctx.home, ctx.workflow_keys(workflow), limit, before))


@operation("read")
def get_logs(ctx: Context, run_id: str, *, route: RouteFilter = None) -> RunLog:
    """A run with each visit's turns, tool calls, gates and output."""
    return run_log(ctx.home, ctx.run(run_id), one_route(route))


@operation("read")
def list_questions(ctx: Context, workflow: WorkflowName | None = None) -> QuestionList:
    """Everything that waits for a person, oldest first."""
    return QuestionList(runs.open_questions(ctx.home, ctx.workflow_keys(workflow)))


def one_route(route: dict[str, str] | None) -> tuple[str, str] | None:
    if route and len(route) > 1:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Filter by one route at a time.")
    return next(iter((route or {}).items()), None)
