"""The handlers of Pulse's own runs, whose agents have operations for tools."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from turnout.agents.tools import Tool
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import OwnedRun
from turnout.journal.writer import acquire
from turnout.operations.agent_tools import as_tool
from turnout.operations.authoring.editing import edit_function
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import checked, find
from turnout.pulse import approvals, report, triage
from turnout.pulse.review import review
from turnout.pulse.roles import Edit
from turnout.runners.base import Runner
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
    def __init__(self, run: OwnedRun, runner: Runner) -> None:
        self._run = run
        self._ctx = Context(run.home, Principal.agent("pulse", may_operate=False), runner, run.workflow.folder)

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


async def execute_pass(run: OwnedRun, runner: Runner) -> None:
    await drive(run, partial(review, toolbox=OperationToolbox(run, runner)))
    await report.finalize(run.home, run.id)


async def execute_triage(run: OwnedRun, runner: Runner) -> None:
    await drive(run, partial(triage.triage, toolbox=OperationToolbox(run, runner)))


async def execute_approval(run: OwnedRun, runner: Runner) -> None:
    await drive(run, approvals.decide)


HANDLERS = {"pulse": execute_pass, "triage": execute_triage, "approval": execute_approval}


async def consider_early_pass(ended: OwnedRun, runner: Runner) -> None:
    """Ask whether a scheduled run that has just ended is reason to bring the next pass forward."""
    if asking := await acquire(partial(triage.triage_for, ended), lambda run: run.journal.release()):
        await runner.execute(asking, runner)
