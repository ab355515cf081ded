"""What an edit changed, in a form that can be undone after other edits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.edits.documents import identity, members, same
from turnout.workflow.snapshot import PLAN, STEP_CONFIG


@dataclass(frozen=True)
class Difference:
    """One value that a change added, removed or replaced."""

    file: str
    path: list[str]
    """Keys, and the ids of list entries. Empty for a whole file, whose values are text unless it is JSON."""
    before: Any
    """None if it was added."""
    after: Any
    """None if it was removed."""
    follows: str | None = None
    """For something removed, the key or id that stood before it."""

    def conflict(self) -> Refusal:
        place = f"{self.file}: {' > '.join(self.path)}" if self.path else self.file
        message = f"{place} has changed again since. Revert the later change first, or make a new edit."
        return Refusal(ErrorCode.REVERT_CONFLICT, message)


def differences(file: str, path: list[str], before: Any, after: Any) -> Iterator[Difference]:
    """Compare two JSON values part by part, matching the entries of lists by their ids."""
    if same(before, after):
        return
    old, new = members(before), members(after)
    if old is None or new is None or type(before) is not type(after) or _reordered(before, old, new):
        yield Difference(file, path, before, after)
        return
    for follows, name in zip([None, *old], old, strict=False):
        if name in new:
            yield from differences(file, [*path, name], old[name], new[name])
        elif old[name] is not None:
            yield Difference(file, [*path, name], old[name], None, follows)
    for name in new:
        if name not in old:
            yield from differences(file, [*path, name], None, new[name])


def _reordered(value: Any, old: dict[str, Any], new: dict[str, Any]) -> bool:
    return isinstance(value, list) and [name for name in old if name in new] != [name for name in new if name in old]


def undo(document: Any, difference: Difference) -> None:
    """Put back what was there, in place, provided that what replaced it still stands."""
    *parents, name = difference.path
    owner = document
    for key in parents:
        owner = (members(owner) or {}).get(key)
    if (siblings := members(owner)) is None:
        raise difference.conflict()
    current = siblings.get(name)
    if current == difference.after:
        _put(owner, list(siblings), difference)
    elif difference.before is None and type(current) is type(difference.after) and _is_shared(owner, difference):
        # It added a container, and others have added to that since. Take out only what it brought.
        for part in differences(difference.file, difference.path, type(current)(), difference.after):
            if not (isinstance(owner, list) and part.path[-1] == "id"):
                undo(document, part)
    else:
        raise difference.conflict()


def _is_shared(owner: Any, difference: Difference) -> bool:
    """A list's entry, such as a step, stands or falls whole, except for the one that collects a step's settings."""
    return bool(members(difference.after)) and (isinstance(owner, dict) or difference.file == STEP_CONFIG)


def _put(owner: Any, names: list[str], difference: Difference) -> None:
    name, follows = difference.path[-1], difference.follows
    if name in names:
        place = names.index(name)
    elif follows is None or follows in names:
        place = names.index(follows) + 1 if follows else 0
    elif difference.file == PLAN and difference.path[-2:-1] == ["steps"]:
        raise difference.conflict()  # A step's place decides what runs into it, and that place is gone.
    else:
        place = len(names)
    entries = list(owner.items()) if isinstance(owner, dict) else [(identity(entry), entry) for entry in owner]
    entries[place : place + (name in names)] = [] if difference.before is None else [(name, difference.before)]
    owner.clear()
    if isinstance(owner, dict):
        owner.update(entries)
    else:
        owner.extend(entry for _, entry in entries)
