"""Keeps the tables of unresolved failures and of forks up to date, in the journal's own transaction."""

from turnout.journal import events as e
from turnout.journal.kinds import TRAITS
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store.database import Database
from turnout.store.tables import failures, forks
from turnout.store.writer import Write


def failure_writes(state: RunState, entry: JournalEntry) -> list[Write]:
    """The writes that record the failure which this event reports, or resolve the failures that it deals with."""
    run, run_id, began = state.created, state.run_id, state.created_at
    if not state.traits.reported:
        return []
    schedule_id = None if (run.schedule_id or "").startswith("webhook:") else run.schedule_id
    match entry.event:
        case e.RunEnded(status="failed"):
            return [lambda db: failures.add(db, run_id, run.workflow_key, schedule_id, run.group_name, entry.at)]
        case e.RunEnded(status="completed") if schedule_id:
            # A run that began before a failure does not show that the cause has gone, however late it ends.
            return [lambda db: failures.resolve_scheduled(db, run.workflow_key, schedule_id, run.group_name, began)]
        case e.RunQueued() | e.RunStarted() if state.endings:
            return [lambda db: failures.resolve(db, [run_id])]
    return []


def record_fork(db: Database, run_id: str, created: e.RunCreated) -> None:
    """If the new run is a fork, link it to its source, and resolve the source's failure."""
    if TRAITS[created.kind].reported and created.source_run_id:
        forks.add(db, run_id, created.source_run_id)
        failures.resolve(db, [created.source_run_id])
