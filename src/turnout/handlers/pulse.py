"""The handlers of Pulse's own runs, whose agents have operations for tools."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Annotated, Any

from pydantic import Field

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
from turnout.pulse.roles import EditCall
from turnout.runners.base import Runner
from turnout.signatures import arguments_model
from turnout.workflow.edits.draft import Draft

_JSON_CHECKS = """A list of checks such as {"path": "$.rows", "min_length": 1}. Besides its JSONPath, each may have \
value_type, min_length, max_length, min_value, max_value and pattern."""


def set_step_prompt(draft: Draft, step_id: str, description: str) -> None:
    """Replace the description of an agent step, which is its prompt."""
    draft.step(step_id, evaluation=True)["description"] = description


def tighten_gate(
    draft: Draft,
    step_id: str,
    file_name: str,
    json_checks: Annotated[list[dict[str, Any]], Field(min_length=1, description=_JSON_CHECKS)],
) -> None:
    """Add checks on one of a step's JSON outputs to its gate. The checks that it has stay."""
    step = draft.step(step_id)
    gate = step["validation_schema"] = step.get("validation_schema") or {}
    gate.setdefault("files", []).append({"file_name": file_name, "json_checks": json_checks})


def _fixer_edits() -> dict[str, Callable[..., None]]:
    """Small tools for the three usual changes. Any other goes through apply_edits, whose schema is as small."""
    operations = {name: edit_function(name) for name in ("write_step_script", "apply_edits")}
    return operations | {function.__name__: function for function in (set_step_prompt, tighten_gate)}


class OperationToolbox:
    def __init__(self, run: OwnedRun, runner: Runner) -> None:
        self._run = run
        self._ctx = Context(run.home, Principal.agent("pulse", may_operate=False), runner, run.workflow.folder)

    def operations(self, names: Sequence[str], **fixed: object) -> list[Tool]:
        fixed |= {"workflow": str(self._run.workflow.folder), "pass_id": self._run.id}
        return [as_tool(self._ctx, find(name), **fixed) for name in names]

    def edits(self, attempt: Callable[[EditCall], str]) -> list[Tool]:
        async def call(name: str, arguments: dict[str, Any]) -> str:
            return attempt((name, arguments))

        def as_edit_tool(name: str, function: Callable[..., None]) -> Tool:
            schema = arguments_model(function).model_json_schema()
            return Tool(name, inspect.getdoc(function) or "", schema, partial(call, name), repeatable=True)

        return [as_edit_tool(name, function) for name, function in _fixer_edits().items()]

    def apply(self, draft: Draft, edit: EditCall) -> None:
        name, arguments = edit
        function = _fixer_edits()[name]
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
