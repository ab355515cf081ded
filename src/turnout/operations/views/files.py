"""Operations that list a run's files and a workflow's report pages."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from turnout.engine.data.contents import why
from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.reports.runs import utc_datetime
from turnout.sandbox.files import Denied, walk_beneath

MAX_LISTED = 5000


@dataclass
class File:
    """A file's relative path, size in bytes and time of last change."""

    path: str
    size: int
    modified_at: datetime


@dataclass
class FileList:
    """The files in a folder. `truncated` is true if there are more than were listed."""

    files: list[File]
    truncated: bool


@operation("read")
def list_run_files(ctx: Context, run_id: str) -> FileList:
    """The files in a run's folder, up to 5,000. Links, and its copies of the workflow's data, are left out."""
    return _listing(run_folder(ctx.run(run_id)["folder"], run_id), without="kept")


@operation("read")
def list_report_pages(ctx: Context, workflow: WorkflowName) -> FileList:
    """The files in a workflow's db/reports/ folder, up to 5,000. Links are left out."""
    return _listing(ctx.folder(workflow) / "db/reports")


def _listing(folder: Path, without: str = "") -> FileList:
    wanted = (path for path in walk_beneath(folder) if path.parts[0] != without)
    try:
        paths = [] if folder.is_symlink() else list(islice(wanted, MAX_LISTED + 1))
    except (Denied, OSError) as error:
        raise Refusal(ErrorCode.UNREADABLE_FOLDER, f"{folder} cannot be listed: {why(error)}") from None
    files = []
    for path in paths[:MAX_LISTED]:
        with suppress(FileNotFoundError):  # a running step has just removed it
            stat = os.lstat(folder / path)
            files.append(File(str(path), stat.st_size, utc_datetime(stat.st_mtime)))
    return FileList(files, truncated=len(paths) > MAX_LISTED)
