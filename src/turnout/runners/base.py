"""What all runners have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping

from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.journal.events import RunQueued
from turnout.store.database import Row
from turnout.store.home import Home

RETRY_SECONDS = 60
"""How long a run that could not be executed is left alone."""

Execute = Callable[[OwnedRun, "Runner"], Awaitable[None]]
"""Executes a run until it ends or waits, and gives up its ownership. It is `turnout.handlers.execute_run`."""


class Runner(ABC):
    def __init__(self, home: Home, execute: Execute) -> None:
        self.home = home
        self.execute = execute

    @abstractmethod
    async def submit(self, run: OwnedRun) -> None:
        """Take over the run and its ownership. What has been recorded so far is committed before this returns."""

    def executes_here(self, run: Row) -> bool:
        """Whether this process would go on with the run, and so must have its models and sandbox."""
        return True

    async def continue_after(self, run: Row, key: str) -> None:
        """See that the run goes on, now that the message `key` is in its inbox. `run` is its row from before that."""
        if owned := await control.claim_unless_read(self.home, run["id"], key):
            await self.submit(owned)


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
    try:
        # An interrupted run stays as it is, since that tells its next owner to clear up after the last.
        if run.state.status in ("failed", "waiting"):
            run.journal.record(RunQueued())
        await run.journal.commit()
    except BaseException:
        run.journal.release()
        raise
