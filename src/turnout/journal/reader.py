"""Reading a run's journal, which needs no ownership."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, cast

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import KINDS, Event, RunCreated, Status, VisitEvent
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, parse, recently_parsed

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """An event, with its position in the journal and its time."""

    seq: int
    at: float
    event: Event


def run_row(db: Database, run_id: str) -> Row:
    """The run's row in the `runs` table, or a refusal if there is no such run."""
    if row := tables.runs.find(db, run_id):
        return row
    raise no_such_run(run_id)


def no_such_run(run_id: str) -> Refusal:
    return Refusal(ErrorCode.NO_RUN, f'There is no run "{run_id}". List them with: turnout runs')


def workflow_of(db: Database, run: Row) -> Workflow:
    """The workflow as it was when the run was created."""
    if run["pruned"]:
        raise run_pruned(run["id"])
    # A revision is a digest of its files, so a workflow that was parsed lately needs none of them read.
    folder = Path(run["folder"])
    return recently_parsed(folder, run["revision"]) or parse(folder, tables.revisions.pinned(db, run["revision"]))


def entries(db: Database, run_id: str, after: int = -1) -> list[JournalEntry]:
    """The run's journal entries that follow the one numbered `after`."""
    rows = tables.events.after(db, run_id, after)
    return [JournalEntry(row["seq"], row["at"], decode(run_id, row["kind"], row["body"])) for row in rows]


def by_visit(journal: Iterable[JournalEntry]) -> defaultdict[int, list[JournalEntry]]:
    """The entries of each visit, by its number. Those about the run as a whole are left out."""
    grouped = defaultdict(list)
    for entry in journal:
        if isinstance(entry.event, VisitEvent):
            grouped[entry.event.visit].append(entry)
    return grouped


def first_event(db: Database, run_id: str) -> RunCreated:
    if not (row := tables.events.first(db, run_id)):
        raise run_pruned(run_id)
    return cast(RunCreated, decode(run_id, row["kind"], row["body"]))


def event_row(run_id: str, entry: JournalEntry) -> tables.events.EventRow:
    """An entry as a row of the `events` table."""
    return tables.events.EventRow(run_id, entry.seq, entry.at, type(entry.event).__name__, encode(entry.event))


def encode(event: Event) -> str:
    """An event's fields as JSON."""
    return _to_json({name: value for name, value in vars(event).items() if value is not None})


def decode(run_id: str, kind: str, body: str) -> Event:
    """A stored event. Fields that a newer release added are ignored, so that machines can be upgraded one at a time."""
    if kind not in KINDS:
        message = (
            f'Run {run_id} has an event "{kind}" that this release does not know. Upgrade Turnout on this machine.'
        )
        raise Refusal(ErrorCode.NEWER_DATABASE, message)
    known = _field_names(kind)
    return KINDS[kind](**{name: value for name, value in json.loads(body).items() if name in known})


@cache
def _field_names(kind: str) -> frozenset[str]:
    return frozenset(field.name for field in fields(cast(Any, KINDS[kind])))


def fold(run_id: str, journal: list[JournalEntry]) -> RunState:
    """Rebuild a run's state by applying its events in order."""
    if not journal:
        raise run_pruned(run_id)
    first, *rest = journal
    state = RunState(run_id, cast(RunCreated, first.event), first.at)
    for entry in rest:
        state.apply(entry.event, entry.at)
    return state


def load_state(db: Database, run_id: str) -> RunState:
    """A run's state as its stored journal has it. Refuses a run that has been pruned."""
    return fold(run_id, entries(db, run_id))


def run_pruned(run_id: str) -> Refusal:
    """The refusal for a run whose journal has been deleted by retention."""
    return Refusal(
        ErrorCode.RUN_PRUNED,
        f"Run {run_id} has been pruned: its folder and journal are gone, and only its status, costs and scores "
        "remain. To keep more runs, raise run_retention_count or run_retention_mb in workflow.json.",
    )


def live_status(home: Home, run_id: str, recorded: Status) -> Status:
    """The recorded status, or "interrupted" if the run is recorded as running but its owner is dead."""
    if recorded != "running" or home.owners.is_owned(run_id):
        return recorded
    # Read the status again, because the owner may have finished normally since `recorded` was read.
    return "interrupted" if run_row(home.db, run_id)["status"] == "running" else recorded
