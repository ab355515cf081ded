"""Running a program under a policy, and leaving none of its processes behind."""

import asyncio
import codecs
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.monitor import Popen, ProcessMonitor
from turnout.sandbox.policy import Policy
from turnout.sandbox.process_tree import MARK_VARIABLE, new_mark

MAX_PIECE = 64 * 1024  # characters of one line that are delivered at once
MAX_PIPE = 1024 * 1024  # bytes that a pipe can be made to hold
MAX_STREAM_LINE = 64 * 1024 * 1024


@dataclass(frozen=True)
class Process:
    """A running program and its standard streams."""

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
    lines = _LineBuffer(on_output)
    async with _running(argv, cwd, env, policy, tag, pass_fds, stdin=DEVNULL, stderr=STDOUT) as child:
        assert child.popen.stdout
        pipe = child.popen.stdout.fileno()
        os.set_blocking(pipe, False)
        outcome = asyncio.shield(child.exited)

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
                if not outcome.done():
                    outcome.set_exception(error)

        loop.add_reader(pipe, forward)
        try:
            async with asyncio.timeout(timeout):
                return await outcome
        finally:
            loop.remove_reader(pipe)
            try:
                await _stop(child.monitor, child.exited)
            finally:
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
    async with (
        _running(argv, cwd, env, policy, tag, pass_fds, stdin=PIPE, stderr=PIPE) as child,
        AsyncExitStack() as transports,
    ):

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
            child.monitor.stop()  # before its pipes close, which it might act on
            if not transport.is_closing() or transport.get_write_buffer_size():
                transport.abort()


@dataclass(frozen=True)
class _Child:
    popen: Popen
    monitor: ProcessMonitor
    exited: asyncio.Future[int]


@asynccontextmanager
async def _running(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    policy: Policy | None,
    tag: str,
    pass_fds: Sequence[int],
    *,
    stdin: int,
    stderr: int,
) -> AsyncIterator[_Child]:
    """A started program. However the block is left, none of the program's processes is alive after it."""
    mark = new_mark(tag)
    if policy and policy.on_network:
        on_loop = partial(asyncio.get_running_loop().call_soon_threadsafe, policy.on_network)
        policy = replace(policy, on_network=on_loop)

    def spawn(command: Sequence[str]) -> Popen:
        return subprocess.Popen(
            command,
            bufsize=0,
            cwd=cwd,
            env={**env, MARK_VARIABLE: str(mark)},
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
            # Before 3.11.5, vfork keeps the GIL, which the supervisor needs. Naming a group makes Python use fork.
            group=os.getgid() if sys.version_info < (3, 11, 5) else None,
        )

    monitor = ProcessMonitor(argv, spawn, policy, mark)
    exited = asyncio.wrap_future(monitor.exited)
    try:
        yield _Child(await _started(monitor, argv[0]), monitor, exited)
    finally:
        try:
            await _stop(monitor, exited)
        finally:
            if monitor.started.done() and not monitor.started.exception():
                _close_pipes(monitor.started.result())


async def _started(monitor: ProcessMonitor, program: str) -> Popen:
    try:
        return await asyncio.wrap_future(monitor.started)
    except (OSError, ValueError) as error:
        denied = isinstance(error, PermissionError)
        remedy = " If it is not one of the system's programs, add its folder to additional_read_paths." * denied
        raise Failure(ErrorCode.CANNOT_START, f'Could not start "{program}": {error}.{remedy}') from error


async def _stop(monitor: ProcessMonitor, exited: asyncio.Future[int]) -> None:
    """Kill the program and wait until it is gone. A cancellation meanwhile is raised only after that."""
    monitor.stop()
    cancellation = None
    while not exited.done():
        try:
            await asyncio.wait([exited])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation


def _close_pipes(popen: Popen) -> None:
    for pipe in filter(None, (popen.stdin, popen.stdout, popen.stderr)):
        pipe.close()


class _LineBuffer:
    """Turns chunks of bytes into whole lines of text, holding back no more than MAX_PIECE."""

    def __init__(self, deliver: Callable[[str], None]) -> None:
        self._deliver = deliver
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._buffer = ""

    def feed(self, data: bytes) -> None:
        self._buffer += self._decoder.decode(data)
        while end := self._buffer.rfind("\n", 0, MAX_PIECE) + 1 or self._split_point_in_long_line():
            piece, self._buffer = self._buffer[:end], self._buffer[end:]
            self._deliver(piece)

    def _split_point_in_long_line(self) -> int:
        """Where to split a line that is too long, or 0. Prefers a gap between words: half a secret is not masked."""
        if len(self._buffer) < MAX_PIECE:
            return 0
        return next(filter(None, (self._buffer.rfind(gap, 0, MAX_PIECE) + 1 for gap in '" ,')), MAX_PIECE)

    def finish(self) -> None:
        if rest := self._buffer + self._decoder.decode(b"", final=True):
            self._deliver(rest)
