"""The thread that starts a program, supervises it, and kills all of its processes when it ends."""

import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from turnout.sandbox.confine import in_new_thread, spawn_confined
from turnout.sandbox.policy import Policy
from turnout.sandbox.process_tree import EXIT_TIMEOUT_SECONDS, Mark, end_marked, store_mark
from turnout.sandbox.watchdog import watchdog

if TYPE_CHECKING:
    from turnout.sandbox.supervisor import Supervisor

Popen = subprocess.Popen[bytes]

POLL_SECONDS = 1
"""Only a program that SIGKILL does not end at once makes `stop` take this long."""


class ProcessMonitor:
    """Runs one program from start to end in a thread, so that it and the event loop never wait for each other."""

    def __init__(
        self, argv: Sequence[str], spawn: Callable[[Sequence[str]], Popen], policy: Policy | None, mark: Mark
    ) -> None:
        self._mark = mark
        self._lock = threading.Lock()
        self._process_group: int | None = None
        """Set only while the leader is not reaped, so the number cannot have been reused."""
        self._stopping = False
        self.started: Future[Popen] = Future()
        self.started.set_running_or_notify_cancel()
        self.exited: Future[int] = in_new_thread(lambda: self._run(argv, spawn, policy))
        """The exit status, once none of the program's processes is left."""

    def stop(self) -> None:
        """Kill the program without waiting for it. Any thread may call this."""
        with self._lock:
            self._stopping = True
            if self._process_group:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process_group, signal.SIGKILL)

    def _run(self, argv: Sequence[str], spawn: Callable[[Sequence[str]], Popen], policy: Policy | None) -> int:
        with ExitStack() as cleanup:
            cleanup.callback(watchdog.forget, self._mark)
            try:
                watchdog.watch(self._mark)
                process, supervisor = (
                    spawn_confined(policy, argv, spawn, self._track) if policy else (spawn(argv), None)
                )
            except BaseException as error:
                self.started.set_exception(error)
                return 0
            self._process_group = process.pid
            self.started.set_result(process)
            if supervisor:
                cleanup.callback(supervisor.close)
            cleanup.callback(self._kill_all, process, supervisor)
            if not supervisor:
                self._track(process.pid)
            self._wait_for_exit(process.pid, supervisor)
        return -signal.SIGKILL if process.returncode is None else process.returncode

    def _track(self, pid: int) -> None:
        store_mark(pid, self._mark)
        watchdog.watch(self._mark, pid)

    def _wait_for_exit(self, pid: int, supervisor: "Supervisor | None") -> None:
        """Return when the program has exited or must stop. It is not reaped."""
        if sys.platform == "linux":
            from turnout.sandbox.kernel import open_pidfd

            pidfd, poll = open_pidfd(pid), select.poll()
            try:
                poll.register(pidfd, select.POLLIN)
                if supervisor:
                    poll.register(supervisor, select.POLLIN)
                while not self._stopping and pidfd not in (ready := dict(poll.poll(POLL_SECONDS * 1000))):
                    if supervisor and ready and not supervisor.answer_pending_call():
                        poll.unregister(supervisor)
            finally:
                os.close(pidfd)
        else:
            exit_event = select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)
            with closing(select.kqueue()) as queue, suppress(ProcessLookupError):  # it has exited already
                queue.control([exit_event], 0)
                while not self._stopping and not queue.control(None, 1, POLL_SECONDS):
                    pass

    def _kill_all(self, process: Popen, supervisor: "Supervisor | None") -> None:
        self.stop()
        with self._lock:
            self._process_group = None
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_TIMEOUT_SECONDS)
        # A killed process leaves the sandbox before it gives up its locks and ports, but stays in its group until then.
        if not (supervisor and supervisor.sandbox_is_empty(wait_ms=10)) or _group_exists(process.pid):
            end_marked([self._mark], sessions=[process.pid])


def _group_exists(group: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, 0)
        return True
    return False
