"""Opening and removing files in folders that a step can write, where any name may become a link at any moment."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, BinaryIO, Literal

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.kernel import open_cached_folder

Mode = Literal["rb", "wb"]

# O_PATH, where there is one, passes through a folder that may be entered but not listed.
FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
MAX_PATH = 4096


class Denied(Failure):
    """A path that a step may not use."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.ACCESS_DENIED, message)


def open_beneath(root: Path, relative: str | PurePath, mode: Mode = "rb") -> BinaryIO:
    """Open a regular file inside `root`. The root itself is trusted, so pass a folder that no step can replace."""
    real = real_path(root / relative)
    if not within(real, real_path(root)):
        raise Denied(f'"{relative}" leads out of {root}. Put the file itself there, not a link to it.')
    return open_regular(real, mode)


def walk_beneath(root: Path) -> Iterator[PurePosixPath]:
    """The regular files inside `root`, relative to it and in a stable order. Links are neither listed nor followed."""
    top = real_path(root)
    pending = [PurePosixPath()]
    while pending:
        folder = pending.pop()
        files, folders = _files_and_folders(_check_length(str(top / folder)))
        yield from (folder / name for name in sorted(files))
        pending += (folder / name for name in sorted(folders, reverse=True))


def flush_to_disk(file: IO[bytes]) -> None:
    """Make what has been written to the file safe from a power cut, as it must be before the journal refers to it."""
    file.flush()
    os.fsync(file.fileno())


def remove_tree(folder: str | Path) -> None:
    """Remove as much of a folder as possible, including read-only subfolders such as Go's module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        for *_, fd in os.fwalk(folder):  # by descriptor, so that no link is followed
            os.fchmod(fd, stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


def _files_and_folders(real: str) -> tuple[list[str], list[str]]:
    try:
        fd = open_exactly(real, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # gone, or no longer a folder
            return [], []
        raise
    try:
        entries = list(os.scandir(fd))
        return (
            [entry.name for entry in entries if entry.is_file(follow_symlinks=False)],
            [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)],
        )
    finally:
        os.close(fd)


def real_path(path: Path) -> str:
    """`os.path.realpath`, which raises Denied for a path that is too long or malformed."""
    try:
        return text if _has_no_link(text := _check_length(str(path))) else os.path.realpath(text)
    except (ValueError, RecursionError) as error:
        raise Denied(f"{str(path)!r} is not a usable path: {error}.") from None


def _has_no_link(path: str) -> bool:
    """A quick test that a path is real already. `realpath` makes a system call for each of its parts."""
    if not path.startswith("/") or path.startswith("//") or "\0" in path or path != os.path.normpath(path):
        return False
    if (parent := _open_at_once(os.path.dirname(path))) is None:
        return False
    os.close(parent)
    return not os.path.islink(path)


def _open_at_once(folder: str) -> int | None:
    """None if the folder has to be reached part by part, which also finds out what is wrong with it."""
    if sys.platform == "linux" and "\0" not in folder:
        with suppress(OSError):
            return open_cached_folder(folder)
    return None


def _check_length(path: str) -> str:
    if len(path) > MAX_PATH:
        raise Denied(f"{path[:100]}... is longer than {MAX_PATH} characters. Use fewer or shorter folders.")
    return path


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or is inside it, judged by the text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def open_regular(real: str, mode: Mode) -> BinaryIO:
    """Open a path that has been resolved and checked. It fails if a link has appeared in it since."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if mode == "wb" else os.O_RDONLY
    fd = open_exactly(real, flags | os.O_NONBLOCK | os.O_NOCTTY)
    kind = os.fstat(fd).st_mode
    if stat.S_ISREG(kind):
        return open(fd, mode)
    os.close(fd)
    if stat.S_ISDIR(kind):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), real)
    raise Denied(f"{real} is a pipe or a device. Only regular files can be opened.")


def open_exactly(real: str, flags: int) -> int:
    """`os.open` that follows no link in any part of an absolute path. With O_CREAT it makes the folders too."""
    *folders, name = real.split("/")[1:]
    if (parent := _open_at_once("/" + "/".join(folders))) is None:
        parent = os.open("/", FOLDER)
    else:
        folders = []
    try:
        for folder in folders:
            child = _open_folder(parent, folder, create=bool(flags & os.O_CREAT))
            os.close(parent)
            parent = child
        return os.open(name or ".", flags | os.O_NOFOLLOW, 0o666, dir_fd=parent)
    except OSError as error:
        error.filename = real
        raise
    finally:
        os.close(parent)


def _open_folder(parent: int, name: str, *, create: bool) -> int:
    if create:
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=parent)
    return os.open(name, FOLDER, dir_fd=parent)
