"""What follows a scheduled run, in code and with no model: backup, publish, notify."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from turnout.delivery.backup import back_up
from turnout.delivery.concurrency import in_thread, turn
from turnout.delivery.publishing import Pages, publish, report_pages
from turnout.delivery.sending import send
from turnout.delivery.stages import Name, Outcome, explain, lock_name, once
from turnout.delivery.summary import question_digest, run_digest
from turnout.errors import Refusal
from turnout.journal.reader import entries, fold, run_row, workflow_of
from turnout.journal.state import FINISHED, RunState
from turnout.store import notifications, tables
from turnout.store.database import Database, Row
from turnout.store.digests import Digest, Fact
from turnout.store.home import Home
from turnout.store.locks import is_held
from turnout.store.notifications import Kind
from turnout.workflow.definition import Workflow, load

MAX_AT_ONCE = 8

Work = Callable[[], Awaitable[object]]


log = logging.getLogger(__name__)


async def finalize(home: Home, run_id: str) -> None:
    """Call this whenever a run's owner has left, as often and from as many processes as you like.

    A scheduled run that has ended is backed up, published and notified; one that waits has its questions notified.
    """
    if not _is_due(run_row(home.db, run_id)):
        return
    async with turn(home, lock_name(run_id)):
        if not _is_due(run := run_row(home.db, run_id)):
            return
        journal = await in_thread(lambda: entries(home.db, run_id))
        if journal:
            state = fold(run_id, journal)
            pinned = await in_thread(lambda: workflow_of(home.db, run))
            if state.status in FINISHED:
                await _finalize_ending(home, run, pinned, state)
            else:
                await _notify_questions(home, run, pinned, state)
        _mark_finalized(home.db, run)


async def deliver(home: Home, run_id: str, digest: Digest, pages: dict[str, bytes], *, news: bool) -> None:
    """The same stages for a Pulse pass that has ended, with its own digest and the pages of the `pulse` target.

    A pass with no `news` is only marked as done. Escaping the pages is the caller's job.
    After a crash, `finalize_each` finds the passes for which it is still due.
    """

    def collected() -> Pages:
        result = Pages(home)
        for name, data in pages.items():
            result.add(name, data)
        return result

    async with turn(home, lock_name(run_id)):
        run = run_row(home.db, run_id)
        if news:
            await _stages(home, run, "pulse", digest, collected)
        _mark_finalized(home.db, run)


async def finalize_pending(home: Home, root: Path | None = None) -> None:
    """Finish whatever a crash cut off for the workflows under `root`. What still fails is tried next time."""
    await finalize_each(home, root, "run", finalize)
    unsent = notifications.pending(home.db)
    await _attempt_each(home, root, [(n["folder"], f"send-{n['id']}", partial(_send_late, home, n)) for n in unsent])


async def finalize_each(
    home: Home, root: Path | None, kind: Kind, finalizer: Callable[[Home, str], Awaitable[None]]
) -> None:
    runs = unfinalized(home.db, kind)
    await _attempt_each(
        home, root, [(r["folder"], lock_name(r["id"]), partial(finalizer, home, r["id"])) for r in runs]
    )


async def _attempt_each(home: Home, root: Path | None, tasks: list[tuple[str, str, Work]]) -> None:
    """Each is a workflow's folder, the lock of whoever may be doing the work already, and the work."""
    limit = asyncio.Semaphore(MAX_AT_ONCE)

    async def attempt(folder: str, lock: str, work: Work) -> None:
        if root is None or Path(folder).is_relative_to(root):
            async with limit:
                try:
                    if not is_held(home.lock_path(lock)):
                        await work()
                except Exception as error:  # one broken workflow must not hold up the others
                    log.warning("Delivery for %s is unfinished: %s", folder, explain(error))

    await asyncio.gather(*(attempt(*task) for task in tasks))


def unfinalized(db: Database, kind: Kind) -> list[Row]:
    """Scheduled runs that have ended or wait, and have not been finalized since. It reads only an index of those."""
    rows = tables.runs.unfinalized(db, kind)
    return sorted((row for row in rows if _is_at_rest(row)), key=lambda row: row["updated_at"])


def is_finalized(db: Database, run_id: str) -> bool:
    """Whether the finalizer has no more need of the run's folder and journal. It has none of an unscheduled run's."""
    return not tables.runs.is_unfinalized(db, run_id)


def _is_at_rest(run: Row) -> bool:
    return run["status"] in FINISHED or run["status"] == "waiting"


def _is_due(run: Row) -> bool:
    scheduled = run["kind"] == "run" and run["schedule_id"] is not None
    return scheduled and _is_at_rest(run) and run["finalized_at"] != run["updated_at"]


def _mark_finalized(db: Database, run: Row) -> None:
    """Only as of the row that was read, so a run that has gone on meanwhile is due again."""
    tables.runs.mark_finalized(db, run["id"], run["updated_at"])


async def _finalize_ending(home: Home, run: Row, pinned: Workflow, state: RunState) -> None:
    key = run["workflow_key"]
    # The finalizer's own digests are named after the run. The rest are from its steps, whose last word counts.
    stored = await in_thread(lambda: notifications.of_run(home.db, key, run["id"]))
    own = [each.digest for each in stored if not each.id.startswith(run["id"])]
    digest = await in_thread(lambda: run_digest(pinned, state, own))
    await _stages(home, run, "run", digest, lambda: report_pages(home, pinned, key, digest))


async def _stages(home: Home, run: Row, kind: Kind, digest: Digest, pages: Callable[[], Pages]) -> None:
    workflow, key = await current_workflow(home, run), run["workflow_key"]
    occasion = f"end-{tables.events.last_ending_seq(home.db, run['id'], run['updated_at'])}"
    work: dict[Name, Callable[[], Awaitable[Outcome]]] = {
        "backup": partial(back_up, home, workflow, key),
        "publish": partial(publish, home, workflow, key, "report" if kind == "run" else "pulse", pages),
    }
    outcomes = {name: await once(home, run["id"], occasion, name, stage) for name, stage in work.items()}
    await _notify(home, run, workflow, kind, occasion, _with_outcomes(digest, outcomes), run["updated_at"])


def _with_outcomes(digest: Digest, outcomes: dict[Name, Outcome]) -> Digest:
    facts = [Fact(name.title(), f"{outcome.status}. {outcome.reason}") for name, outcome in outcomes.items()]
    words = {"failed": "failed", "partial": "incomplete"}
    troubles = [f"{name} {words[outcome.status]}" for name, outcome in outcomes.items() if outcome.status in words]
    return replace(
        digest,
        title=", ".join([digest.title, *troubles]),
        status="attention" if troubles and digest.status in ("completed", "ok") else digest.status,
        fields=[*digest.fields, *facts],
    )


async def _notify_questions(home: Home, run: Row, pinned: Workflow, state: RunState) -> None:
    workflow = await current_workflow(home, run)
    for question in state.open_questions.values():
        digest = question_digest(pinned, state, question)
        await _notify(home, run, workflow, "run", question.asked.id, digest, question.asked_at)


async def _notify(
    home: Home, run: Row, workflow: Workflow, kind: Kind, occasion: str, digest: Digest, at: float
) -> None:
    """`at` is when it happened, so that a digest which is late never hides a newer status of its route."""

    async def work() -> Outcome:
        name = f"{run['id']}-{occasion}"
        notifications.record(home, run["workflow_key"], kind, digest, run_id=run["id"], name=name, at=at)
        return await send(home, workflow.manifest.notifications, name)

    await once(home, run["id"], occasion, "notify", work)


async def current_workflow(home: Home, run: Row) -> Workflow:
    """Things go where workflow.json says now. If the files no longer load, they go where it said when the run began."""
    try:
        return await in_thread(lambda: load(Path(run["folder"])))
    except Refusal:
        return await in_thread(lambda: workflow_of(home.db, run))


async def send_for_run(home: Home, run_id: str, notification_id: str) -> str:
    """Send what one of a run's steps has recorded, and say what became of it."""
    workflow = await current_workflow(home, run_row(home.db, run_id))
    return (await send(home, workflow.manifest.notifications, notification_id)).reason


async def _send_late(home: Home, row: Row) -> None:
    if row["run_id"]:
        await send_for_run(home, row["run_id"], row["id"])
    else:
        workflow = await in_thread(lambda: load(Path(row["folder"])))
        await send(home, workflow.manifest.notifications, row["id"])
