"""Sending a stored digest to each URL, through Apprise. No URL ever gets into a record or a message."""

import asyncio
import re
import time
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from turnout.delivery import rendering
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.stages import Outcome, combined
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import notifications
from turnout.store.digests import Digest
from turnout.store.home import Home
from turnout.store.notifications import Notification, Receipt, Status
from turnout.workflow.delivery import Notifications, secret_name

REPEAT_NOTE = "This may be a repeat: an earlier try to send this message was not confirmed."
ANSWER_SECONDS = 30.0
"""How long a service may take to confirm. With Apprise's default of 4 s, a slow one would get each message twice."""
UNCONFIRMED = "the service did not answer in time, so it may have arrived"
MAIL_LENGTH = 20_000
"""A service that prefers HTML and accepts a body this long is treated as mail. Chat services accept less."""

_STATUSES: dict[str, Status] = {"completed": "sent", "partial": "partial", "failed": "failed", "skipped": "stored"}
_APPRISE_TYPES = {"completed": "success", "ok": "info", "failed": "failure", "blocked": "failure"}


def resolve(home: Home, address: str) -> str:
    """The URL or destination that an address stands for: itself, or the value of the secret that it names."""
    name = secret_name(address)
    return home.secrets.get(name).strip() if name else address


async def send(home: Home, settings: Notifications, notification_id: str) -> Outcome:
    """Send to each URL that has not had it yet. Any number of tasks and processes may call this at once."""
    async with named_lock(home, f"send-{notification_id}"):
        if not (notification := await asyncio.to_thread(notifications.find, home.db, notification_id)):
            return Outcome("skipped", "It was dealt with earlier, and its record is no longer kept.")
        if notification.status == "pending":
            known = {receipt.url_hash: receipt for receipt in notification.receipts}
            fresh = {url: _receipt(url, number) for number, url in enumerate(settings.urls, 1)}
            receipts = {url: known.get(receipt.url_hash, receipt) for url, receipt in fresh.items()}
            notification.receipts = list(receipts.values())
            await asyncio.gather(*(_send_to(home, settings, notification, *each) for each in receipts.items()))
            notification.status = _STATUSES[_outcome(notification.receipts).status]
            await _save_progress(home, notification)
        return outcome_of(notification)


async def _save_progress(home: Home, notification: Notification) -> None:
    """Save a copy, because the tasks that send to the other URLs go on changing the receipts."""
    copy = replace(notification, receipts=[replace(receipt) for receipt in notification.receipts])
    await home.writer.write(notification.id, lambda db: notifications.save_progress(db, copy))


def _receipt(url: str, number: int) -> Receipt:
    name = url if secret_name(url) else f"URL {number} ({url.partition(':')[0]})"
    # Six digits tell a workflow's few URLs apart, but are too few to confirm a guessed password.
    return Receipt(sha256(url.encode()).hexdigest()[:6], name)


async def _send_to(home: Home, settings: Notifications, notification: Notification, url: str, receipt: Receipt) -> None:
    if receipt.status == "sending":
        # An interrupted try does not count, but only the first time, since sending may be what kills the process.
        free_tries = 0 if receipt.maybe_repeated else 1
        receipt.status = "pending" if receipt.tries - free_tries <= settings.retries else "failed"
        receipt.maybe_repeated, receipt.problem = True, "Turnout was stopped while sending, so it may have arrived"
    while receipt.status == "pending":
        receipt.status, receipt.tries = "sending", receipt.tries + 1
        await _save_progress(home, notification)
        try:
            address = await asyncio.to_thread(resolve, home, url)
            receipt.problem = await in_thread(partial(_transmit, address, notification.digest, receipt.maybe_repeated))
            receipt.maybe_repeated |= receipt.problem == UNCONFIRMED
            retry = receipt.tries <= settings.retries
        except Refusal as refusal:
            receipt.problem, retry = refusal.message.rstrip("."), False
        receipt.status = "sent" if receipt.problem is None else "pending" if retry else "failed"
        await _save_progress(home, notification)
        if receipt.status == "pending":
            await asyncio.sleep(settings.retry_seconds * 2 ** (receipt.tries - 1))


def _transmit(url: str, digest: Digest, maybe_repeated: bool) -> str | None:
    """Send once, and return the problem or None. Apprise can quote the URL, so only its status code is used."""
    import apprise

    if not (service := apprise.Apprise.instantiate(url)):
        raise Refusal(ErrorCode.INVALID_URL, "Apprise does not accept this URL. Check it against its service's format.")
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which would have a chat service reject a long digest
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    if "rto=" not in url:
        service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    if maybe_repeated:
        digest = replace(digest, message=f"{REPEAT_NOTE}\n\n{digest.message}")
    is_mail = service.resolve_format(None) == "html" and service.body_maxlen >= MAIL_LENGTH
    kind = _APPRISE_TYPES.get(digest.status, "warning")
    deadline = time.monotonic() + min(service.request_timeout)  # mail waits only as long as it would to connect
    with apprise.Apprise(service).notify(**_message(digest, is_mail), notify_type=kind) as result:
        if result:
            return None
        codes = [code for entry in result.logs() for code in re.findall(r"error=(\d{3})\b", entry.message)]
    if codes:
        return f"the service answered {codes[-1]}"
    return UNCONFIRMED if time.monotonic() >= deadline else "the service could not be reached, or refused it"


def _message(digest: Digest, is_mail: bool) -> dict[str, Any]:
    title = rendering.subject(digest.title)
    if is_mail:
        return {"title": title, "body": rendering.page(title, rendering.as_html(digest)), "body_format": "html"}
    body = rendering.without_mentions(rendering.as_text(digest))
    return {"title": rendering.without_mentions(title), "body": body, "body_format": "text"}


def outcome_of(notification: Notification) -> Outcome:
    """How the delivery of a stored notification has gone so far."""
    if notification.status == "pending":
        return Outcome("running", "It has yet to be sent.")
    return _outcome([] if notification.status == "stored" else notification.receipts)


def _outcome(receipts: list[Receipt]) -> Outcome:
    if not receipts:
        return Outcome("skipped", "The digest is stored, but was sent to nobody: notifications.urls is empty.")
    return combined([_receipt_outcome(receipt) for receipt in receipts])


def _receipt_outcome(receipt: Receipt) -> Outcome:
    if receipt.status == "sent":
        return Outcome("completed", f"Sent to {receipt.name}{', perhaps twice' * receipt.maybe_repeated}.")
    tries = f" in {receipt.tries} tries" * (receipt.tries > 1)
    return Outcome("failed", f"Not sent to {receipt.name}{tries}: {receipt.problem}.")
