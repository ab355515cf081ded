"""Shows a run's progress on standard error."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import typer

from turnout.cli.terminal import duration, plain, styled
from turnout.journal import events as e
from turnout.journal.state import Batch, RunState, VisitState

if TYPE_CHECKING:
    from rich.status import Status

MARKS = {"completed": "✓", "failed": "✗"}
MAX_SHOWN = 5
BAR_WIDTH = 24


class Progress:
    """A journal listener that prints a line for each visit that ends and, on a terminal, a live status."""

    def __init__(self) -> None:
        self._activities: dict[str, str] = {}
        self._status: Status | None = None
        self._mid_line = False

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich.console import Console

            self._status = Console(stderr=True).status("Starting")
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    def __call__(self, state: RunState, event: e.Event) -> None:
        # A closed standard error must not stop the run.
        with suppress(OSError):
            if state.created.kind == "builder":
                self._show_chat(event)
            elif isinstance(event, e.RunStarted):
                group = f" for {state.created.group_name}" if state.created.group_name else ""
                self._print(styled(f"Run {state.run_id}{group}", dim=True))
                if state.revised:
                    self._print(
                        plain("The workflow has changed since this run failed. The run continues with the new version.")
                    )
            elif isinstance(event, e.VisitEvent):
                self._show(state.visits[event.visit], event)

    def _show(self, visit: VisitState, event: e.VisitEvent) -> None:
        name = f"{visit.step_id} ({visit.started.task_id})" if visit.started.task_id else visit.step_id
        if isinstance(event, e.VisitEnded):
            self._activities.pop(name, None)
            self._print(_line(name, visit))
        elif isinstance(event, e.ChildFailed):
            self._print(f"  {styled(MARKS['failed'], 'failed')} {plain(f'{event.key}: {event.message}')}")
        elif isinstance(event, e.FailureHandled) and visit.error:
            going_on = "Trying again." if event.by == "retry" else "Taking its failure path."
            self._print(styled(f"  {visit.error.summary} {going_on}", dim=True))
        elif isinstance(event, e.ChildrenStarted | e.ChildrenCounted) and visit.batch:
            self._activities[name] = _bar(visit.batch)
        elif isinstance(event, e.ScriptRepaired):
            self._print(plain(f"· {name}: {event.note}"))
        else:
            self._activities[name] = _activity(event) or self._activities.get(name, "")
        if self._status:
            lines = [f"{name} {activity}" for name, activity in list(self._activities.items())[-MAX_SHOWN:]]
            self._set_status("\n".join(lines))

    def _show_chat(self, event: e.Event) -> None:
        """Stream the builder's reply to standard output, and hide the spinner while it arrives."""
        if isinstance(event, e.Streamed):
            if self._status:
                self._status.stop()
            typer.echo(plain(event.text), nl=False)
            self._mid_line = True
            return
        if self._mid_line:
            typer.echo()
            self._mid_line = False
        if isinstance(event, e.ToolReturned):
            outcome = "completed" if event.ok else "failed"
            detail = "" if event.ok else styled(" " + " ".join(event.content[:200].split()), dim=True)
            self._print(f"{styled(MARKS[outcome], outcome)} {plain(event.name)}{detail}")
        if self._status and isinstance(event, e.VisitEvent) and (activity := _activity(event)):
            self._set_status(f"builder {activity}")
            self._status.start()

    def _set_status(self, text: str) -> None:
        if self._status:
            from rich.text import Text

            self._status.update(Text(plain(text), no_wrap=True, overflow="ellipsis"))

    def _print(self, line: str) -> None:
        if self._status:
            from rich.text import Text

            self._status.console.print(Text.from_ansi(line))
        else:
            typer.echo(line, err=True)


def _line(name: str, visit: VisitState) -> str:
    indent = "  " * (visit.started.parent is not None)
    mark = styled(MARKS.get(visit.status, "·"), visit.status)
    if visit.selected:
        detail = f"{plain(f'→ {visit.selected.route_id}')} {styled(f'({visit.selected.source})', dim=True)}"
    elif visit.batch and visit.started.type == "for_each":
        detail = styled(tally(visit.batch.count, visit.batch.statuses), dim=True)
    elif visit.status in MARKS:
        detail = styled(duration((visit.ended_at or visit.started_at) - visit.started_at), dim=True)
    else:
        detail = styled(visit.status, visit.status)
    return f"{indent}{mark} {plain(name)} {detail}"


def _bar(batch: Batch) -> str:
    unfinished = sum(batch.statuses.get(status, 0) for status in ("queued", "running", "waiting"))
    done = batch.count - unfinished if batch.statuses else 0
    filled = BAR_WIDTH * done // max(batch.count, 1)
    counts = tally(batch.count, batch.statuses) if batch.statuses else ""
    return f"{'█' * filled}{'░' * (BAR_WIDTH - filled)} {done}/{batch.count} {counts}"


def tally(total: int, statuses: dict[str, int]) -> str:
    """A batch's items by status, such as "3 completed, 1 waiting". An item with no status was skipped."""
    counts = statuses | {"skipped": total - sum(statuses.values()), "queued": 0}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "no items"


def _activity(event: e.VisitEvent) -> str | None:
    match event:
        case e.Prompted() | e.ToolReturned():
            return "· waiting for the model"
        case e.Replied() if event.calls:
            return "· " + ", ".join(call.name for call in event.calls)
        case e.CodingAgentCalled():
            return "· " + " ".join(event.name.split())[:200]
        case e.ModelFailed() if event.retry_in:
            return f"· {event.model} is unavailable, next try in {duration(event.retry_in)}"
        case e.WaitStarted():
            return f"· waiting {duration(max(event.until - time.time(), 0))}"
        case e.ScriptPrinted() if event.text.strip():
            return "· " + event.text.strip().splitlines()[-1][:200]
    return None
