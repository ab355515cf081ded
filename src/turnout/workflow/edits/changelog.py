"""planning/changelog/: one file for each change, so that adding one reads nothing and branches merge cleanly."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from pydantic import RootModel

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.edits.differences import Difference
from turnout.workflow.parsing import parse_json, validate

CHANGELOG = "planning/changelog"

_FILE = re.compile(r"(\d{8}-\d{6}-\d{6}-[0-9a-f]{4})\.json")


@dataclass(frozen=True)
class ChangelogEntry:
    """The record of one change: who made it, why, and its diff."""

    change_id: str
    time: str
    actor: str
    reason: str
    revision: str
    """The workflow's revision once the change was made."""
    step_ids: list[str]
    """The steps that it touched, for drift review."""
    diff: list[Difference]
    revertible: bool = True
    """False if it created the workflow, or removed a secret's value, which the diff does not keep."""
    reverts: str | None = None
    """The id of the change that this one undid."""

    def encoded(self) -> bytes:
        return f"{json.dumps(asdict(self), indent=2, ensure_ascii=False)}\n".encode(errors="replace")


def new_id(now: datetime) -> str:
    """A new change id. Ids sort by time."""
    return f"{now:%Y%m%d-%H%M%S-%f}-{os.urandom(2).hex()}"


def entry_path(change_id: str) -> str:
    """The path of a change's file, relative to the workflow's folder."""
    return f"{CHANGELOG}/{change_id}.json"


def change_ids(folder: Path) -> list[str]:
    """The ids of all logged changes, oldest first."""
    names = os.listdir(folder / CHANGELOG) if (folder / CHANGELOG).is_dir() else []
    return sorted(match[1] for match in map(_FILE.fullmatch, names) if match)


def read_entry(folder: Path, change_id: str) -> ChangelogEntry:
    """Read and validate one changelog entry."""
    name = entry_path(change_id)
    if not _FILE.fullmatch(f"{change_id}.json") or not (folder / name).is_file():
        raise Refusal(ErrorCode.UNKNOWN_CHANGE, f'There is no change "{change_id}". get_changelog lists them.')
    return validate(RootModel[ChangelogEntry], parse_json((folder / name).read_bytes(), name), name).root


def readable_entries(folder: Path, ids: Iterable[str]) -> Iterator[ChangelogEntry]:
    """The entries with these ids, without those that are damaged, as by a merge conflict."""
    for change_id in ids:
        with suppress(Refusal):
            yield read_entry(folder, change_id)


def reverted_changes(folder: Path, ids: list[str]) -> dict[str, str]:
    """From each change that these entries have undone to the entry that undid it. An undone revert does not count."""
    reverted_by: dict[str, str] = {}
    for entry in readable_entries(folder, reversed(ids)):
        if entry.reverts and entry.change_id not in reverted_by:
            reverted_by.setdefault(entry.reverts, entry.change_id)
    return reverted_by
