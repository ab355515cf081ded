"""Posting questions and failures to a channel, and closing a message once its question has closed."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from turnout.delivery.apprise_services import UNCONFIRMED
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.questions import LoadedQuestion
from turnout.delivery.rendering import as_text
from turnout.delivery.slack import blocks
from turnout.delivery.slack.blocks import Block
from turnout.delivery.slack.client import explained_errors, web_client
from turnout.errors import Refusal
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.notifications import Notification

CHOOSE, OPEN_FORM, OPEN_NEXT = "choose", "open-form", "open-next"
"""The buttons' action ids. That of an option is "choose:N". Every button's value is a question's id."""

MAX_BUTTONS = 10
SECONDS_BETWEEN_POSTS = 1.0
"""Slack allows a channel one message a second."""

log = logging.getLogger(__name__)


async def post(
    home: Home,
    channel: str,
    notification: Notification,
    questions: Sequence[LoadedQuestion],
    link: str | None,
    note: str | None,
) -> str | None:
    """Post once, and return the problem or None. All processes of a home take turns at a channel."""
    name = f"slack-{sha256(channel.encode()).hexdigest()[:16]}"
    last_post = Path(home.lock_path(f"{name}.last"))
    async with named_lock(home, name):
        with suppress(FileNotFoundError):
            await asyncio.sleep(min(last_post.stat().st_mtime - time.time(), 0) + SECONDS_BETWEEN_POSTS)
        try:
            await in_thread(partial(_post, home, channel, notification, questions, link, note))
        except TimeoutError:
            return UNCONFIRMED
        except OSError as error:
            return f"Slack could not be reached ({error})"
        finally:
            last_post.touch()
    return None


def _post(
    home: Home,
    channel: str,
    notification: Notification,
    questions: Sequence[LoadedQuestion],
    link: str | None,
    note: str | None,
) -> None:
    client, digest = web_client(home), notification.digest
    is_batch = bool(notification.subject and notification.subject.kind == "batch")
    content = [blocks.paragraph(text) for text in (note, digest.title) if text]
    if is_batch:
        content.append(blocks.quotation("\n\n".join(f"{each.heading}: {each.body}" for each in digest.sections)))
        content.append(blocks.actions(blocks.button("Review the next", OPEN_NEXT, questions[0].detail.id)))
    elif questions:
        content += blocks.question_blocks(questions[0], questions[0].detail.context)
        content.append(blocks.actions(*_buttons(questions[0])))
    else:
        content.append(blocks.quotation(as_text(digest)))
    if link:
        content.append(blocks.link(link, "Open in Turnout"))
    with explained_errors():
        posted = client.chat_postMessage(
            channel=channel, mrkdwn=False, unfurl_links=False, unfurl_media=False, **_message(digest.title, content)
        )
    if questions:
        with home.db.transaction(questions[0].run["workflow_key"]):
            question_id = questions[0].detail.id
            tables.slack_messages.add(home.db, posted["channel"], posted["ts"], question_id, is_batch=is_batch)


def _buttons(question: LoadedQuestion) -> Iterator[Block]:
    """A button whose label ends in dots opens a form, and any other answers at once."""
    detail, dots = question.detail, "" if question.is_plain_choice else "…"
    if not 0 < len(detail.options) <= MAX_BUTTONS:
        yield blocks.button("Answer…", OPEN_FORM, detail.id)
        return
    for number, option in enumerate(detail.options, 1):
        yield blocks.button(option + dots, f"{CHOOSE}:{number}", detail.id)
    if question.is_plain_choice:
        yield blocks.button("Answer with a note…", OPEN_FORM, detail.id)


def _message(text: str, content: list[Block]) -> dict[str, Any]:
    return {"text": blocks.fallback_text(text), "blocks": content, "parse": "none", "link_names": False}


async def close_outdated(home: Home) -> None:
    """Replace the buttons of each message whose question has closed with how it closed, and by whom."""
    outdated = partial(tables.slack_messages.outdated, home.db)
    if await asyncio.to_thread(outdated):
        async with named_lock(home, "slack-closing"):
            for message in await asyncio.to_thread(outdated):
                await in_thread(partial(_close, home, message))


def _close(home: Home, message: Row) -> None:
    client, question = web_client(home), LoadedQuestion.load(home, message["question_id"])
    if not question:
        outcome, content = "This question has closed.", []
    elif message["is_batch"]:
        detail = question.detail
        outcome = f'No question is waiting at "{detail.step_id}" any more.'
        content = [blocks.paragraph(f"{detail.workflow} · Run {question.run['root_run_id']}")]
    else:
        answer = question.detail.answer
        outcome, files = question.outcome, question.detail.context | (answer.files if answer else {})
        given = {**answer.fields, "Note": answer.note} if answer else {}
        lines = [f"{name}: {value}" for name, value in given.items() if value is not None]
        content = [*blocks.question_blocks(question, files), *([blocks.paragraph("\n".join(lines))] if lines else [])]
    try:
        with explained_errors():
            update = _message(outcome, [*content, blocks.paragraph(outcome, bold=True)])
            client.chat_update(channel=message["channel"], ts=message["ts"], **update)
    except Refusal as refusal:  # as when someone has deleted the message. Its buttons can decide nothing in any case.
        log.warning("The Slack message of question %s stays as it is. %s", message["question_id"], refusal.message)
    with home.db.transaction():
        tables.slack_messages.delete(home.db, message)
