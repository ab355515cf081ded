"""Sending a stored notification to each of its recipients, with a receipt for each."""

import asyncio
import time
from dataclasses import replace
from hashlib import sha256

from turnout.delivery.apprise_services import UNCONFIRMED
from turnout.delivery.concurrency import named_lock
from turnout.delivery.recipients import Recipient, recipients_of
from turnout.delivery.stages import Outcome, combined
from turnout.errors import Refusal
from turnout.store import notifications
from turnout.store.home import Home
from turnout.store.notifications import Notification, Receipt, Status
from turnout.workflow.delivery import Notifications

REPEAT_NOTE = "This may be a repeat: an earlier try to send this message was not confirmed."
FIRST_LATE_RETRY_SECONDS = 60
LONGEST_LATE_RETRY_SECONDS = 3600
GIVE_UP_SECONDS = 86_400

_STATUSES: dict[str, Status] = {"completed": "sent", "partial": "partial", "failed": "failed", "skipped": "stored"}


async def send(home: Home, settings: Notifications, notification_id: str) -> Outcome:
    """Send to each recipient that has not had it yet. Any number of tasks and processes may call this at once."""
    async with named_lock(home, f"send-{notification_id}"):
        if not (notification := await asyncio.to_thread(notifications.find, home.db, notification_id)):
            return Outcome("skipped", "It was dealt with earlier, and its record is no longer kept.")
        if notification.status == "pending" or (notification.retry_at and notification.retry_at <= time.time()):
            recipients = await asyncio.to_thread(recipients_of, home, settings, notification)
            if recipients is None:
                _give_up(notification)
            else:
                await _send_to_all(home, settings, notification, recipients)
            notification.status = _STATUSES[_outcome(notification).status]
            await _save_progress(home, notification)
        return outcome_of(notification)


async def _send_to_all(
    home: Home, settings: Notifications, notification: Notification, recipients: list[Recipient]
) -> None:
    if notification.status != "pending":
        for receipt in filter(_may_retry_late, notification.receipts):
            receipt.status = "pending"
    known = {receipt.url_hash: receipt for receipt in notification.receipts}
    notification.receipts = [known.get(fresh.url_hash, fresh) for fresh in map(_receipt, recipients)]
    notification.status = "pending"
    pairs = zip(recipients, notification.receipts, strict=True)
    await asyncio.gather(*(_send_to(home, settings, notification, *pair) for pair in pairs))
    notification.retry_at = _late_retry_at(settings, notification)


def _give_up(notification: Notification) -> None:
    notification.retry_at = None
    for receipt in notification.receipts:
        if receipt.status in ("pending", "sending"):
            receipt.status, receipt.problem = "failed", "its question closed first"


def _may_retry_late(receipt: Receipt) -> bool:
    """A message that may have arrived is not tried again, or a service that never confirms would get it all day."""
    return receipt.status == "failed" and not receipt.maybe_repeated


def _late_retry_at(settings: Notifications, notification: Notification) -> float | None:
    """When to try a question or a failure again, so that it outlasts an outage. The wait doubles each time."""
    age = time.time() - notification.at.timestamp()
    if not (notification.subject and settings.retries and any(map(_may_retry_late, notification.receipts))):
        return None
    wait = min(max(age, FIRST_LATE_RETRY_SECONDS), LONGEST_LATE_RETRY_SECONDS)
    return time.time() + wait if age < GIVE_UP_SECONDS else None


async def _save_progress(home: Home, notification: Notification) -> None:
    """Save a copy, because the tasks that send to the other recipients go on changing the receipts."""
    copy = replace(notification, receipts=[replace(receipt) for receipt in notification.receipts])
    await home.writer.write(notification.id, lambda db: notifications.save_progress(db, copy))


def _receipt(recipient: Recipient) -> Receipt:
    # Six digits tell a notification's few recipients apart, but are too few to confirm a guessed password.
    return Receipt(sha256(recipient.address.encode()).hexdigest()[:6], recipient.name)


async def _send_to(
    home: Home, settings: Notifications, notification: Notification, recipient: Recipient, receipt: Receipt
) -> None:
    if receipt.status == "sending":
        # An interrupted try does not count, but only the first time, since sending may be what kills the process.
        free_tries = 0 if receipt.maybe_repeated else 1
        receipt.status = "pending" if receipt.tries - free_tries <= settings.retries else "failed"
        receipt.maybe_repeated, receipt.problem = True, "Turnout was stopped while sending, so it may have arrived"
    while receipt.status == "pending":
        receipt.status, receipt.tries = "sending", receipt.tries + 1
        await _save_progress(home, notification)
        try:
            receipt.problem = await recipient.transmit(REPEAT_NOTE if receipt.maybe_repeated else None)
            receipt.maybe_repeated |= receipt.problem == UNCONFIRMED
            retry = receipt.tries <= settings.retries
        except Refusal as refusal:
            receipt.problem, retry = refusal.message.rstrip("."), False
        receipt.status = "sent" if receipt.problem is None else "pending" if retry else "failed"
        await _save_progress(home, notification)
        if receipt.status == "pending":
            await asyncio.sleep(settings.retry_seconds * 2 ** (receipt.tries - 1))


def outcome_of(notification: Notification) -> Outcome:
    """How the delivery of a stored notification has gone so far."""
    if notification.status == "pending":
        return Outcome("running", "It has yet to be sent.")
    outcome = _outcome(replace(notification, receipts=[]) if notification.status == "stored" else notification)
    return replace(outcome, reason=f"{outcome.reason} It will be tried again.") if notification.retry_at else outcome


def _outcome(notification: Notification) -> Outcome:
    if notification.receipts:
        return combined([_receipt_outcome(receipt) for receipt in notification.receipts])
    if notification.subject and notification.subject.kind == "question":
        return Outcome("skipped", "It was sent to nobody: notifications.urls is empty, or the question closed first.")
    return Outcome("skipped", "The digest is stored, but was sent to nobody: notifications.urls is empty.")


def _receipt_outcome(receipt: Receipt) -> Outcome:
    if receipt.status == "sent":
        return Outcome("completed", f"Sent to {receipt.name}{', perhaps twice' * receipt.maybe_repeated}.")
    tries = f" in {receipt.tries} tries" * (receipt.tries > 1)
    return Outcome("failed", f"Not sent to {receipt.name}{tries}: {receipt.problem}.")
