"""Backing up one workflow: into the home folder, and from there to each destination."""

import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from turnout.delivery.archive import BRANCH, Archive, Index, new_name
from turnout.delivery.collector import Collector
from turnout.delivery.concurrency import in_thread, named_lock
from turnout.delivery.destinations import Destination, write_to_each
from turnout.delivery.rotation import rotate
from turnout.delivery.stages import Outcome, combined
from turnout.engine.data.contents import left_out_note
from turnout.errors import quoted
from turnout.store.home import Home
from turnout.workflow.definition import Workflow


class _Finished(NamedTuple):
    began_at: float
    revision: str
    outcome: Outcome


_latest: dict[tuple[Path, str], _Finished] = {}


def local_folder(home: Home) -> Path:
    """Where the home keeps its own copy of every backup."""
    return home.path / "backups"


async def back_up(home: Home, workflow: Workflow, key: str) -> Outcome:
    """Back a workflow up. Callers that were all waiting when a backup began share that backup and its outcome."""
    asked_at, which = time.monotonic(), (home.path, key)
    async with named_lock(home, f"backup-{key}"):
        last = _latest.get(which)
        if last is None or last.began_at <= asked_at or last.revision != workflow.snapshot.revision:
            began_at = time.monotonic()
            outcome = await in_thread(partial(_back_up, home, workflow, key))
            last = _latest[which] = _Finished(began_at, workflow.snapshot.revision, outcome)
        return last.outcome


def _back_up(home: Home, workflow: Workflow, key: str) -> Outcome:
    settings, folder = workflow.manifest.backup, local_folder(home) / key
    local = Archive(Destination.at(folder))
    latest = max(local.names(), default="")
    index = Collector(home, workflow, key, local, scratch=folder / "scratch").collect()
    name = latest if latest.endswith(index.digest) else new_name(index, latest)

    def store(archive: Archive, label: str) -> Outcome:
        changed = archive.add(name, index, local)
        rotate(archive, name, settings)
        if changed:
            return Outcome("completed", f"Saved to {label}.")
        return Outcome("skipped", f"Nothing has changed since the last backup to {label}.")

    def store_at(destination: Destination, label: str) -> Outcome:
        return store(Archive(destination / key), label)

    at_home = store(local, str(local_folder(home)))
    outcome = combined([at_home, *write_to_each(home, workflow, settings.destinations, BRANCH, store_at)])
    return Outcome("partial" if index.left_out else outcome.status, " ".join([outcome.reason, *_notes(index)]))


def _notes(index: Index) -> list[str]:
    """Sentences that name what the backup lacks, and what needs the secrets key."""
    notes = [left_out_note(index.left_out)] if index.left_out else []
    if index.excluded:
        notes.append(f"Not backed up: {quoted(index.excluded)}.")
    if encrypted := [path for path, entry in index.section("files").items() if entry.exact or entry.exact_name]:
        notes.append(f"Secrets in {quoted(encrypted)} are encrypted, so keep a copy of the secrets key.")
    return notes
