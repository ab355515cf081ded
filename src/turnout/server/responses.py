"""JSON replies, and the status that goes with each error."""

from dataclasses import dataclass

from starlette.responses import Response

from turnout.errors import StorageError, TurnoutError
from turnout.journal.state import Error
from turnout.operations.results import to_json

_STATUSES = {
    401: ("unauthorized",),
    403: ("bad-host", "bad-origin", "outside-root"),
    404: ("not-found", "unknown-operation", "no-workflow", "no-run", "no-question"),
    405: ("method-not-allowed",),
    409: ("stale-revision", "run-busy", "run-finished", "already-answered", "question-closed"),
    410: ("run-pruned",),
    413: ("too-large",),
    429: ("too-many-runs",),
}


@dataclass
class ErrorReply:
    error: Error


def json_reply(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def error_reply(error: TurnoutError) -> Response:
    usual = 503 if isinstance(error, StorageError) else 400
    status = next((status for status, codes in _STATUSES.items() if error.code in codes), usual)
    reply = json_reply(ErrorReply(Error(error.code, error.message)), status)
    if status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
