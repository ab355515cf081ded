"""Translates a policy into Landlock rules. See https://docs.kernel.org/userspace-api/landlock.html."""

import errno
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from turnout.sandbox.files import open_exactly
from turnout.sandbox.kernel import forbid_new_privileges, syscall
from turnout.sandbox.policy import Policy
from turnout.sandbox.system import DEVICES, system_paths

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION = PATH_BENEATH = 1

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE, MAKE_CHAR, MAKE_DIR = (1 << n for n in range(8))
MAKE_REG, MAKE_SOCK, MAKE_FIFO, MAKE_BLOCK, MAKE_SYM, REFER, TRUNCATE, IOCTL_DEV = (1 << n for n in range(8, 16))
RESOLVE_UNIX = 1 << 16
SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

ABI_TRUNCATE, ABI_SCOPES, ABI_UNIX_SOCKETS = 3, 6, 9
RIGHTS_SINCE = {1: REFER - 1, 2: REFER, ABI_TRUNCATE: TRUNCATE, 5: IOCTL_DEV, ABI_UNIX_SOCKETS: RESOLVE_UNIX}

READ = EXECUTE | READ_FILE | READ_DIR
EDIT = READ_FILE | WRITE_FILE | TRUNCATE
WRITE = READ | EDIT | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG | MAKE_SOCK | MAKE_FIFO | MAKE_SYM | REFER
ON_A_FILE = EXECUTE | EDIT | IOCTL_DEV | RESOLVE_UNIX

# A path that is gone, out of reach or now leads through a link grants nothing.
UNGRANTABLE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES)


def kernel_abi() -> int:
    """The version of Landlock that the kernel offers. Raises OSError if it has none."""
    return syscall(CREATE_RULESET, None, 0, ASK_VERSION)


class Ruleset:
    """A Landlock ruleset. It starts by denying everything that this ABI can deny."""

    def __init__(self, abi: int) -> None:
        self._handled = sum(rights for since, rights in RIGHTS_SINCE.items() if abi >= since)
        scopes = SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if abi >= ABI_SCOPES else 0
        attributes = struct.pack("QQQ", self._handled, 0, scopes)
        self._fd = syscall(CREATE_RULESET, attributes, len(attributes), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def allow_policy(self, policy: Policy) -> None:
        self._allow(_system_without(policy.hidden), READ, trusted=True)
        self._allow(DEVICES, EDIT, trusted=True)
        to_write = set(writable_paths(policy))
        self._allow(to_write, WRITE)
        self._allow(set(exclude_from(policy.read + policy.write, policy.unreadable)) - to_write, READ)
        if policy.withheld:  # the folders around those files can still be listed
            self._allow(exclude_from(policy.read, policy.hidden), READ_DIR)
        self._allow(exclude_from(policy.sockets, policy.hidden), RESOLVE_UNIX)

    def allow_process_needs(self, policy: Policy) -> None:
        """Allow /proc and /dev/shm, which ordinary programs need."""
        # Landlock itself closes the memory, environment and open files of processes outside the sandbox.
        self._allow(["/proc"], READ, trusted=True)
        # Semaphores, and so multiprocessing, live here. Without READ_DIR the names that others use stay unknown.
        shared_memory = exclude_from(["/dev/shm"], policy.unwritable)
        self._allow(shared_memory, EDIT | MAKE_REG | REMOVE_FILE)

    def enforce(self) -> None:
        """Restrict the calling thread and its children, permanently."""
        forbid_new_privileges()
        syscall(RESTRICT_SELF, self._fd, 0)

    def _allow(self, paths: Iterable[str], rights: int, *, trusted: bool = False) -> None:
        for path in paths:
            try:
                fd = os.open(path, os.O_PATH) if trusted else open_exactly(path, os.O_PATH)
            except OSError as error:
                if error.errno in UNGRANTABLE:
                    continue
                raise
            try:
                self._add_rule(fd, rights)
            finally:
                os.close(fd)

    def _add_rule(self, fd: int, rights: int) -> None:
        kind = os.fstat(fd).st_mode
        rights &= self._handled if stat.S_ISDIR(kind) else self._handled & ON_A_FILE
        if rights and not stat.S_ISLNK(kind):
            syscall(ADD_RULE, self._fd, PATH_BENEATH, struct.pack("=Qi", rights, fd))


@lru_cache(maxsize=8)
def _system_without(hidden: tuple[Path, ...]) -> list[str]:
    return exclude_from(system_paths(), hidden)


def writable_paths(policy: Policy) -> list[str]:
    """The paths that get write access in the kernel's rules."""
    return exclude_from(policy.write, policy.unwritable)


def exclude_from(grants: Iterable[str | Path], excluded: Iterable[Path]) -> list[str]:
    """Landlock has no deny rules, so a grant that contains an excluded path is replaced by its other entries."""
    closed = tuple(os.path.join(path, "") for path in excluded)
    return [piece for grant in grants for piece in _split_grant(str(grant), closed)]


def _split_grant(grant: str, closed: tuple[str, ...]) -> Iterator[str]:
    folder = grant.rstrip("/") + "/"
    if folder.startswith(closed):
        return
    if inside := tuple(path for path in closed if path.startswith(folder)):
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for name in os.listdir(grant):
                yield from _split_grant(folder + name, inside)
    else:
        yield grant
