"""Whoever starts a run cannot make the decisions which the plan leaves to someone else."""

from dataclasses import replace

from turnout.engine.lifecycle import approvers, launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.journal.state import RunState
from turnout.operations.context import Context
from turnout.operations.principal import Permission
from turnout.workflow.decisions import guarded, is_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of
from turnout.workflow.schedules import Schedule


def from_caller(ctx: Context, request: RunRequest) -> RunRequest:
    """The request with its caller named. Admitting it then refuses what they may not decide in advance."""
    return replace(request, actor=ctx.actor, restricted=_is_restricted(ctx))


def refuse_schedule(ctx: Context, workflow: Workflow, schedule: Schedule) -> None:
    """Refuse to start a schedule's runs for a caller who could not start such a run themselves."""
    if schedule.pulse_review_only:
        if not ctx.principal.may(Permission.EDIT):
            raise Refusal(ErrorCode.FORBIDDEN, "Pulse changes the workflow, so only an admin may start it. Ask one.")
    elif _is_restricted(ctx):
        request = RunRequest(schedule.route_selections, schedule.human_inputs, attended=schedule.wait_for_human)
        scope = launch.Scope(frozenset(schedule.route_selections.items()), None, one_step=False)
        launch.refuse_deciding(approvers.reserved_steps(ctx.home.db, workflow, ctx.actor), workflow, request, scope)


def refuse_answers(ctx: Context, workflow: Workflow, request: RunRequest) -> None:
    """Refuse an agent's answers in advance, whether they are given as answers or as routes."""
    if ctx.principal.is_person:
        return
    chosen = (name for name in request.route_selections if name in workflow.steps and is_decision(workflow.steps[name]))
    if answered := [*request.human_inputs, *chosen]:
        raise Refusal(
            ErrorCode.NEEDS_PERSON,
            f"Only a person may answer {quoted(answered)}, even in advance. Leave it out of human_inputs and "
            "route_selections, and the run will wait for them.",
        )


def refuse_skipping(ctx: Context, workflow: Workflow, step_id: str, source: RunState | None) -> None:
    """Refuse a start behind a step whose approvers the caller is not among.

    An agent cannot start at any step that only a person's decision leads to, unless the `source` run got there.
    """
    visited = {visit.step_id for visit in source.visits} if source else set()
    if _is_restricted(ctx):
        reserved = approvers.reserved_steps(ctx.home.db, workflow, ctx.actor)
        approvers.refuse_start(reserved, graph_of(workflow), step_id, visited)
    if ctx.principal.is_person or step_id in visited:
        return
    if step_id in guarded(graph_of(workflow)):
        raise Refusal(
            ErrorCode.NEEDS_PERSON,
            f'Step "{step_id}" comes after a person\'s decision. Use a run that has already reached it, or ask your '
            "user.",
        )


def _is_restricted(ctx: Context) -> bool:
    return not ctx.principal.may(Permission.ADMINISTER)
