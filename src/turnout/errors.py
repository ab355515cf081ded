"""Turnout's exceptions, and helpers for their messages. Each has a stable code and a message that names the remedy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Self

from turnout.error_codes import ErrorCode

MAX_LISTED = 12


@dataclass(frozen=True)
class FailureDetails:
    """The parts of a failure that code may act on. Its message is for people, and can be reworded at any time."""

    hint: str = ""
    """Advice with which the message ends, such as the setting that would grant a denied path. It is not the cause."""
    last_output: str = ""
    """The last line that a failed script printed."""
    exception_type: str = ""
    function: str = ""
    """Of the innermost frame of the traceback that is in the script's own code."""
    source_line: str = ""
    failed_checks: list[str] = field(default_factory=list)
    """What each failed check of a gate looks at, such as "out.json: $.total"."""
    stopped_by_person: bool = False
    """A person chose this failure, or cancelled the child run that caused it, so no `retry` may overrule them."""

    def stored(self) -> dict[str, Any] | None:
        return {name: value for name, value in vars(self).items() if value} or None

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any] | None) -> Self:
        return cls(**{name: value for name, value in (stored or {}).items() if name in cls.__annotations__})


NO_DETAILS = FailureDetails()


class TurnoutError(Exception):
    """The base of Turnout's errors. Programs should test `code`, because the wording of `message` can change."""

    def __init__(self, code: ErrorCode, message: str, details: FailureDetails = NO_DETAILS) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details


@dataclass(frozen=True)
class RefusalDetail:
    """A refusal's place and problem as separate values, so that a form can show it beside the field."""

    path: list[str | int]
    """The keys and indexes that lead to the value, in the arguments or in the file. Empty if no value is to blame."""
    problem: str
    """What follows the value's name, such as "is -1. Write a number above 0." With no path it is a whole sentence."""


class Refusal(TurnoutError):
    """A request was turned down before anything happened."""

    detail: RefusalDetail | None = None

    def at(self, path: Iterable[str | int], problem: str) -> Self:
        self.detail = RefusalDetail(list(path), problem)
        return self

    def prefixed(self, context: str) -> "Refusal":
        """The same refusal with some context before its message. Its detail stays without the context."""
        detail = self.detail or RefusalDetail([], self.message)
        return Refusal(self.code, f"{context} {self.message}").at(detail.path, detail.problem)


class Failure(TurnoutError):
    """A step could not finish."""


class StorageError(TurnoutError):
    """Turnout's records could not be read or written. The run stops where it is, and can be resumed."""


def quoted(names: Iterable[str]) -> str:
    """Names for a message: `"a", "b"`, cut short when there are many."""
    listed = [f'"{name}"' for name in names]
    more = f" and {len(listed) - MAX_LISTED} more" if len(listed) > MAX_LISTED else ""
    return ", ".join(listed[:MAX_LISTED]) + more or "none"


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a typo of, ignoring case and punctuation."""
    by_letters = {letters(candidate): candidate for candidate in known}
    matches = get_close_matches(letters(name), by_letters, n=1, cutoff=0.8)
    return by_letters[matches[0]] if matches else None


def letters(name: str) -> str:
    """The name's letters and digits in lower case, for comparing names loosely."""
    return "".join(filter(str.isalnum, name[:200].casefold()))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, or else lists the known names."""
    known = list(known)
    if match := closest(name, known):
        return f'Did you mean "{match}"?'
    return f"Use one of {quoted(known)}." if known else "There are none."


def error_summary(message: str, last_output: str = "") -> str:
    """A message in one line: its first line and its last.

    A message may quote only the end of a long JSON body. `last_output`, if given, then says what preceded it.
    """
    first, _, rest = message.strip().partition("\n")
    ends_in_bracket = rest and not _has_words(rest.rpartition("\n")[2])
    last = last_output if ends_in_bracket and last_output else last_line(rest)
    return f"{first.strip()} {last}".strip()[:400]


def last_line(text: str) -> str:
    """The last line of some output. If that only closes a bracket, it is the whole statement, joined into one line."""
    lines = text.strip().splitlines()
    start = len(lines) - 1
    if lines and not _has_words(lines[-1]):
        while start > 0 and (lines[start][:1].isspace() or not _has_words(lines[start])):
            start -= 1
    return " ".join(line.strip() for line in lines[start:])[:400]


def _has_words(line: str) -> bool:
    return any(map(str.isalnum, line))
