"""Writing a run's journal, which only its owner may do."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError
from turnout.journal import summaries
from turnout.journal.events import Event, RunCreated, VisitStarted
from turnout.journal.reader import JournalEntry, entries, event_row, fold, run_row
from turnout.journal.state import RunState, VisitState
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.ownership import Claim, on_error
from turnout.store.tables.revisions import pin
from turnout.store.writer import Write
from turnout.workflow.snapshot import Snapshot

T = TypeVar("T")

Listener = Callable[[RunState, Event], None]


@dataclass(frozen=True)
class _Uncommitted:
    entry: JournalEntry
    writes: Sequence[Write]
    """What is to be written in the same transaction as the entry."""


class Journal:
    """The journal of a run that this process owns.

    `record` changes the state at once, and `commit` makes everything that has been recorded durable. Commit before each
    outside effect. Whatever has no effect is stored with the next commit.
    """

    def __init__(self, home: Home, state: RunState, claim: Claim, *, length: int) -> None:
        self.home = home
        self.state = state
        self.mask = home.secrets.mask()
        self.listeners: list[Listener] = []
        self.epoch = claim.epoch
        self.length = length
        self._claim = claim
        self._pending: list[_Uncommitted] = []
        self._committing = asyncio.Lock()
        self._in_doubt = False

    @classmethod
    def create(cls, home: Home, created: RunCreated, snapshot: Snapshot, run_id: str | None = None) -> Self:
        """Own a new run, which is stored by its first commit. This reads the database, so call it from a thread."""
        now = time.time()
        run_id = run_id or new_run_id(now)
        if not (claim := home.owners.first(run_id)):
            raise _busy(run_id)
        with on_error(claim.release):
            journal = cls(home, RunState(run_id, created, now), claim, length=1)
        journal._pending.append(_Uncommitted(JournalEntry(0, now, created), [lambda db: pin(db, snapshot)]))
        return journal

    @classmethod
    async def claim(cls, home: Home, run_id: str, timeout: float = 0.1) -> Self:
        """Become the run's owner, or refuse if it still has one after `timeout` seconds."""
        return await acquire_when_free(partial(cls.claim_now, home, run_id), cls.release, timeout)

    @classmethod
    def claim_now(cls, home: Home, run_id: str) -> Self:
        """Become the run's owner, or refuse because it has one. Call it from a thread."""
        run_row(home.db, run_id)
        if not (claim := home.owners.claim(run_id)):
            raise _busy(run_id)
        return cls.open(home, run_id, claim)

    @classmethod
    def open(cls, home: Home, run_id: str, claim: Claim) -> Self:
        """Load the journal of a run that has just been claimed. Call it from a thread."""
        with on_error(claim.release):
            past = entries(home.db, run_id)
            return cls(home, fold(run_id, past), claim, length=len(past))

    def record(self, event: Event, *writes: Write) -> None:
        """Apply an event. `writes` are made exactly once, in the transaction that stores it."""
        if self.mask:
            event.hide_secrets(self.mask)
        entry = JournalEntry(self.length, time.time(), event)
        self.state.apply(event, entry.at)
        self._pending.append(_Uncommitted(entry, [*summaries.detail_writes(self.state, entry), *writes]))
        self.length += 1
        for listener in list(self.listeners):
            listener(self.state, event)

    def start_visit(self, started: VisitStarted) -> VisitState:
        self.record(started)
        return self.state.visits[-1]

    @property
    def next_visit(self) -> int:
        return len(self.state.visits)

    async def commit(self) -> None:
        """Return once all that has been recorded so far is on disk. Other tasks run, and may record, meanwhile."""
        wanted = self.length
        async with self._committing:
            if not self._pending or self._pending[0].entry.seq >= wanted:
                return
            batch, write_run = list(self._pending), summaries.run_write(self.state, self.epoch)
            # A commit that fails or is cancelled may have taken effect, as when a connection drops before the answer.
            in_doubt, self._in_doubt = self._in_doubt, True
            await self.home.writer.write(
                self.state.created.workflow_key, partial(self._store, batch, write_run, in_doubt)
            )
            self._in_doubt = False
            del self._pending[: len(batch)]

    def _store(
        self, batch: list[_Uncommitted], write_run: Callable[[Database, bool], bool], in_doubt: bool, db: Database
    ) -> None:
        run_id = self.state.run_id
        if in_doubt:
            stored = tables.events.last_seq(db, run_id, self.epoch)
            batch = [each for each in batch if stored is None or each.entry.seq > stored]
        if not write_run(db, bool(batch) and batch[0].entry.seq == 0):
            raise StorageError(
                ErrorCode.SUPERSEDED, f"Another process has taken over run {run_id}, so this one stopped."
            )
        tables.events.append(db, [event_row(run_id, each.entry) for each in batch])
        for each in batch:
            for write in each.writes:
                write(db)

    def release(self) -> None:
        """Give up ownership. Whatever was not committed has not happened."""
        self._pending.clear()
        self._claim.release()

    def released_on_error(self) -> AbstractContextManager[None]:
        """Give up ownership if the block raises or is cancelled."""
        return on_error(self.release)

    async def close(self) -> None:
        """Commit, and give up ownership even if that fails."""
        try:
            await self.commit()
        finally:
            self.release()


async def acquire(take: Callable[[], T], release: Callable[[Any], object]) -> T:
    """Call `take` in a thread. If the caller is cancelled meanwhile, release what it returns, so that no lock leaks."""
    taking = asyncio.ensure_future(asyncio.to_thread(take))
    try:
        return await asyncio.shield(taking)
    except asyncio.CancelledError:
        with suppress(Exception):
            if taken := await taking:
                release(taken)
        raise


async def acquire_when_free(take: Callable[[], T], release: Callable[[Any], object], timeout: float) -> T:
    """Like `acquire`, and again while the run is busy. Even a free lock can take a moment, since readers probe it."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return await acquire(take, release)
        except Refusal as refusal:
            if refusal.code != ErrorCode.RUN_BUSY or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.01)


def enqueue(db: Database, created: RunCreated, snapshot: Snapshot, run_id: str | None = None) -> str:
    """Store a new run with no owner, within the caller's transaction, for a server to pick up. Returns its id."""
    now = time.time()
    state = RunState(run_id or new_run_id(now), created, now)
    pin(db, snapshot)
    summaries.run_write(state, 0)(db, True)
    tables.events.append(db, [event_row(state.run_id, JournalEntry(0, now, created))])
    return state.run_id


def new_run_id(now: float) -> str:
    """A unique id that sorts by the time at which its run was created."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(5).hex()}"


def _busy(run_id: str) -> Refusal:
    return Refusal(
        ErrorCode.RUN_BUSY,
        f"Run {run_id} is being executed by another process. Wait for it, or stop it with: turnout cancel {run_id}",
    )
