"""What all runners have in common."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.errors import Refusal
from turnout.journal import children
from turnout.journal.events import RunEnded, RunQueued
from turnout.journal.state import Error
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home

RETRY_SECONDS = 60
"""How long a run that could not be executed is left alone."""

Execute = Callable[[OwnedRun, "Runner"], Awaitable[None]]
"""Executes a run until it ends or waits, and gives up its ownership. It is `turnout.handlers.execute_run`."""


class Runner(ABC):
    """Takes accepted runs and sees that they are executed, by calling `execute` here or somewhere else."""

    def __init__(self, home: Home, execute: Execute) -> None:
        self.home = home
        self.execute = execute

    @abstractmethod
    async def submit(self, run: OwnedRun) -> None:
        """Take over the run and its ownership. What has been recorded so far is committed before this returns."""

    def executes_here(self, run: Row) -> bool:
        """Whether this process would go on with the run, and so must have its models and sandbox."""
        return True

    async def continue_run(self, run: Row) -> None:
        """See that a run goes on after news for it has been stored. `run` is its row from before that."""
        if owned := await control.claim_if_due(self.home, run["id"]):
            await self.submit(owned)

    async def execute_until_stopped(self, run: OwnedRun) -> None:
        """Execute a run, and again if news came just as it was parked: whoever sent that found it still owned."""
        following: OwnedRun | None = run
        while following:
            await self._execute_once(following)
            if following.state.status != "waiting":
                return
            due = await asyncio.to_thread(tables.runs.find_if_due, self.home.db, run.id, time.time())
            following = await control.claim_if_due(self.home, run.id) if due else None

    async def execute_child(self, run_id: str, workflow_key: str) -> Error | None:
        """See a child run to its end or its next wait, and return its error if it failed."""
        try:
            run = await control.claim_if_due(self.home, run_id)
        except Refusal as refusal:
            return await fail_child(self.home, run_id, workflow_key, refusal)
        if not run:
            return None
        await self.execute(run, self)
        return run.state.error

    def slot_released(self, parent: OwnedRun) -> AbstractAsyncContextManager[None]:
        """Within the block the parent takes up none of this runner's room for runs."""
        return nullcontext()

    async def _execute_once(self, run: OwnedRun) -> None:
        await self.execute(run, self)


class ServingRunner(Runner):
    """A runner that returns at once, in a process that stays."""

    @abstractmethod
    async def pick_up(self, due: Mapping[str, str]) -> None:
        """Start or queue those of these runs that need an owner. `due` maps each id to its workflow's key."""

    @abstractmethod
    async def drain(self, grace: float) -> None:
        """Start nothing more, and interrupt whatever is still going after `grace` seconds."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stop all runs where they are. They can be resumed."""


async def commit_as_queued(run: OwnedRun) -> None:
    """Store a run so that any server can pick it up. Ownership is given up only if that fails."""
    with run.journal.released_on_error():
        # An interrupted run stays as it is, since that tells its next owner to clear up after the last.
        if run.state.status in ("failed", "waiting"):
            run.journal.record(RunQueued())
        await run.journal.commit()


async def fail_child(home: Home, run_id: str, workflow_key: str, refusal: Refusal) -> Error:
    """End a child that nobody can execute, as when its folder is gone, or its parent would wait for it for good."""
    ending = RunEnded(status="failed", code=refusal.code, message=refusal.message)
    await home.writer.write(workflow_key, partial(children.end_by_force, run_id, ending))
    return Error(refusal.code, refusal.message)
