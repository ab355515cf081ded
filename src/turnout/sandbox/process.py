"""Running a program under a policy, and leaving none of its processes behind."""

import asyncio
import codecs
import os
import select
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.confine import spawn_confined
from turnout.sandbox.policy import Policy
from turnout.sandbox.process_tree import MARK_VARIABLE, TIMEOUT_SECONDS, end_marked, new_mark, stamp
from turnout.sandbox.watchdog import watchdog

MAX_PIECE = 64 * 1024  # characters of one line that are delivered at once
MAX_PIPE = 1024 * 1024  # bytes that a pipe can be made to hold
MAX_STREAM_LINE = 64 * 1024 * 1024


@dataclass(frozen=True)
class Process:
    pid: int
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    _exited: asyncio.Future[int]

    async def wait(self) -> int:
        """The exit status, once the program has exited and whatever it left running has been ended."""
        return await asyncio.shield(self._exited)


async def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    policy: Policy | None,
    tag: str,
    timeout: float,
    on_output: Callable[[str], None],
    pass_fds: Sequence[int] = (),
) -> int:
    """Run a program to its end and return its exit status (minus the signal, if one ended it), or raise TimeoutError.

    `on_output` gets standard output and error, merged, as one or more whole lines with their newlines.
    A policy of None is for Turnout's own tools, which run unconfined.
    """
    loop = asyncio.get_running_loop()
    lines = _Lines(on_output)
    with _Child(argv, cwd, env, policy, tag, pass_fds, stdin=DEVNULL, stderr=STDOUT) as child:
        assert child.popen.stdout
        pipe = child.popen.stdout.fileno()
        os.set_blocking(pipe, False)

        def forward() -> None:
            try:
                if data := os.read(pipe, MAX_PIECE):
                    lines.feed(data)
                else:
                    loop.remove_reader(pipe)
            except BlockingIOError:
                pass
            except Exception as error:
                loop.remove_reader(pipe)
                if not child.exited.done():
                    child.exited.set_exception(error)

        loop.add_reader(pipe, forward)
        try:
            async with asyncio.timeout(timeout):
                return await child.exited
        finally:
            loop.remove_reader(pipe)
            child.end()
            # Take what is there, and never wait for the end of the pipe: another process may hold it open.
            with suppress(BlockingIOError):
                lines.feed(os.read(pipe, MAX_PIPE))
            lines.finish()


@asynccontextmanager
async def start_process(
    argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], policy: Policy, tag: str, pass_fds: Sequence[int] = ()
) -> AsyncIterator[Process]:
    """Start a program with pipes to talk through. Leaving the block kills it and everything that it started."""
    loop = asyncio.get_running_loop()
    with _Child(argv, cwd, env, policy, tag, pass_fds, stdin=PIPE, stderr=PIPE) as child, ExitStack() as transports:

        async def reader(pipe: object) -> asyncio.StreamReader:
            stream = asyncio.StreamReader(MAX_STREAM_LINE)
            transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream), pipe)
            transports.callback(transport.close)
            return stream

        stdout, stderr = await reader(child.popen.stdout), await reader(child.popen.stderr)
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), child.popen.stdin
        )
        stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        try:
            yield Process(child.popen.pid, stdin, stdout, stderr, child.exited)
        finally:
            if not transport.is_closing() or transport.get_write_buffer_size():
                transport.abort()


class _Child:
    """A process tree. Starting and ending it never await, so no cancellation can come between their parts."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        policy: Policy | None,
        tag: str,
        pass_fds: Sequence[int],
        *,
        stdin: int,
        stderr: int,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._mark = new_mark(tag)
        self._ended = False
        self._watch = ExitStack()
        self.exited: asyncio.Future[int] = self._loop.create_future()

        def spawn(command: Sequence[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                command,
                bufsize=0,
                cwd=cwd,
                env={**env, MARK_VARIABLE: str(self._mark)},
                stdin=stdin,
                stdout=PIPE,
                stderr=stderr,
                pass_fds=pass_fds,
                start_new_session=True,
            )

        def mark(pid: int) -> None:
            stamp(pid, self._mark)
            watchdog.watch(self._mark, pid)

        try:
            watchdog.watch(self._mark)
            self.popen, self._supervisor = spawn_confined(policy, argv, spawn, mark) if policy else (spawn(argv), None)
        except BaseException as error:
            watchdog.forget(self._mark)
            if not isinstance(error, OSError | ValueError):
                raise
            denied = isinstance(error, PermissionError)
            remedy = " If it is not one of the system's programs, add its folder to additional_read_paths." * denied
            raise Failure(ErrorCode.CANNOT_START, f'Could not start "{argv[0]}": {error}.{remedy}') from error
        if not self._supervisor:
            mark(self.popen.pid)

    def __enter__(self) -> "_Child":
        try:
            self._watch_for_exit()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()

    def end(self) -> None:
        if self._ended:
            return
        self._ended = True
        self._watch.close()
        # The leader is not yet reaped, so its pid can only name our own group.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        try:
            self._reap()
            if not (self._supervisor and self._supervisor.deserted(wait_ms=10)):
                end_marked([self._mark], sessions=[self.popen.pid])
        finally:
            watchdog.forget(self._mark)
            if self._supervisor:
                self._supervisor.close()
            if not self.exited.done():
                self.exited.set_result(-signal.SIGKILL if self.popen.returncode is None else self.popen.returncode)

    def _reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(TIMEOUT_SECONDS)

    def _watch_for_exit(self) -> None:
        if sys.platform == "linux":
            fd = os.pidfd_open(self.popen.pid)
            self._watch.callback(os.close, fd)
        else:
            queue = select.kqueue()
            self._watch.callback(queue.close)
            fd = queue.fileno()
            try:
                queue.control([select.kevent(self.popen.pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
            except ProcessLookupError:  # it has exited already
                self._loop.call_soon(self.end)
        self._loop.add_reader(fd, self.end)
        self._watch.callback(self._loop.remove_reader, fd)


class _Lines:
    """Turns chunks of bytes into whole lines of text, holding back no more than MAX_PIECE."""

    def __init__(self, deliver: Callable[[str], None]) -> None:
        self._deliver = deliver
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes) -> None:
        self._held += self._decoder.decode(data)
        while end := self._held.rfind("\n", 0, MAX_PIECE) + 1 or self._cut_in_long_line():
            piece, self._held = self._held[:end], self._held[end:]
            self._deliver(piece)

    def _cut_in_long_line(self) -> int:
        """Between words if it has any, since neither half of a secret would be masked."""
        if len(self._held) < MAX_PIECE:
            return 0
        return next(filter(None, (self._held.rfind(mark, 0, MAX_PIECE) + 1 for mark in '" ,')), MAX_PIECE)

    def finish(self) -> None:
        if rest := self._held + self._decoder.decode(b"", final=True):
            self._deliver(rest)
