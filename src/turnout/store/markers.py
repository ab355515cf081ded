"""The marker file, `.turnout/marker`: a random value that travels with a workflow's folder when it is moved or copied.

A step may be allowed to write in that folder, so no link is followed.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

MARKER_FOLDER = ".turnout"


def new_marker() -> str:
    return os.urandom(16).hex()


def read_marker(folder: Path) -> str | None:
    """The folder's marker, or None if it has no valid one."""
    with suppress(OSError), open(folder / MARKER_FOLDER / "marker", "rb", opener=_open_without_links) as file:
        if re.fullmatch(rb"[0-9a-f]{32}", marker := (file.read(64) or b"").strip()):
            return marker.decode()
    return None


def write_marker(folder: Path, marker: str) -> None:
    """Write the marker where git ignores it. A read-only folder gets none, and is recognised by its path."""
    with suppress(OSError):
        (folder / MARKER_FOLDER).mkdir(exist_ok=True)
        for name, text in ((".gitignore", "*"), ("marker", marker)):
            with open(folder / MARKER_FOLDER / name, "w", opener=_open_without_links) as file:
                file.write(f"{text}\n")


def _open_without_links(path: str, flags: int) -> int:
    parent = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        return os.open(os.path.basename(path), flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)
    finally:
        os.close(parent)
