"""A run's journal, arranged by visit."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from turnout.engine.http.exchanges import Exchange, exchanges_of
from turnout.journal import events as e
from turnout.journal.reader import JournalEntry, by_visit, entries, fold, workflow_of
from turnout.journal.state import Error, RunState, VisitState
from turnout.reports.http import LoggedRequest, logged_request
from turnout.reports.routes import verify_route, visits_on
from turnout.reports.runs import HandledFailure, RunSummary, Visit, describe_stored, describe_visit, utc_datetime
from turnout.store.database import Row
from turnout.store.home import Home

_BOOKKEEPING_EVENTS = {
    kind.__name__ for kind in (e.ConversationOpened, e.VisitEnded, e.ScriptStarted, e.ToolStarted, e.Streamed)
}
_BOOKKEEPING_FIELDS = {
    *("visit", "step_id", "type", "phase", "attempt", "call_id", "accepts", "branches", "inputs"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
}


@dataclass
class LogEntry:
    """One journal event. `kind` is its class name, and `details` has its fields."""

    seq: int
    at: datetime
    kind: str
    details: dict[str, Any]


@dataclass
class LoggedVisit(Visit):
    """A visit with its journal events."""

    folder_name: str
    """Under the run's execution/ folder. A switch that writes nothing has no folder there."""
    log: list[LogEntry]
    requests: list[LoggedRequest]
    """The HTTP requests of its script, once that has ended."""


@dataclass
class RunLog(RunSummary):
    """A run with the events of each visit."""

    steps: list[LoggedVisit]
    evaluation_steps: list[LoggedVisit]
    handled_failures: list[HandledFailure]
    revised: bool
    started_by: str | None
    cancelled_by: str | None
    traceback: str | None
    """Turnout's own, if the run failed with an internal error."""


def run_log(home: Home, row: Row, route: tuple[str, str] | None = None) -> RunLog:
    """Report a run's log. With a route, only the visits on that route are included."""
    journal = entries(home.db, row["id"])
    state = fold(row["id"], journal)
    run = describe_stored(home, row, state)
    visits = state.visits
    if route:
        workflow = workflow_of(home.db, row)
        verify_route(workflow, *route)
        visits = list(visits_on(state, workflow, *route))
    logs = by_visit(journal)
    exchanges = exchanges_of(home.db, row["id"], bodies=False)
    logged = [
        _logged(state, visit, run.status, logs[visit.number], exchanges.get(visit.number, [])) for visit in visits
    ]
    evaluating = {visit.number for visit in visits if visit.started.phase == "evaluation"}
    return RunLog(
        traceback=state.traceback if state.error else None,
        **{name: value for name, value in vars(run).items() if name != "steps"},
        steps=[visit for visit in logged if visit.number not in evaluating],
        evaluation_steps=[visit for visit in logged if visit.number in evaluating],
    )


def compacted(log: RunLog) -> RunLog:
    """The log for a model to read. An error's whole text stands only in the `error` of the visit that failed."""
    steps, evaluation_steps = ([*map(_compacted, visits)] for visits in (log.steps, log.evaluation_steps))
    error = log.error
    if error and any(visit.error and visit.error.message in error.message for visit in steps):
        error = Error(error.code, error.summary)
    return replace(log, error=error, error_gist=None, steps=steps, evaluation_steps=evaluation_steps)


def _compacted(visit: LoggedVisit) -> LoggedVisit:
    error = visit.error and Error(visit.error.code, visit.error.message)

    def is_news(entry: LogEntry) -> bool:
        if entry.kind in _BOOKKEEPING_EVENTS:
            return False
        if entry.kind == e.VisitStarted.__name__:
            return bool(entry.details["instructions"])
        field = {e.ScriptPrinted.__name__: "text", e.ScriptFailed.__name__: "message"}.get(entry.kind)
        return not (field and error and entry.details[field].strip() in error.message)

    return replace(visit, error=error, log=[_with_essentials(entry) for entry in visit.log if is_news(entry)])


def _with_essentials(entry: LogEntry) -> LogEntry:
    details = {name: value for name, value in entry.details.items() if name not in _BOOKKEEPING_FIELDS}
    return replace(entry, details={name: value for name, value in details.items() if value not in (None, "", [], {})})


def log_entry(entry: JournalEntry) -> LogEntry:
    """Report an event. A model's reply is given as its text and tool calls."""
    event, details = entry.event, dict(vars(entry.event))
    if isinstance(event, e.Replied):
        del details["response"]
        details |= {"text": event.text, "calls": [vars(call) for call in event.calls]}
    return LogEntry(entry.seq, utc_datetime(entry.at), type(event).__name__, details)


def _logged(
    state: RunState, visit: VisitState, status: e.Status, log: list[JournalEntry], exchanges: list[Exchange]
) -> LoggedVisit:
    return LoggedVisit(
        **vars(describe_visit(state, visit, status)),
        folder_name=state.folder_name(visit),
        log=[log_entry(entry) for entry in log if not isinstance(entry.event, e.ModelRequested)],
        requests=list(map(logged_request, exchanges)),
    )
