"""Who gets a notification: the workflow's URLs and, for a question or a failure, its Slack channel and some users."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from turnout.delivery import links, ntfy
from turnout.delivery.apprise_services import resolve, transmit
from turnout.delivery.concurrency import in_thread
from turnout.delivery.questions import LoadedQuestion
from turnout.delivery.slack import messages as slack_messages
from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.store import tables, users
from turnout.store.digests import Digest
from turnout.store.home import Home
from turnout.store.notifications import Notification, Subject
from turnout.store.users import User
from turnout.workflow.delivery import Notifications, secret_name


@dataclass(frozen=True)
class Recipient:
    """One place that a notification goes to."""

    address: str
    """Tells it from the others. It may hold a password, so only its hash is stored."""
    name: str
    transmit: Callable[[str | None], Awaitable[str | None]]
    """Sends once, with a note to put first, and returns the problem or None."""


def recipients_of(home: Home, settings: Notifications, notification: Notification) -> list[Recipient] | None:
    """The recipients as they are now, or None if what was asked has closed meanwhile. Call it from a thread."""
    subject = notification.subject
    loaded = [LoadedQuestion.load(home, each) for each in subject.question_ids] if subject else []
    questions = [each for each in loaded if each]
    if subject and loaded and not (len(questions) == len(loaded) and _still_waits(home, subject, questions[0])):
        return None
    message = _Message(home, notification, questions)
    personal = [(user, user.notify) for user in message.users() if user.notify]
    # Someone whose own URL is also the workflow's gets one message, with their own link.
    taken = {_resolved_if_possible(home, address) for _, address in personal}
    found = [
        Recipient(url, url if secret_name(url) else f"URL {number} ({url.partition(':')[0]})", message.sender(url))
        for url, number in {url: number for number, url in enumerate(settings.urls, 1)}.items()
        if not taken or _resolved_if_possible(home, url) not in taken
    ]
    found += [Recipient(f"user:{user.name}", f"user {user.name}", message.sender(url, user)) for user, url in personal]
    if subject and (channel := settings.slack_channel):
        post = partial(slack_messages.post, home, channel, notification, questions, message.link())
        found.append(Recipient(f"slack:{channel}", f"Slack {channel}", post))
    return found


def _still_waits(home: Home, subject: Subject, first: LoadedQuestion) -> bool:
    return first.is_open or (subject.kind == "batch" and bool(tables.questions.open_in_batch(home.db, first.batch, 1)))


def _resolved_if_possible(home: Home, address: str) -> str:
    with suppress(Refusal):  # which sending reports
        return resolve(home, address)
    return address


@dataclass(frozen=True)
class _Message:
    """A notification as each recipient gets it. Links are added only now, so that no token is ever stored."""

    home: Home
    notification: Notification
    questions: Sequence[LoadedQuestion]

    @property
    def kind(self) -> str | None:
        return self.notification.subject.kind if self.notification.subject else None

    def users(self) -> Iterator[User]:
        """Those who may answer one of the questions, or who may resume the run that failed."""
        if self.kind == "failure":
            key = run_row(self.home.db, self.notification.run_id or "")["workflow_key"]
            yield from (user for user in users.list_all(self.home.db) if user.has_role("operator") and user.sees(key))
        elif self.kind:
            for user in users.list_all(self.home.db):
                if any(question.answerers.include(user) for question in self.questions):
                    yield user

    def link(self, user: User | None = None) -> str | None:
        if self.kind == "question":
            return links.question_link(self.home, self.questions[0].detail.id, user)
        if self.kind == "batch":
            return links.page_link("/inbox")
        return links.page_link(f"/runs/{self.notification.run_id}") if self.notification.run_id else None

    def sender(self, address: str, user: User | None = None) -> Callable[[str | None], Awaitable[str | None]]:
        return lambda note: in_thread(partial(self._transmit, address, user, note))

    def _transmit(self, address: str, user: User | None, note: str | None) -> str | None:
        url, digest, link = resolve(self.home, address), self._digest(user), self.link(user)
        if note:
            digest = replace(digest, message=f"{note}\n\n{digest.message}")
        if user and ntfy.is_ntfy(url):
            question = self.questions[0] if self.kind == "question" else None
            return transmit(ntfy.with_actions(self.home, url, user, question, link), digest, link, ntfy.MAX_BYTES)
        return transmit(url, digest, link)

    def _digest(self, user: User | None) -> Digest:
        digest = self.notification.digest
        if self.kind == "batch":
            sections = [
                replace(section, links=[link] if (link := links.question_link(self.home, each.detail.id, user)) else [])
                for section, each in zip(digest.sections, self.questions, strict=True)
                if not user or each.answerers.include(user)
            ]
            return replace(digest, sections=sections)
        if self.kind == "question" and user:  # who has no use for the commands in the stored message
            detail = self.questions[0].detail
            options = f"\nOptions: {', '.join(detail.options)}" if detail.options else ""
            return replace(digest, message=f"{detail.question}{options}", routes=[])
        return digest
