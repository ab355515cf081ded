"""The routes that a personal link can use. They reach one question and nothing else, and only a POST answers it."""

import asyncio
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from turnout.delivery import links
from turnout.delivery.links import Purpose, QuestionGrant
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.answerers import Answerers
from turnout.journal.inbox import read_state
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.reports.questions import QuestionDetail
from turnout.server.auth import bearer_token
from turnout.server.responses import json_reply
from turnout.server.routes import get_question_file, json_body

question_links = APIRouter(prefix="/link")


@question_links.post("/ops/{name}")
async def call_with_link(name: str, request: Request) -> Response:
    """Both operations return the question, since the run that `answer_question` returns would show others."""
    grant, ctx = await asyncio.to_thread(_authorize, request, "link", bearer_token(request) or "")
    arguments = await json_body(request)
    is_about_it = isinstance(arguments, dict) and arguments.get("question_id") == grant.question_id
    if name not in ("get_question", "answer_question") or not is_about_it:
        raise Refusal(ErrorCode.FORBIDDEN, "This link opens one question only. Sign in to see anything else.")
    if name == "answer_question":
        await find(name).call(ctx, arguments)
    question: QuestionDetail = await find("get_question").call(ctx, {"question_id": grant.question_id})
    # A file's address needs a token in its path, where logs and pages can see it, so that one can only read.
    token = await asyncio.to_thread(links.sign, ctx.home, "files", grant)
    for file in question.files:
        file.url = file.url and f"/link/files/{token}/{file.url.partition('/files/')[2]}"
    return json_reply(question)


@question_links.get("/files/{token}/{name:path}")
def get_file_with_link(token: str, name: str, request: Request) -> Response:
    grant, ctx = _authorize(request, "files", token)
    return get_question_file(grant.question_id, name, ctx)


def _authorize(request: Request, purpose: Purpose, token: str) -> tuple[QuestionGrant, Context]:
    """The token's grant and its user's context, if that user may still answer the question. This blocks."""
    server: Context = request.app.state.context
    grant = links.verify(server.home, purpose, token)
    grant.require_unexpired()
    ctx = replace(server, principal=Principal.of(grant.user))
    state = read_state(ctx.home.db, ctx.run_of_question(grant.question_id)["id"])
    if grant.question_id not in state.questions:
        raise Refusal(ErrorCode.QUESTION_CLOSED, "This question closed long ago, and its run is no longer kept.")
    if not (answerers := Answerers.of_question(state, grant.question_id)).include(grant.user):
        raise Refusal(ErrorCode.FORBIDDEN, f"You may not answer this question. It is for {answerers}.")
    return grant, ctx
