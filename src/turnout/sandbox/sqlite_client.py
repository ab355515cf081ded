"""Runs SQL on a workflow's database in child processes, so that Turnout itself never holds a lock on that file.

SQLite uses POSIX locks, and a process loses all of its locks on a file when it closes any descriptor for it. Turnout
opens steps' files for many reasons, so a transaction in its own process could lose its lock and overwrite the rows
that another program commits meanwhile. See section 2.2 of https://sqlite.org/howtocorrupt.html.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from turnout.sandbox.confine import in_new_thread, spawn_with_file_rules
from turnout.sandbox.policy import Policy

IDLE_SECONDS = 2
CONCURRENCY = {"query": 8, "mutate": 1}
"""For each database. Writers take turns here, because SQLite's own waiting is polling, in which some starve."""

_PROGRAM = Path(__file__).with_name("sqlite_worker.py")


class SqlError(Exception):
    """SQLite refused a request, or its worker could not finish it."""


class SqliteWorker:
    """One `sqlite_worker` process, which can open only what the policy grants. It starts on the first request."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._killed = False

    @property
    def usable(self) -> bool:
        return not self._killed and (self._process is None or self._process.poll() is None)

    def request(self, operation: str, **arguments: object) -> list[Any]:
        """Call a function of `sqlite_worker`, and block until it returns."""
        process, values = self._start(), []
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError, json.JSONDecodeError):  # the process has ended
            process.stdin.write(json.dumps([operation, arguments]).encode() + b"\n")
            process.stdin.flush()
            while "values" in (reply := json.loads(process.stdout.readline())):
                values += reply["values"]
            if reply["error"] is not None:
                raise SqlError(reply["error"])
            return values
        raise SqlError(f"its process ended early, with exit status {process.wait()}")

    def kill(self) -> None:
        """Stop the request in progress. Any thread may call this."""
        with self._lock:
            self._killed = True
            if self._process:
                self._process.kill()

    def close(self) -> None:
        self.kill()
        if self._process:
            with suppress(BrokenPipeError), self._process:  # which closes the pipes and reaps the process
                pass

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._killed:
                raise SqlError("the request was cancelled")
            if self._process is None:
                argv = [sys.executable, "-I", "-S", str(_PROGRAM), str(os.getpid())]
                self._process = spawn_with_file_rules(self._policy, argv, _spawn)
            return self._process


def _spawn(argv: Sequence[str]) -> subprocess.Popen[bytes]:
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=null, cwd="/", env={}, start_new_session=True)


class _IdleWorkers:
    """Keeps each worker for IDLE_SECONDS after a request, so that a burst of requests pays for one start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: dict[SqliteWorker, tuple[Hashable, threading.Timer]] = {}

    def take(self, key: Hashable) -> SqliteWorker | None:
        with self._lock:
            worker = next(
                (each for each, (its_key, _) in self._workers.items() if its_key == key and each.usable), None
            )
            if worker:
                self._workers.pop(worker)[1].cancel()
            return worker

    def put(self, key: Hashable, worker: SqliteWorker) -> None:
        timer = threading.Timer(IDLE_SECONDS, self._retire, [worker])
        timer.daemon = True
        with self._lock:
            self._workers[worker] = key, timer
        timer.start()

    def _retire(self, worker: SqliteWorker) -> None:
        with self._lock:
            was_idle = self._workers.pop(worker, None)
        if was_idle:
            worker.close()


_idle = _IdleWorkers()
_queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


async def run_sql(
    policy: Policy, path: Path, operation: Literal["query", "mutate"], *, timeout: float, **arguments: object
) -> list[Any]:
    """Wait for a turn at the database, and then give a worker `timeout` seconds for the request."""
    path = policy.resolve(path, write=True)
    # Only the grants that cover the database, so that different steps can share a worker.
    grants = tuple(grant for grant in policy.write if path.is_relative_to(grant))
    narrowed = Policy(write=grants, hidden=policy.hidden, protected=policy.protected, network=False)
    queue_key = asyncio.get_running_loop(), path, operation
    async with _queues.setdefault(queue_key, asyncio.Semaphore(CONCURRENCY[operation])):
        key = narrowed, _folder_inode(path)
        worker = _idle.take(key) or SqliteWorker(narrowed)
        # Not the loop's small pool of threads, which a few slow statements would fill.
        reply = asyncio.wrap_future(in_new_thread(lambda: worker.request(operation, path=str(path), **arguments)))
        try:
            async with asyncio.timeout(timeout):
                return await asyncio.shield(reply)
        finally:
            if not reply.done():  # a statement must not outlive the step that was cancelled
                worker.kill()
                await asyncio.gather(reply, return_exceptions=True)
            _idle.put(key, worker)


def _folder_inode(path: Path) -> int | None:
    """Landlock grants a folder by its inode, so a folder that was deleted and made again needs a new worker."""
    with suppress(OSError):
        return path.parent.stat().st_ino
    return None
