"""Turns a builder chat's journal into a transcript."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from turnout.builder.consent import DENY
from turnout.builder.tool_list import called_name
from turnout.journal import events as e
from turnout.journal.reader import JournalEntry, entries, fold, run_row
from turnout.journal.state import Error, RunState
from turnout.reports.runs import Question, describe_stored, utc_datetime
from turnout.store.home import Home

MAX_RESULT = 2000


@dataclass
class ChatLine:
    """One item of a chat's transcript."""

    seq: int
    at: datetime
    role: Literal["person", "builder", "tool", "decision", "run", "stopped", "error"]
    text: str
    """A message, the start of a tool's result, an answered question, the id of a run that the builder started, what
    had arrived of a reply that was stopped, or an error."""
    tool: str | None = None
    ok: bool | None = None
    """Whether the tool succeeded, or the person allowed it."""


@dataclass
class Chat:
    """A builder chat's transcript and current state."""

    run_id: str | None = None
    """Null before the first message. cancel_run stops a reply, and resume_run takes up one that was cut off."""
    status: e.Status | None = None
    """While it is queued or running, a reply is on its way. While it is waiting, `questions` has the reason."""
    error: Error | None = None
    lines: list[ChatLine] = field(default_factory=list)
    partial: str = ""
    """As much as has arrived of the reply that is being written."""
    retrying: str | None = None
    """The error of a model call that is being tried again."""
    calling: str | None = None
    """The tool that is at work, or that waits to be allowed."""
    questions: list[Question] = field(default_factory=list)
    seq: int = -1
    """The number of the latest event, from which the run's event stream can continue."""


def transcript(home: Home, run_id: str, after: int = -1) -> Chat:
    """The chat's state, with the lines that follow the event numbered `after`."""
    row, journal = run_row(home.db, run_id), entries(home.db, run_id)
    state = fold(run_id, journal)
    run = describe_stored(home, row, state)
    visit = state.visits[-1]
    unanswered = visit.conversation.unanswered if visit.status == "running" else None
    retrying = _model_error(journal) if run.status == "running" else None
    return Chat(
        run_id=run_id,
        status=run.status,
        error=run.error,
        lines=[line for entry in journal if entry.seq > after for line in _lines(state, journal, entry)],
        partial=_streamed_text(journal) if run.status == "running" and not retrying else "",
        retrying=retrying,
        calling=called_name(unanswered[0]) if unanswered else None,
        questions=run.questions,
        seq=journal[-1].seq,
    )


def _lines(state: RunState, journal: list[JournalEntry], entry: JournalEntry) -> Iterator[ChatLine]:
    seq, at = entry.seq, utc_datetime(entry.at)
    match event := entry.event:
        case e.VisitStarted():
            yield ChatLine(seq, at, "person", event.instructions or "")
        case e.Replied() if event.text.strip() and not event.set_aside:
            yield ChatLine(seq, at, "builder", event.text)
        case e.ToolReturned():
            yield ChatLine(seq, at, "tool", event.content[:MAX_RESULT], _tool_name(journal, seq, event), event.ok)
        case e.QuestionClosed():
            asked = state.questions[event.id].asked
            yield ChatLine(seq, at, "decision", asked.question, ok=event.answer not in (None, DENY))
        case e.RunLaunched():
            yield ChatLine(seq, at, "run", event.run_id)
        case e.RunEnded(status="cancelled"):
            yield ChatLine(seq, at, "stopped", _streamed_text(journal[:seq]))
        case e.RunEnded(status="failed"):
            yield ChatLine(seq, at, "error", event.message or "")


def _tool_name(journal: list[JournalEntry], seq: int, result: e.ToolReturned) -> str:
    earlier = (journal[index].event for index in reversed(range(seq)))
    calls = (call for event in earlier if isinstance(event, e.Replied) for call in event.calls)
    return next(
        (called_name(call) for call in calls if (call.id, call.name) == (result.call_id, result.name)), result.name
    )


def _streamed_text(journal: list[JournalEntry]) -> str:
    """The text that had been streamed of the reply which was unfinished when this part of the journal ended."""
    pieces = []
    for entry in reversed(journal):
        match entry.event:
            case e.Streamed(text=text):
                pieces.append(text)
            case e.ModelRequested() | e.Replied(set_aside=None) | e.VisitStarted():
                break
    return "".join(reversed(pieces))


def _model_error(journal: list[JournalEntry]) -> str | None:
    """Why the last model call failed, if nothing has arrived from a later one."""
    for entry in reversed(journal):
        match entry.event:
            case e.ModelFailed(model=model, message=message):
                return f"{model}: {message}"
            case e.Streamed() | e.Replied() | e.VisitStarted() | e.RunEnded():
                break
    return None
