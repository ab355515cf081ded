"""JSON replies, and the status that goes with each error."""

from dataclasses import dataclass

from pydantic_core import to_jsonable_python
from starlette.responses import Response

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, RefusalDetail, StorageError, TurnoutError
from turnout.operations.results import to_json

_STATUSES = {
    401: (ErrorCode.UNAUTHORIZED, ErrorCode.LINK_EXPIRED),
    403: (
        ErrorCode.ACCESS_DENIED,
        ErrorCode.BAD_HOST,
        ErrorCode.BAD_ORIGIN,
        ErrorCode.FORBIDDEN,
        ErrorCode.OUTSIDE_ROOT,
    ),
    404: (
        ErrorCode.NOT_FOUND,
        ErrorCode.UNKNOWN_OPERATION,
        ErrorCode.NO_WORKFLOW,
        ErrorCode.NO_RUN,
        ErrorCode.NO_QUESTION,
        ErrorCode.UNKNOWN_USER,
    ),
    405: (ErrorCode.METHOD_NOT_ALLOWED,),
    409: (
        ErrorCode.STALE_REVISION,
        ErrorCode.KEY_REUSED,
        ErrorCode.RUN_BUSY,
        ErrorCode.RUN_FINISHED,
        ErrorCode.ALREADY_ANSWERED,
        ErrorCode.QUESTION_CLOSED,
    ),
    410: (ErrorCode.RUN_PRUNED,),
    413: (ErrorCode.TOO_LARGE,),
    429: (ErrorCode.TOO_MANY_RUNS,),
}


@dataclass
class RequestError:
    code: str
    message: str
    detail: RefusalDetail | None = None


@dataclass
class ErrorReply:
    error: RequestError


def json_reply(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def error_reply(error: TurnoutError) -> Response:
    """The JSON response for an error, with the HTTP status that fits its code."""
    usual = 503 if isinstance(error, StorageError) else 400
    status = next((status for status, codes in _STATUSES.items() if error.code in codes), usual)
    body = ErrorReply(RequestError(error.code, error.message, error.detail if isinstance(error, Refusal) else None))
    reply = json_reply(to_jsonable_python(body, exclude_none=True), status)
    if status == 401:
        reply.headers["WWW-Authenticate"] = "Bearer"
    return reply
