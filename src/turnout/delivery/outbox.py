"""Turns the outbox's rows into notifications, and sends them.

A notification's id follows from its row, and it is stored before the row moves on. So a crash at any point, or two
processes at once, neither lose a message nor make a second one.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256

from turnout.delivery import stages
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.finalizer import current_workflow, notify_question
from turnout.delivery.questions import LoadedQuestion
from turnout.delivery.sending import send
from turnout.delivery.summary import batch_digest, question_digest, run_digest, without_routes
from turnout.journal.reader import load_state, run_row, workflow_of
from turnout.store import notifications, tables, users
from turnout.store.database import Row
from turnout.store.digests import Digest
from turnout.store.home import Home
from turnout.store.notifications import Subject
from turnout.store.tables.questions import BatchStep
from turnout.store.writer import Write
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import AskingStep

MAX_REMINDERS = 3
MAX_SEPARATE = 3
"""Up to this many questions of a batch get a message each."""
MAX_LISTED = 10
PROMPT_ANNOUNCEMENTS = 3
"""How many of a batch's messages go out as soon as its run stops. Later ones are held back, to collect more."""
FIRST_HOLD_SECONDS = 60
LONGEST_HOLD_SECONDS = 4 * 3600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Alert:
    id: str
    digest: Digest
    subject: Subject


def lock_name(row: Row) -> str:
    return f"outbox-{sha256(row['id'].encode()).hexdigest()[:24]}"


async def deliver(home: Home, row: Row) -> None:
    """Send what a row of the outbox is about, if it is still due. Any number of processes may call this at once."""
    by_kind = {"question": _deliver_question, "batch": _deliver_batch, "failure": _deliver_failure}
    async with named_lock(home, lock_name(row)):
        if current := await asyncio.to_thread(tables.outbox.find_if_due, home.db, row["id"], time.time()):
            await by_kind[row["kind"]](home, current)


async def _deliver_failure(home: Home, row: Row) -> None:
    run = await asyncio.to_thread(run_row, home.db, row["run_id"])

    def alerts() -> list[_Alert]:
        if run["status"] != "failed" or run["pruned"]:
            return []
        digest = run_digest(workflow_of(home.db, run), load_state(home.db, run["id"]), [])
        return [_Alert(f"{run['id']}-end-{row['topic']}", digest, Subject("failure"))]

    await _announce(home, row, run, await in_thread(alerts), partial(tables.outbox.delete, row=row))


async def _deliver_question(home: Home, row: Row) -> None:
    question = await in_thread(partial(LoadedQuestion.load, home, row["topic"]))
    if not question or not question.is_open:
        return await home.writer.write(row["workflow_key"], partial(tables.outbox.delete, row=row))
    run, state, pinned = question.run, question.state, await in_thread(partial(_pinned, home, question))
    alerts = [_question_alert(pinned, question, _reminder_number(row))]
    if run["schedule_id"] and not _reminder_number(row):
        async with named_lock(home, stages.lock_name(run["id"])):
            await notify_question(home, run, pinned, state, state.questions[row["topic"]])
        alerts = []
    return await _announce(home, row, run, alerts, _announced(row, pinned, question))


async def _deliver_batch(home: Home, row: Row) -> None:
    step = BatchStep(row["run_id"], row["workflow_key"], row["topic"])
    count, deadline = await asyncio.to_thread(tables.questions.count_in_batch, home.db, step)
    if count and (until := _held_until(row, count, deadline)) > time.time():
        return await home.writer.write(row["workflow_key"], partial(tables.outbox.postpone, row=row, due_at=until))
    question_ids = await asyncio.to_thread(tables.questions.open_in_batch, home.db, step, MAX_LISTED)
    listed = await in_thread(lambda: list(filter(None, (LoadedQuestion.load(home, each) for each in question_ids))))
    if not listed:
        return await home.writer.write(row["workflow_key"], partial(tables.outbox.mark_idle, row=row))
    top = await asyncio.to_thread(run_row, home.db, row["run_id"])
    pinned = await in_thread(partial(_pinned, home, listed[0]))
    if len(listed) <= MAX_SEPARATE:
        alerts = [_question_alert(pinned, each, _reminder_number(row), row["announcements"]) for each in listed]
    else:
        alerts = [await in_thread(partial(_batch_alert, home, row, top, max(count, len(listed)), listed))]
    # A called workflow that says nowhere where its questions go is notified as its caller is.
    own_settings = (await current_workflow(home, listed[0].run)).manifest.notifications
    is_own = row["workflow_key"] != top["workflow_key"] and own_settings.has_destinations
    return await _announce(home, row, listed[0].run if is_own else top, alerts, _announced(row, pinned, listed[0]))


def _held_until(row: Row, count: int, deadline: float | None) -> float:
    """When a batch's new questions are announced. The wait grows fourfold with each message, to keep them few."""
    is_stopped = row["run_status"] == "waiting"
    if _reminder_number(row) or (is_stopped and (count <= MAX_SEPARATE or row["announcements"] < PROMPT_ANNOUNCEMENTS)):
        return 0
    hold = min(FIRST_HOLD_SECONDS * 4 ** row["announcements"], LONGEST_HOLD_SECONDS)
    queued_at: float = row["queued_at"]
    return queued_at + float(hold if deadline is None else min(hold, (deadline - queued_at) / 2))


def _reminder_number(row: Row) -> int:
    """Which reminder a row is due for, or 0 if it has news."""
    return 0 if row["queued_at"] is not None else int(row["reminders"]) + 1


def _pinned(home: Home, question: LoadedQuestion) -> Workflow:
    return workflow_of(home.db, question.run).scoped(question.state.created.scope)


def _question_alert(pinned: Workflow, question: LoadedQuestion, reminder: int, serial: int | None = None) -> _Alert:
    """A question's first message always has the same id, so a batch's next round does not send it again."""
    state, question_id = question.state, question.detail.id
    name = f"{state.run_id}-{question_id}" + (f"-reminder-{serial or reminder}" if reminder else "")
    digest = question_digest(pinned, state, state.questions[question_id])
    return _Alert(name, _as_reminder(digest) if reminder else digest, Subject("question", [question_id]))


def _batch_alert(home: Home, row: Row, top: Row, count: int, listed: Sequence[LoadedQuestion]) -> _Alert:
    state, details = load_state(home.db, top["id"]), [each.detail for each in listed]
    digest = batch_digest(workflow_of(home.db, top), state, count, details)
    name = f"{top['id']}-{state.endings}-{lock_name(row)}-{row['announcements']}"
    subject = Subject("batch", [each.id for each in details])
    return _Alert(name, _as_reminder(digest) if _reminder_number(row) else digest, subject)


def _as_reminder(digest: Digest) -> Digest:
    return replace(digest, title=f"Reminder: {digest.title}")


def _announced(row: Row, pinned: Workflow, question: LoadedQuestion) -> Write:
    """The write that moves a row on to its next reminder, if its step asks for one."""
    step, now, reminders = pinned.steps.get(question.detail.step_id), time.time(), _reminder_number(row)
    minutes = step.remind_after_minutes if isinstance(step, AskingStep) and reminders < MAX_REMINDERS else None
    remind_at = now + minutes * 60 if minutes else None
    return partial(tables.outbox.mark_announced, row=row, at=now, reminders=reminders, remind_at=remind_at)


async def _announce(home: Home, row: Row, run: Row, alerts: Sequence[_Alert], move_on: Write) -> None:
    """Store the alerts with the workflow that they are about, move the row on, and send them as `run` has it set up."""
    key, settings = row["workflow_key"], (await current_workflow(home, run)).manifest.notifications
    if not settings.has_destinations and not await asyncio.to_thread(users.any_notified, home.db):
        alerts = []
    for alert in alerts:
        record = partial(notifications.record, home, key, "alert", without_routes(alert.digest))
        await in_thread(partial(record, run_id=run["id"], name=alert.id, subject=alert.subject))
    await home.writer.write(key, move_on)
    for alert in alerts:
        outcome = await send(home, settings, alert.id)
        if outcome.status in ("failed", "partial"):
            log.warning("A notification about run %s has a problem. %s", run["id"], outcome.reason)
