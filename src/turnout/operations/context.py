"""Who is calling an operation, and what they can reach."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import WithJsonSchema

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.reader import no_such_run, run_row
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
    """What an operation is given besides its arguments. Its methods read the database, so call them from a thread.

    An operation finds workflows and runs only through these methods, which is how users are kept to their workflows.
    They refuse another workflow's name or id in the same words as one that does not exist.
    """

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
        """The folder of the workflow with this id or path, if the caller can reach it."""
        if self.principal.is_confined:
            name = self._own_folder(str(name))
        folder = self.within_root(workflows.locate(self.home.db, str(name), self.root))
        # A step or an edit can have written a plan there, with grants that nobody approved.
        outer = _workflow_around(folder) if self.root else None
        if outer and self.reaches(outer) and not workflows.key_of(self.home.db, folder):
            remedy = "Move it out or, if you trust it, register it with: turnout check FOLDER"
            raise Refusal(ErrorCode.INSIDE_WORKFLOW, f"{folder} is inside the workflow {outer}. {remedy}")
        return folder

    def _own_folder(self, name: str) -> Path:
        """Look a folder or an id up among a confined user's workflows alone."""
        for key in self.workflow_keys():
            identity.find_moved(self.home.db, key)
        own = [row for row in tables.workflows.list_all(self.home.db) if self.principal.sees(row["key"])]
        path = "" if "\0" in name else os.path.realpath(os.path.join(self.root or "", name))
        found = [row for row in own if row["folder"] == path] or [row for row in own if row["id"] == name]
        if len(found) > 1:
            raise Refusal(ErrorCode.AMBIGUOUS_WORKFLOW, f'Several workflows have the id "{name}". Give a folder.')
        if not found:
            known = suggestion(name, {row["id"] for row in own})
            raise Refusal(ErrorCode.NO_WORKFLOW, f'"{name}" is not one of your workflows. {known}')
        return Path(found[0]["folder"])

    def new_folder(self, name: str | Path) -> Path:
        """Where a workflow of this name would be created."""
        if self.principal.is_confined:
            raise _confined()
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
            if refusal.code != ErrorCode.NO_WORKFLOW or self.principal.is_confined:
                raise
        return self.new_folder(name)

    def workflow(self, name: str | Path) -> Workflow:
        """Load a workflow that the caller can reach."""
        return load(self.folder(name))

    def workflow_keys(self, name: str | Path | None = None) -> list[str]:
        """The keys of the records that a report covers: one workflow's, or those of all that can be reached."""
        if name is None:
            rows = tables.workflows.list_all(self.home.db)
            return [
                row["key"] for row in rows if self.principal.sees(row["key"]) and self._in_root(Path(row["folder"]))
            ]
        key = workflows.key_of(self.home.db, self.folder(name))
        return [key] if key else []

    def workflow_key(self, name: str | Path) -> str:
        """The key of a workflow's records. For one that has none yet, it is a key that matches nothing."""
        return workflows.key_of(self.home.db, self.folder(name)) or ""

    def run(self, run_id: str) -> Row:
        """The row of a run that the caller can reach."""
        row = run_row(self.home.db, run_id)
        if not self.principal.sees(row["workflow_key"]):
            raise no_such_run(run_id)
        if not os.path.isdir(row["folder"]):
            identity.find_moved(self.home.db, row["workflow_key"])
            row = run_row(self.home.db, run_id)
        self.within_root(Path(row["folder"]))
        return row

    def run_of(self, workflow: str | Path, run_id: str) -> Row:
        """The row of a run, which must belong to this workflow."""
        if Path((row := self.run(run_id))["folder"]) != self.folder(workflow):
            raise Refusal(
                ErrorCode.NO_RUN, f"Run {run_id} belongs to another workflow. List this one's with: turnout runs"
            )
        return row

    def run_of_question(self, question_id: str) -> Row:
        """The run that asked a question."""
        run_id = tables.questions.run_id_of(self.home.db, question_id)
        if run_id and self.principal.sees(run_row(self.home.db, run_id)["workflow_key"]):
            return self.run(run_id)
        raise Refusal(ErrorCode.NO_QUESTION, f'There is no question "{question_id}". List them with: turnout questions')

    def within_root(self, folder: Path) -> Path:
        if not self._is_users(folder):
            raise _confined()
        if not self._in_root(folder):
            raise Refusal(ErrorCode.OUTSIDE_ROOT, f"Only workflows under {self.root} can be reached from here.")
        return folder

    def reaches(self, folder: Path) -> bool:
        return self._in_root(folder) and self._is_users(folder)

    def _in_root(self, folder: Path) -> bool:
        return self.root is None or folder.is_relative_to(self.root)

    def _is_users(self, folder: Path) -> bool:
        return not self.principal.is_confined or self.principal.sees(workflows.key_of(self.home.db, folder))


def _confined() -> Refusal:
    return Refusal(ErrorCode.FORBIDDEN, "Your account is confined to its own workflows. Ask an admin who is not.")


def _workflow_around(folder: Path) -> Path | None:
    return next((parent for parent in folder.parents if os.path.isfile(parent / PLAN)), None)
