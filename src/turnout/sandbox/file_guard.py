"""Checks each file that a sandboxed process opens, moves or links against the copies that a person approved.

Landlock cannot close one file of a folder that a step may write, so seccomp passes these calls to the supervisor. This
guards against mistakes, not attacks: a process could change a path after it has been checked.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from ctypes import c_int
from pathlib import Path
from typing import Literal, Protocol

AccessMode = Literal["read", "update", "append", "replace"]
"""An update both reads and writes. After a replace, none of the file's earlier content is left."""

AT_FDCWD, RENAME_NOREPLACE = -100, 1

GUARDED_CALLS = {
    "creat": ("path",),
    "open": ("path", "flags"),
    "openat": ("fd", "path", "flags"),
    "link": ("path", "new_path"),
    "linkat": ("fd", "path", "new_fd", "new_path"),
    "rename": ("path", "new_path"),
    "renameat": ("fd", "path", "new_fd", "new_path"),
    "renameat2": ("fd", "path", "new_fd", "new_path", "flags"),
}


class FileGuard(Protocol):
    """Knows which files have an approved copy. Paths are real paths, and any thread may call it."""

    def copy_of(self, real: str) -> str | None:
        """The approved copy that stands for this file, if there is one."""

    def permits(self, real: str, access: AccessMode) -> bool:
        """Whether a step may use the file itself like this. A write that is permitted is taken to happen."""

    def changed(self) -> list[Path]:
        """The files that now differ from their approved copies."""


def accesses(
    name: str, pid: int, call: Mapping[str, int], read_path: Callable[[int], str]
) -> Iterator[tuple[str, AccessMode]]:
    """The files that a system call would use, and how. A call that is bound to fail uses none."""

    def real(fd_name: str, path_name: str) -> str:
        fd, path = c_int(call.get(fd_name, AT_FDCWD)).value, read_path(call[path_name])
        start = f"/proc/{pid}/cwd" if fd == AT_FDCWD else f"/proc/{pid}/fd/{fd}"
        return os.path.realpath(os.path.join(start, path.replace("/proc/self/", f"/proc/{pid}/", 1)))

    path = real("fd", "path")
    if "new_path" not in call:
        if access := _open_access(path, call.get("flags", os.O_CREAT | os.O_WRONLY | os.O_TRUNC)):
            yield path, access
    elif os.path.lexists(path):
        yield path, "read"  # under its new name, anything could read it
        new_path = real("new_fd", "new_path")
        overwrites = name.startswith("rename") and not call.get("flags", 0) & RENAME_NOREPLACE
        if overwrites or not os.path.lexists(new_path):
            yield new_path, "replace"


def _open_access(path: str, flags: int) -> AccessMode | None:
    mode = flags & os.O_ACCMODE
    if flags & os.O_PATH or (flags & os.O_EXCL and os.path.lexists(path)):
        return None
    if mode == os.O_RDONLY:
        return "read"
    if flags & os.O_TRUNC:
        return "replace"
    return "append" if mode == os.O_WRONLY else "update"
