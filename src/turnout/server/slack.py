"""Keeps a Socket Mode connection to Slack open, so that buttons and forms work with no public address."""

import asyncio
import logging
from typing import TYPE_CHECKING

from turnout.delivery.slack.client import explained_errors, web_client
from turnout.delivery.stages import explain
from turnout.operations.context import Context
from turnout.store.home import Home
from turnout.workflow.delivery import SLACK_APP_TOKEN, SLACK_BOT_TOKEN

if TYPE_CHECKING:
    from slack_sdk.socket_mode import SocketModeClient

POLL_SECONDS = 2
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


async def listen_to_slack(ctx: Context) -> None:
    """Connect once both tokens are stored, and again when they change. slack_sdk mends a connection that drops."""
    pause = POLL_SECONDS
    while True:
        try:
            if tokens := await asyncio.to_thread(_tokens, ctx.home):
                await _stay_connected(ctx, tokens)
            pause = POLL_SECONDS
        except Exception as error:  # Slack's outage, or a wrong token, must not stop the server
            log.warning("Slack's buttons do not work just now: %s", explain(error))
            pause = min(2 * pause, RETRY_SECONDS)
        await asyncio.sleep(pause)


def _tokens(home: Home) -> list[str]:
    names = [SLACK_APP_TOKEN, SLACK_BOT_TOKEN]
    return [home.secrets.get(name) for name in names] if set(names) <= set(home.secrets.names()) else []


async def _stay_connected(ctx: Context, tokens: list[str]) -> None:
    client = await asyncio.to_thread(_new_client, ctx, asyncio.get_running_loop())
    try:
        await asyncio.to_thread(_connect, client)
        while await asyncio.to_thread(_tokens, ctx.home) == tokens:  # noqa: ASYNC110 (any process can change them)
            await asyncio.sleep(POLL_SECONDS)
    finally:
        await asyncio.to_thread(client.close)


def _new_client(ctx: Context, loop: asyncio.AbstractEventLoop) -> "SocketModeClient":
    web = web_client(ctx.home)  # which refuses if the extra is missing
    from slack_sdk.socket_mode import SocketModeClient

    from turnout.server.slack_interactions import Interaction

    client = SocketModeClient(ctx.home.secrets.get(SLACK_APP_TOKEN).strip(), web_client=web)
    client.socket_mode_request_listeners.append(
        lambda source, request: Interaction(ctx, loop, source, request).handle()
    )
    return client


def _connect(client: "SocketModeClient") -> None:
    with explained_errors():
        client.connect()
