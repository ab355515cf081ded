"""Links to the console, and the signed tokens with which one user can answer one question."""

import hmac
import json
import os
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import users
from turnout.store.home import Home
from turnout.store.users import User

URL_VARIABLE = "TURNOUT_PUBLIC_URL"
VALID_SECONDS = 7 * 86_400
MAX_TOKEN_LENGTH = 1000

Purpose = Literal["link", "files", "button"]
"""A token is good for one of these alone: the question's page, reading its files, or a phone's button."""


@dataclass(frozen=True)
class QuestionGrant:
    """What a token allows: one user may answer one question, and with a button only by one of its options."""

    user: User
    question_id: str
    option: int | None = None
    expires_at: int = field(default_factory=lambda: int(time.time()) + VALID_SECONDS)

    def require_unexpired(self) -> None:
        if time.time() >= self.expires_at:
            message = f"This link or button expired after {VALID_SECONDS // 86_400} days. Sign in to answer."
            raise Refusal(ErrorCode.LINK_EXPIRED, message)


def public_url() -> str | None:
    """The address at which people reach the server, or None if it is not set."""
    if not (url := os.environ.get(URL_VARIABLE, "").strip().rstrip("/")):
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url == f"{parts.scheme}://{parts.netloc}":
            return url
    message = f"{URL_VARIABLE} must be an address with no path, such as https://turnout.example.com."
    raise Refusal(ErrorCode.INVALID_URL, message)


def page_link(path: str) -> str | None:
    """A link to one of the console's pages. A bad address, which a server refuses to start with, stops no message."""
    with suppress(Refusal):
        if base := public_url():
            return f"{base}{path}"
    return None


def question_link(home: Home, question_id: str, user: User | None = None) -> str | None:
    """A link to a question's page, which needs a sign-in unless it is signed for a user."""
    link = page_link(f"/questions/{question_id}")
    # A browser keeps the fragment to itself, so the token is in no proxy's log.
    return f"{link}#link={sign(home, 'link', QuestionGrant(user, question_id))}" if link and user else link


def sign(home: Home, purpose: Purpose, grant: QuestionGrant) -> str:
    claims = [grant.user.name, grant.question_id, grant.option, grant.expires_at]
    return _signed(home, purpose, grant.user, _encoded(json.dumps(claims, separators=(",", ":")).encode()))


def verify(home: Home, purpose: Purpose, token: str) -> QuestionGrant:
    """What a token was signed for, which may have expired. It ends when its user is removed or reset."""
    payload = token[:MAX_TOKEN_LENGTH].partition(".")[0]
    with suppress(ValueError, RecursionError):
        match json.loads(urlsafe_b64decode(f"{payload}==")):
            case [str(name), question_id, option, expires_at] if user := users.by_name(home.db, name):
                if hmac.compare_digest(token.encode(), _signed(home, purpose, user, payload).encode()):
                    return QuestionGrant(user, question_id, option, expires_at)
    raise Refusal(ErrorCode.UNAUTHORIZED, "This link is incomplete or no longer valid. Sign in to answer.")


def _signed(home: Home, purpose: Purpose, user: User, payload: str) -> str:
    key = home.secrets.derived_key(f"question {purpose}", create=True)
    return f"{payload}.{_encoded(hmac.digest(key, f'{user.token_digest}.{payload}'.encode(), 'sha256'))}"


def _encoded(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
