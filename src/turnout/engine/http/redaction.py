"""Taking credentials out of an exchange before it is stored."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote

from turnout.engine.http.exchanges import Exchange, Headers

REDACTED = "REDACTED"
"""It needs no escaping in a URL, a header or JSON, so a replayed script can send it on as it would the real value."""

MIN_REMEMBERED_LENGTH = 12
MAX_REMEMBERED = 100

_FIELD = re.compile(
    r"(?:password|passwd|passphrase|secret|token|authorization|credentials?|assertion|cookie|sessionid"
    r"|(?:api|access|secret|private|subscription|app|application|auth)key)$|^(?:pwd|jwt|codeverifier)$"
)
_PARAMETER_OR_HEADER = re.compile(r"(?:signature|auth)$|^(?:key|sig|pass|appid)$|^x.*key$")
_NO_CREDENTIAL = re.compile(r"(?:page|paging|pagination|next|continuation|cursor|sync|starting)token$|idempotencykey$")

_NAME = r"(?P<name>[\w.-]{1,60})"
_PARAMETER = re.compile(
    r"(?:^|(?<=[?&])|(?<=&amp;)|(?<=\\u0026))(?P<name>[\w.%\[\]-]{1,60})=(?P<value>[^&\s\"'<>#\\]+)"
)
_FIELDS = (
    re.compile(rf'"{_NAME}"\s*:\s*"(?P<value>(?:[^"\\]|\\.)++)"'),
    re.compile(rf"<(?:\w+:)?{_NAME}(?: [^<>]*+)?>(?P<value>[^<]++)</"),
    re.compile(rf'; name="{_NAME}"\r\n(?:[^\r\n]++\r\n){{0,5}}\r\n(?P<value>[^\r]++)'),
)
"""A named value in JSON, in XML and in a multipart form."""
_URL_PASSWORD = re.compile(r"(://[^/\s:@\"]*+:)[^/\s@\"]++@")


@lru_cache(maxsize=4096)
def _is_field(name: str) -> bool:
    return bool(_FIELD.search(letters := _letters(name))) and not _NO_CREDENTIAL.search(letters)


@lru_cache(maxsize=4096)
def _is_parameter_or_header(name: str) -> bool:
    """`key` is a credential in a query string, but in JSON it is usually data."""
    letters = _letters(name)
    return _is_field(name) or (bool(_PARAMETER_OR_HEADER.search(letters)) and not _NO_CREDENTIAL.search(letters))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unquote(name).lower()))


class Redactor:
    """Redacts the exchanges of one script, in order.

    It remembers the credentials that it has seen, so a token from a login is also hidden in a later URL's path.
    """

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._seen: dict[str, None] = {}

    def __call__(self, exchange: Exchange) -> Exchange:
        redacted = replace(
            exchange,
            request_headers=self._headers(exchange.request_headers),
            url=self._text(exchange.url),
            request_body=self._body(exchange.request_body),
            response_headers=self._headers(exchange.response_headers),
            response_body=self._body(exchange.response_body),
            reason=self._text(exchange.reason),
            error=exchange.error and self._text(exchange.error),
        )
        if b"\0" in redacted.response_body and redacted.response_body != exchange.response_body:
            redacted.response_body, redacted.gap = b"", "its response is not text, and holds a credential"
        return redacted

    def _headers(self, headers: Headers) -> Headers:
        return [(name, self._header(name, value)) for name, value in headers]

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "set-cookie":  # The script may look the cookie up by its name.
            cookie, separator, attributes = value.partition(";")
            return self._text(f"{cookie.partition('=')[0]}={REDACTED}{separator}{attributes}")
        if _is_parameter_or_header(name):
            self._remember(self._mask(value).rpartition(" ")[2])
            return REDACTED
        return self._text(value)

    def _body(self, body: bytes) -> bytes:
        return os.fsencode(self._text(os.fsdecode(body)))

    def _text(self, text: str) -> str:
        text = self._redact(_PARAMETER, _is_parameter_or_header, self._mask(text)) if "=" in text else self._mask(text)
        for pattern in _FIELDS:
            text = self._redact(pattern, _is_field, text)
        for value in self._seen:
            text = text.replace(value, REDACTED)
        return _URL_PASSWORD.sub(rf"\1{REDACTED}@", text)

    def _redact(self, pattern: re.Pattern[str], is_credential: Callable[[str], bool], text: str) -> str:
        def replacement(match: re.Match[str]) -> str:
            if not is_credential(match["name"]):
                return match[0]
            self._remember(match["value"])
            return text[match.start() : match.start("value")] + REDACTED + text[match.end("value") : match.end()]

        return pattern.sub(replacement, text)

    def _remember(self, value: str) -> None:
        is_new = len(value) >= MIN_REMEMBERED_LENGTH and "[secret:" not in unquote(value)
        if is_new and len(self._seen) < MAX_REMEMBERED:
            self._seen[value] = None
