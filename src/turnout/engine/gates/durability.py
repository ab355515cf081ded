"""Flushes a step's output to disk before the journal calls the step finished, so that a power cut loses neither."""

import os
from contextlib import suppress
from itertools import islice
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Failure, StorageError
from turnout.sandbox.files import open_exactly, real_path, walk_beneath

MAX_FILES_SYNCED_SINGLY = 1000
"""With more files than this, flushing every file system at once is quicker."""


def sync_output(folder: Path) -> None:
    """Flush every file in a step's output folder, and the folder entries that lead to them. This blocks."""
    root = Path(real_path(folder))
    try:
        files = list(islice(walk_beneath(root), MAX_FILES_SYNCED_SINGLY + 1))
    except (OSError, Failure):  # a subfolder cannot be listed
        os.sync()
        return
    if len(files) > MAX_FILES_SYNCED_SINGLY:
        os.sync()
        return
    folders = {parent for file in files for parent in file.parents}
    for name in (*files, *folders):
        _sync(root / name)
    if files:
        _sync(root.parent)


def _sync(path: Path) -> None:
    with suppress(OSError):  # it cannot be opened, which a gate reports if the file matters
        descriptor = open_exactly(str(path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.fsync(descriptor)
        except OSError as error:
            remedy = "Check the disk and its free space. The run can then be resumed."
            raise StorageError(ErrorCode.STORAGE, f"{path} cannot be saved ({error.strerror}). {remedy}") from None
        finally:
            os.close(descriptor)
