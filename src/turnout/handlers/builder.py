"""The builder's tools: the operations, held to its workflow, and behind a question wherever the act is a person's."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from turnout.agents.tools import Tool, ToolResult
from turnout.builder import chat
from turnout.builder.consent import allows_runs, remarks, require_consent
from turnout.builder.files import BuilderFiles
from turnout.builder.tool_list import shortlisted
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunLaunched
from turnout.operations.agent_tools import as_tool
from turnout.operations.context import Context
from turnout.operations.principal import Permission, Principal
from turnout.operations.registry import Operation, all_operations, find
from turnout.operations.views.history import list_questions
from turnout.runners.base import Runner
from turnout.runners.inline import InlineRunner
from turnout.store import users
from turnout.store.users import User
from turnout.workflow.edits.saving import NeedsPerson
from turnout.workflow.edits.widening import Widening
from turnout.workflow.snapshot import PLAN

DECISIONS = ("answer_question", "approve_fix", "dismiss_finding", "revert_fix")
"""The rest of a person's acts would put a secret in the chat, or reach outside the workflow."""
_OF_NO_USE = ("record_pulse_", "record_plan_drift_review", "list_workflows")
_STARTING_RUNS = {
    "run_full_workflow": "run the workflow",
    "run_groups": "run the workflow once for each group",
    "execute_step": "try a step, with real effects",
    "dry_run_step": "try a script that can use paths or environment variables from outside the workflow",
    "fork_run": "fork a run",
    "resume_run": "resume a run",
}
"""The operations that start a run, each with the words in which the user is asked about it."""
_FIRST_READS = ("get_plan", "get_workflow", "check_workflow")
_NOTHING_YET = "The workflow is empty. Your first edit creates it, or create_workflow starts it from a template."


async def execute_chat(run: OwnedRun, runner: Runner) -> None:
    """Have the builder answer the chat's latest message."""

    async def reply(run: OwnedRun) -> None:
        await chat.reply(run, _Toolbox(run, runner, await asyncio.to_thread(_current_user, run)).tools())

    await drive(run, reply)


def _current_user(run: OwnedRun) -> User | None:
    """The account of whoever wrote the latest message. One that has since been removed may do and see nothing."""
    if (name := run.state.visits[-1].started.user) is None:
        return None
    return users.by_name(run.home.db, name) or User(name, "viewer", frozenset())


def is_offered(operation: Operation) -> bool:
    if operation.effect == "decide":
        return operation.name in DECISIONS
    return operation.for_agents and not operation.name.startswith(_OF_NO_USE)


class _Toolbox:
    def __init__(self, run: OwnedRun, runner: Runner, user: User | None) -> None:
        self._run = run
        self._folder = str(run.workflow.folder)
        principals = (
            Principal.agent("builder", may_operate=False),
            Principal.agent("builder"),
            Principal.admin("builder"),
        )
        agent, self._operator, self._with_consent = (each.working_for(user) if user else each for each in principals)
        self._ctx = Context(run.home, agent, runner, run.workflow.folder)

    def tools(self) -> list[Tool]:
        files = BuilderFiles(self._run, anywhere=self._with_consent.may(Permission.MANAGE_HOME))
        return shortlisted([*map(self._guarded, filter(is_offered, all_operations().values())), *files.tools()])

    def _guarded(self, operation: Operation) -> Tool:
        tool = self._tool(self._ctx, operation)
        guard = self._edit if operation.effect == "edit" else self._act

        async def read(arguments: dict[str, Any]) -> str | ToolResult:
            return _NOTHING_YET if operation.name in _FIRST_READS and self._is_new() else await tool.call(arguments)

        async def call(arguments: dict[str, Any]) -> str:
            return f"{await guard(operation, arguments)}{remarks(self._run)}"

        return replace(tool, call=read if operation.effect == "read" else call)

    def _is_new(self) -> bool:
        return not (self._run.workflow.folder / PLAN).exists()

    def _tool(self, ctx: Context, operation: Operation) -> Tool:
        return as_tool(ctx, operation, workflow=self._folder)

    async def _edit(self, operation: Operation, arguments: dict[str, Any]) -> str | ToolResult:
        if self._is_new() and operation.name != "create_workflow":
            await self._tool(self._ctx, find("create_workflow")).call({"reason": "The builder's first edit needs it."})
        allowed: set[Widening] = set()
        tool = self._tool(replace(self._ctx, approve=allowed.issuperset), operation)
        while True:
            try:
                return await tool.call(arguments)
            except NeedsPerson as refusal:
                question = f"Allow this edit? With it, {'; '.join(map(str, refusal.widenings))}."
                require_consent(self._run, question, {operation.name: arguments})
                allowed.update(refusal.widenings)

    async def _act(self, operation: Operation, arguments: dict[str, Any]) -> str | ToolResult:
        question, shown = await asyncio.to_thread(self._question, operation, arguments)
        starts_run = operation.name in _STARTING_RUNS
        if (starts_run and allows_runs(self._run)) or await asyncio.to_thread(self._is_harmless, operation, arguments):
            try:
                return await self._call_as(self._operator, operation, arguments)
            except Refusal as refusal:
                # A run that makes or skips a person's decision is asked about by itself.
                if refusal.code != ErrorCode.NEEDS_PERSON:
                    raise
        require_consent(self._run, question, shown, starts_run=starts_run)
        return await self._call_as(self._with_consent, operation, arguments)

    def _is_harmless(self, operation: Operation, arguments: dict[str, Any]) -> bool:
        """Whether it is a dry run that can neither change anything nor show the model anything beyond the workflow."""
        if operation.name != "dry_run_step":
            return False
        workflow = self._ctx.workflow(self._folder)
        if not (tried := workflow.steps.get(arguments["step_id"])):
            return True  # The operation refuses it.
        for step in (tried, *workflow.plan.delegates(tried)):
            config = workflow.config(step.id)
            paths = (*config.additional_read_paths, *config.additional_write_paths)
            if config.pass_env or any(path.startswith(("/", "~", "{{")) or ".." in path for path in paths):
                return False
            if workflow.is_agent(step) and (config.servers or config.web_search):
                return False
        return True

    async def _call_as(self, principal: Principal, operation: Operation, arguments: dict[str, Any]) -> str | ToolResult:
        runner = InlineRunner(self._run.home, self._execute)
        tool = self._tool(replace(self._ctx, runner=runner, principal=principal), operation)
        task = asyncio.ensure_future(tool.call(arguments))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            # A run that the chat began is cancelled with the chat, or interrupted with it.
            if not (self._run.cancelling and runner.cancel_all()):
                task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            raise

    async def _execute(self, run: OwnedRun, runner: Runner) -> None:
        """Execute a run for the chat, and record it there at once so that the user can follow it."""
        if run.state.traits.executes_plan:
            self._run.journal.record(RunLaunched(visit=self._run.state.visits[-1].number, run_id=run.id))
            with run.journal.released_on_error():
                await self._run.journal.commit()
        await self._ctx.runner.execute(run, runner)

    def _question(self, operation: Operation, arguments: dict[str, Any]) -> tuple[str, dict[str, object]]:
        """Nobody is asked about a call that is malformed."""
        own = {name: value for name, value in arguments.items() if name != "workflow"}
        given = operation.checked(own | {"workflow": self._folder} if _takes_workflow(operation) else arguments)
        shown: dict[str, object] = {"arguments": own} if own else {}
        if action := _STARTING_RUNS.get(operation.name):
            return f"Allow the builder to {action}?", shown
        if operation.name != "answer_question":
            purpose = " ".join(operation.description.split()).partition(". ")[0].removesuffix(".")
            return f"Allow the builder to {operation.name.replace('_', ' ')}? {purpose}.", shown
        for asked in list_questions(self._ctx).questions:
            if asked.id == given["question_id"]:
                return f'Answer "{given["value"]}" to this? {asked.question}', {**asked.context, **shown}
        raise Refusal(ErrorCode.NO_QUESTION, f'No question "{given["question_id"]}" is open. Call list_questions.')


def _takes_workflow(operation: Operation) -> bool:
    return "workflow" in operation.arguments.model_fields
