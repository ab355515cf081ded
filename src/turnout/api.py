"""The Python API: the operations as plain, typed, blocking calls."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from turnout.cluster import caller_runner
from turnout.operations.authoring import checking
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.operations.runs import running
from turnout.operations.views import history
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home

P = ParamSpec("P")
R = TypeVar("R")


@overload
def _method(function: Callable[Concatenate[Context, P], Awaitable[R]]) -> Callable[Concatenate["Turnout", P], R]: ...
@overload
def _method(function: Callable[Concatenate[Context, P], R]) -> Callable[Concatenate["Turnout", P], R]: ...
def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    positional = function.__code__.co_varnames[1 : function.__code__.co_argcount]

    @wraps(function)
    def method(self: "Turnout", /, *values: object, **named: object) -> Any:
        if len(values) > len(positional):
            raise TypeError(f"{function.__name__} takes only {', '.join(positional)} by position")
        return self.call(function.__name__, **dict(zip(positional, values, strict=False)), **named)

    return method


class Turnout:
    """A client for one home folder. Its runs share a background event loop, so any thread or notebook can call it."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self._home = Home(home)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="turnout", daemon=True)
        self._thread.start()

    check = _method(checking.check_workflow)
    run = _method(running.run_full_workflow)
    answer = _method(running.answer_question)
    resume = _method(running.resume_run)
    cancel = _method(running.cancel_run)
    get_run = _method(running.get_run)
    runs = _method(history.list_runs)
    logs = _method(history.get_logs)
    questions = _method(history.list_questions)
    get_question = _method(history.get_question)

    def call(self, operation: str, /, **arguments: object) -> Any:
        """Call any operation by name. Ctrl-C cancels the run that it is executing."""
        runner = caller_runner(self._home)
        future = self._submit(operation, arguments, runner)
        try:
            return future.result()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(lambda: runner.cancel_all() or future.cancel())
            with suppress(CancelledError):
                future.exception()
            raise

    def submit(self, operation: str, /, **arguments: object) -> Future[Any]:
        """Like `call`, but it returns at once. In async code, await it through `asyncio.wrap_future`."""
        return self._submit(operation, arguments, caller_runner(self._home))

    def close(self) -> None:
        """Close the client and its connections. Unfinished runs are interrupted, and can be resumed."""
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(_stop_tasks_and_threads(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._home.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, operation: str, arguments: Mapping[str, object], runner: InlineRunner) -> Future[Any]:
        call = find(operation).call(Context(self._home, Principal.admin("python"), runner), arguments)
        return asyncio.run_coroutine_threadsafe(call, self._loop)


async def _stop_tasks_and_threads() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()
    await asyncio.get_running_loop().shutdown_default_executor()
