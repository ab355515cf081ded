"""A seccomp filter for what Landlock does not see: file modes and times, socket families, and risky calls."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from turnout.sandbox.file_guard import GUARDED_CALLS
from turnout.sandbox.kernel import syscall
from turnout.sandbox.landlock import ABI_TRUNCATE, ABI_UNIX_SOCKETS
from turnout.sandbox.process_tree import RLIMIT_LOCKS
from turnout.sandbox.syscalls import ARCHITECTURES, NEWEST, syscall_numbers

SET_MODE_FILTER, NEW_LISTENER = 1, 8
ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
SUCCEED = FAIL | 0  # skips the call, and returns 0
LOAD, AND, IF_EQUAL, IF_ABOVE, RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR = 0x40086602, 0x401C5820

SUPERVISED = "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utimensat setsid"
EXTENDED_ATTRIBUTES = "setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat"
ABSENT = """
    io_uring_setup bpf perf_event_open userfaultfd open_tree open_tree_attr fsopen
    ptrace process_vm_readv process_vm_writev pidfd_getfd add_key request_key keyctl
    shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open mq_unlink
    utime utimes futimesat file_setattr
"""


class ArgumentTest(NamedTuple):
    """A condition on a call's argument: its low or high 32 bits, after `mask`, equal `value`."""

    position: int
    value: int
    mask: int = 0xFFFFFFFF
    high: bool = False


class SyscallRule(NamedTuple):
    """The action for the named system calls when all of the tests hold."""

    calls: str
    action: int
    when: tuple[ArgumentTest, ...] = ()


def install_filter(abi: int, *, network: bool, report_network: bool = False, guard_files: bool = False) -> int:
    """Restrict the calling thread and its children. Returns the descriptor on which supervised calls arrive."""
    code = _program(abi, network, report_network, guard_files)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(code))
    return syscall(syscall_numbers()["seccomp"], SET_MODE_FILTER, NEW_LISTENER, program)


def _rules(abi: int, network: bool, report_network: bool, guard_files: bool) -> Iterator[SyscallRule]:
    """The first rule that matches decides, and a call that none matches is allowed."""
    if os.geteuid() == 0:
        # The supervisor would change nothing for root. SQLite makes this call while it holds its write lock, so
        # waiting for an answer would hold up every other writer.
        yield SyscallRule("fchown", SUCCEED)
    yield SyscallRule(SUPERVISED, NOTIFY)
    # Programs read these two errors as an older kernel or a simpler file system, and continue without the feature.
    yield SyscallRule(EXTENDED_ATTRIBUTES, FAIL | errno.EOPNOTSUPP)
    yield SyscallRule(ABSENT, FAIL | errno.ENOSYS)
    for request in (FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR):
        yield SyscallRule("ioctl", FAIL | errno.EOPNOTSUPP, (ArgumentTest(1, request),))

    # A process may read any limit and change its own, except the one that marks it as ours.
    yield SyscallRule("prlimit64", ALLOW, (ArgumentTest(2, 0), ArgumentTest(2, 0, high=True)))
    yield SyscallRule("prlimit64", FAIL | errno.EPERM, (ArgumentTest(1, RLIMIT_LOCKS),))
    yield SyscallRule("prlimit64", ALLOW, (ArgumentTest(0, 0),))
    yield SyscallRule("prlimit64", FAIL | errno.EPERM)
    yield SyscallRule("setrlimit", FAIL | errno.EPERM, (ArgumentTest(0, RLIMIT_LOCKS),))

    if network:
        yield SyscallRule("socket", ALLOW, (ArgumentTest(0, socket.AF_INET),))
        yield SyscallRule("socket", ALLOW, (ArgumentTest(0, socket.AF_INET6),))
        yield SyscallRule("socket", ALLOW, (ArgumentTest(0, socket.AF_NETLINK), ArgumentTest(2, socket.NETLINK_ROUTE)))
    elif report_network:
        yield SyscallRule("socket", NOTIFY, (ArgumentTest(0, socket.AF_INET),))
        yield SyscallRule("socket", NOTIFY, (ArgumentTest(0, socket.AF_INET6),))
        yield SyscallRule("bind connect", NOTIFY)
    if abi >= ABI_UNIX_SOCKETS:
        yield SyscallRule("socket socketpair", ALLOW, (ArgumentTest(0, socket.AF_UNIX),))
    for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):  # one of a datagram pair could still send to any name
        yield SyscallRule("socketpair", ALLOW, (ArgumentTest(0, socket.AF_UNIX), ArgumentTest(1, kind, mask=0xF)))
    yield SyscallRule("socket socketpair", FAIL | errno.EACCES)

    if abi < ABI_TRUNCATE:
        yield SyscallRule("truncate", FAIL | errno.EACCES)
        yield SyscallRule("openat2", FAIL | errno.ENOSYS)
        for call, position in (("open", 1), ("openat", 2)):
            for not_for_writing in (os.O_RDONLY, os.O_ACCMODE):
                flags = ArgumentTest(position, os.O_TRUNC | not_for_writing, mask=os.O_TRUNC | os.O_ACCMODE)
                yield SyscallRule(call, FAIL | errno.EACCES, (flags,))

    if guard_files:
        yield SyscallRule("openat2", FAIL | errno.ENOSYS)  # programs then use openat
        yield SyscallRule(" ".join(GUARDED_CALLS), NOTIFY)


@cache
def _program(abi: int, network: bool, report_network: bool, guard_files: bool) -> ctypes.Array[ctypes.c_char]:
    rules = _rules(abi, network, report_network, guard_files)
    code = [
        # Calls made through another ABI, or added to Linux after this was written, could mean anything.
        _instruction(LOAD, ARCHITECTURE),
        _instruction(IF_EQUAL, ARCHITECTURES[os.uname().machine], otherwise=2),
        _instruction(LOAD, NUMBER),
        _instruction(IF_ABOVE, NEWEST, otherwise=1),
        _instruction(RETURN, FAIL | errno.ENOSYS),
        *(instruction for rule in rules for instruction in _compile(rule)),
        _instruction(RETURN, ALLOW),
    ]
    return ctypes.create_string_buffer(b"".join(code), 8 * len(code))


def _compile(rule: SyscallRule) -> list[bytes]:
    """Written from the end backwards, so that each jump knows how far it has to go."""
    body = [_instruction(RETURN, rule.action)]
    for argument in reversed(rule.when):
        body[:0] = [
            _instruction(LOAD, ARGUMENTS + 8 * argument.position + 4 * argument.high),
            _instruction(AND, argument.mask),
            _instruction(IF_EQUAL, argument.value, otherwise=len(body)),
        ]
    tests: list[bytes] = []
    for call in rule.calls.split():
        if (number := syscall_numbers()[call]) >= 0:
            tests.insert(0, _instruction(IF_EQUAL, number, then=len(tests), otherwise=0 if tests else len(body)))
    return [_instruction(LOAD, NUMBER), *tests, *body] if tests else []


def _instruction(operation: int, operand: int, *, then: int = 0, otherwise: int = 0) -> bytes:
    return struct.pack("HBBI", operation, then, otherwise, operand)
