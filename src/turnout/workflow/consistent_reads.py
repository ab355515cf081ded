"""Reads a workflow's files only when no other program is part of the way through changing them.

Turnout's own edits are atomic. Git's are not, but git holds `index.lock` while it changes the working tree. Other
programs, such as `cp -r` and `rsync`, give no sign, so their change counts as finished once the files have been quiet
for a moment. A revision that has been accepted before needs no waiting, which is the usual case.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from threading import Lock

from cachetools import LRUCache

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.snapshot import DEFINITION_FILES, LEARNINGS, SKILLS, Snapshot, definition_folders

QUIET_SECONDS = 0.25
QUIET_SECONDS_UNDER_GIT_LOCK = 10.0
"""A lock that outlasts this with no file changing was left by a crash, or belongs to a commit whose editor is open."""
SETTLE_TIMEOUT = 30.0
POLL_SECONDS = 0.01

_settled: LRUCache[tuple[Path, str], bool] = LRUCache(4096)
_settled_lock = Lock()


def read_consistent(folder: Path) -> Snapshot:
    """The folder's definition files, all from before a many-file change or all from after it. This may block."""
    with suppress(Refusal):  # a change that is under way may have removed the plan for a moment
        snapshot = Snapshot.read(folder)
        with _settled_lock:
            if _settled.get((folder, snapshot.revision)):
                return snapshot
    snapshot = _wait_until_settled(folder)
    mark_settled(folder, snapshot)
    return snapshot


def mark_settled(folder: Path, snapshot: Snapshot) -> None:
    """Note that this revision is whole, so that reading it never waits."""
    with _settled_lock:
        _settled[folder, snapshot.revision] = True


def _wait_until_settled(folder: Path) -> Snapshot:
    git = _git_directory(folder)
    started = unchanged_since = time.monotonic()
    previous: Snapshot | str | None = None
    while time.monotonic() - started < SETTLE_TIMEOUT:
        times = _change_times(folder)
        outcome = _try_read(folder)
        if (current := outcome.message if isinstance(outcome, Refusal) else outcome) != previous:
            previous, unchanged_since = current, time.monotonic()
        last_change = max(times.values(), default=0.0)
        # The files' times may come from a file server's clock, so what was seen here counts too.
        quiet = max(time.time() - last_change, time.monotonic() - unchanged_since)
        if quiet >= _quiet_needed(git, last_change) and times == _change_times(folder):
            if isinstance(outcome, Refusal):
                raise outcome
            return outcome
        time.sleep(POLL_SECONDS)
    raise Refusal(
        ErrorCode.WORKFLOW_CHANGING,
        f"The files of {folder} have kept changing for {SETTLE_TIMEOUT:.0f} s, so no consistent version could be read. "
        "Try again when the checkout or copy has finished. A step should write its data to db/, not to learnings/.",
    )


def _try_read(folder: Path) -> Snapshot | Refusal:
    try:
        return Snapshot.read(folder)
    except Refusal as refusal:
        return refusal


def _quiet_needed(git: Path | None, last_change: float) -> float:
    if git and (locked_at := _change_time(git / "index.lock")) and locked_at <= last_change:
        return QUIET_SECONDS_UNDER_GIT_LOCK
    # Git writes its index last, so an index that is newer than the files means that it has finished with them.
    return 0 if git and _change_time(git / "index") >= last_change else QUIET_SECONDS


def _change_times(folder: Path) -> dict[Path, float]:
    """When each definition file last changed, and each folder that may hold one, which shows a removal."""
    names = {Path(name) for name in (*DEFINITION_FILES, LEARNINGS, SKILLS)}
    for subfolder, files in definition_folders(str(folder)):
        names |= {Path(subfolder), *(Path(subfolder, name) for name in files)}
    paths = names | {parent for name in names for parent in name.parents}
    return {path: _change_time(folder / path) for path in paths}


def _change_time(path: Path) -> float:
    """The ctime, which a copy cannot set back as it can the mtime. 0 if there is no such file."""
    try:
        return os.stat(path).st_ctime
    except OSError:
        return 0.0


def _git_directory(folder: Path) -> Path | None:
    for marker in (parent / ".git" for parent in (folder, *folder.parents)):
        if os.path.isdir(marker):
            return marker
        with suppress(OSError):  # in a linked worktree or a submodule, .git is a file that names the directory
            return marker.parent / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return None
