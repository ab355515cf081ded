"""Becoming the owner of a stored run: to resume it, to continue it after an answer, or to cancel it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from turnout.engine.environment.agent_sessions import remove_session_folders
from turnout.engine.environment.workspace import clear_leftovers
from turnout.engine.executors.human_input import STEP_QUESTION
from turnout.engine.lifecycle.launch import Scope, check_prerequisites, routes_taken
from turnout.engine.lifecycle.revision import on_current_definition
from turnout.engine.lifecycle.wakeups import end_waits, receive_on_claim
from turnout.engine.run import OwnedRun, run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal import inbox
from turnout.journal.events import RunEnded, RunQueued
from turnout.journal.reader import run_row, workflow_of
from turnout.journal.state import FINISHED, RunState
from turnout.journal.writer import Journal, acquire, acquire_when_free
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.tables.inbox import CANCEL
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of

CANCEL_TIMEOUT = 60
WORKER_TIMEOUT = 5


async def own(prepare: Callable[[], OwnedRun]) -> OwnedRun:
    """Call a function that creates or claims a run in a thread, since that reads files and the database."""
    return await acquire(prepare, _release)


async def resume(home: Home, run_id: str, *, original: bool = False, now: bool = False) -> OwnedRun:
    """Own a run that has stopped. A failed one moves to the current definition, unless `original` is set."""
    journal = await Journal.claim(home, run_id)
    return await own(partial(_resumed, journal, original=original, now=now))


async def claim_if_due(home: Home, run_id: str, timeout: float = 0.1) -> OwnedRun | None:
    """Own a run that was seen to need an owner. Returns None if someone else has got to it since."""
    try:
        return await acquire_when_free(partial(_claim_if_due, home, run_id), _release, timeout)
    except Refusal as refusal:
        if refusal.code != ErrorCode.RUN_BUSY:
            raise
        return None


def _claim_if_due(home: Home, run_id: str) -> OwnedRun | None:
    with owning(Journal.claim_now(home, run_id)) as run:
        if run.state.status == "queued" or tables.runs.find_if_due(home.db, run_id, time.time()):
            return run
        run.journal.release()
        return None


def topmost(db: Database, run: Row) -> Row:
    """The run that has to go on for this one to: itself, or the highest of the parents that are waiting for it."""
    while run["awaited"]:
        run = run_row(db, run["parent_run_id"])
    return run


async def cancel(home: Home, run_id: str, actor: str | None = None) -> None:
    """Cancel a run, and return once none of its processes is alive."""
    row = await asyncio.to_thread(run_row, home.db, run_id)
    if row["status"] in FINISHED - {"cancelled"}:
        raise Refusal(ErrorCode.RUN_FINISHED, f"Run {run_id} has already {row['status']}.")
    await home.writer.write(row["workflow_key"], lambda db: inbox.post_cancel(db, run_id, actor))
    journal = await _claim_once_left(home, run_id)
    try:
        if journal.state.status in FINISHED:
            await home.writer.write(row["workflow_key"], lambda db: tables.inbox.delete(db, run_id, CANCEL))
        else:
            await asyncio.to_thread(clear_leftovers, run_id)
            await asyncio.to_thread(remove_session_folders, run_id)
            # An earlier request, which a server may only be finishing here, has the name to record.
            messages = await asyncio.to_thread(tables.inbox.of_runs, home.db, [run_id])
            actor = next((inbox.canceller_in(each) for each in messages if each["key"] == CANCEL), actor)
            await cancel_running_children(journal, actor)
            journal.record(RunEnded(status="cancelled", actor=actor))
    finally:
        await journal.close()


async def cancel_running_children(parent: Journal, actor: str | None) -> None:
    """Stop the children that may have processes. Those that are queued or waiting end together with their parent."""
    if not parent.state.awaits_children:
        return
    db, run_id = parent.home.db, parent.state.run_id
    running = await asyncio.to_thread(tables.runs.due_children, db, run_id, 0, 0)
    cancels = (cancel(parent.home, row["id"], actor) for row in running)
    for outcome in await asyncio.gather(*cancels, return_exceptions=True):
        if isinstance(outcome, BaseException) and not isinstance(outcome, Refusal):  # a refusal: it has just ended
            raise outcome


def check_remaining_prerequisites(workflow: Workflow, state: RunState) -> None:
    """Only what lies ahead counts, so turning a draft down needs no model even though redrafting would."""
    if not state.traits.executes_plan:
        return
    start = None
    if visit := state.current:
        start = visit.step_id
        if (question := visit.questions.get(STEP_QUESTION)) and question.closed and question.closed.answer:
            edges = graph_of(workflow).edges(visit.step_id)
            start = next((edge.target for edge in edges if edge.choice == question.closed.answer), start)
    selections, taken = frozenset(state.created.route_selections.items()), routes_taken(state.visits)
    check_prerequisites(workflow, Scope(selections, start, state.traits.single_step, taken), state.created.model)


@contextmanager
def owning(journal: Journal) -> Iterator[OwnedRun]:
    """The run of a claimed journal, with its inbox read. Ownership is kept only if the block succeeds."""
    db, run_id = journal.home.db, journal.state.run_id
    with journal.released_on_error():
        run = OwnedRun(workflow_of(db, run_row(db, run_id)), journal)
        require_folder(run.state, run.workflow)
        for message in tables.inbox.of_runs(db, [run_id]):
            run = receive_on_claim(run, message)
        yield run


def require_folder(state: RunState, workflow: Workflow) -> None:
    """Refuse a run that has more to do, and has lost the output of its earlier steps."""
    folder = run_folder(workflow.folder, state.run_id)
    if state.last_done and state.status not in ("completed", "cancelled") and not folder.is_dir():
        raise Refusal(
            ErrorCode.RUN_FOLDER_MISSING,
            f"{folder} is gone, and with it the earlier steps' output. Put it back; or, if the workflow has "
            "moved, run `turnout check` on its new folder; or cancel the run.",
        )


def _resumed(journal: Journal, *, original: bool, now: bool) -> OwnedRun:
    with owning(journal) as run:
        if run.state.status in ("completed", "cancelled"):
            raise Refusal(
                ErrorCode.RUN_FINISHED, f"Run {run.id} is {run.state.status}. Start another with: turnout run"
            )
        if run.cancelling:  # by a request that was cut off, and is now overruled
            tables.inbox.delete(run.home.db, run.id, CANCEL)
            run.cancelling, run.cancelled_by = False, None
        if run.state.status == "failed":
            run = on_current_definition(run) if run.state.traits.reported and not original else run
            run.journal.record(RunQueued(keep_definition=original))
        elif now:
            end_waits(run)
        check_remaining_prerequisites(run.workflow, run.state)
        return run


def _release(run: OwnedRun) -> None:
    run.journal.release()


async def _claim_once_left(home: Home, run_id: str) -> Journal:
    with suppress(Refusal):
        return await Journal.claim(home, run_id, WORKER_TIMEOUT)
    await asyncio.to_thread(home.owners.dismiss, run_id)  # a silent worker may have no successor to end the run
    try:
        return await Journal.claim(home, run_id, CANCEL_TIMEOUT)
    except Refusal as refusal:
        if refusal.code == ErrorCode.RUN_BUSY:
            message = f"The process that runs {run_id} does not respond. End it, and cancel again."
            raise Refusal(ErrorCode.RUN_BUSY, message) from None
        raise
