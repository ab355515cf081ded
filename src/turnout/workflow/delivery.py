"""The parts of workflow.json that say where notifications, backups and pages go."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from turnout.workflow.model import UPPER_NAME, FileModel, OneOrMore
from turnout.workflow.widening_rules import HARMLESS, Floor, Grant, Safeguard

Target = Literal["report", "pulse"]

NOTIFY_TOOL = "notify_user"
SLACK_BOT_TOKEN, SLACK_APP_TOKEN = "TURNOUT_SLACK_BOT_TOKEN", "TURNOUT_SLACK_APP_TOKEN"
"""The names of the secrets that hold the Slack app's tokens."""
MAX_ADDRESSES = 20
_SECRET = "secret:"


def secret_name(address: str) -> str | None:
    """The NAME in an address of the form "secret:NAME", or None for any other address."""
    return address.removeprefix(_SECRET) if address.startswith(_SECRET) else None


# These messages never quote the value, which may hold a password.
def _address(value: str) -> str:
    if not value.strip() or not value.isprintable():
        raise ValueError("is blank or has a control character. Write it on one line, or remove it.")
    if (name := secret_name(value)) is not None and not re.fullmatch(UPPER_NAME, name):
        raise ValueError('names no secret. Write "secret:NAME", with capital letters, digits and "_".')
    return value


def _url(value: str) -> str:
    if secret_name(value) is None and not re.match(r"\w+://", value):
        raise ValueError('is not an Apprise URL. Write one such as "mailtos://...", or "secret:NAME".')
    return value


def _channel(value: str) -> str:
    if not re.fullmatch(r"#?[^\s#:/@]{1,80}", value.strip()):
        raise ValueError(
            'is not a Slack channel. Write its name, such as "#approvals", or its id, such as "C0123456789".'
        )
    return value.strip()


Address = Annotated[str, AfterValidator(_address)]
NotifyUrl = Annotated[Address, AfterValidator(_url)]
Channel = Annotated[str, AfterValidator(_channel)]
Destinations = Annotated[
    OneOrMore[Address],
    Field(max_length=MAX_ADDRESSES, description="Each a folder, an fsspec URL, git+URL[#branch] or secret:NAME."),
]


class Notifications(FileModel):
    """Where notifications go."""

    urls: Annotated[OneOrMore[NotifyUrl], Grant("destination"), Safeguard()] = Field(
        [], max_length=MAX_ADDRESSES, description="Apprise URLs, or secret:NAME for one kept as a secret."
    )
    slack_channel: Annotated[Channel | None, Grant("destination"), Safeguard()] = Field(
        None, description='A Slack channel, such as "#approvals" or its id, for questions and failures.'
    )
    retries: Annotated[int, Floor("safeguard")] = Field(3, ge=0, le=8, description="Further tries for each URL.")
    retry_seconds: Annotated[float, HARMLESS] = Field(
        2, ge=0, le=60, description="The wait before the first retry. It doubles each time."
    )

    @property
    def has_destinations(self) -> bool:
        return bool(self.urls or self.slack_channel)


class Backup(FileModel):
    """Where backups go."""

    destinations: Annotated[Destinations, Grant("destination"), Safeguard()] = []
    keep: Annotated[int, Floor("safeguard")] = Field(
        10, ge=1, le=1000, description="How many of the newest backups stay at each destination."
    )
    keep_hourly: Annotated[int, Floor("safeguard")] = Field(
        24, ge=0, le=1000, description="How many hourly backups are also kept."
    )
    keep_daily: Annotated[int, Floor("safeguard")] = Field(
        7, ge=0, le=1000, description="How many daily backups are also kept."
    )
    keep_weekly: Annotated[int, Floor("safeguard")] = Field(
        4, ge=0, le=1000, description="How many weekly backups are also kept."
    )


class Publish(FileModel):
    """Where pages are published."""

    destinations: Annotated[Destinations, Grant("destination")] = []
    targets: Annotated[OneOrMore[Target], Grant("destination")] = Field(["report", "pulse"], min_length=1)
