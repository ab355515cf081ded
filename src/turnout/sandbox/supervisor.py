"""Changes file modes and times for a sandboxed process, reports its use of the network, and applies the file guard.

Landlock ignores modes and times and seccomp cannot read a path, so the kernel pauses the caller and asks Turnout; see
seccomp_unotify(2). Turnout opens the file, checks it and changes it itself, because a caller that was allowed to
continue could swap the path after the check.
"""

import errno
import fcntl
import os
import select
import socket
import stat
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from ctypes import c_int
from functools import partial

from turnout.sandbox.file_guard import AT_FDCWD, GUARDED_CALLS, FileGuard, accesses
from turnout.sandbox.files import MAX_PATH, within
from turnout.sandbox.syscalls import syscall_numbers

RECEIVE, SEND, ID_VALID, ADD_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
REQUEST, RESPONSE, TIMES = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("4q")
AT_SYMLINK_NOFOLLOW = 0x100
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
CONTINUE = 1

SIGNATURES = {
    "chmod": ("path", "mode"),
    "fchmod": ("fd", "mode"),
    "fchmodat": ("fd", "path", "mode"),
    "fchmodat2": ("fd", "path", "mode", "flags"),
    "chown": ("path", "user", "group"),
    "lchown": ("path", "user", "group"),
    "fchown": ("fd", "user", "group"),
    "fchownat": ("fd", "path", "user", "group", "flags"),
    "utimensat": ("fd", "path", "times", "flags"),
}


class Supervisor:
    """Answers the system calls that the seccomp filter of one sandbox passes to Turnout."""

    def __init__(
        self, listener: int, writable: Sequence[str], on_network: Callable[[], object] | None, guard: FileGuard | None
    ) -> None:
        self._guard = guard
        self._on_network = on_network
        self._listener = listener
        self._writable = writable
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)

    def fileno(self) -> int:
        """A descriptor that is readable when a call is waiting."""
        return self._listener

    def close(self) -> None:
        os.close(self._listener)

    def sandbox_is_empty(self, *, wait_ms: int) -> bool:
        """Whether the kernel says that no process is left in the sandbox."""
        return bool(self._events(wait_ms) & select.POLLHUP)

    def wait_for_first_process(self, prepare: Callable[[int], None]) -> None:
        """Wait for the first process to call setsid, and give its pid to `prepare` before its program runs."""
        while self._events(None) & select.POLLIN:
            if self._answer(prepare) == "setsid":
                return

    def answer_pending_call(self, *, wait_ms: int = 0) -> bool:
        """Answer one call if there is one. Returns False once no more can come."""
        if (events := self._events(wait_ms)) & select.POLLIN:  # receiving would block otherwise
            self._answer()
        return not events & select.POLLHUP

    def _events(self, wait_ms: int | None) -> int:
        return sum(events for _, events in self._poll.poll(wait_ms))

    def _answer(self, on_setsid: Callable[[int], None] = lambda _: None) -> str | None:
        """Answer one call, and return its name."""
        with suppress(FileNotFoundError, InterruptedError):  # the caller was interrupted or killed meanwhile
            request = fcntl.ioctl(self._listener, RECEIVE, bytes(REQUEST.size))
            request_id, pid, _, number, _, _, *values = REQUEST.unpack(request)
            name = next(name for name, known in syscall_numbers().items() if known == number)
            if name == "setsid":
                on_setsid(pid)
                response = RESPONSE.pack(request_id, 0, 0, CONTINUE)
            elif name == "socket":
                response = self._answer_socket(request_id, *values[:3])
            elif name in ("bind", "connect"):
                self._watch_address(name, pid, values[1])
                response = RESPONSE.pack(request_id, 0, 0, CONTINUE)  # it holds no socket that could reach the network
            elif name in GUARDED_CALLS:
                permitted = self._guard_permits(name, pid, dict(zip(GUARDED_CALLS[name], values, strict=False)))
                response = RESPONSE.pack(request_id, 0, *((0, CONTINUE) if permitted else (-errno.EACCES, 0)))
            else:
                call = {"fd": AT_FDCWD, "path": 0, "flags": AT_SYMLINK_NOFOLLOW if name == "lchown" else 0}
                call.update(zip(SIGNATURES[name], values, strict=False))
                response = RESPONSE.pack(request_id, 0, -self._perform(request_id, pid, call), 0)
            fcntl.ioctl(self._listener, SEND, response)
            return name
        return None

    def _guard_permits(self, name: str, pid: int, call: dict[str, int]) -> bool:
        assert self._guard
        try:
            used = list(accesses(name, pid, call, partial(_read_path, pid)))
        except (OSError, OverflowError, ValueError):
            return True  # the kernel will refuse a path that cannot be read
        # Landlock will refuse a write elsewhere, which must not count as one.
        possible = (each for each in used if each[1] == "read" or self._is_writable(each[0]))
        return all(self._guard.permits(real, access) for real, access in possible)

    def _is_writable(self, real: str) -> bool:
        return any(within(real, folder) for folder in self._writable)

    def _answer_socket(self, request_id: int, family: int, kind: int, protocol: int) -> bytes:
        """Refuse a socket. urllib3 probes IPv6 on import, so that kind gets a dummy, and only its use is reported."""
        if (family, kind & 0xF, protocol) != (socket.AF_INET6, socket.SOCK_STREAM, 0):
            self._report_network()
            return RESPONSE.pack(request_id, 0, -errno.EACCES, 0)
        dummy, peer = socket.socketpair()
        with dummy, peer:
            request = bytearray(struct.pack("QIIII", request_id, 0, dummy.fileno(), 0, os.O_CLOEXEC))
            try:
                return RESPONSE.pack(request_id, fcntl.ioctl(self._listener, ADD_FD, request), 0, 0)
            except OSError as error:
                return RESPONSE.pack(request_id, 0, -(error.errno or errno.EACCES), 0)

    def _watch_address(self, name: str, pid: int, address: int) -> None:
        with suppress(OSError, OverflowError, struct.error):
            family, port = struct.unpack("HH", _read_memory(pid, address, 4))
            if family == socket.AF_UNIX or (name == "bind" and port == 0):
                return
        self._report_network()

    def _report_network(self) -> None:
        if self._on_network:
            self._on_network()

    def _perform(self, request_id: int, pid: int, call: dict[str, int]) -> int:
        """Carry out a call, and return its errno."""
        try:
            with ExitStack() as stack:
                target = _open_target(pid, call)
                stack.callback(os.close, target)
                times = _read_memory(pid, call["times"], TIMES.size) if call.get("times") else None
                fcntl.ioctl(self._listener, ID_VALID, struct.pack("Q", request_id))  # the pid was not reused
                fd_path = f"/proc/self/fd/{target}"
                if not self._is_writable(os.readlink(fd_path)):
                    return errno.EPERM
                _change_metadata(fd_path, call, times)
        except OSError as error:
            return error.errno or errno.EPERM
        except (OverflowError, ValueError, struct.error):
            return errno.EINVAL
        return 0


def _open_target(pid: int, call: dict[str, int]) -> int:
    fd = c_int(call["fd"]).value
    start = f"/proc/{pid}/cwd" if fd == AT_FDCWD else f"/proc/{pid}/fd/{fd}"
    path = _read_path(pid, call["path"]) if call["path"] else ""
    if not path:
        return os.open(start, os.O_PATH)
    if path.startswith("/proc/self/"):  # how the C library names a file that it holds open
        path = path.replace("self", str(pid), 1)
    follow = os.O_NOFOLLOW if call["flags"] & AT_SYMLINK_NOFOLLOW else 0
    return os.open(os.path.join(start, path), os.O_PATH | follow)


def _read_path(pid: int, address: int) -> str:
    return os.fsdecode(_read_memory(pid, address, MAX_PATH).partition(b"\0")[0])


def _read_memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _change_metadata(path: str, call: dict[str, int], times: bytes | None) -> None:
    status = os.stat(path)
    if os.geteuid() == 0 and status.st_uid != 0:
        raise PermissionError  # the caller has none of root's power over other people's files
    if "mode" in call:
        privileged = 0 if stat.S_ISDIR(status.st_mode) else stat.S_ISUID | stat.S_ISGID
        os.chmod(path, call["mode"] & 0o7777 & ~privileged)
    elif "user" in call:
        # Root's files stay root's, or the step would lose them. It is not an error, because tar and cp always try.
        if os.geteuid() != 0:
            os.chown(path, c_int(call["user"]).value, c_int(call["group"]).value)
    elif times is None:
        os.utime(path)
    else:
        fields = TIMES.unpack(times)
        os.utime(path, ns=(_nanoseconds(fields[:2], status.st_atime_ns), _nanoseconds(fields[2:], status.st_mtime_ns)))


def _nanoseconds(timespec: tuple[int, ...], current: int) -> int:
    seconds, nanoseconds = timespec
    return {UTIME_NOW: time.time_ns(), UTIME_OMIT: current}.get(nanoseconds, seconds * 10**9 + nanoseconds)
