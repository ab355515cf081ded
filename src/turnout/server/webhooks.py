"""The webhook endpoint. It is outside /api/, and takes only a webhook's token, which is valid nowhere else."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from turnout.error_codes import ErrorCode
from turnout.journal.events import Status
from turnout.journal.reader import live_status
from turnout.scheduling import webhooks
from turnout.server.auth import bearer_token
from turnout.server.responses import json_reply
from turnout.server.routes import Ctx, json_body
from turnout.workflow.model import Text
from turnout.workflow.parsing import validate

hooks = APIRouter()


class WebhookBody(BaseModel, extra="forbid"):
    """The JSON that a caller may send."""

    variables: dict[str, Text] = Field({}, max_length=100)


@dataclass
class Accepted:
    """The reply to a call: its run, and how that stands."""

    run_id: str
    status: Status


@hooks.post("/webhook")
async def call_webhook(
    request: Request,
    ctx: Ctx,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> Response:
    caller = await run_in_threadpool(webhooks.identify, ctx.home.db, bearer_token(request) or "")
    ctx.within_root(caller.folder)
    call = validate(WebhookBody, await json_body(request), "The request", ErrorCode.INVALID_ARGUMENTS)

    def start() -> Response:
        run_id, new = webhooks.start(ctx.home, caller, call.variables, idempotency_key)
        status = live_status(ctx.home, run_id, ctx.run(run_id)["status"])
        return json_reply(Accepted(run_id, status), 202 if new else 200)

    return await run_in_threadpool(start)
