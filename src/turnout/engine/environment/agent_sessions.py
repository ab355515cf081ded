"""The folders in which coding agents store their sessions. Each is an agent's HOME, and must survive a crash.

They are outside the run's folder, which is served and backed up, because an agent's own records are not masked.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from turnout.sandbox.files import remove_tree
from turnout.sandbox.packages import packages_folder

ABANDONED_SECONDS = 7 * 24 * 3600


def open_session_folder(run_id: str, visit: int, files: Mapping[str, str]) -> Path:
    """The visit's folder. A new one starts with `files`. Folders that nobody has resumed for a week are removed."""
    folder = _root() / f"{run_id}~{visit}"
    if not folder.exists():
        _root().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    folder.touch()
    for other in _root().iterdir():
        with suppress(FileNotFoundError):
            if time.time() - other.stat().st_mtime > ABANDONED_SECONDS:
                remove_tree(other)
    return folder


def remove_session_folders(run_id: str, visit: int | None = None) -> None:
    """Remove one visit's folder, or those of all of the run's visits."""
    for folder in _root().glob(f"{run_id}~{'*' if visit is None else visit}"):
        remove_tree(folder)


def _root() -> Path:
    return packages_folder().with_name("sessions")
