"""The scheduler's loop. It only queues runs; the server's runner executes them, within its limit."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from turnout.errors import Refusal, StorageError, TurnoutError
from turnout.scheduling import cursors
from turnout.scheduling.ticks import fire_due, next_due, start_requested_pass
from turnout.store import identity, workflows
from turnout.store.home import Home
from turnout.store.tables import pulse_requests
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.delivery import Notifications
from turnout.workflow.snapshot import MANIFEST, PLAN, Snapshot, manifest_bytes

DISCOVER_SECONDS = 5
MTIME_RESOLUTION_NANOSECONDS = 2 * 10**9

log = logging.getLogger(__name__)


@dataclass
class _Watch:
    """What the scheduler remembers of one workflow, so that an idle one costs a single `stat` each second."""

    manifest_path: str
    file_version: object = None
    manifest_only: Workflow | None = None
    """The last manifest that could be read, with an empty plan."""
    next_due: float = 0
    last_error: str | None = None


class Scheduler:
    """Fires the schedules of the workflows that `discover` lists. Any number of schedulers can share a database."""

    def __init__(self, home: Home, discover: Callable[[], Iterable[Path]]) -> None:
        self._home = home
        self._discover = discover
        self._discovered_at = self._ticked_at = -math.inf
        self._watches: dict[Path, _Watch] = {}
        self._unsent: list[tuple[Notifications, str]] = []
        self.between_ticks = asyncio.Event()

    async def run(self) -> None:
        """Tick at the start of every second, until cancelled."""
        async with asyncio.TaskGroup() as senders:
            while True:
                self.between_ticks.clear()
                await asyncio.to_thread(self.tick, time.time())
                self.between_ticks.set()
                while self._unsent:
                    senders.create_task(self._send(*self._unsent.pop(0)))
                await asyncio.sleep(1 - time.time() % 1)

    def tick(self, now: float) -> None:
        """Fire whatever is due. An error in one workflow stops no other, and is retried at the next tick."""
        if abs(now - self._discovered_at) >= DISCOVER_SECONDS:
            self._discover_workflows(now)
        clock_went_back, self._ticked_at = now < self._ticked_at, now
        for folder, watch in self._watches.items():
            if clock_went_back:
                watch.next_due = 0
            version = _file_version(watch.manifest_path)
            if version == watch.file_version and now < watch.next_due:
                continue
            try:
                watch.next_due, watch.file_version = self._process(folder, watch, now), version
            except Exception as error:
                _log_once(folder, watch, error)
        self._start_requested_passes()

    def _start_requested_passes(self) -> None:
        with suppress(StorageError):  # The request stays, for the next tick.
            for key, folder in pulse_requests.unanswered(self._home.db):
                if watch := self._watches.get(folder):
                    try:
                        start_requested_pass(self._home, key, folder)
                    except (Refusal, OSError) as error:
                        _log_once(folder, watch, error)

    def _discover_workflows(self, now: float) -> None:
        self._discovered_at = now
        try:
            self._watches = {at: self._watches.get(at) or _Watch(f"{at}/{MANIFEST}") for at in self._discover()}
        except (TurnoutError, OSError) as error:
            log.error("Workflows cannot be listed just now: %s", error)

    def _process(self, folder: Path, watch: _Watch, now: float) -> float:
        """Read one workflow's schedules, fire those that are due, and return when the next one is."""
        db = self._home.db
        if not folder.is_dir():
            return math.inf  # It may have been moved, and will take its schedules' records with it.
        try:
            # The manifest is read on its own, so that a broken plan hides no schedule.
            files = Snapshot.of({PLAN: b'{"steps": []}', MANIFEST: manifest_bytes(folder) or b"{}"})
            if watch.manifest_only is None or watch.manifest_only.snapshot != files:
                watch.manifest_only = parse(folder, files)
        except Refusal as refusal:
            # The schedules as they were last read go on coming due, and are recorded as refused.
            _log_once(folder, watch, refusal)
            key = workflows.key_of(db, folder)
            return self._fire(key, folder, watch, now) if key else math.inf
        key = workflows.register(db, watch.manifest_only)
        identity.require_not_paused(db, key)
        cursors.sync(db, key, watch.manifest_only.manifest, now)
        due_at, watch.last_error = self._fire(key, folder, watch, now), None
        return due_at

    def _fire(self, key: str, folder: Path, watch: _Watch, now: float) -> float:
        notification_ids = fire_due(self._home, key, folder, now)
        if watch.manifest_only:
            self._unsent += [(watch.manifest_only.manifest.notifications, each) for each in notification_ids]
        return next_due(self._home.db, key)

    async def _send(self, settings: Notifications, notification_id: str) -> None:
        """Send a stored notification at once. If that fails, the server's delivery loop finds it and tries again."""
        from turnout.delivery.sending import send

        try:
            await send(self._home, settings, notification_id)
        except Exception as error:  # a failed notification must not stop the scheduler
            log.warning("A notification about a schedule has not been sent yet: %s", error)


def _file_version(path: str) -> object:
    """A value that changes with the file. File times are coarse, so a file that was just written is always reread."""
    with suppress(OSError):
        status = os.stat(path)
        just_written = abs(time.time_ns() - status.st_mtime_ns) < MTIME_RESOLUTION_NANOSECONDS
        return object() if just_written else (status.st_ino, status.st_ctime_ns, status.st_size)
    return None


def _log_once(folder: Path, watch: _Watch, error: Exception) -> None:
    if watch.last_error != str(error):
        watch.last_error = str(error)
        log.error("The schedules of %s cannot fire: %s", folder, error, exc_info=not isinstance(error, TurnoutError))
