"""Writing a run's journal, which only its owner may do."""

import asyncio
import json
import os
import time
from collections.abc import Callable
from typing import Self

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, StorageError
from turnout.journal import summaries
from turnout.journal.events import Event, RunCreated, VisitStarted
from turnout.journal.reader import JournalEntry, entries, fold, run_row
from turnout.journal.state import RunState, VisitState
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.store.ownership import Claim
from turnout.store.workflows import pin
from turnout.workflow.snapshot import Snapshot

Listener = Callable[[RunState, Event], None]

_INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?)"

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Journal:
    """`record` changes the state at once; `commit` makes everything since the last commit durable.

    Commit before each outside effect. Whatever has no effect rides along with the next commit.
    """

    def __init__(self, home: Home, state: RunState, claim: Claim, *, length: int) -> None:
        self.home = home
        self.state = state
        self.mask = home.secrets.mask()
        self.listeners: list[Listener] = []
        self.commits = 0
        self._claim = claim
        self.epoch = claim.epoch
        self.length = length
        self._pending: list[JournalEntry] = []
        self._unpinned: Snapshot | None = None
        self._in_doubt = False

    @classmethod
    def create(cls, home: Home, created: RunCreated, snapshot: Snapshot, run_id: str | None = None) -> Self:
        now = time.time()
        run_id = run_id or _new_id(now)
        if not (claim := home.owners.first(run_id)):
            raise _busy(run_id)
        with claim.released_on_error():
            journal = cls(home, RunState(run_id, created, now), claim, length=1)
        journal._pending.append(JournalEntry(0, now, created))
        journal._unpinned = snapshot
        return journal

    @classmethod
    async def claim(cls, home: Home, run_id: str, patience: float = 0.1) -> Self:
        """Become the run's owner. Even a free lock takes a little patience, since readers probe it."""
        run_row(home.db, run_id)
        deadline = time.monotonic() + patience
        while not (claim := home.owners.claim(run_id)):
            if time.monotonic() > deadline:
                raise _busy(run_id)
            await asyncio.sleep(0.01)
        return cls.open(home, run_id, claim)

    @classmethod
    def open(cls, home: Home, run_id: str, claim: Claim) -> Self:
        with claim.released_on_error():
            past = entries(home.db, run_id)
            return cls(home, fold(run_id, past), claim, length=len(past))

    def record(self, event: Event) -> None:
        if self.mask:
            for name in event.free_text:
                setattr(event, name, self.mask(getattr(event, name)))
        now = time.time()
        self.state.apply(event, now)
        self._pending.append(JournalEntry(self.length, now, event))
        self.length += 1
        for listener in self.listeners:
            listener(self.state, event)

    def reveal(self, name: str) -> str:
        """A secret, for handing to a step. It is masked from now on, even if it was changed after the run began."""
        value = self.home.secrets.get(name)
        self.mask = Mask({name: value}, self.mask)
        return value

    def start_visit(self, started: VisitStarted) -> VisitState:
        self.record(started)
        return self.state.visits[-1]

    @property
    def next_visit(self) -> int:
        return len(self.state.visits)

    def commit(self) -> None:
        if self._in_doubt:
            self._forget_stored()
        if not self._pending:
            return
        db, run_id = self.home.db, self.state.run_id
        rows = [_row(run_id, entry) for entry in self._pending]
        with db.transaction(self.state.created.workflow_key):
            if self._unpinned:
                pin(db, self._unpinned)
            if not summaries.write_run(db, self.state, self.epoch, new=self._pending[0].seq == 0):
                raise StorageError(
                    ErrorCode.SUPERSEDED, f"Another process has taken over run {run_id}, so this one stopped."
                )
            db.execute_many(_INSERT, rows)
            summaries.write_details(db, self.state, self._pending)
            self._in_doubt = True
        self._in_doubt = False
        self._pending.clear()
        self._unpinned = None
        self.commits += 1

    def _forget_stored(self) -> None:
        """A commit that reported failure may have taken effect, as when a connection drops before the answer."""
        ours = "SELECT MAX(seq) AS seq FROM events JOIN runs ON id = run_id WHERE id = ? AND epoch = ?"
        if (stored := self.home.db.rows(ours, [self.state.run_id, self.epoch])[0]["seq"]) is not None:
            self._pending = [entry for entry in self._pending if entry.seq > stored]

    def release(self) -> None:
        """Give up ownership. Whatever was not committed has not happened."""
        self._pending.clear()
        self._claim.release()

    def close(self) -> None:
        try:
            self.commit()
        finally:
            self.release()


def enqueue(db: Database, created: RunCreated, snapshot: Snapshot) -> str:
    """Store a new run with no owner, within the caller's transaction, for a server to pick up. Returns its id."""
    now = time.time()
    state = RunState(_new_id(now), created, now)
    pin(db, snapshot)
    summaries.write_run(db, state, 0, new=True)
    db.execute(_INSERT, _row(state.run_id, JournalEntry(0, now, created)))
    return state.run_id


def _new_id(now: float) -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{os.urandom(5).hex()}"


def _row(run_id: str, entry: JournalEntry) -> tuple[str, int, float, str, str]:
    return run_id, entry.seq, entry.at, type(entry.event).__name__, _body(entry.event)


def _body(event: Event) -> str:
    return _encode({name: value for name, value in vars(event).items() if value is not None})


def _busy(run_id: str) -> Refusal:
    return Refusal(
        ErrorCode.RUN_BUSY, f"Run {run_id} is being run by a live process. Wait, or: turnout cancel {run_id}"
    )
