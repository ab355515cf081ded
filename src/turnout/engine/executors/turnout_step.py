"""Lets a script call its step's MCP tools and predefined routes.

Turnout lays this file beside the script, so it uses the standard library alone. Each message is one line: a number that
pairs an answer with its request, a space, and JSON.
"""

import json
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Any

__all__ = ["CallError", "Result", "Task", "call_route", "call_routes", "call_tool"]

CHANNEL_VARIABLE = "TURNOUT_CHANNEL"
MAX_MESSAGE = 8 * 2**20

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class CallError(Exception):
    """A tool failed, or a call could not be made."""


@dataclass(frozen=True)
class Task:
    """One call of a predefined route."""

    route_id: str
    instructions: str = ""
    task_id: str = ""
    """A label for logs. The route's id by default."""
    files: Paths = ()
    """Files that this script can read. The sub-agent gets a copy of each, after its own dependencies."""


@dataclass(frozen=True)
class Result:
    """How a task ended."""

    status: str
    """completed, failed or skipped."""
    text: str
    """The agent's last reply, the end of what the script printed, or the reason for failing."""
    folder: Path


def call_tool(name: str, /, **arguments: Any) -> str:
    """Call "tool" or "server:tool", and return its text."""
    return str(_channel.ask({"tool": name, "arguments": arguments}))


def call_routes(tasks: Iterable[Task]) -> list[Result]:
    """Run the tasks concurrently. Their results are in the same order, and include those that failed."""
    answers = _channel.ask({"tasks": [vars(task) | {"files": _absolute(task.files)} for task in tasks]})
    return [Result(answer["status"], answer["text"], Path(answer["folder"])) for answer in answers]


def call_route(route_id: str, instructions: str = "", task_id: str = "", files: Paths = ()) -> Result:
    return call_routes([Task(route_id, instructions, task_id, files)])[0]


def _absolute(files: Paths) -> list[str]:
    return [os.path.abspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]


class _Channel:
    """Any thread may ask. One more thread hands out the answers, in whatever order they come."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = count(1)
        self._waiting: dict[int, SimpleQueue[dict[str, Any]]] = {}
        self._descriptor: int | None = None
        self._pid = os.getpid()

    def ask(self, request: dict[str, Any]) -> Any:
        data = json.dumps(request, default=os.fspath).encode()
        if len(data) > MAX_MESSAGE:
            raise CallError(f"A call may hold at most {MAX_MESSAGE >> 20} MB. Pass large data in a file.")
        answers: SimpleQueue[dict[str, Any]] = SimpleQueue()
        with self._lock, open(self._connect(), "wb", closefd=False) as requests:
            self._waiting[number := next(self._numbers)] = answers
            requests.write(b"%d %b\n" % (number, data))
        answer = answers.get()
        if "error" in answer:
            raise CallError(answer["error"])
        return answer["result"]

    def _connect(self) -> int:
        if self._descriptor is None and CHANNEL_VARIABLE in os.environ:
            self._descriptor = int(os.environ.pop(CHANNEL_VARIABLE))
            threading.Thread(target=self._listen, args=[self._descriptor], daemon=True).start()
        if self._descriptor is None or os.getpid() != self._pid:
            raise CallError(
                "There is nothing to call from here. The step needs predefined_routes, selected_servers or "
                "selected_tools, and calls must come from the script's own process. Threads may make them."
            )
        return self._descriptor

    def _listen(self, descriptor: int) -> None:
        with open(descriptor, "rb", closefd=False) as lines:
            for line in lines:
                number, _, answer = line.partition(b" ")
                if answers := self._waiting.pop(int(number), None):
                    answers.put(json.loads(answer))
        # Turnout has died. Nothing that the script did from here on would be recorded.
        os._exit(1)


_channel = _Channel()
