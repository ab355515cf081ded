"""Subscribes to the topics that phone buttons post to, and answers the questions that their tokens name."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from turnout.delivery import links
from turnout.delivery.apprise_services import resolve, transmit
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.links import QuestionGrant
from turnout.delivery.ntfy import ReplyTopic, is_ntfy
from turnout.delivery.questions import LoadedQuestion, option_value
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.store import tables, users
from turnout.store.digests import Digest
from turnout.store.home import Home

POLL_SECONDS = 2
SILENCE_SECONDS = 120
"""An ntfy server sends a keepalive every 45 seconds."""
LONGEST_RECONNECT_SECONDS = 60

log = logging.getLogger(__name__)


async def listen_to_ntfy(ctx: Context) -> None:
    """Keep one subscription for each ntfy login that a user's URL has, as users come and go."""
    subscriptions: dict[ReplyTopic, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            with suppress(StorageError):  # which the other loops report
                topics = await asyncio.to_thread(_reply_topics, ctx.home)
                for topic in subscriptions.keys() - topics:
                    subscriptions.pop(topic).cancel()
                for topic in topics - subscriptions.keys():
                    subscriptions[topic] = tasks.create_task(_subscribe(ctx, topic))
            await asyncio.sleep(POLL_SECONDS)


def _reply_topics(home: Home) -> set[ReplyTopic]:
    topics = set()
    for user in users.list_all(home.db):
        with suppress(Refusal):  # A URL that cannot be used shows in the receipts of the user's notifications.
            if user.notify and is_ntfy(url := resolve(home, user.notify)):
                topics.add(ReplyTopic.of(home, url))
    return topics


async def _subscribe(ctx: Context, topic: ReplyTopic) -> None:
    """Read the topic for good. Each connection starts with what ntfy has cached, so no press is lost meanwhile."""
    import httpx2

    headers, pause = {"Authorization": topic.authorization} if topic.authorization else {}, 1
    while True:
        try:
            connect = partial(httpx2.AsyncClient, headers=headers, verify=topic.verifies_tls, timeout=SILENCE_SECONDS)
            async with (
                await asyncio.to_thread(connect) as client,
                client.stream("GET", f"{topic.url}/json?since=all") as reply,
            ):
                reply.raise_for_status()
                async for line in reply.aiter_lines():
                    if (event := json.loads(line))["event"] == "message":
                        await _handle_press(ctx, event["message"])
                    elif event["event"] == "keepalive":
                        pause = 1
        except Exception as error:  # whatever a server sends, the subscription must come back
            reason = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else type(error).__name__
            log.warning("Phone buttons at %s cannot be read just now (%s).", urlsplit(topic.url).netloc, reason)
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_RECONNECT_SECONDS)


async def _handle_press(ctx: Context, token: str) -> None:
    """Every server sees every press. The first that serves the question's workflow uses the token up."""
    home, digest = ctx.home, users.digest_of(token)
    try:
        grant = await asyncio.to_thread(links.verify, home, "button", token)
        async with named_lock(home, f"button-{digest[:24]}"):
            if await asyncio.to_thread(tables.used_buttons.is_used, home.db, digest):
                return
            question = await asyncio.to_thread(LoadedQuestion.load, home, grant.question_id)
            if not question or not ctx.reaches(Path(question.run["folder"])):
                return
            outcome = await _answer(ctx, grant, question)
            await home.writer.write("used buttons", partial(tables.used_buttons.add, digest=digest, at=time.time()))
        # The phone shows success as soon as ntfy has the token, so only this tells the person what came of it.
        if address := grant.user.notify:
            await in_thread(lambda: transmit(resolve(home, address), outcome))
    except Refusal as refusal:
        if refusal.code != ErrorCode.UNAUTHORIZED:  # Anyone who knows the topic can post to it.
            log.warning("A phone button had no effect: %s", refusal.message)


async def _answer(ctx: Context, grant: QuestionGrant, question: LoadedQuestion) -> Digest:
    assert grant.option
    arguments = {"question_id": grant.question_id, "value": option_value(grant.option)}
    try:
        grant.require_unexpired()
        await find("answer_question").call(replace(ctx, principal=Principal.of(grant.user)), arguments)
    except Refusal as refusal:
        return Digest(title=f"{question.place}: your answer was not taken", status="attention", message=refusal.message)
    option = question.detail.options[grant.option - 1]
    return Digest(
        title=f'{question.place}: you answered "{option}"', status="ok", message=question.detail.question[:300]
    )
