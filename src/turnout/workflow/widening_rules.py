"""The rules by which each field of a workflow's files says which changes to it need a person's approval.

A change that needs approval when an agent makes it is a *widening*. Each field declares its rules as metadata:

    network: Annotated[bool, Scale("network", (False, True))] = True

A field that holds other file models may leave the rules to their fields. Any other field without a rule fails a test,
and meanwhile every change to it needs approval. `edits/widening.py` applies the rules to a change. They are given
plain JSON, with defaults filled in, because a workflow that does not load can still be edited.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

Kind = Literal[
    "path",
    "network",
    "secret",
    "environment",
    "tool",
    "server",
    "package",
    "destination",
    "oversight",
    "safeguard",
    "secret-holder",
    "secret-input",
    "variable",
    "answer",
    "decision",
    "schedule",
    "workflow",
]


@dataclass(frozen=True)
class Widening:
    """One part of a change that lets a workflow reach more, keep less, or ask a person less often."""

    kind: Kind
    subject: str
    detail: str

    def __str__(self) -> str:
        return f"{self.subject} {self.detail}"


@dataclass(frozen=True)
class FieldChange:
    """A field's value before and after an edit. On a side that lacks the field or its object, it is the default."""

    name: str
    old: Any
    new: Any
    default: Any


@dataclass(frozen=True)
class Rule(ABC):
    """A rule that can judge a change from the field's own values."""

    kind: Kind

    applies_to_added: ClassVar[bool] = False
    """Whether it applies to a new step, server or schedule, which has no earlier limit to lose."""
    applies_to_removed: ClassVar[bool] = False

    @abstractmethod
    def widenings(self, change: FieldChange) -> Iterator[str]:
        """Describe each way in which the change widens, as the rest of a sentence about the field's object."""


@dataclass(frozen=True)
class Grant(Rule):
    """Each value gives access, so a new one needs approval: a list's entry, an object's item, a name, or true.

    A step that has a grant of the kind "secret" or "environment" counts as a holder of secrets.
    """

    applies_to_added: ClassVar[bool] = True

    def widenings(self, change: FieldChange) -> Iterator[str]:
        held = entries(change.old)
        yield from (f"gains {shown(entry)} in {change.name}" for entry in entries(change.new) if entry not in held)


@dataclass(frozen=True)
class AnyChange(Rule):
    """Setting or changing the field needs approval, as with the command that starts a server."""

    applies_to_added: ClassVar[bool] = True

    def widenings(self, change: FieldChange) -> Iterator[str]:
        yield f"has {change.name} set to {shown(change.new)}"


@dataclass(frozen=True)
class Scale(Rule):
    """The field's values in order, from the strictest to the freest. Moving to a freer one needs approval."""

    order: tuple[object, ...]

    def widenings(self, change: FieldChange) -> Iterator[str]:
        # An invalid value gives no limit away while it stands, but may not serve as a stepping stone.
        old = self.order.index(change.old) if change.old in self.order else 0
        if change.new not in self.order[: old + 1]:
            yield f"has {change.name} changed from {shown(change.old)} to {shown(change.new)}"


@dataclass(frozen=True)
class Ceiling(Rule):
    """An upper limit, such as a budget. Raising it needs approval. `unset` is the limit that applies without it."""

    unset: float = math.inf

    def widenings(self, change: FieldChange) -> Iterator[str]:
        old, new = (self.unset if value is None else value for value in (change.old, change.new))
        if not _in_order(new, old):
            yield f"has {change.name} raised from {_limit(old)} to {_limit(new)}"


@dataclass(frozen=True)
class Floor(Rule):
    """How much is kept or tried, such as a number of backups. Lowering it needs approval. Null means no limit."""

    def widenings(self, change: FieldChange) -> Iterator[str]:
        old, new = (math.inf if value is None else value for value in (change.old, change.new))
        if not _in_order(old, new):
            yield f"has {change.name} lowered from {_limit(old)} to {_limit(new)}"


@dataclass(frozen=True)
class Allowlist(Rule):
    """A list that restricts something, where the default restricts nothing. Adding to it or unsetting it widens."""

    def widenings(self, change: FieldChange) -> Iterator[str]:
        if change.old == change.default:
            return
        if change.new == change.default:
            yield f"loses the limit {change.name}: {shown(change.old)}"
        else:
            yield from Grant(self.kind).widenings(change)


@dataclass(frozen=True)
class Safeguard(Rule):
    """Each part protects the user, such as a backup destination or a gate's check. Parts may only be added."""

    kind: Kind = "safeguard"

    applies_to_removed: ClassVar[bool] = True

    def widenings(self, change: FieldChange) -> Iterator[str]:
        kept = entries(change.new)
        for entry in entries(change.old):
            if not any(_includes(other, entry) for other in kept):
                yield f"loses or changes {shown(entry)} in {change.name}"


@dataclass(frozen=True)
class Marker:
    """A class of fields whose changes cannot be judged from the field's own values."""

    name: str


HARMLESS = Marker("harmless")
"""No change needs approval."""
INSTRUCTION = Marker("instruction")
"""Part of what a step is told to do. A change needs approval if the step holds secrets, or instructs one that does."""
EXECUTION_MODE = Marker("execution mode")
"""Decides whether a script or an agent does a step. Switching needs approval if the step holds secrets."""
FLOW = Marker("flow")
"""Decides where a run goes. A change needs approval if it takes a step out from behind a person's decision."""
VARIABLE = Marker("variable")
"""Decides a variable's value. A change needs approval if a secret holder, a question or a grant uses the variable."""
SCHEDULE = Marker("schedule")
"""Decides when runs start. A change needs approval if it comes from an agent that may not start runs."""


def entries(value: Any) -> list[Any]:
    """The parts of a value: a list's entries, an object's items, or the value itself unless it is unset or false."""
    if isinstance(value, dict):
        return [{key: entry} for key, entry in value.items() if entry != []]
    return value if isinstance(value, list) else [value] if value else []


def shown(value: Any) -> str:
    """A value as a person is shown it."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _in_order(low: Any, high: Any) -> bool:
    return isinstance(low, int | float) and isinstance(high, int | float) and low <= high


def _limit(value: Any) -> str:
    return "no limit" if value == math.inf else shown(value)


def _includes(whole: Any, part: Any) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_includes(whole.get(key), value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return all(any(_includes(other, entry) for other in whole) for entry in part)
    return bool(whole == part)
