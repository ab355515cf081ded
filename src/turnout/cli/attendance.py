"""Holds a run's notifications back while a person attends to it at a terminal."""

import asyncio
import threading
from functools import cache

from turnout.handlers.notifying import flush
from turnout.journal.events import Event, QuestionAsked, RunParked
from turnout.journal.outbox import terminal_lock
from turnout.journal.reader import run_row, workflow_of
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.home import Home
from turnout.store.locks import Lock

AWAY_SECONDS = 300
"""Someone who leaves a question unanswered for this long is not at the terminal."""


class Attendance:
    """The runs that this command shows to a person. If the command is killed, its locks go and they are notified."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._locks: dict[str, Lock] = {}
        self._away: threading.Timer | None = None
        self._leaving = threading.Lock()

    def listen(self, state: RunState, event: Event) -> None:
        """A journal listener. It sees an event before its commit, so the lock is held before anything is queued."""
        if state.run_id not in self._locks and (lock := Lock.take(terminal_lock(self._home, state.run_id))):
            self._locks[state.run_id] = lock
        if isinstance(event, QuestionAsked | RunParked):
            if self._away:
                self._away.cancel()
            self._away = threading.Timer(AWAY_SECONDS, self.leave)
            self._away.daemon = True
            self._away.start()

    def leave(self) -> None:
        """Send the questions that were left unanswered. A failure has been shown here, so it is not sent."""
        with self._leaving:
            while self._locks:
                run_id, lock = self._locks.popitem()
                run = run_row(self._home.db, run_id)
                if run["status"] == "failed":
                    tables.outbox.delete_failures(self._home.db, run_id)
                lock.release()
                if not run["pruned"]:
                    asyncio.run(flush(self._home, run_id, workflow_of(self._home.db, run)))


@cache
def attendance() -> Attendance:
    """The one attendance of this command."""
    return Attendance(Home())
