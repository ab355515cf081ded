"""Starts the `turnout` command in a process of its own, without paying for its imports each time.

Imports are most of the time that a short command takes, so a command is forked from a server that has done them.
"""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("turnout"))

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "OTEL_")
"""The variables that take effect as the interpreter starts, or as a library is imported."""


def _read_at_start(environment):
    names = {name for name in environment if name.startswith(_READ_AT_START)} - {"PYTHONDONTWRITEBYTECODE"}
    return {name: environment[name] for name in names}


_SERVER_ENVIRONMENT = {name: value for name, value in _read_at_start(os.environ).items() if "OTEL_" not in name}


def start(words, cwd, stdin, stdout, stderr, env=None, fork=True, **options):
    """Like `Popen`. It cannot fork if there are further options, or a variable that is read at the start."""
    argv, streams, env = [COMMAND, *map(str, words)], (stdin, stdout, stderr), dict(env or os.environ)
    are_files = not any(isinstance(stream, int) for stream in streams)
    if fork and are_files and not options and _read_at_start(env).items() <= _SERVER_ENVIRONMENT.items():
        return Forked(argv, env, cwd, streams)
    return subprocess.Popen(argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, **options)


class Forked:
    """A forked command, with the methods of `Popen` that tests use. `prepare` is called in its process first."""

    def __init__(self, argv, environment, cwd, streams, prepare=None):
        self.args, self.returncode, self._ended = argv, None, threading.Event()
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                socket.send_fds(_server(), [b"!"], [each.fileno() for each in (theirs, *streams)])
            ours.sendall(pickle.dumps((argv, environment, str(cwd), prepare)))
            channel = ours.makefile("rb")
        self.pid = int(channel.readline())
        threading.Thread(target=self._read_status, args=[channel], daemon=True).start()

    def _read_status(self, channel):
        with channel:
            self.returncode = int(channel.readline())
        self._ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _server():
    """A socket to the fork server, which ends when that is closed. It starts with nothing of the current test's."""
    ours, theirs = socket.socketpair()
    with theirs:
        command, tests = [sys.executable, "-m", "support.fork_server"], Path(__file__).parents[1]
        server = subprocess.Popen(command, stdin=theirs, cwd=tests, env=_SERVER_ENVIRONMENT)
    atexit.register(lambda: (ours.close(), server.wait()))
    return ours
