"""The builder's tools: the operations, held to its workflow, and behind a question wherever the act is a person's."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from turnout.agents.tools import Tool, ToolResult
from turnout.builder import chat
from turnout.builder.consent import remarks, require_consent
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunLaunched
from turnout.operations.agent_tools import as_tool
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import Operation, all_operations
from turnout.operations.views.history import list_questions
from turnout.runners.base import Runner
from turnout.runners.inline import InlineRunner
from turnout.store import users
from turnout.store.users import User
from turnout.workflow.edits.saving import NeedsPerson
from turnout.workflow.edits.widening import Widening

DECISIONS = ("answer_question", "approve_fix", "dismiss_finding", "revert_fix")
"""The rest of a person's acts would put a secret in the chat, or reach outside the workflow."""
_OF_NO_USE = ("record_pulse_", "record_plan_drift_review", "list_workflows")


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
        agent, self._with_consent = Principal.agent("builder", may_operate=False), Principal.admin("builder")
        if user:
            agent, self._with_consent = agent.working_for(user), self._with_consent.working_for(user)
        self._ctx = Context(run.home, agent, runner, run.workflow.folder)

    def tools(self) -> list[Tool]:
        return [*map(self._guarded, filter(is_offered, all_operations().values())), *self._run_files()]

    def _guarded(self, operation: Operation) -> Tool:
        tool = self._tool(self._ctx, operation)
        if operation.effect == "read":
            return tool
        guard = self._edit if operation.effect == "edit" else self._act

        async def call(arguments: dict[str, Any]) -> str:
            return f"{await guard(operation, arguments)}{remarks(self._run)}"

        return replace(tool, call=call)

    def _tool(self, ctx: Context, operation: Operation) -> Tool:
        return as_tool(ctx, operation, workflow=self._folder)

    def _run_files(self) -> list[Tool]:
        from turnout.agents.tools.files import Files
        from turnout.sandbox.policy import Policy

        runs = self._run.folder.parent
        files = Files(Policy(read=(runs.resolve(),), hidden=(self._run.home.path,)), runs, self._run.journal.mask)
        return [tool for tool in files.tools() if tool.repeatable]

    async def _edit(self, operation: Operation, arguments: dict[str, Any]) -> str | ToolResult:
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
        require_consent(self._run, *await asyncio.to_thread(self._question, operation, arguments))
        runner = InlineRunner(self._run.home, self._execute)
        tool = self._tool(replace(self._ctx, runner=runner, principal=self._with_consent), operation)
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
            try:
                await self._run.journal.commit()
            except BaseException:
                run.journal.release()
                raise
        await self._ctx.runner.execute(run, runner)

    def _question(self, operation: Operation, arguments: dict[str, Any]) -> tuple[str, dict[str, object]]:
        """Nobody is asked about a call that is malformed."""
        own = {name: value for name, value in arguments.items() if name != "workflow"}
        given = operation.checked(own | {"workflow": self._folder} if _takes_workflow(operation) else arguments)
        shown: dict[str, object] = {"arguments": own} if own else {}
        if operation.name != "answer_question":
            purpose = " ".join(operation.description.split()).partition(". ")[0].removesuffix(".")
            return f"Allow {operation.name}? {purpose}.", shown
        for asked in list_questions(self._ctx).questions:
            if asked.id == given["question_id"]:
                return f'Answer "{given["value"]}" to this? {asked.question}', {**asked.context, **shown}
        raise Refusal(ErrorCode.NO_QUESTION, f'No question "{given["question_id"]}" is open. Call list_questions.')


def _takes_workflow(operation: Operation) -> bool:
    return "workflow" in operation.arguments.model_fields
