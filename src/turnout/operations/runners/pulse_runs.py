"""Carrying out Pulse's own runs, whose agents have operations for tools."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from turnout.agents.tools import Tool
from turnout.engine.lifecycle.interpreter import drive
from turnout.engine.run import OwnedRun
from turnout.operations.agent_tools import as_tool
from turnout.operations.authoring.editing import edit_function
from turnout.operations.context import Context
from turnout.operations.registry import checked, find
from turnout.pulse import approvals, report, triage
from turnout.pulse.review import review
from turnout.pulse.roles import Edit
from turnout.scheduling.retention import prune_after
from turnout.signatures import arguments_model
from turnout.workflow.edits.draft import Draft

FIXER_EDITS = (
    "write_step_script",
    "update_regular_step",
    "update_message_sequence_step",
    "update_orchestrator_step",
    "update_routing_step",
    "update_branch_step",
    "update_step_config",
    "update_evaluation_plan",
    "apply_edits",
)


class OperationToolbox:
    def __init__(self, run: OwnedRun) -> None:
        self._run = run
        self._ctx = Context(run.home, "pulse", root=run.workflow.folder, person=False)

    def operations(self, names: Sequence[str], **fixed: object) -> list[Tool]:
        fixed |= {"workflow": str(self._run.workflow.folder), "pass_id": self._run.id}
        return [as_tool(self._ctx, find(name), **fixed) for name in names]

    def edits(self, attempt: Callable[[Edit], str]) -> list[Tool]:
        async def call(name: str, arguments: dict[str, Any]) -> str:
            return attempt((name, arguments))

        schemas = {name: arguments_model(edit_function(name)).model_json_schema() for name in FIXER_EDITS}
        return [Tool(name, find(name).description, schemas[name], partial(call, name), True) for name in FIXER_EDITS]

    def apply(self, draft: Draft, edit: Edit) -> None:
        name, arguments = edit
        function = edit_function(name)
        # Models know these operations with the two arguments that a draft has no use for.
        own = {key: value for key, value in arguments.items() if key not in ("workflow", "reason")}
        function(draft, **checked(function, deepcopy(own)))


async def execute_pulse_run(run: OwnedRun) -> None:
    """Drive a pass, a triage or an approval."""
    kind = run.state.created.kind
    if kind == "approval":
        return await drive(run, approvals.decide)
    await drive(run, partial(review if kind == "pulse" else triage.triage, toolbox=OperationToolbox(run)))
    return await report.finalize(run.home, run.id) if kind == "pulse" else None


async def consider_early_pass(ended: OwnedRun) -> None:
    if asking := triage.triage_for(ended):
        await execute_pulse_run(asking)
        await prune_after(asking)
