"""Finding and ending the processes of a step or a run by the marks that they inherit, with no stored pid."""

import os
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from psutil import Process

MARK_VARIABLE = "TURNOUT_PROCESS_MARK"
RLIMIT_LOCKS = 10
EXIT_TIMEOUT_SECONDS = 5
"""How long to wait for a killed process. One that is stuck in the kernel runs no more of its own code anyway."""


class Mark(NamedTuple):
    """Identifies a program and all of its descendants, which inherit it. Its text form goes in the environment."""

    tag: int
    serial: int | None = None
    """None stands for every program with the tag."""

    def __str__(self) -> str:
        return "".join(f"{part}." for part in self if part is not None)


def new_mark(tag: str) -> Mark:
    """A mark for one new program. `tag` names a group of programs, such as those of a run."""
    # A random number keeps one owner's marks apart from the next one's, which a slow watchdog would otherwise kill.
    return Mark(_hash_tag(tag), int.from_bytes(os.urandom(7)))


def store_mark(pid: int, mark: Mark) -> None:
    """Store the mark in RLIMIT_LOCKS too. Children inherit that limit, Linux ignores it, and it survives `env -i`."""
    if sys.platform == "linux":
        with suppress(OSError):
            resource.prlimit(pid, RLIMIT_LOCKS, (mark.serial or 0, mark.tag))


def end_tagged(tag: str) -> None:
    """End every process that was started with this tag, and all that those started."""
    end_marked([Mark(_hash_tag(tag))])


def end_marked(marks: Collection[Mark], sessions: Iterable[int] = ()) -> None:
    """Kill every process that has one of the marks or is in one of the sessions, with its descendants."""
    import psutil

    known_sessions = set(sessions)
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    # Look again after each round, for children forked during it.
    while (found := _find_processes(marks, known_sessions)) and time.monotonic() < deadline:
        for process in found:
            with suppress(psutil.Error):
                process.kill()  # psutil first checks that the pid has not been reused
        time.sleep(0.001)


def _hash_tag(tag: str) -> int:
    """A 62-bit hash, made larger than any serial because a hard limit may not be below the soft one."""
    return int.from_bytes(blake2b(tag.encode(), digest_size=8).digest()) >> 2 | 1 << 62


def _find_processes(marks: Collection[Mark], sessions: set[int]) -> "list[Process]":
    """Marked processes, the members of their sessions (which are added to `sessions`), and the descendants of both."""
    import psutil

    alive: dict[int, Process] = {}
    session_of: dict[int, int] = {}
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            with process.oneshot():
                if os.getsid(pid) != os.getsid(0) and _is_alive(process):
                    session_of[pid] = os.getsid(pid)
                    children[process.ppid()].append(pid)
                    alive[pid] = process

    marked = {pid for pid, process in alive.items() if _has_mark(process, marks)}
    # A session that somebody else leads is theirs, even if a marked process has been started in it.
    sessions |= {session_of[pid] for pid in marked} - (session_of.keys() - marked) - {0}
    ours = marked | {pid for pid in alive if session_of[pid] in sessions}
    pending = list(ours)
    while pending:
        more = set(children[pending.pop()]) - ours
        ours |= more
        pending += more
    return [alive[pid] for pid in ours if pid in alive]


def _is_alive(process: "Process") -> bool:
    return process.status() != "zombie" or process.num_threads() > 1


def _has_mark(process: "Process", marks: Collection[Mark]) -> bool:
    import psutil

    with suppress(psutil.Error, OSError):
        if sys.platform == "linux":
            serial, tag = resource.prlimit(process.pid, RLIMIT_LOCKS)
            if Mark(tag, serial) in marks or Mark(tag) in marks:
                return True
        return process.environ().get(MARK_VARIABLE, "").startswith(tuple(map(str, marks)))
    return False
