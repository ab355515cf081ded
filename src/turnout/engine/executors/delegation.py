"""Sub-agents: visits that another visit starts, and that never outlive it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Self

from turnout.engine.context import Runtime, StepContext
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, suggestion
from turnout.journal.events import Event, QuestionClosed, VisitEnded, VisitStarted
from turnout.journal.questions import Waiting, until_unanswered
from turnout.journal.state import FINAL_GATE, RunState, VisitState
from turnout.workflow.steps import Step, WorkStep, items_of

MAX_SUB_AGENTS = 10_000

Perform = Callable[[OwnedRun, Runtime, VisitState], Awaitable[VisitState]]


class SubAgents:
    """Runs one visit's sub-agents as tasks, and ends them when its `async with` block is left.

    Each parent has its own limit on how many run at once. With one shared limit, parents that wait for their
    descendants could take every place and deadlock.
    """

    def __init__(self, ctx: StepContext[Step], perform: Perform) -> None:
        self.ctx = ctx
        self.routes = ctx.run.workflow.plan.sub_agents(ctx.step)
        self._perform = perform
        self._slots = asyncio.Semaphore(ctx.run.workflow.manifest.max_concurrent_sub_agents)
        self._tasks: dict[VisitState, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        self.ctx.journal.listeners.append(self._on_event)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            # Work that is under way has been paid for and may have effects, so it is allowed to finish.
            if isinstance(error, Failure | Waiting):
                await self._wait_for(list(self._tasks))
        finally:
            self.ctx.journal.listeners.remove(self._on_event)
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def resume(self) -> None:
        """Carry on with the sub-agents that an earlier owner left unfinished."""
        for child in self.ctx.visit.children:
            if child.latest.status == "running":
                self._spawn(child)

    def route(self, route_id: str) -> Step:
        """The step that a route runs. Raises Failure if there is no such route."""
        if route_id not in self.routes:
            raise Failure(
                ErrorCode.UNKNOWN_ROUTE, f'There is no route "{route_id}". {suggestion(route_id, self.routes)}'
            )
        return self.routes[route_id]

    def require_room(self, more: int) -> None:
        """Raise Failure unless the visit may start this many more sub-agents."""
        if len(self.ctx.visit.children) + more > MAX_SUB_AGENTS:
            raise Failure(ErrorCode.TOO_MANY_SUB_AGENTS, f"One visit can start at most {MAX_SUB_AGENTS} sub-agents.")

    def launch_route(
        self, route_id: str, task_id: str, instructions: str, *, restart: bool = False, files: Sequence[str] = ()
    ) -> VisitState:
        """Start a route's sub-agent, which continues that route's last conversation if it can."""
        step = self.route(route_id)
        earlier = (child.latest for child in reversed(self.ctx.visit.children) if child.step_id == step.id)
        last = None if restart or not self.ctx.run.workflow.is_agent(step) else next(earlier, None)
        continues = last.number if last and _can_continue(last, step) else None
        return self.launch(step.id, step.type, task_id, instructions, continues=continues, files=files)

    def launch(
        self,
        step_id: str,
        type: str,
        task_id: str,
        instructions: str,
        *,
        continues: int | None = None,
        files: Sequence[str] = (),
    ) -> VisitState:
        """Record the start of a sub-agent, and schedule it. `continues` is the visit whose conversation it takes up."""
        parent, journal = self.ctx.visit, self.ctx.journal
        self.require_room(1)
        child = journal.start_visit(
            VisitStarted(
                visit=journal.next_visit,
                step_id=step_id,
                type=type,
                phase=parent.started.phase,
                parent=parent.number,
                task_id=task_id,
                instructions=instructions,
                files=list(files) or None,
                continues=continues,
            )
        )
        self._spawn(child)
        return child

    async def results(self, visits: Sequence[VisitState]) -> list[VisitState]:
        """The last try of each, once all have ended. Raises Waiting if one of them has a question."""
        await self._wait_for([child for child in visits if child in self._tasks])
        if any(child.latest.status == "running" for child in visits):
            raise Waiting
        return [child.latest for child in visits]

    async def stop(self, child: VisitState) -> None:
        """Cancel a sub-agent, and wait until it has stopped."""
        if task := self._tasks.get(child):
            task.cancel()
            await self._wait_for([child])
        if child.latest.status == "running":
            await self.ctx.run.move_earlier_output_aside(child.latest)  # in case it was stopped before it began
            self.ctx.journal.record(VisitEnded(visit=child.latest.number, status="cancelled"))

    def _on_event(self, _: RunState, event: Event) -> None:
        """A sub-agent that stopped to wait goes on as soon as there is an answer, whatever its siblings are doing."""
        if isinstance(event, QuestionClosed):
            for child, task in list(self._tasks.items()):
                if task.done() and not task.cancelled() and isinstance(task.exception(), Waiting):
                    self._spawn(child)

    def _spawn(self, child: VisitState) -> None:
        async def perform() -> None:
            if child.latest.status == "running":
                async with self._slots:
                    await self._perform(self.ctx.run, self.ctx.runtime, child.latest)

        self._tasks[child] = asyncio.create_task(until_unanswered(self.ctx.run.state, perform))

    async def _wait_for(self, visits: Sequence[VisitState]) -> None:
        """Wait until each of these has ended or stopped to wait."""
        if not visits:
            return
        await self.ctx.journal.commit()
        while busy := [self._tasks[child] for child in visits if not self._tasks[child].done()]:
            await asyncio.wait(busy)
        tasks = [self._tasks[child] for child in visits]
        # A child's own failure is in its visit. Anything else, such as a full disk, is the whole run's.
        for error in (task.exception() for task in tasks if not task.cancelled()):
            if error and not isinstance(error, Waiting):
                raise error


def _can_continue(last: VisitState, step: Step) -> bool:
    """Whether a new task can continue this visit's conversation.

    It cannot while the visit is running. Nor can it if the visit stopped among its items, because a follow-up goes
    straight to the final gate and would skip the rest of them.
    """
    if last.status == "running" or not last.conversation.messages:
        return False
    at_final_gate = any(key.startswith(FINAL_GATE) for key in last.gates)
    past_items = last.status == "completed" or last.started.continues is not None or at_final_gate
    return past_items or not (isinstance(step, WorkStep) and items_of(step))
