"""Expiring links to a run's files or a workflow's report pages.

A sandboxed page has an origin of its own, so the browser sends no cookie for the images, styles and pages beside it.
A link carries a ticket in its path instead, where relative addresses keep it. The ticket opens one folder, to read.
"""

import json
from base64 import urlsafe_b64encode
from dataclasses import asdict, dataclass

from cryptography.fernet import Fernet, InvalidToken

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

LINK_PREFIX = "/files/"
VALID_SECONDS = 3600


@dataclass(frozen=True)
class LinkedFolder:
    """A run's folder if `run_id` is set, and otherwise the workflow's db/reports/."""

    token_digest: str
    session_digest: str | None
    """With `token_digest`, the credential that asked for the link. The link ends when that does."""
    workflow: str | None = None
    run_id: str | None = None


@dataclass(frozen=True)
class FileLink:
    url: str
    """Add a file's path to it. It needs no other credential, and works for an hour or until its user signs out."""


class FileLinks:
    """Issues tickets and checks them, with a key of 32 bytes."""

    def __init__(self, key: bytes) -> None:
        self._fernet = Fernet(urlsafe_b64encode(key))

    def issue(self, folder: LinkedFolder) -> FileLink:
        return FileLink(f"{LINK_PREFIX}{self._fernet.encrypt(json.dumps(asdict(folder)).encode()).decode()}/")

    def folder_of(self, ticket: str) -> LinkedFolder:
        try:
            return LinkedFolder(**json.loads(self._fernet.decrypt(ticket.encode(), ttl=VALID_SECONDS)))
        except InvalidToken:
            raise Refusal(ErrorCode.UNAUTHORIZED, "This link has expired. Open the file from the console.") from None
