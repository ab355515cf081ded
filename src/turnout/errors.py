"""Turnout's exceptions, and helpers for their messages. Each has a stable code and a message that names the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

from turnout.error_codes import ErrorCode

MAX_LISTED = 12


class TurnoutError(Exception):
    """The base of Turnout's errors. Programs should test `code`, because the wording of `message` can change."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Refusal(TurnoutError):
    """A request was turned down before anything happened."""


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


def error_summary(message: str) -> str:
    """An error message in one line, made of its first line and its last."""
    first, *rest = [line for line in message.strip().splitlines() if not line.startswith("If the sandbox")] or [""]
    return " ".join([first, *rest[-1:]])[:400]
