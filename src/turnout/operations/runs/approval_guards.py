"""An agent that starts a run cannot make the decisions which the plan leaves to a person."""

from turnout.engine.lifecycle.launch import RunRequest
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.journal.state import RunState
from turnout.operations.context import Context
from turnout.workflow.decisions import guarded, is_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of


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
    """Refuse an agent's start at a step that only a person's decision leads to, unless the `source` run got there."""
    if ctx.principal.is_person or (source and any(visit.step_id == step_id for visit in source.visits)):
        return
    if step_id in guarded(graph_of(workflow)):
        raise Refusal(
            ErrorCode.NEEDS_PERSON,
            f'Only a person\'s decision leads to "{step_id}". Use a run that has come to that step, or ask them.',
        )
