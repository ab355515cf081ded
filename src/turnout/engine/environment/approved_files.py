"""Gives the steps behind a question the files that the person was shown, whatever has become of the originals.

A dependency and an agent's file tools lead to the approved copy. A process that opens the original by a path of its own
is refused if that differs from the copy. It is not given the copy, because it might write that back over another run's
changes.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary, proxy

from turnout.engine.run import OwnedRun, RunView
from turnout.errors import Failure
from turnout.journal.approved_copies import EXECUTION, INHERITED, OUTSIDE, WORKFLOW, find, is_shared
from turnout.journal.events import FileRewritten, FilesApproved
from turnout.journal.state import VisitState
from turnout.sandbox.file_guard import AccessMode
from turnout.sandbox.files import open_regular, real_path, walk_beneath
from turnout.workflow.snapshot import DATABASE
from turnout.workflow.steps import ITEM_PATH

_CHUNK = 2**18


def questions_folder(run_folder: Path) -> Path:
    """Where a run keeps its questions' copies. No step can write there."""
    return run_folder / "questions"


def sources_of(run: RunView, path: Path) -> list[str]:
    """The names under which a file's copy is recorded: as its path is spelt, and where that leads if it has links."""
    spellings = dict.fromkeys((os.path.normpath(path), real_path(path)))
    return [source for spelling in spellings if (source := _source_of(run, spelling))]


def approved_copy(run: RunView, path: Path, before_visit: int | None = None) -> Path | None:
    """The copy that stands for a file, if it has one. It does not exist if the file did not when it was shown."""
    for source in sources_of(run, path) if run.state.approved_copies else ():
        copy = find(run.state.approved_copies, source)
        if copy and copy.path and (before_visit is None or copy.visit < before_visit):
            return Path(os.path.normpath(run.folder / copy.path))
    return None


def inherited_copies(run: RunView) -> dict[str, str | None]:
    """The copies of the workflow's files that a child run starts with, whose folder is two below the run's."""
    return {
        source: copy.path and f"../../{copy.path}"
        for source, copy in run.state.approved_copies.items()
        if is_shared(source)
    }


def approvals_for_parent(branch: RunView, visit: int) -> list[FilesApproved | FileRewritten]:
    """What a finished branch approved and rewrote of the workflow's files, as events of its parent's visit."""
    own = {source: copy for source, copy in branch.state.approved_copies.items() if copy.visit != INHERITED}
    shared = {source: copy.path for source, copy in own.items() if is_shared(source)}
    copies = {source: path for source, path in shared.items() if path}
    rewritten = [FileRewritten(visit=visit, source=source) for source, path in shared.items() if not path]
    return [FilesApproved(visit=visit, copies=copies), *rewritten] if copies else [*rewritten]


def overlay_approved_outputs(branch: RunView, collected: Path) -> None:
    """Put a finished branch's approved copies in place of its outputs, in the folder where those were collected."""
    for source, copy in branch.state.approved_copies.items():
        kind, _, name = source.partition("/")
        if kind == EXECUTION and copy.path and (branch.folder / copy.path).is_file():
            target = collected / name
            if real_path(target.parent).startswith(f"{real_path(collected)}/"):
                target.unlink(missing_ok=True)  # it is a second name for the branch's own file
                os.link(branch.folder / copy.path, target)


def same_content(first: str | Path, second: str | Path) -> bool:
    """Whether both are regular files with the same bytes."""
    with suppress(OSError, Failure), open_regular(str(first), "rb") as one, open_regular(str(second), "rb") as other:
        while (chunk := one.read(_CHUNK)) == other.read(_CHUNK):
            if not chunk:
                return True
    return False


class ApprovalGuard:
    """The `FileGuard` of one run. It also learns which approved files the run's own steps write."""

    def __init__(self, run: OwnedRun) -> None:
        self._run = run
        self._written: set[str] = set()
        self._updated: set[str] = set()
        self._refused: set[str] = set()

    def copy_of(self, real: str) -> str | None:
        if not find(self._run.state.approved_copies, _source_of(self._run, real) or ""):
            return None  # which is quick, as every file that a process opens comes here
        # The database is shared on purpose. Only a dependency on it gives its copy.
        if real in self._written or real.startswith(str(self._run.workflow.folder / DATABASE)):
            return None
        copy = approved_copy(self._run, Path(real))
        return str(copy) if copy else None

    def permits(self, real: str, access: AccessMode) -> bool:
        if not (copy := self.copy_of(real)):
            return True
        exists = os.path.isfile(real)
        if access != "replace" and exists and not same_content(real, copy):
            # After an append the file still holds what someone else wrote, so its copy stays.
            if not (permitted := access == "append" or real in self._updated):
                self._refused.add(real)
            return permitted
        if access == "update" and exists:
            # Such an open need not write, so a later change could be anyone's, and the copy stays.
            self._updated.add(real)
        elif access != "read":
            self._written.add(real)
        return True

    def changed(self) -> list[Path]:
        roots = [_original_of(self._run, source) for source in self._run.state.approved_copies]
        files = (path for root in roots for path in (root, *(root / name for name in walk_beneath(root))))
        copies = ((path, self.copy_of(str(path))) for path in files if path.is_file())
        return [path for path, copy in copies if copy and not same_content(path, copy)]

    def hint(self) -> str:
        """Why a file was refused, if one was."""
        if not self._refused:
            return ""
        real = min(self._refused)
        kind, _, name = (_source_of(self._run, real) or "").partition("/")
        return (
            f"{real} is no longer what a person approved, so this step may not open it. The approved version is "
            f'{self.copy_of(real)}. To be given that, add "{ITEM_PATH if kind == OUTSIDE else name}" to the step\'s '
            "context_dependencies, and read it from the path that the step is passed."
        )

    async def record_writes(self, visit: VisitState, *, finished: bool) -> None:
        """Record which approved files the run has rewritten. `finished` is set once none of its steps is at work."""
        if written := list(self._written):
            for source in await asyncio.to_thread(self._rewritten, written):
                self._run.journal.record(FileRewritten(visit=visit.number, source=source))
        if finished:
            self._written, self._updated, self._refused = set(), set(), set()

    def _rewritten(self, written: list[str]) -> list[str]:
        copies = {real: copy for real in written if (copy := approved_copy(self._run, Path(real)))}
        changed = [real for real, copy in copies.items() if os.path.isfile(real) and not same_content(real, copy)]
        # A file that was approved through a link is recorded under both of its names.
        links = [
            name for name in self._run.state.approved_copies if real_path(_original_of(self._run, name)) in changed
        ]
        return sorted({*links, *(source for real in changed for source in sources_of(self._run, Path(real)))})


_guards: WeakKeyDictionary[OwnedRun, ApprovalGuard] = WeakKeyDictionary()


def guard_of(run: OwnedRun) -> ApprovalGuard | None:
    """The run's guard, if any of its files has an approved copy."""
    if not any(copy.path for copy in run.state.approved_copies.values()):
        return None
    return _guards.setdefault(run, ApprovalGuard(proxy(run)))


def _source_of(run: RunView, path: str) -> str | None:
    outputs, workflow = f"{run.outputs}/", f"{run.workflow.folder}/"
    if path.startswith(outputs):
        folder, *inner = path.removeprefix(outputs).split("/")
        visit = run.state.last_done.get(folder.partition("~")[0])
        return "/".join([EXECUTION, visit.step_id, *inner]) if visit and run.folder_of(visit).name == folder else None
    return f"{WORKFLOW}/{path.removeprefix(workflow)}" if path.startswith(workflow) else f"{OUTSIDE}{path}"


def _original_of(run: RunView, source: str) -> Path:
    kind, first, *rest = source.split("/")
    if kind == EXECUTION:
        return Path(run.folder_of(run.state.last_done[first]), *rest)
    return Path(run.workflow.folder if kind == WORKFLOW else "/", first, *rest)
