"""The webhook endpoints. They are outside /api/, and take only a webhook's own token or its sender's signature."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import Status
from turnout.journal.reader import live_status
from turnout.operations.context import Context
from turnout.scheduling import webhooks
from turnout.scheduling.webhook_payloads import MAX_BYTES, read_payload, variables_in
from turnout.scheduling.webhook_senders import Delivery, Handshake, Headers, read_signed
from turnout.scheduling.webhooks import WebhookCaller
from turnout.server.auth import bearer_token
from turnout.server.responses import json_reply
from turnout.server.routes import Ctx, read_body

hooks = APIRouter()


@dataclass
class Accepted:
    """The reply to a call: its run, and how that stands."""

    run_id: str
    status: Status


@hooks.post("/webhook")
@hooks.post("/webhook/{address}")
async def call_webhook(
    request: Request,
    ctx: Ctx,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Response:
    address = request.path_params.get("address")
    caller = await run_in_threadpool(webhooks.identify, ctx.home.db, address, bearer_token(request))
    ctx.within_root(caller.folder)
    body = await read_body(request, MAX_BYTES)
    return await run_in_threadpool(_receive, ctx, caller, request.headers, body, idempotency_key)


def _receive(ctx: Context, caller: WebhookCaller, headers: Headers, body: bytes, key: str | None) -> Response:
    webhook = caller.webhook
    if webhook.signature and webhook.secret:
        call = read_signed(webhook.signature, ctx.home.secrets.get(webhook.secret), headers, body)
    else:
        payload = read_payload(body, headers.get("content-type", ""))
        call = Delivery(payload, key, variables_in(payload))
    if isinstance(call, Handshake):
        return PlainTextResponse(call.reply)
    try:
        run_id, is_new = webhooks.start(ctx.home, caller, call)
    except Refusal as refusal:
        if webhook.signature and refusal.code == ErrorCode.RUN_PRUNED:
            return Response()  # A sender would take any other status for a reason to try again.
        raise
    if webhook.signature == "slack":
        return Response()  # It takes only 200, and shows a reply's body to whoever typed the command.
    status = live_status(ctx.home, run_id, ctx.run(run_id)["status"])
    return json_reply(Accepted(run_id, status), 202 if is_new else 200)
