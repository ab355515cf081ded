"""Answer buttons in a phone's notification.

A button has the phone post a signed token to a reply topic on the same ntfy server. Turnout subscribes to that topic,
so it needs no public address.
"""

import json
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, urlencode

from turnout.delivery import links
from turnout.delivery.apprise_services import service_at
from turnout.delivery.questions import LoadedQuestion
from turnout.store.home import Home
from turnout.store.users import User

MAX_BUTTONS = 3
MAX_LABEL = 40
MAX_BYTES = 2500
"""A message has to fit into a push service's 4 KB together with its title, link and buttons."""


@dataclass(frozen=True)
class ReplyTopic:
    """Where the buttons of one ntfy server post to, and how to log in to read that."""

    url: str
    authorization: str | None = field(repr=False)
    verifies_tls: bool

    @classmethod
    def of(cls, home: Home, apprise_url: str) -> Self:
        from apprise.plugins.ntfy import NotifyNtfy, NtfyAuth, NtfyMode

        service = service_at(apprise_url)
        assert isinstance(service, NotifyNtfy)
        server, authorization = service.cloud_notify_url, None
        if service.mode == NtfyMode.PRIVATE:
            scheme, port = "https" if service.secure else "http", f":{service.port}" if service.port else ""
            server = f"{scheme}://{service.host}{port}"
        if service.auth == NtfyAuth.TOKEN:
            authorization = f"Bearer {service.token}"
        elif service.request_auth:
            authorization = f"Basic {b64encode(':'.join(service.request_auth).encode()).decode()}"
        name = home.secrets.derived_key("ntfy reply topic", create=True).hex()[:32]
        return cls(f"{server}/turnout-replies-{name}", authorization, service.verify_certificate)


def is_ntfy(apprise_url: str) -> bool:
    return apprise_url.lower().startswith(("ntfy://", "ntfys://", "https://ntfy.sh/"))


def with_actions(home: Home, apprise_url: str, user: User, question: LoadedQuestion | None, link: str | None) -> str:
    """The URL with what a tap opens and, for a question that is a plain choice, a button for each option."""
    settings = {"click": link} if link else {}
    if question and question.is_plain_choice and len(question.detail.options) <= MAX_BUTTONS:
        topic = ReplyTopic.of(home, apprise_url)
        buttons = [
            {
                "action": "http",
                "label": label[:MAX_LABEL],
                "url": topic.url,
                "method": "POST",
                "body": links.sign(home, "button", links.QuestionGrant(user, question.detail.id, number)),
                "clear": True,
            }
            for number, label in enumerate(question.detail.options, 1)
        ]
        settings["actions"] = json.dumps(buttons)
    if not settings:
        return apprise_url
    return f"{apprise_url}{'&' if '?' in apprise_url else '?'}{urlencode(settings, quote_via=quote)}"
