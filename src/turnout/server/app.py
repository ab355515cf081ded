"""The ASGI application: the API and the console, behind authentication."""

import asyncio

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError
from turnout.operations.context import Context
from turnout.server.auth import Access, Guard
from turnout.server.openapi import document
from turnout.server.question_links import question_links
from turnout.server.responses import error_reply, json_reply
from turnout.server.routes import api, linked_files
from turnout.server.static import console_page
from turnout.server.webhooks import hooks


def application(ctx: Context, access: Access, stopping: asyncio.Event) -> ASGIApp:
    """Build the application. Setting `stopping` ends its event streams."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.context, app.state.access, app.state.stopping = ctx, access, stopping
    app.include_router(api)
    app.include_router(linked_files)
    app.include_router(question_links)
    app.include_router(hooks)
    app.add_route("/api/openapi.json", lambda _: json_reply(document()))
    for kind in (TurnoutError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _handle_error)
    return Guard(app, access)


def _handle_error(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    match error:
        case TurnoutError():
            return error_reply(error)
        case HTTPException(status_code=404) if request.method in ("GET", "HEAD") and not path.startswith("/api/"):
            return console_page(path.removeprefix("/"))
        case HTTPException(status_code=404):
            return error_reply(Refusal(ErrorCode.NOT_FOUND, f"Nothing is at {path}. See /api/openapi.json."))
        case HTTPException(status_code=405):
            reply = error_reply(Refusal(ErrorCode.METHOD_NOT_ALLOWED, f"{path} does not take {request.method}."))
            reply.headers.update(error.headers or {})
            return reply
        case RequestValidationError():
            first = error.errors()[0]
            return error_reply(Refusal(ErrorCode.INVALID_ARGUMENTS, f"{first['loc'][-1]}: {first['msg']}."))
    return error_reply(Refusal(ErrorCode.INVALID_ARGUMENTS, "The request is incomplete."))
