"""Sending one digest to one URL, through Apprise. No URL ever gets into a record or a message."""

import re
import time
from typing import TYPE_CHECKING, Any

from turnout.delivery import rendering
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.digests import Digest
from turnout.store.home import Home
from turnout.workflow.delivery import secret_name

if TYPE_CHECKING:
    from apprise import NotifyBase

ANSWER_SECONDS = 30.0
"""How long a service may take to confirm. With Apprise's default of 4 s, a slow one would get each message twice."""
UNCONFIRMED = "the service did not answer in time, so it may have arrived"
MAIL_LENGTH = 20_000
"""A service that prefers HTML and accepts a body this long is treated as mail. Chat services accept less."""
CUT_NOTE = "\n[The rest does not fit into this message.]"

_APPRISE_TYPES = {"completed": "success", "ok": "info", "failed": "failure", "blocked": "failure"}


def resolve(home: Home, address: str) -> str:
    """The URL or destination that an address stands for: itself, or the value of the secret that it names."""
    name = secret_name(address)
    return home.secrets.get(name).strip() if name else address


def service_at(url: str) -> "NotifyBase":
    import apprise

    if not (service := apprise.Apprise.instantiate(url)):
        raise Refusal(ErrorCode.INVALID_URL, "Apprise does not accept this URL. Check it against its service's format.")
    return service


def transmit(url: str, digest: Digest, link: str | None = None, max_bytes: int | None = None) -> str | None:
    """Send once, and return the problem or None. Apprise can quote the URL, so only its status code is used."""
    import apprise

    service = service_at(url)
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which would have a chat service reject a long digest
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    if "rto=" not in url:
        service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_SECONDS)
    is_mail = service.resolve_format(None) == "html" and service.body_maxlen >= MAIL_LENGTH
    message = _mail(digest, link) if is_mail else _chat_message(digest, link, max_bytes)
    kind = _APPRISE_TYPES.get(digest.status, "warning")
    deadline = time.monotonic() + min(service.request_timeout)  # mail waits only as long as it would to connect
    with apprise.Apprise(service).notify(**message, notify_type=kind) as result:
        if result:
            return None
        codes = [code for entry in result.logs() for code in re.findall(r"error=(\d{3})\b", entry.message)]
    if codes:
        return f"the service answered {codes[-1]}"
    return UNCONFIRMED if time.monotonic() >= deadline else "the service could not be reached, or refused it"


def _mail(digest: Digest, link: str | None) -> dict[str, Any]:
    title = rendering.subject(digest.title)
    return {"title": title, "body": rendering.page(title, rendering.as_html(digest, link)), "body_format": "html"}


def _chat_message(digest: Digest, link: str | None, max_bytes: int | None) -> dict[str, Any]:
    """The link comes first, since a service cuts a long message at its end."""
    body = "\n\n".join(filter(None, [link, rendering.without_mentions(rendering.as_text(digest))]))
    if max_bytes and len(data := body.encode(errors="replace")) > max_bytes:
        body = data[:max_bytes].decode(errors="ignore") + CUT_NOTE
    return {"title": rendering.without_mentions(rendering.subject(digest.title)), "body": body, "body_format": "text"}
