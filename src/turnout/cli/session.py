"""Calls operations from a command, and handles signals while they run."""

import asyncio
import getpass
import signal
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import typer

from turnout.cli.terminal import say
from turnout.cluster import caller_runner
from turnout.handlers import execute_run
from turnout.journal.writer import Listener
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home

P = ParamSpec("P")
R = TypeVar("R")


def context() -> Context:
    """The context in which a command calls operations: the default home and the current user."""
    actor = "cli"
    with suppress(KeyError, OSError):  # a container's user may have no name
        actor = getpass.getuser()
    home = Home()
    return Context(home, Principal.admin(actor), InlineRunner(home, execute_run))


def call_sync(function: Callable[Concatenate[Context, P], R], /, *_: P.args, **arguments: P.kwargs) -> R:
    """Call an operation that executes no run. Give its arguments by name."""
    return cast(R, find(function.__name__).call_blocking(context(), arguments))


def submit(function: Callable[..., Awaitable[R]], listeners: Sequence[Listener] = (), /, **arguments: object) -> R:
    """Call an operation that may execute a run."""
    return cast(R, call(function.__name__, arguments, listeners))


def call(operation: str, arguments: object, listeners: Sequence[Listener] = ()) -> Any:
    """Call an operation by name. Ctrl-C cancels its run. SIGTERM only interrupts it, so it can be resumed."""
    ctx = context()
    runner = caller_runner(ctx.home, listeners)

    async def supervised() -> Any:
        loop = asyncio.get_running_loop()
        task = asyncio.ensure_future(find(operation).call(replace(ctx, runner=runner), arguments))

        def stop() -> None:
            task.cancel()
            for run in runner.active:
                say(f"Interrupted. Continue with: turnout resume {run.id}", err=True)

        loop.add_signal_handler(signal.SIGINT, lambda: runner.cancel_all() or task.cancel())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
                loop.add_signal_handler(number, stop)
        return await task

    try:
        return asyncio.run(supervised())
    except asyncio.CancelledError:
        raise typer.Exit(1) from None
