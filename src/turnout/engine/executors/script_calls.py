"""Answering the calls that a script makes through `turnout_step`."""

import asyncio
import json
import socket
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import closing
from itertools import count
from typing import Any

from pydantic import BaseModel, Field

from turnout.engine.context import ProcessExtras
from turnout.engine.environment.secret_outputs import result_for_script
from turnout.engine.executors.delegation import MAX_SUB_AGENTS, SubAgents
from turnout.engine.executors.task_files import MAX_FILES, keep_task_files
from turnout.engine.executors.turnout_step import CHANNEL_VARIABLE, MAX_MESSAGE
from turnout.errors import Failure, Refusal
from turnout.journal.events import ScriptCalled, ScriptCallReturned
from turnout.journal.state import VisitState
from turnout.sandbox.policy import Policy
from turnout.workflow.parsing import parse_json, validate

MAX_IN_FLIGHT = 256
MAX_NUMBER_DIGITS = 18
LOGGED_RESULT = 100_000
ROUTE_TOOL = "call_sub_agent"
"""The name that a route's call has in logs and gates, as it has for an orchestrator."""


class _ToolRequest(BaseModel, extra="forbid"):
    tool: str = Field(max_length=500)
    arguments: dict[str, Any]


class _Task(BaseModel, extra="forbid"):
    route_id: str = Field(max_length=500)
    instructions: str = Field(max_length=100_000)
    task_id: str = Field(max_length=200)
    files: list[str] = Field([], max_length=MAX_FILES)


class _RoutesRequest(BaseModel, extra="forbid"):
    tasks: list[_Task] = Field(max_length=MAX_SUB_AGENTS)


class ScriptCalls:
    """The server end of a script's channel, which runs the tools and sub-agents that the script asks for."""

    def __init__(self, sub_agents: SubAgents, policy: Policy) -> None:
        self._policy = policy
        self._sub_agents = sub_agents
        self._ctx = sub_agents.ctx
        self._numbers = count(1)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._fatal: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._finished: defaultdict[tuple[object, ...], deque[VisitState]] = defaultdict(deque)
        for child in self._finished_before_cut_off():
            task = child.started
            self._finished[child.step_id, task.task_id, task.instructions, *(task.files or ())].append(child)

    async def serve(self, run: Callable[..., Coroutine[Any, Any, int]]) -> int:
        """Run the script with a channel to call through. Whatever it leaves running when it ends is cancelled."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MAX_MESSAGE + MAX_NUMBER_DIGITS + 1)
            with closing(writer.transport):
                script = asyncio.create_task(
                    run(ProcessExtras({CHANNEL_VARIABLE: str(theirs.fileno())}, [theirs.fileno()]))
                )
                self._spawn(self._listen(reader, writer))
                endings: list[asyncio.Future[Any]] = [script, self._fatal]
                try:
                    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in (tasks := [script, *self._tasks]):
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
                    writer.transport.abort()
        if self._fatal.done():
            raise self._fatal.result()
        await asyncio.gather(*map(self._sub_agents.stop, self._ctx.visit.children))
        return script.result()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """What `work` raises, such as a sub-agent's wait for an answer, stops the script and is raised by `serve`."""

        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._fatal.done():
                self._fatal.set_result(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)
        return task

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        while await slots.acquire():
            try:
                if not (line := await reader.readline()):
                    return
            except ValueError:  # too long, and dropped
                line = b""
            self._spawn(self._reply(line, writer)).add_done_callback(lambda _: slots.release())

    async def _reply(self, line: bytes, writer: asyncio.StreamWriter) -> None:
        number, _, request = line.partition(b" ")
        if not number.isdigit() or len(number) > MAX_NUMBER_DIGITS:
            number = b"0"
            answer: object = {"error": f"A message is a number, a space and at most {MAX_MESSAGE >> 20} MB of JSON."}
        else:
            try:
                answer = {"result": await self._answer(parse_json(request, "The call"))}
            except (Failure, Refusal, OSError) as error:
                answer = {"error": self._ctx.journal.mask(str(error))}
        writer.write(b"%b %b\n" % (number, json.dumps(answer).encode()))
        await writer.drain()

    def _answer(self, request: object) -> Awaitable[object]:
        if isinstance(request, dict) and "tasks" in request:
            return self._call_routes(validate(_RoutesRequest, request, "The call").tasks)
        return self._call_tool(validate(_ToolRequest, request, "The call"))

    async def _call_tool(self, request: _ToolRequest) -> str:
        address, perform = await self._ctx.runtime.script_tool(self._ctx, request.tool)
        call = self._called(address, request.arguments)
        await self._ctx.journal.commit()
        ok, text = False, "The script ended before the call returned, so its outcome is unknown."
        try:
            result = await perform(request.arguments)
            ok, text = True, result if isinstance(result, str) else result.text_for_script
        except (Failure, Refusal) as error:
            text = error.message
            raise
        finally:
            # The script too gets the masked text: a server's secrets were not granted to the step.
            text = self._ctx.journal.mask(text)
            self._returned(call, address, ok, text)
        return text

    async def _call_routes(self, tasks: list[_Task]) -> list[dict[str, str]]:
        """Either all of the tasks start, or none does."""
        for task in tasks:
            self._sub_agents.route(task.route_id)
        if paths := [path for task in tasks for path in task.files]:
            names = await asyncio.to_thread(keep_task_files, self._ctx.run, self._policy, paths)
            for task in tasks:
                task.files = [names[path] for path in task.files]
        self._sub_agents.require_room(len(tasks))
        calls = [self._called(ROUTE_TOOL, task.model_dump(exclude_defaults=True)) for task in tasks]
        ended = await self._sub_agents.results([self._child_for(task) for task in tasks])
        folders = await asyncio.to_thread(lambda: [result_for_script(self._ctx, child) for child in ended])
        results = []
        for call, child, folder in zip(calls, ended, folders, strict=True):
            text = child.error.message if child.error else child.output
            self._returned(call, ROUTE_TOOL, child.status == "completed", text)
            results.append({"status": child.status, "text": text, "folder": str(folder)})
        await self._ctx.journal.commit()
        return results

    def _child_for(self, task: _Task) -> VisitState:
        mask, task_id = self._ctx.journal.mask, task.task_id or task.route_id
        step_id = self._sub_agents.routes[task.route_id].id
        if done := self._finished[step_id, mask(task_id), mask(task.instructions), *task.files]:
            return done.popleft()
        return self._sub_agents.launch_route(task.route_id, task_id, task.instructions, restart=True, files=task.files)

    def _finished_before_cut_off(self) -> Iterator[VisitState]:
        """A script that runs again asks for the same tasks again. Those that were done are not paid for twice."""
        visit, visits = self._ctx.visit, self._ctx.run.state.visits
        tries: list[VisitState] = []
        while (earlier := visit.started.retry_of) is not None and (visit := visits[earlier]).status == "interrupted":
            tries.insert(0, visit)
        return (child.latest for each in tries for child in each.children if child.latest.status == "completed")

    def _called(self, name: str, arguments: dict[str, Any]) -> int:
        call = next(self._numbers)
        self._ctx.journal.record(ScriptCalled(visit=self._ctx.visit.number, call=call, name=name, arguments=arguments))
        return call

    def _returned(self, call: int, name: str, ok: bool, text: str) -> None:
        self._ctx.journal.record(
            ScriptCallReturned(visit=self._ctx.visit.number, call=call, name=name, ok=ok, content=text[:LOGGED_RESULT])
        )
