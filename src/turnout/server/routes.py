"""The HTTP routes under /api/, and the one that serves file links."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import JSONResponse

from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.inbox import read_state
from turnout.operations.context import Context
from turnout.operations.registry import find
from turnout.reports.questions import shown_file
from turnout.server.auth import SESSION_KEY_HEADER, Access, Credential
from turnout.server.events import event_stream
from turnout.server.file_links import LINK_PREFIX, FileLink, LinkedFolder
from turnout.server.files import OUTPUT_POLICY, REPORT_POLICY, untrusted_file
from turnout.server.responses import json_reply
from turnout.store import sessions
from turnout.workflow.parsing import parse_json_as_typed

MAX_BODY_BYTES = 8 * 2**20
MAX_SEQ = 2**53

api = APIRouter(prefix="/api", default_response_class=Response, generate_unique_id_function=lambda route: route.name)
linked_files = APIRouter()


async def _context(request: Request) -> Any:
    """The caller's context. A route outside /api/ gets the server's own, and must check its caller itself."""
    ctx = request.app.state.context
    return replace(ctx, principal=request.state.principal) if request.scope["path"].startswith("/api/") else ctx


def _context_of(request: Request, credential: Credential) -> Context:
    """The context of whoever holds a credential now. This blocks."""
    ctx: Context = request.app.state.context
    return replace(ctx, principal=request.app.state.access.principal_of(credential))


Ctx = Annotated[Context, Depends(_context)]

_FILE: dict[int | str, dict[str, Any]] = {200: {"description": "The file.", "content": {"*/*": {}}}}
_FOR_SANDBOXED_PAGES = {"Cross-Origin-Resource-Policy": "cross-origin", "Access-Control-Allow-Origin": "*"}
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"description": "Each event's data is a LogEntry, and its id the seq.", "content": {"text/event-stream": {}}},
    204: {"description": "The run has finished, and there is nothing more."},
}


@api.post("/ops/{name}", include_in_schema=False)
async def call_operation(name: str, request: Request, ctx: Ctx) -> Response:
    return json_reply(await find(name).call(ctx, await json_body(request)))


@api.get("/runs/{run_id}/events", responses=_EVENTS)
def follow_run(
    run_id: str,
    request: Request,
    ctx: Ctx,
    after: Annotated[int, Query(ge=-1, le=MAX_SEQ)] = -1,
    last_event_id: Annotated[int, Header(ge=-1, le=MAX_SEQ)] = -1,
) -> Response:
    """A run's journal, from the event after the given one, until the run finishes."""

    def authorize() -> object:
        return _context_of(request, request.state.credential).run(run_id)

    after = max(after, last_event_id)
    return event_stream(ctx.home.db, ctx.run(run_id)["id"], after, request.app.state.stopping, authorize)


@api.get("/runs/{run_id}/files/{path:path}", responses=_FILE)
def get_run_file(run_id: str, path: str, ctx: Ctx) -> Response:
    """One of the files that list_run_files names."""
    folder = run_folder(ctx.run(run_id)["folder"], run_id)
    return untrusted_file(folder, path, OUTPUT_POLICY, ctx.home.secrets.mask())


@api.get("/questions/{question_id}/files/{name:path}", responses=_FILE)
def get_question_file(question_id: str, name: str, ctx: Ctx) -> Response:
    """One of a question's files, as it was when the question was asked."""
    run = ctx.run_of_question(question_id)
    path = shown_file(read_state(ctx.home.db, run["id"]), question_id, name)
    return untrusted_file(run_folder(run["folder"], run["id"]), path, OUTPUT_POLICY, ctx.home.secrets.mask())


@api.get("/reports/{path:path}", responses=_FILE)
def get_report_page(path: str, workflow: str, ctx: Ctx) -> Response:
    """One of the files that list_report_pages names."""
    return untrusted_file(ctx.folder(workflow) / "db", f"reports/{path}", REPORT_POLICY, ctx.home.secrets.mask())


@api.post("/file-link", response_class=JSONResponse)
def create_file_link(request: Request, ctx: Ctx, workflow: str | None = None, run_id: str | None = None) -> FileLink:
    """A link to a run's files or to a workflow's report pages, through which a page can load the files beside it."""
    access: Access = request.app.state.access
    linked = partial(LinkedFolder, **vars(request.state.credential))
    if run_id:
        return access.file_links.issue(linked(run_id=ctx.run(run_id)["id"]))
    if workflow:
        return access.file_links.issue(linked(workflow=str(ctx.folder(workflow))))
    raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Give a workflow or a run_id.")


@linked_files.get(LINK_PREFIX + "{ticket}/{path:path}")
def get_linked_file(ticket: str, path: str, request: Request) -> Response:
    folder = request.app.state.access.file_links.folder_of(ticket)
    ctx = _context_of(request, Credential(folder.token_digest, folder.session_digest))
    reply = get_run_file(folder.run_id, path, ctx) if folder.run_id else get_report_page(path, folder.workflow, ctx)
    reply.headers.update(_FOR_SANDBOXED_PAGES)
    return reply


@api.post("/sign-in", status_code=204)
def sign_in(request: Request, reply: Response) -> None:
    """Exchange a token for a cookie, and for the Turnout-Session-Key header that must be sent with it."""
    access: Access = request.app.state.access
    credential: Credential = request.state.credential
    if credential.session_digest:  # or a session could outlive its own sign-out
        raise Refusal(ErrorCode.UNAUTHORIZED, 'Sign in with a token: send "Authorization: Bearer TOKEN".')
    cookie = sessions.start(access.home.db, credential.token_digest)
    secure = request.headers.get("origin", "").startswith("https:")
    reply.set_cookie(access.cookie_name, cookie, path="/api", secure=secure, httponly=True, samesite="strict")
    reply.headers[SESSION_KEY_HEADER] = access.session_key(cookie)


@api.post("/sign-out", status_code=204)
def sign_out(request: Request, reply: Response) -> None:
    """End this browser's session, with its event streams and file links."""
    access: Access = request.app.state.access
    if session_digest := request.state.credential.session_digest:
        sessions.end(access.home.db, session_digest)
    reply.delete_cookie(access.cookie_name, path="/api")


async def read_body(request: Request, limit: int) -> bytes:
    """The request's body, which is refused as soon as it is known to have more than `limit` bytes."""
    too_large = Refusal(ErrorCode.TOO_LARGE, f"A request can have up to {limit >> 20} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def json_body(request: Request) -> object:
    """The request's body, parsed as JSON."""
    body = await read_body(request, MAX_BODY_BYTES)
    try:
        return parse_json_as_typed(body or b"{}", "The request")
    except Refusal as refusal:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, refusal.message) from None
