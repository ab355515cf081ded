"""Who is calling an operation, and what they can reach."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import WithJsonSchema

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.operations.principal import Principal
from turnout.runners.base import Runner
from turnout.store import identity, tables, workflows
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, load
from turnout.workflow.snapshot import PLAN

if TYPE_CHECKING:
    from turnout.workflow.edits.widening import Widening

WorkflowName = Annotated[
    str | Path, WithJsonSchema({"type": "string", "description": "The workflow's folder, or its id."})
]


@dataclass(frozen=True)
class Context:
    """What an operation is given besides its arguments. Its methods read the database, so call them from a thread."""

    home: Home
    principal: Principal
    runner: Runner
    root: Path | None = None
    """If set, only workflows under this folder can be reached."""
    approve: "Callable[[Sequence[Widening]], bool] | None" = None
    """Asks a person about an agent's edit. It is called on a worker thread with no lock held, and may block."""

    @property
    def actor(self) -> str:
        """The name to record with an edit or an answer."""
        return self.principal.name

    def folder(self, name: str | Path) -> Path:
        folder = self.within_root(workflows.locate(self.home.db, str(name), self.root))
        # A step or an edit can have written a plan there, with grants that nobody approved.
        outer = _workflow_around(folder) if self.root else None
        if outer and self.reaches(outer) and not workflows.key_of(self.home.db, folder):
            remedy = "Move it out, or vouch for it with: turnout check FOLDER"
            raise Refusal(ErrorCode.INSIDE_WORKFLOW, f"{folder} is inside the workflow {outer}. {remedy}")
        return folder

    def new_folder(self, name: str | Path) -> Path:
        """Where a workflow of this name would be created."""
        if not str(name).strip() or "\0" in str(name):
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Give the folder to create as workflow.")
        folder = self.within_root(Path(os.path.realpath(os.path.join(self.root or "", os.path.expanduser(name)))))
        if outer := _workflow_around(folder):
            raise Refusal(
                ErrorCode.INSIDE_WORKFLOW, f"{folder} is inside the workflow {outer}. Choose a folder beside it."
            )
        # A server never looks inside a workflow, so the schedules of these would stop without a word.
        for inner in workflows.folders(self.home.db):
            if folder in inner.parents and os.path.isfile(inner / PLAN):
                raise Refusal(
                    ErrorCode.INSIDE_WORKFLOW, f"{folder} holds the workflow {inner}. Choose a folder beside that."
                )
        return folder

    def folder_to_be(self, name: str | Path) -> Path:
        """The folder of a workflow that exists, or else of one that is yet to be created."""
        try:
            return self.folder(name)
        except Refusal as refusal:
            if refusal.code != ErrorCode.NO_WORKFLOW:
                raise
        return self.new_folder(name)

    def workflow(self, name: str | Path) -> Workflow:
        return load(self.folder(name))

    def workflow_keys(self, name: str | Path | None = None) -> list[str]:
        """The keys of the records that a report covers: one workflow's, or those of all that can be reached."""
        if name is None:
            rows = tables.workflows.list_all(self.home.db)
            return [row["key"] for row in rows if self.reaches(Path(row["folder"]))]
        key = workflows.key_of(self.home.db, self.folder(name))
        return [key] if key else []

    def workflow_key(self, name: str | Path) -> str:
        """For a workflow that has no records yet, a key that matches none."""
        return workflows.key_of(self.home.db, self.folder(name)) or ""

    def run(self, run_id: str) -> Row:
        row = run_row(self.home.db, run_id)
        if not os.path.isdir(row["folder"]):
            identity.find_moved(self.home.db, row["workflow_key"])
            row = run_row(self.home.db, run_id)
        self.within_root(Path(row["folder"]))
        return row

    def run_of(self, workflow: str | Path, run_id: str) -> Row:
        if Path((row := self.run(run_id))["folder"]) != self.folder(workflow):
            raise Refusal(
                ErrorCode.NO_RUN, f"Run {run_id} belongs to another workflow. List this one's with: turnout runs"
            )
        return row

    def within_root(self, folder: Path) -> Path:
        if not self.reaches(folder):
            raise Refusal(ErrorCode.OUTSIDE_ROOT, f"Only workflows under {self.root} can be reached from here.")
        return folder

    def reaches(self, folder: Path) -> bool:
        return self.root is None or folder.is_relative_to(self.root)


def _workflow_around(folder: Path) -> Path | None:
    return next((parent for parent in folder.parents if os.path.isfile(parent / PLAN)), None)
