"""Which of the files in a workflow's folder go into a backup."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from turnout.engine.data.contents import why
from turnout.errors import Failure
from turnout.sandbox.files import open_exactly, real_path
from turnout.store.markers import MARKER_FOLDER
from turnout.workflow.snapshot import DATABASE, is_definition

PRIVATE_KEY = "a private key"
LINK = "it is a link"

_EXCLUDED_NAMES = {
    re.compile(r"\.env.*"): "may hold credentials",
    re.compile(r"secrets\.key|.*\.(p12|pfx|ppk|jks)"): PRIVATE_KEY,
    re.compile(r"\.venv|node_modules"): "installed packages",
    re.compile(r"\.git"): "a git repository",
}
# A PEM header and the start of its body, also inside a JSON string. Code that only mentions the header does not match.
_PEM_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+(Proc-Type|Version|[A-Za-z0-9+/]{40})")
_PEM_WITHIN_BYTES = 16 * 1024


class FolderEntry(NamedTuple):
    """Something that `walk` found. `path` is relative to the workflow's folder."""

    path: str
    kind: Literal["file", "empty-folder", "excluded", "unreadable"]
    reason: str = ""


def walk(folder: Path, start: str, exclusions: Mapping[str, str]) -> Iterator[FolderEntry]:
    """Everything under `start`, without following links. `exclusions` gives further paths to exclude, with reasons."""
    pending = [start]
    while pending:
        parent = pending.pop()
        try:
            children = _children(folder / parent)
        except FileNotFoundError:
            continue
        except (Failure, OSError) as error:
            yield FolderEntry(parent, "unreadable", why(error))
            continue
        if parent and not children:
            yield FolderEntry(parent, "empty-folder")
        for name, kind in children:
            path = os.path.join(parent, name)
            if name == "__pycache__" or path in ("runs", MARKER_FOLDER):
                continue
            if reason := exclusions.get(path) or _reason_to_exclude(path):
                yield FolderEntry(path, "excluded", reason)
            elif kind == "link":
                # A link in place of the workflow's data makes the backup incomplete. Any other is only reported.
                yield FolderEntry(path, "unreadable" if path in ("db", DATABASE) else "excluded", LINK)
            elif kind == "folder":
                pending.append(path)
            elif kind == "file":
                yield FolderEntry(path, "file")


def is_private_key(path: str, first_bytes: bytes) -> bool:
    """Whether a file holds a private key in PEM form. A script never counts, since the workflow needs it to run."""
    return not is_definition(path) and _PEM_KEY.search(first_bytes, 0, _PEM_WITHIN_BYTES) is not None


def _reason_to_exclude(path: str) -> str | None:
    name = os.path.basename(path)
    reason = next((reason for pattern, reason in _EXCLUDED_NAMES.items() if pattern.fullmatch(name)), None)
    return None if reason and is_definition(path) else reason


def _children(folder: Path) -> list[tuple[str, str]]:
    real_path(folder)  # refuses a path that is too long, which bounds the depth of the walk
    descriptor = open_exactly(str(folder), os.O_RDONLY | os.O_DIRECTORY)
    try:
        return sorted((entry.name, _kind(entry)) for entry in os.scandir(descriptor))
    finally:
        os.close(descriptor)


def _kind(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return "link"
    return "folder" if entry.is_dir() else "file" if entry.is_file() else "special"
