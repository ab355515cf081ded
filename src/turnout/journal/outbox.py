"""Queues a run's questions and its failure for notification, in the journal's own transaction."""

from functools import partial

from turnout.journal import events as e
from turnout.journal.kinds import TRAITS
from turnout.journal.reader import JournalEntry
from turnout.journal.state import RunState
from turnout.store import tables
from turnout.store.home import Home
from turnout.store.tables.outbox import OutboxKey
from turnout.store.writer import Write


def writes_for(state: RunState, entry: JournalEntry) -> list[Write]:
    """What an event adds to the outbox or removes from it. `turnout.delivery.outbox` sends what is there."""
    run, run_id, event = state.created, state.run_id, entry.event
    if not isinstance(event, e.QuestionAsked | e.RunParked | e.RunEnded):
        return []
    if not TRAITS[run.root_kind or run.kind].reported:
        return []
    add = partial(tables.outbox.add, at=entry.at)
    match event:
        case e.QuestionAsked() if run.ancestors:
            step_id = state.visits[event.visit].step_id
            return [partial(add, key=OutboxKey("batch", run.ancestors[0], run.workflow_key, step_id))]
        case e.QuestionAsked():
            return [partial(add, key=OutboxKey("question", run_id, run.workflow_key, event.id))]
        case e.RunParked() if state.awaits_children and not run.ancestors:
            return [partial(tables.outbox.make_due, run_id=run_id, at=entry.at)]
        case e.RunEnded() if not run.ancestors:
            writes: list[Write] = []
            if state.questions or state.batches or state.endings > 1:
                writes.append(partial(tables.outbox.delete_of_run, run_id=run_id))
            if event.status == "failed" and not run.schedule_id:  # A scheduled run's digest reports its failure.
                writes.append(partial(add, key=OutboxKey("failure", run_id, run.workflow_key, str(entry.seq))))
            return writes
    return []


def terminal_lock(home: Home, run_id: str) -> str:
    """The lock that a command holds while a person attends to the run at a terminal. Nothing is sent meanwhile."""
    return home.lock_path(f"terminal-{run_id}")
