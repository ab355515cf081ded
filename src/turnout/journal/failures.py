"""Keeps the tables of unresolved failures and of forks up to date, in the journal's own transaction."""

from turnout.journal import events as e
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store.database import Database
from turnout.store.tables import failures, forks


def track_failure(db: Database, state: RunState, entry: JournalEntry) -> None:
    """Record the failure that this event reports, or resolve those that it deals with."""
    run = state.created
    if run.kind != "run":
        return
    schedule_id = None if (run.schedule_id or "").startswith("webhook:") else run.schedule_id
    match entry.event:
        case e.RunEnded(status="failed"):
            failures.add(db, state.run_id, run.workflow_key, schedule_id, run.group_name, entry.at)
        case e.RunEnded(status="completed") if schedule_id:
            # A run that began before a failure does not show that the cause has gone, however late it ends.
            failures.resolve_scheduled(db, run.workflow_key, schedule_id, run.group_name, until=state.created_at)
        case e.RunQueued() | e.RunStarted() if state.endings:
            failures.resolve(db, [state.run_id])
        case e.RunCreated(source_run_id=str(source_run_id)):
            forks.add(db, state.run_id, source_run_id)
            failures.resolve(db, [source_run_id])
