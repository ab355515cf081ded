"""The Linux calls that the standard library does not wrap."""

import ctypes
import os
import struct

PR_SET_DUMPABLE = 4
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
SYS_PIDFD_OPEN, SYS_OPENAT2, AT_FDCWD = 434, 437, -100
RESOLVE_NO_SYMLINKS, RESOLVE_CACHED = 0x04, 0x20

# None of these calls waits, so PyDLL keeps the GIL rather than queue for it again after each.
_libc = ctypes.PyDLL(None, use_errno=True)
_libc.syscall.argtypes = _libc.prctl.argtypes = [ctypes.c_void_p] * 5  # whole words: numbers or addresses


def syscall(number: int, a: int | bytes | None, b: int | bytes, c: int | bytes = 0) -> int:
    """Make a system call by its number, or raise OSError."""
    return _raise_on_error(_libc.syscall(number, a, b, c, 0))


def open_pidfd(pid: int) -> int:
    """A descriptor that becomes readable when the process exits. Conda's builds of Python lack `os.pidfd_open`."""
    return syscall(SYS_PIDFD_OPEN, pid, 0)


def open_cached_folder(path: str) -> int:
    """An O_PATH descriptor of a folder, in one call. It fails if the path has a link, or would need the disk."""
    how = struct.pack("QQQ", os.O_PATH | os.O_DIRECTORY | os.O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS | RESOLVE_CACHED)
    return _raise_on_error(_libc.syscall(SYS_OPENAT2, AT_FDCWD, os.fsencode(path), how, len(how)))


def forbid_new_privileges() -> None:
    """For this thread and its children, setuid programs gain nothing. Landlock and seccomp both require it."""
    _raise_on_error(_libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))


def drop_capabilities() -> None:
    """Leave this thread and its children no more rights than a file's owner has, even as root."""
    _raise_on_error(_libc.capset(ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION_3, 0)), bytes(24)))


def hide_memory() -> None:
    """Close this process's memory and environment to other processes of the same user."""
    _raise_on_error(_libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))


def _raise_on_error(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result
