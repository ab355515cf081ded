"""A run as the engine holds it: its workflow, its state and its folders."""

import asyncio
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnout.journal import inbox, lineage
from turnout.journal.events import Phase, VisitStarted
from turnout.journal.state import RunState, VisitState
from turnout.journal.writer import Journal
from turnout.store.database import Row
from turnout.store.tables.inbox import CANCEL
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import Step

if TYPE_CHECKING:
    from turnout.agents.mcp.connection import Connection


INPUTS = "inputs"
CHILDREN = "children"


def run_folder(workflow_folder: Path | str, run_id: str) -> Path:
    """The folder of a run. An item's or a branch's is inside its parent's, so one grant covers a whole batch."""
    return Path(workflow_folder, "runs", run_id.replace(lineage.SEPARATOR, f"/{CHILDREN}/"))


class RunView:
    """A run's state together with its workflow, for finding its files."""

    def __init__(self, workflow: Workflow, state: RunState) -> None:
        self.workflow = workflow.scoped(state.created.scope)
        self.state = state
        self.id = state.run_id
        self.folder = run_folder(workflow.folder, self.id)

    @cached_property
    def outputs(self) -> Path:
        return self.folder / "execution"

    @cached_property
    def inputs(self) -> Path:
        """The files that the run was given, such as `item.json` or a webhook's payload."""
        return self.folder / INPUTS

    def folder_of(self, visit: VisitState) -> Path:
        return self.outputs / self.state.folder_name(visit)


class OwnedRun(RunView):
    """A run that this process owns, and so may execute."""

    def __init__(self, workflow: Workflow, journal: Journal) -> None:
        super().__init__(workflow, journal.state)
        self.journal = journal
        self.home = journal.home
        self.item_fields: dict[str, str] = {}
        """The values of `{{.field}}`, once the run's item has been loaded."""
        self.resources = AsyncExitStack()
        """Closed when the owner stops, however it stops."""
        self.servers: dict[str, Connection] = {}
        self.task: asyncio.Task[object] | None = None
        self.cancelling = False
        self.cancelled_by: str | None = None

    def cancel(self) -> None:
        """End the run as cancelled. Cancelling its task directly only interrupts it, and it can be resumed."""
        if self.task and not self.cancelling:
            self.task.cancel()
        self.cancelling = True

    def receive(self, message: Row) -> None:
        """Act on a message from the inbox. It stays there until the event that it causes is stored."""
        if message["key"] == CANCEL:
            self.cancelled_by = inbox.canceller_in(message)
            self.cancel()
        elif (answer := inbox.answer_in(message)) and answer.id in self.state.open_questions:
            self.journal.record(answer)

    @cached_property
    def kept(self) -> Path:
        """Copies of the workflow's data from before and after the run."""
        return self.folder / "kept"

    @cached_property
    def defined_variables(self) -> dict[str, str]:
        """The variables that come from the workflow's own files, or from Turnout."""
        created, variables = self.state.created, self.workflow.variables
        group = variables.group(created.group_name)
        return variables.values(group) | {"RUN_DATE": created.run_date, "GROUP_NAME": created.group_name or ""}

    @property
    def supplied_variables(self) -> dict[str, str]:
        """The variables that a caller, a person or an item gave, which may be anything."""
        return self.state.variables | self.item_fields

    @property
    def timezone(self) -> str | None:
        """The time zone of the schedule that started the run."""
        schedules = self.workflow.manifest.schedules
        return next((each.timezone for each in schedules if each.id == self.state.created.started_by), None)

    async def move_earlier_output_aside(self, visit: VisitState) -> None:
        """Rename the folder of the step's previous visit to `<step>~<visit>`, so that this visit starts empty.

        It is safe to repeat after a crash at any point, because a visit has been moved once its new folder exists.
        """
        pending, earlier = [], visit.displaced
        while earlier and not (kept := self.folder_of(earlier)).exists():
            pending.append(kept)
            earlier = earlier.displaced
        if not pending:
            return
        await self.journal.commit()
        # Visits that never made a folder come after the last one that did, so the plain name is the oldest's.
        if (plain := self.outputs / visit.step_id).exists():
            plain.rename(pending.pop())
        for kept in reversed(pending):
            kept.mkdir(parents=True)

    def begin(self, step: Step, phase: Phase = "execution") -> VisitState:
        """Start a new visit to a step."""
        started = VisitStarted(visit=self.journal.next_visit, step_id=step.id, type=step.type, phase=phase)
        return self.journal.start_visit(started)

    def begin_again(self, visit: VisitState, attempt: int | None = None) -> VisitState:
        """Another try at a visit. The record and the output of the first are kept."""
        changes: dict[str, Any] = {"visit": self.journal.next_visit, "retry_of": visit.number}
        changes["attempt"] = attempt or visit.started.attempt
        if step := self.workflow.steps.get(visit.step_id):
            changes["type"] = step.type  # which can differ in a run that was resumed on a newer definition
        return self.journal.start_visit(VisitStarted(**vars(visit.started) | changes))
