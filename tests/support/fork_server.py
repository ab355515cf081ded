"""A program that imports Turnout once, and then forks a process for each command. `support.commands` is its client.

Its standard input is a socket. Each message there carries four descriptors: a channel, and the command's three
streams. On the channel it reads the pickled request, and answers with one line for the pid and one for the exit status.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import signal
import socket
import sys
import tempfile
import threading
from importlib import import_module

import turnout

LIBRARIES = ("pydantic_ai.models.openai", "openai.resources.chat", "genai_prices.data", "apprise", "uvicorn")
PROGRAMS = ("__main__", "engine.http.hooks", "templates.")
SELDOM_USED = ("agents.acp", "cluster.", "engine.executors.coding_agent", "store.postgres", "store.temporal")


def preload():
    gc.disable()
    for module in pkgutil.walk_packages(turnout.__path__, "turnout."):
        if not module.name.removeprefix("turnout.").startswith(PROGRAMS + SELDOM_USED):
            import_module(module.name)
    for name in LIBRARIES:
        import_module(name)
    assert threading.active_count() == 1, "an import started a thread, which a fork would lose"
    gc.freeze()  # so that a command's garbage collector does not copy every page
    gc.enable()


def wait_for_command(control):
    """Returns only in a command's own process, with its request."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 4)[1]:
        if os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return fork_and_report(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def fork_and_report(channel, *streams):
    with open(channel, "rb") as reader:
        request = pickle.load(reader)
        if pid := os.fork():
            try:
                os.write(channel, b"%d\n" % pid)
                os.write(channel, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return request


def become(argv, environment, folder):
    """Take on what a new interpreter would have been started with."""
    sys.argv, sys.path[0] = argv, os.path.dirname(argv[0])
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    tempfile.tempdir = None
    # A file object remembers whether its descriptor could seek, so those of the server will not do.
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)


def leave():
    """Runs after the command's threads and exit handlers. It skips freeing every module, which is slow."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    status = 1
    atexit.register(leave)
    preload()
    *settings, prepare = wait_for_command(socket.socket(fileno=os.dup(0)))
    become(*settings)
    if prepare:
        prepare()
    try:
        turnout.cli.main()
    except SystemExit as end:
        status = end.code or 0
