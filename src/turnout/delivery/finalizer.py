"""The finalizer: it backs up, publishes and notifies after a scheduled run. No model takes part."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from turnout.delivery.backup import back_up
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.publishing import Pages, publish, report_pages
from turnout.delivery.sending import send
from turnout.delivery.stages import Outcome, StageName, explain, lock_name, run_once
from turnout.delivery.summary import question_digest, run_digest
from turnout.errors import Refusal
from turnout.journal.reader import entries, fold, run_row, workflow_of
from turnout.journal.state import FINISHED, QuestionState, RunState
from turnout.store import notifications, tables
from turnout.store.database import Database, Row
from turnout.store.digests import Digest, Fact
from turnout.store.home import Home
from turnout.store.locks import is_held
from turnout.store.notifications import Kind, Subject
from turnout.workflow.definition import Workflow, load

MAX_AT_ONCE = 8

log = logging.getLogger(__name__)


class _Task(NamedTuple):
    folder: str
    lock: str
    """The lock that another process holds if it is doing this work already."""
    work: Callable[[], Awaitable[object]]


async def finalize(home: Home, run_id: str) -> None:
    """Back up, publish and notify for a scheduled run that has ended, or notify the questions of one that waits.

    Call it whenever a run's owner has left. It is idempotent, and safe to call from several processes at once.
    """
    if not _is_due(await asyncio.to_thread(run_row, home.db, run_id)):
        return
    async with named_lock(home, lock_name(run_id)):
        if not _is_due(run := await asyncio.to_thread(run_row, home.db, run_id)):
            return
        if journal := await in_thread(lambda: entries(home.db, run_id)):
            state = await in_thread(lambda: fold(run_id, journal))
            pinned = await in_thread(lambda: workflow_of(home.db, run))
            if state.status in FINISHED:
                await _finalize_ending(home, run, pinned, state)
            else:
                for question in state.open_questions.values():
                    await notify_question(home, run, pinned, state, question)
        await _mark_finalized(home, run)


async def deliver(home: Home, run_id: str, digest: Digest, pages: dict[str, bytes], *, news: bool) -> None:
    """Run the finalizer's stages for a Pulse pass that has ended, with its own digest and pages.

    A pass with no `news` is only marked as done. Escaping the pages is the caller's job.
    After a crash, `finalize_each` finds the passes for which it is still due.
    """

    def build_pages() -> Pages:
        result = Pages(home)
        for name, data in pages.items():
            result.add(name, data)
        return result

    async with named_lock(home, lock_name(run_id)):
        run = await asyncio.to_thread(run_row, home.db, run_id)
        if news:
            await _run_stages(home, run, "pulse", digest, build_pages)
        await _mark_finalized(home, run)


async def finalize_pending(home: Home, root: Path | None = None) -> None:
    """Finish the stages and notifications that a crash interrupted, for the workflows under `root`."""
    await finalize_each(home, root, "run", finalize)
    await send_pending(home, root)


async def send_pending(home: Home, root: Path | None) -> None:
    """Send the notifications that a crash interrupted, or that are due for another try."""
    unsent = await asyncio.to_thread(notifications.pending, home.db)
    tasks = [_Task(row["folder"], f"send-{row['id']}", partial(_send_pending, home, row)) for row in unsent]
    await _attempt_each(home, root, tasks)


async def finalize_each(
    home: Home, root: Path | None, kind: Kind, finalizer: Callable[[Home, str], Awaitable[None]]
) -> None:
    """Call `finalizer` for each run of this kind, under `root`, that is due to be finalized."""
    runs = await asyncio.to_thread(unfinalized, home.db, kind)
    tasks = [_Task(run["folder"], lock_name(run["id"]), partial(finalizer, home, run["id"])) for run in runs]
    await _attempt_each(home, root, tasks)


async def _attempt_each(home: Home, root: Path | None, tasks: list[_Task]) -> None:
    """Do the tasks a few at a time. One that fails is logged, and is found again by the next call."""
    limit = asyncio.Semaphore(MAX_AT_ONCE)

    async def attempt(task: _Task) -> None:
        async with limit:
            try:
                if not is_held(home.lock_path(task.lock)):
                    await task.work()
            except Exception as error:  # one broken workflow must not hold up the others
                log.warning("Delivery for %s is unfinished: %s", task.folder, explain(error))

    await asyncio.gather(*(attempt(task) for task in tasks if root is None or Path(task.folder).is_relative_to(root)))


def unfinalized(db: Database, kind: Kind) -> list[Row]:
    """The scheduled runs that have ended or begun to wait since they were last finalized, oldest first."""
    rows = tables.runs.unfinalized(db, kind)
    return sorted((row for row in rows if _has_ended_or_waits(row)), key=lambda row: row["updated_at"])


def is_finalized(db: Database, run_id: str) -> bool:
    """Whether the finalizer is done with the run's folder and journal. This is always true of an unscheduled run."""
    return not tables.runs.is_unfinalized(db, run_id)


def _has_ended_or_waits(run: Row) -> bool:
    return run["status"] in FINISHED or run["status"] == "waiting"


def _is_due(run: Row) -> bool:
    scheduled = run["kind"] == "run" and run["schedule_id"] is not None
    return scheduled and _has_ended_or_waits(run) and run["finalized_at"] != run["updated_at"]


async def _mark_finalized(home: Home, run: Row) -> None:
    """Mark the run as finalized up to the row that was read. If it has gone on since, it stays due."""
    await home.writer.write(
        run["workflow_key"], lambda db: tables.runs.mark_finalized(db, run["id"], run["updated_at"])
    )


async def _finalize_ending(home: Home, run: Row, pinned: Workflow, state: RunState) -> None:
    key = run["workflow_key"]
    # The finalizer's own digests have ids that start with the run's. The others were sent by its steps.
    stored = await in_thread(lambda: notifications.of_run(home.db, key, run["id"]))
    from_steps = [each.digest for each in stored if not each.id.startswith(run["id"])]
    digest = await in_thread(lambda: run_digest(pinned, state, from_steps))
    await _run_stages(home, run, "run", digest, lambda: report_pages(home, pinned, key, digest))


async def _run_stages(home: Home, run: Row, kind: Kind, digest: Digest, pages: Callable[[], Pages]) -> None:
    workflow, key = await current_workflow(home, run), run["workflow_key"]
    ending = await asyncio.to_thread(tables.events.last_ending_seq, home.db, run["id"], run["updated_at"])
    occasion = f"end-{ending}"
    work: dict[StageName, Callable[[], Awaitable[Outcome]]] = {
        "backup": partial(back_up, home, workflow, key),
        "publish": partial(publish, home, workflow, key, "report" if kind == "run" else "pulse", pages),
    }
    outcomes = {name: await run_once(home, run, occasion, name, stage) for name, stage in work.items()}
    subject = Subject("failure") if kind == "run" and run["status"] == "failed" else None
    await _notify(home, run, workflow, kind, occasion, _with_outcomes(digest, outcomes), run["updated_at"], subject)


def _with_outcomes(digest: Digest, outcomes: dict[StageName, Outcome]) -> Digest:
    facts = [Fact(name.title(), f"{outcome.status}. {outcome.reason}") for name, outcome in outcomes.items()]
    words = {"failed": "failed", "partial": "incomplete"}
    problems = [f"{name} {words[outcome.status]}" for name, outcome in outcomes.items() if outcome.status in words]
    return replace(
        digest,
        title=", ".join([digest.title, *problems]),
        status="attention" if problems and digest.status in ("completed", "ok") else digest.status,
        fields=[*digest.fields, *facts],
    )


async def notify_question(home: Home, run: Row, pinned: Workflow, state: RunState, question: QuestionState) -> None:
    """Notify a scheduled run's question, as a stage, so only once. The caller holds the run's finalizer lock."""
    workflow, digest = await current_workflow(home, run), question_digest(pinned, state, question)
    subject = Subject("question", [question.asked.id])
    await _notify(home, run, workflow, "run", question.asked.id, digest, question.asked_at, subject)


async def _notify(
    home: Home,
    run: Row,
    workflow: Workflow,
    kind: Kind,
    occasion: str,
    digest: Digest,
    at: float,
    subject: Subject | None,
) -> None:
    """Store and send a digest. `at` is the event's time, so that a late digest never hides a route's newer status."""

    async def work() -> Outcome:
        name = f"{run['id']}-{occasion}"
        record = partial(notifications.record, home, run["workflow_key"], kind, digest)
        await in_thread(partial(record, run_id=run["id"], name=name, at=at, subject=subject))
        return await send(home, workflow.manifest.notifications, name)

    await run_once(home, run, occasion, "notify", work)


async def current_workflow(home: Home, run: Row) -> Workflow:
    """The run's workflow as it is now, for its delivery settings. If that does not load, the revision that it ran."""
    try:
        return await in_thread(lambda: load(Path(run["folder"])))
    except Refusal:
        return await in_thread(lambda: workflow_of(home.db, run))


async def send_for_run(home: Home, run_id: str, notification_id: str) -> str:
    """Send a notification that one of a run's steps has stored, and return a sentence on how that went."""
    workflow = await current_workflow(home, await asyncio.to_thread(run_row, home.db, run_id))
    return (await send(home, workflow.manifest.notifications, notification_id)).reason


async def _send_pending(home: Home, row: Row) -> None:
    if row["run_id"]:
        await send_for_run(home, row["run_id"], row["id"])
    else:
        workflow = await in_thread(lambda: _last_loadable_workflow(home, Path(row["folder"])))
        await send(home, workflow.manifest.notifications, row["id"])


def _last_loadable_workflow(home: Home, folder: Path) -> Workflow:
    """The workflow as it is now or, if it is broken, as its latest run had it. The notification may say just that."""
    try:
        return load(folder)
    except Refusal:
        known = tables.workflows.by_folder(home.db, folder)
        if known and (runs := tables.runs.newest(home.db, known["key"], "run", 1, unpruned=True)):
            return workflow_of(home.db, runs[0])
        raise
