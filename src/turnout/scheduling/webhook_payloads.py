"""From the body of a webhook's call to its run's `payload.json` and variables."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.parser import BytesParser
from email.policy import HTTP
from typing import Any, NoReturn
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.model import UPPER_NAME, Text
from turnout.workflow.parsing import parse_json, parse_json_as_typed, validate

MAX_BYTES = 25 * 2**20
"""GitHub sends payloads of up to 25 MB."""
MAX_FIELDS = 10_000

_URL_ENCODED = "application/x-www-form-urlencoded"
_STARTS_AS_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")


@dataclass(frozen=True)
class Payload:
    """A call's body as JSON text, and what that text says."""

    data: bytes
    value: Any

    def text(self, key: str) -> str:
        """A top-level field that is text, or else ""."""
        found = self.value.get(key) if isinstance(self.value, dict) else None
        return found if isinstance(found, str) else ""


class _WithVariables(BaseModel):
    variables: dict[str, Text] = Field(max_length=100)


def read_payload(body: bytes, content_type: str) -> Payload:
    """JSON is kept byte for byte, and a form becomes an object of its fields."""
    kind = content_type.partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return _of_form(_multipart_fields(body, content_type))
    # curl -d calls whatever it sends a form.
    if kind == _URL_ENCODED and not _STARTS_AS_JSON.match(body):
        return _of_form(_url_encoded_fields(body))
    return _of_json(body or b"{}")


def variables_in(payload: Payload) -> dict[str, str]:
    """What `{"variables": {"NAME": ...}}` sets. A sender's own field of that name, in a larger body, sets nothing."""
    if not isinstance(payload.value, dict) or "variables" not in payload.value:
        return {}
    given = payload.value["variables"]
    has_our_names = isinstance(given, dict) and any(re.fullmatch(UPPER_NAME, name) for name in given)
    if len(payload.value) > 1 and not has_our_names:
        return {}
    document = parse_json_as_typed(payload.data, "The request")
    return validate(_WithVariables, document, "The request", ErrorCode.INVALID_ARGUMENTS).variables


def _of_json(data: bytes) -> Payload:
    """A sender cannot be asked to mend a repeated key or half of an emoji, so this is as lenient as most parsers."""
    with suppress(ValueError, RecursionError):
        return Payload(data, json.loads(data, parse_constant=_refuse_constant))
    try:
        return Payload(data, parse_json(data, "The body is neither a form nor JSON"))
    except Refusal as refusal:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, refusal.message) from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _of_form(fields: Iterable[tuple[str, object]]) -> Payload:
    """A field that is repeated becomes a list."""
    values: dict[str, list[object]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    form = {name: each[0] if len(each) == 1 else each for name, each in values.items()}
    # GitHub's form encoding and Slack's interactions wrap their JSON in this one field.
    if form.keys() == {"payload"} and _STARTS_AS_JSON.match(inner := str(form["payload"]).encode(errors="replace")):
        with suppress(Refusal):
            return _of_json(inner)
    return Payload(json.dumps(form, ensure_ascii=False).encode(errors="replace"), form)


def _url_encoded_fields(body: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS)
    except UnicodeDecodeError:
        raise _bad_form("is not in UTF-8") from None
    except ValueError:
        raise _bad_form(f"has more than {MAX_FIELDS:,} fields") from None


def _multipart_fields(body: bytes, content_type: str) -> Iterator[tuple[str, object]]:
    """An uploaded file becomes `{filename, content_type, base64}`."""
    if body.lower().count(b"content-disposition") > MAX_FIELDS:
        raise _bad_form(f"has more than {MAX_FIELDS:,} fields")
    message = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    if message.defects:
        raise _bad_form("is cut short, or lacks the boundary that its Content-Type names")
    for part in message.iter_parts():
        name = str(part.get_param("name", "", header="content-disposition"))
        if not isinstance(data := part.get_payload(decode=True), bytes):  # an attached mail, which has been parsed
            data = b"".join(inner.as_bytes() for inner in part.walk() if inner is not part and not inner.is_multipart())
        if (filename := part.get_filename()) is not None:
            yield (
                name,
                {"filename": filename, "content_type": part.get_content_type(), "base64": b64encode(data).decode()},
            )
            continue
        try:
            yield name, data.decode(part.get_content_charset("utf-8"))
        except (UnicodeError, LookupError):
            raise _bad_form(f'has a field "{name}" that is not in UTF-8') from None


def _bad_form(problem: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_ARGUMENTS, f"The form {problem}. Correct it, or send JSON.")
