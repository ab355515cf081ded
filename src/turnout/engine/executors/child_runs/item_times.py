"""Checks the times that a batch's items give to its waits, while the items can still be corrected."""

from collections.abc import Sequence
from typing import Any

from turnout.engine.context import StepContext
from turnout.engine.executors.waits import deadline
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.workflow.graph import graph_of
from turnout.workflow.steps import ForEachStep, HumanInputStep, WaitStep
from turnout.workflow.variables import item_fields


def check_times(ctx: StepContext[ForEachStep], items: Sequence[Any]) -> None:
    """Fail at the first time that cannot be read, unless the plan provides for items that fail."""
    steps = ctx.step.steps
    waits = [step for step in steps if isinstance(step, WaitStep) and not step.on_failure_step_id]
    if ctx.step.allowed_failures or not waits:
        return
    asked_later = {step.variable_name for step in steps if isinstance(step, HumanInputStep)}
    variables = {name: value for name, value in ctx.run.state.variables.items() if name not in asked_later}
    graph = graph_of(ctx.run.workflow)
    has_choice = any(len(graph.edges(step.id)) > 1 for step in steps)
    for position, item in enumerate(items, 1):
        fields = item_fields(item)
        if has_choice:  # which may lead an item with no time round the wait, so an empty field counts as not known yet
            fields = {name: text for name, text in fields.items() if text.strip() or name == "."}
        for wait in waits:
            try:
                deadline(wait, variables | fields, ctx.run.timezone)
            except Failure as failure:
                if failure.code == ErrorCode.BAD_TIME:
                    raise Failure(failure.code, f'Item {position}, step "{wait.id}": {failure.message}') from None
