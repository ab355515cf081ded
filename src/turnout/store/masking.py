"""Replaces secrets in text with their names."""

import html
import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast
from urllib.parse import quote, quote_plus

MIN_LENGTH = 4
_MIN_PIECE_LENGTH = 12
_TOKEN = re.compile(r"[\w.~%+/=-]{16,}", re.ASCII)
_FIELD_NAME = re.compile(r"[a-z_]{1,24}")
"""Such a key stays, or a secret such as "name" would break the structure of what is stored."""

T = TypeVar("T")


class Mask:
    """A set of secrets to hide. Call it with a text or a JSON-like value to get a copy without them."""

    def __init__(self, secrets: Mapping[str, str], earlier: "Mask | None" = None) -> None:
        self._names: dict[str, str] = {
            form: name
            for name, value in secrets.items()
            for part in (value, *_tokens_in(value))
            for form in _forms(part)
        }
        self._names |= earlier._names if earlier else {}
        # Longest first, so that a secret which contains another is hidden whole.
        forms = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, forms))) if forms else None

    def __bool__(self) -> bool:
        return self._pattern is not None

    def forms(self) -> list[bytes]:
        """Every spelling of every secret, for searching files."""
        return sorted(map(os.fsencode, self._names))

    def __call__(self, value: T) -> T:
        """The text, or JSON-like value, with every secret hidden."""
        return cast(T, self._hide(self._pattern, value)) if self._pattern else value

    def _hide(self, pattern: re.Pattern[str], value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub(lambda match: f"[secret:{self._names[match[0]]}]", value)
        if isinstance(value, list):
            return [self._hide(pattern, entry) for entry in value]
        if isinstance(value, dict):
            return {self._hide_key(pattern, key): self._hide(pattern, entry) for key, entry in value.items()}
        return value

    def _hide_key(self, pattern: re.Pattern[str], key: Any) -> Any:
        return key if _FIELD_NAME.fullmatch(str(key)) else self._hide(pattern, key)


def _tokens_in(secret: str) -> list[str]:
    """A browser's sign-in is stored as one secret, but a page would show only one of its cookies or stored values."""
    if not secret.startswith('{"cookies":'):
        return []
    with suppress(ValueError, LookupError, TypeError):
        state = json.loads(secret)
        items = [*state["cookies"], *(item for origin in state["origins"] for item in origin["localStorage"])]
        return [token for item in items for token in _TOKEN.findall(item["value"])]
    return []


def _forms(secret: str) -> Iterator[str]:
    """The ways in which programs ordinarily print a value."""
    secret = secret.strip()
    raw = os.fsencode(secret)
    yield from (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    yield from (html.escape(secret), html.escape(secret, quote=False))
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw), b64encode(raw).decode().rstrip("="))
    # Output arrives line by line, and inside a longer base64 text (a Basic header) a value has three spellings.
    lines = [line.strip() for line in secret.splitlines()]
    inner = [b64encode(raw[skip:][: (len(raw) - skip) // 3 * 3]).decode() for skip in range(3)]
    yield from (piece for piece in inner if len(piece) >= _MIN_PIECE_LENGTH)
    yield from (line for line in lines if len(line) >= MIN_LENGTH and any(map(str.isalnum, line)))
