"""Writes a change to a workflow's folder, with its changelog entry. Every edit is saved through here."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.workflow import atomic
from turnout.workflow.consistent_reads import mark_settled
from turnout.workflow.edits.changelog import ChangelogEntry, entry_path, new_id
from turnout.workflow.edits.differences import Difference
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.drift import touched
from turnout.workflow.edits.secret_holders import new_inputs_to_holders
from turnout.workflow.edits.widening import Widening, scheduled, widenings
from turnout.workflow.snapshot import Snapshot, is_definition

_BEYOND_WORKFLOW = ("path", "secret", "environment", "server", "destination", "workflow")
"""The kinds of widening by which a workflow could reach another one, or what they all share."""
_MASKED = re.compile(r"\[secret:(\w+)\]")


class NeedsPerson(Refusal):
    """An agent's edit has widenings that no person has approved."""

    def __init__(self, found: Sequence[Widening]) -> None:
        listed = "; ".join(map(str, found))
        super().__init__(
            ErrorCode.NEEDS_PERSON, f"Only a person may make an edit by which {listed}. Ask them to make it."
        )
        self.widenings = found


class Author:
    """A person or an agent who saves changes. An agent may make only the widenings that a person has approved."""

    def __init__(
        self,
        actor: str,
        mask: Callable[[Any], Any],
        *,
        person: bool = False,
        may_run: bool = True,
        may_feed_secrets: bool = False,
        confined: bool = False,
    ) -> None:
        """`may_feed_secrets` lets an agent change a step whose output a secret holder uses, as a repair may.

        A `confined` author may not let the workflow reach beyond itself, with or without approval.
        """
        self.actor = actor
        self.mask = mask
        self.person = person
        self.may_run = may_run
        self.may_feed_secrets = may_feed_secrets
        self.confined = confined

    def save(self, change: Change, reason: str, approved: Collection[Widening] = ()) -> ChangelogEntry | None:
        """Write a change that was drafted earlier, unless the workflow has moved on since."""
        with editing(change.folder, change.before.revision):
            return self.write(change, reason, approved)

    def write(self, change: Change, reason: str, approved: Collection[Widening] = ()) -> ChangelogEntry | None:
        """Write a change within the `editing` block that drafted it. One that changes nothing has no entry."""
        if not change.diff:
            return None
        self.verify(change, reason)
        if found := [each for each in self.approvals_needed(change) if each not in approved]:
            raise NeedsPerson(found)
        now = datetime.now(UTC)
        diff = [replace(each, before=self.mask(each.before)) for each in change.diff]
        revertible = diff == change.diff and bool(change.before.files)
        entry = ChangelogEntry(
            new_id(now),
            now.isoformat(),
            self.actor,
            reason,
            change.after.revision,
            touched(change),
            diff,
            revertible,
            change.reverts,
        )
        atomic.replace(
            change.folder, change.before.files, {**change.files, entry_path(entry.change_id): entry.encoded()}
        )
        mark_settled(change.folder, change.after)
        return entry

    def verify(self, change: Change, reason: str) -> None:
        """Refuse a change that this author may not make even with approval."""
        self._refuse_secrets(change, reason)
        self._refuse_masked_text(change)
        if not self.person:
            _refuse_locked_code(change)
        if self.confined and (found := [str(each) for each in widenings(change) if each.kind in _BEYOND_WORKFLOW]):
            message = f"Only an admin of all workflows may make an edit by which {'; '.join(found)}. Ask one."
            raise Refusal(ErrorCode.FORBIDDEN, message)

    def approvals_needed(self, change: Change) -> list[Widening]:
        """The parts of a change that a person must approve before this author may make it."""
        if self.person:
            return []
        return [
            *widenings(change),
            *([] if self.may_feed_secrets else new_inputs_to_holders(change)),
            *([] if self.may_run else scheduled(change)),
        ]

    def _refuse_secrets(self, change: Change, reason: str) -> None:
        for place, value in [("The reason", reason), *((each.file, [each.path, each.after]) for each in change.diff)]:
            if self.mask(value) != value:
                raise Refusal(
                    ErrorCode.SECRET_IN_EDIT,
                    f"{place} would hold a secret's value. Grant the secret by name in selected_secrets and read "
                    'SECRET_<NAME>, or write "secret:NAME" in workflow.json.',
                )

    def _refuse_masked_text(self, change: Change) -> None:
        """Readers get a secret's value as [secret:NAME]. Writing that back over the value would destroy it."""
        replaced = [each.before for each in change.diff]
        hidden = _masked_names(self.mask(replaced)) - _masked_names(replaced)
        for each in change.diff if hidden else ():
            for name in hidden & _masked_names(each.after):
                problem = (
                    f"has the value of the secret {name} written in it. That is shown as [secret:{name}], and saving "
                    f"would overwrite the value with those words. Take them out, and use the secret by its name: a "
                    f"step that is granted it reads SECRET_{name}, and a setting can say secret:{name}."
                )
                place = " > ".join([each.file, *each.path])
                raise Refusal(ErrorCode.SECRET_IN_EDIT, f"{place} {problem}").at(
                    each.path, problem if each.path else f"{each.file} {problem}"
                )


def _masked_names(value: Any) -> Counter[str]:
    return Counter(_MASKED.findall(repr(value)))


@contextmanager
def editing(folder: Path, expected_revision: str | None = None) -> Iterator[Draft]:
    """A draft of the folder as it is now. Other editors wait until the block ends; runs do not."""
    with atomic.locked(folder):
        snapshot = Snapshot.read(folder)
        if expected_revision and expected_revision != snapshot.revision:
            raise Refusal(
                ErrorCode.STALE_REVISION,
                f"The workflow has changed since revision {expected_revision}, and is now at {snapshot.revision}. "
                "Read it again with get_plan, and repeat the edit if it still applies.",
            )
        yield Draft(folder, snapshot)


def creation(folder: Path, files: Mapping[str, bytes]) -> Change:
    """The change that makes a workflow of these files, where none of them exists."""
    if taken := sorted(name for name in files if os.path.lexists(folder / name)):
        raise Refusal(ErrorCode.ALREADY_EXISTS, f"{folder} already has {quoted(taken)}. Choose another folder.")
    definition = {name: data for name, data in files.items() if is_definition(name)}
    diff = [Difference(name, [], None, data.decode(errors="replace")) for name, data in sorted(definition.items())]
    return Change(folder, Snapshot.of({}), Snapshot.of(definition), diff, [], files)


def _refuse_locked_code(change: Change) -> None:
    for step_id, config in change.sides[0].configs().items():
        if config.get("lock_code") and change.before.code.get(step_id) != change.after.code.get(step_id):
            message = f'Step "{step_id}" has lock_code, so no agent may change its script. Ask a person to.'
            raise Refusal(ErrorCode.CODE_LOCKED, message)
