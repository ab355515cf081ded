"""Script repair. An agent rewrites a script that failed, the next try of the visit runs it, and the gate judges it.

Each try is a visit of its own, so it has the step's sandbox and an empty output folder, and resumes like any other.
"""

import asyncio
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path

from turnout.agents.conversation import Agent, Conversation
from turnout.agents.model_selection import ModelOptions, models_for_step
from turnout.agents.prompts import prompt
from turnout.agents.tools import tool
from turnout.agents.tools.files import Files
from turnout.engine.context import StepContext
from turnout.engine.environment.access import spill_folder
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import step_code
from turnout.engine.executors.system_prompt import script_contract
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import ScriptRepaired, ScriptRewritten
from turnout.journal.questions import ask
from turnout.journal.state import Error, VisitState
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.saving import Author, editing
from turnout.workflow.edits.widening import Widening, widenings
from turnout.workflow.parsing import text_of
from turnout.workflow.snapshot import script_path
from turnout.workflow.steps import RegularStep

MAX_TRIES = 3
MAX_CALLS = 20
MAX_ACCOUNT = 2000
ACTOR = "script repair"
PLACEHOLDER = "[secret:"


class Repair:
    """The repair of one failed script: asking an agent for a new version, and saving the one that passes."""

    def __init__(self, ctx: StepContext[RegularStep]) -> None:
        self._ctx = ctx
        self._tried = list(step_code.earlier_rewrites(ctx))[::-1]
        self._first: VisitState = ctx.run.state.visits[self._tried[0].visit] if self._tried else ctx.visit
        """The visit whose failure began this repair."""
        self._name = script_path(ctx.step.id)

    async def rewrite(self, fault: Error) -> Failure:
        """Get a version for the next try, if there can be one. Returns the failure that this try ends with."""
        try:
            if not self._ctx.visit.rewrite:
                self._ctx.journal.record(await self._next_version(fault))
        except (Failure, Refusal) as error:
            # What is left to fix is the saved script, so its failure is the step's.
            first = self._first.fault or fault
            message = f"It was not repaired. {error.message}\n{first.message}"
            return Failure(ErrorCode(first.code), message, first.details)
        return Failure(ErrorCode(fault.code), fault.message, fault.details)

    async def keep(self) -> None:
        """Save the version that has just passed. The run has its result, so nothing that stops this fails the step."""
        ctx, version = self._ctx, self._tried[-1]
        if ctx.run.state.repaired.get(ctx.step.id) is version:
            return
        await ctx.journal.commit()
        try:
            change_id = await asyncio.to_thread(self._save, version)
            note = f"The repaired script was saved as change {change_id}." if change_id else "It is saved already."
        except (Refusal, OSError) as error:
            change_id = None
            note = f"The repaired script was not saved. {error} It is in {step_code.script_at(ctx, version.visit)}"
        ctx.journal.record(
            ScriptRepaired(visit=ctx.visit.number, version=version.visit, change_id=change_id, note=note)
        )

    async def _next_version(self, fault: Error) -> ScriptRewritten:
        ctx = self._ctx
        if len(self._tried) == MAX_TRIES:
            raise Failure(ErrorCode.NOT_REPAIRED, f"All {MAX_TRIES} new versions failed too: turnout logs {ctx.run.id}")
        code = self._code_run_by(ctx.visit)
        failed = text_of(code[step_code.MAIN], "replace")
        self._verify_allowed(self._widenings(f"{failed}\n"))  # no model is paid for a version that could not run
        script = step_code.script_at(ctx, ctx.visit.number)
        if not ctx.visit.conversation.model_calls:
            step_code.lay_out(code, script.parent)
        account = (await self._converse(script, failed, fault)).strip()[-MAX_ACCOUNT:]
        source = script.read_bytes().decode(errors="replace")
        if source == failed:
            raise Failure(ErrorCode.NOT_REPAIRED, f"The agent left the script as it is: {account}")
        if ctx.journal.mask(source) != source or source.count(PLACEHOLDER) > failed.count(PLACEHOLDER):
            raise Failure(
                ErrorCode.SECRET_IN_EDIT, "The new version would hold a secret. Grant it in selected_secrets."
            )
        if found := self._widenings(source):
            self._get_approval(found, source, account)
        return ScriptRewritten(visit=ctx.visit.number, source=source, account=account)

    async def _converse(self, script: Path, failed: str, fault: Error) -> str:
        """The agent can read what the step can, and change one file. It has no shell, tool or secret of the step's."""
        ctx = self._ctx
        async with Workspace.open(ctx) as workspace:
            granted, database = workspace.policy, workspace.database
        policy = replace(granted, read=(*granted.read, *granted.write), write=(script,), protected=())
        agent = Agent(
            instructions=prompt("script_repair", folder=ctx.folder, sections=script_contract(ctx)),
            tools=[
                *Files(policy, script.parent, ctx.journal.mask).tools(),
                tool(database.query_workflow_db, repeatable=True),
            ],
            models=models_for_step(ctx.run.workflow, ctx.step.id, ctx.run.state.created.model),
            options=ModelOptions(ctx.config.model_settings),
            max_turns=min(ctx.config.execution_max_turns, MAX_CALLS),
            tool_timeout=ctx.config.timeout_seconds,
            spill_folder=spill_folder(ctx.run),
        )
        request = prompt("script_failed", earlier=self._earlier_tries(), source=failed, failure=fault.message)
        return await Conversation(ctx.journal, ctx.visit, ctx.run.workflow, agent).say("repair", request)

    def _earlier_tries(self) -> str:
        faults = [self._ctx.run.state.visits[version.visit].fault for version in self._tried]
        return "\n\n".join(
            f"An earlier version failed. {fault.message}\n\nIt was then changed: {version.account}"
            for fault, version in zip(faults, self._tried, strict=True)
            if fault
        )

    def _widenings(self, source: str) -> list[Widening]:
        workflow = self._ctx.run.workflow
        return widenings(self._change(Draft(workflow.folder, workflow.snapshot), source))

    def _verify_allowed(self, found: list[Widening]) -> None:
        if found and not self._ctx.run.state.created.attended:
            message = f"This run is unattended, and a person must approve a version where {_listed(found)}."
            raise Failure(ErrorCode.NEEDS_PERSON, message)

    def _get_approval(self, found: list[Widening], source: str, account: str) -> None:
        """A version has its effects when it is tried, so it is approved before that."""
        self._verify_allowed(found)
        ctx, saved = self._ctx, text_of(self._code_run_by(self._first)[step_code.MAIN])
        diff = unified_diff(saved.split("\n"), source.split("\n"), self._name, self._name, lineterm="")
        question = f"A script failed, and an agent has rewritten it. Try this version, though {_listed(found)}?"
        context = {"change": "\n".join(diff), "the agent's account": account}
        if ask(ctx.journal, ctx.visit, "repair", question, options=["try", "fail"], context=context).answer != "try":
            raise Failure(ErrorCode.NOT_REPAIRED, "The new version was declined.")

    def _save(self, version: ScriptRewritten) -> str | None:
        ctx = self._ctx
        with editing(ctx.run.workflow.folder) as draft:
            change = self._change(draft, version.source)
            if change.diff and not self._is_as_it_ran(change):
                raise Refusal(ErrorCode.STALE_REVISION, f'Step "{ctx.step.id}" has been edited since the run began.')
            reason = f"The script failed in run {ctx.run.id}, and this version passed its gate. {version.account}"
            entry = Author(ACTOR, ctx.journal.mask, may_feed_secrets=True).write(
                change, reason, approved=self._widenings(version.source)
            )
        return entry.change_id if entry else None

    def _is_as_it_ran(self, change: Change) -> bool:
        ctx, now = self._ctx, change.outcome
        return (
            isinstance(now, Workflow)
            and (now.steps.get(ctx.step.id), now.config(ctx.step.id)) == (ctx.step, ctx.config)
            and change.before.code.get(ctx.step.id) == self._code_run_by(self._first)
        )

    def _code_run_by(self, visit: VisitState) -> dict[str, bytes]:
        version = None if visit.version is None else self._ctx.run.state.visits[visit.version].rewrite
        return step_code.code_of(self._ctx, version)

    def _change(self, draft: Draft, source: str) -> Change:
        draft.write(self._name, source)
        return draft.change()


def _listed(found: list[Widening]) -> str:
    return "; ".join(map(str, found))
