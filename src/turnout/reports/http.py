"""A script's recorded HTTP requests, as logs show them."""

from dataclasses import dataclass
from datetime import datetime

from turnout.engine.http.exchanges import Exchange, find_exchange
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.reports.runs import utc_datetime
from turnout.store.database import Database


@dataclass
class LoggedRequest:
    """One request of a visit. `get_http_request` has its headers and bodies."""

    number: int
    at: datetime
    seconds: float
    method: str
    url: str
    status: int | None
    error: str | None
    gap: str | None
    """Why it was not recorded whole."""


@dataclass
class HttpMessage:
    """A request or a response, with its credentials redacted."""

    headers: list[tuple[str, str]]
    size: int
    """Of the body in bytes, once it is decompressed."""
    body: str | None
    """None if it is not text."""


@dataclass
class RequestDetails(LoggedRequest):
    """One request with its response."""

    request: HttpMessage
    response: HttpMessage | None
    complete: bool
    """False if the response was cut off, or the script did not read it to its end."""


def logged_request(exchange: Exchange) -> LoggedRequest:
    return LoggedRequest(
        number=exchange.number,
        at=utc_datetime(exchange.started_at),
        seconds=exchange.seconds,
        method=exchange.method,
        url=exchange.url,
        status=exchange.status,
        error=exchange.error_type and f"{exchange.error_type}: {exchange.error}",
        gap=exchange.gap,
    )


def request_details(db: Database, run_id: str, visit: int, number: int) -> RequestDetails:
    if (exchange := find_exchange(db, run_id, visit, number)) is None:
        message = f"Run {run_id} has no request {visit}.{number}. List its requests with: turnout logs {run_id}"
        raise Refusal(ErrorCode.NOT_FOUND, message)
    return RequestDetails(
        **vars(logged_request(exchange)),
        request=_message(exchange.request_headers, exchange.request_body),
        response=_message(exchange.response_headers, exchange.response_body) if exchange.status else None,
        complete=exchange.complete,
    )


def _message(headers: list[tuple[str, str]], body: bytes) -> HttpMessage:
    return HttpMessage(headers, len(body), None if b"\0" in body else body.decode(errors="backslashreplace"))
