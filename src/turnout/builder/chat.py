"""The builder's chat. A chat is one run, and each message starts a visit that continues the same conversation."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path

from turnout.agents.model_selection import models_or_default
from turnout.agents.prompts import prompt
from turnout.agents.tools import Tool
from turnout.engine.lifecycle import control, launch
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.workflows import key_of, register
from turnout.workflow.definition import Workflow, load, parse
from turnout.workflow.snapshot import EMPTY_PLAN, MANIFEST, PLAN, Snapshot

MAX_MODEL_CALLS = 60
"""For each message."""
TOOL_TIMEOUT = 24 * 3600
"""A call may be a whole run, whose steps have limits of their own."""
CLAIM_TIMEOUT = 1

NOT_MADE = "This call was not made: your user wrote again instead of allowing it."


def latest_chat(db: Database, folder: Path) -> str | None:
    """The run id of the workflow's latest chat, if it has one."""
    newest = tables.runs.newest(db, key_of(db, folder) or "", "builder", 1)
    return newest[0]["id"] if newest else None


async def receive(home: Home, folder: Path, message: str, *, new_chat: bool, user: str | None = None) -> OwnedRun:
    """Record a message, uncommitted, in the workflow's latest chat or in a new one. `user` is who wrote it."""
    from turnout.agents.providers import open_client

    workflow = await asyncio.to_thread(_load_or_empty, folder)
    for name in _models(workflow):
        await open_client(name)
    run_id = await asyncio.to_thread(latest_chat, home.db, folder)
    if run_id and new_chat:
        await _end_chat(home, run_id)
    if run_id and not new_chat:
        run = OwnedRun(workflow, await _claim(home, run_id))
        with run.journal.released_on_error():
            await _reopen(run)
    else:
        run = await control.own(partial(_create, home, workflow))
    earlier = [visit.number for visit in run.state.visits if visit.conversation.messages]
    started = e.VisitStarted(
        visit=run.journal.next_visit,
        step_id="builder",
        type="builder",
        phase="builder",
        instructions=message,
        user=user,
        continues=max(earlier, default=None),
    )
    run.journal.record(started)
    return run


async def reply(run: OwnedRun, tools: Sequence[Tool]) -> None:
    """Answer the latest message. After a crash, this continues from the last recorded turn."""
    from turnout.agents.conversation import Agent, Conversation

    visit, workflow = run.state.visits[-1], await asyncio.to_thread(_load_or_empty, run.workflow.folder)
    if visit.status == "failed":
        run.journal.record(e.VisitReopened(visit=visit.number))
    try:
        agent = Agent(
            instructions=prompt("builder", folder=workflow.folder, today=date.today()),  # noqa: DTZ011
            tools=tools,
            models=_models(workflow),
            max_turns=MAX_MODEL_CALLS,
            tool_timeout=TOOL_TIMEOUT,
            spill_folder=run.folder / "spill",
        )
        await Conversation(run.journal, visit, workflow, agent).say("message", visit.started.instructions or "")
    except (Failure, Refusal) as error:
        at_limit = f"The builder stopped after {MAX_MODEL_CALLS} model calls. Send it a message to continue."
        raise Failure(error.code, at_limit if error.code == ErrorCode.TURN_LIMIT else error.message) from None
    run.journal.record(e.VisitEnded(visit=visit.number, status="completed"))


def _create(home: Home, workflow: Workflow) -> OwnedRun:
    key = key_of(home.db, workflow.folder) or register(home.db, workflow)
    created = e.RunCreated(workflow_key=key, revision=workflow.snapshot.revision, kind="builder")
    return launch.create(home, workflow, created)


async def _end_chat(home: Home, run_id: str) -> None:
    """Cancel a chat that is being left unfinished, so that its question cannot be allowed later from the inbox."""
    try:
        await control.cancel(home, run_id)
    except Refusal as refusal:
        if refusal.code != ErrorCode.RUN_FINISHED:
            raise


async def _claim(home: Home, run_id: str) -> Journal:
    try:
        return await Journal.claim(home, run_id, CLAIM_TIMEOUT)
    except Refusal as refusal:
        message = f"The builder is still replying. Wait, or stop it with: turnout cancel {run_id}"
        raise Refusal(refusal.code, message) from None


async def _reopen(run: OwnedRun) -> None:
    """Queue the chat again, and cancel whatever the previous message left unfinished."""
    await run.home.writer.write(run.state.created.workflow_key, partial(tables.inbox.clear, run_id=run.id))
    visit = run.state.visits[-1]
    if visit.status == "running":
        _refuse_pending_calls(run.journal, visit)
        run.journal.record(e.VisitEnded(visit=visit.number, status="cancelled"))
    run.journal.record(e.RunQueued())


def _refuse_pending_calls(journal: Journal, visit: VisitState) -> None:
    """Record that the pending tool calls were not made, unless one has begun and so has an unknown outcome."""
    for call in [call for call in visit.conversation.unanswered if call.id not in visit.conversation.started_calls]:
        journal.record(e.ToolReturned(visit=visit.number, call_id=call.id, name=call.name, ok=False, content=NOT_MADE))


def _load_or_empty(folder: Path) -> Workflow:
    """Load the workflow. If it is broken or absent, give an empty one, with its own settings if those can be read."""
    with suppress(Refusal):
        return load(folder)
    with suppress(Refusal, KeyError):
        return parse(folder, Snapshot.of({PLAN: EMPTY_PLAN, MANIFEST: Snapshot.read(folder).files[MANIFEST]}))
    return parse(folder, Snapshot.of({PLAN: EMPTY_PLAN}))


def _models(workflow: Workflow) -> list[str]:
    return models_or_default(workflow.manifest.capabilities.models.builder, "The builder")
