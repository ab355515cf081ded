"""Admitting the run that a `workflow` step asks for."""

from collections.abc import Collection
from datetime import date

from turnout.engine.context import StepContext
from turnout.engine.lifecycle import launch
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunCreated
from turnout.journal.lineage import calling_runs
from turnout.store import workflows
from turnout.workflow.decisions import is_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import WorkflowStep


def admit_call(ctx: StepContext[WorkflowStep], files: Collection[str]) -> tuple[Workflow, RunCreated]:
    """The called workflow as it is now, and the first event of its run; or a refusal. This blocks."""
    step, caller = ctx.step, ctx.run.state.created
    called = workflows.load_called(ctx.run.home.db, ctx.run.workflow.folder, step.workflow)
    for name in step.route_selections:
        if name in called.steps and is_decision(called.steps[name]):
            problem = f'"{name}" of {called.id} is a person\'s decision, which no calling workflow can make.'
            raise Refusal(ErrorCode.NEEDS_PERSON, f"{problem} Take it out of route_selections.")
    request = launch.RunRequest(
        route_selections={name: ctx.fill(route) for name, route in step.route_selections.items()},
        variables={name: ctx.fill(value) for name, value in step.variables.items()},
        group_name=caller.group_name if called.variables.group(caller.group_name) else None,
        attended=caller.attended,
        run_date=date.fromisoformat(caller.run_date),
        file_names=files,
        model=caller.model,
        actor=caller.actor,
        restricted=bool(caller.restricted),
    )
    created = launch.admit(ctx.run.home, called, request)
    if created.workflow_key in (*(each.workflow_key for each in calling_runs(caller)), caller.workflow_key):
        problem = f"The workflow {called.id} would call itself, directly or through others."
        raise Refusal(ErrorCode.RECURSIVE_WORKFLOW, f"{problem} Use a loop or a for_each step instead.")
    return called, created
