"""Finding the files that a step depends on."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from turnout.engine.environment.approved_files import approved_copy
from turnout.engine.run import RunView
from turnout.journal.state import VisitState
from turnout.sandbox.files import flush_to_disk, open_beneath, real_path


@dataclass(frozen=True)
class Input:
    """A file that a step depends on."""

    root: Path
    """A folder that no step can replace."""
    relative: str

    @property
    def path(self) -> Path:
        return self.root / self.relative

    def read(self, limit: int) -> bytes:
        """The first `limit` bytes. A link that leads out of `root` is refused."""
        with open_beneath(self.root, self.relative) as file:
            return file.read(limit)

    def copy_to(self, folder: Path, name: str) -> None:
        """Make a durable copy. No link out of either folder is followed, since a step may have left one there."""
        folder.mkdir(parents=True, exist_ok=True)
        with open_beneath(self.root, self.relative) as source, open_beneath(folder, name, "wb") as target:
            shutil.copyfileobj(source, target)
            flush_to_disk(target)


def resolve(run: RunView, name: str) -> Input | None:
    """The file that a dependency's name stands for, or None if this path has not produced it.

    Behind a question that showed the file, it is the copy that the person approved.
    """
    if not (original := locate(run, name)):
        return None
    copy = approved_copy(run, original.path)
    return _existing(Input(copy.parent, copy.name) if copy else original)


def locate(run: RunView, name: str) -> Input | None:
    """Where a dependency's own file belongs, whether or not it is there."""
    step_id, _, inner = name.partition("/")
    if inner and step_id in run.workflow.steps:
        return _output(run, step_id, inner)
    visits = {
        writer: visit for writer in run.workflow.plan.writers.get(name, ()) if (visit := _last_visit(run, writer))
    }
    # A parallel step's visit stands for all the steps of its branches, including those that did not run.
    written = [
        writer for writer, visit in visits.items() if visit.step_id == writer or _existing(_output(run, writer, name))
    ]
    if written:
        return _output(run, max(written, key=lambda writer: _completion_order(run, visits[writer])), name)
    return _supplied(run, name) or Input(run.workflow.folder, name)


def output_folder(run: RunView, step_id: str) -> Path | None:
    """Where a step's latest visit left its files. A skipped visit may have left half of one, so it has none."""
    if not (visit := _last_visit(run, step_id)) or visit.status != "completed":
        return None
    return run.folder_of(visit) if visit.step_id == step_id else run.folder_of(visit) / step_id


def _output(run: RunView, step_id: str, name: str) -> Input | None:
    return Input(folder, name) if (folder := output_folder(run, step_id)) else None


def _last_visit(run: RunView, step_id: str) -> VisitState | None:
    """The step's own, or that of the parallel step which ran it in a branch."""
    done = run.state.last_done
    return done.get(step_id) or done.get(run.workflow.plan.parallel_around.get(step_id, ""))


def _supplied(run: RunView, name: str) -> Input | None:
    """A file that the run was given, or that it has from its parent."""
    if not name.startswith(("/", "..")) and (given := _existing(Input(run.inputs, name))):
        return given
    if (path := run.state.created.inherited.get(name)) is None:
        return None
    # The parent's steps could have left a link anywhere on that path, so none is followed.
    whole = Path(os.path.normpath(run.workflow.folder / path))
    return _existing(Input(whole.parent, whole.name)) if real_path(whole) == str(whole) else None


def _completion_order(run: RunView, visit: VisitState) -> list[float]:
    """Sorts visits by when they began, except that a parent comes after its sub-agents, as it ends after them."""
    order = [visit.number, math.inf]
    while (parent := visit.started.parent) is not None:
        visit = run.state.visits[parent]
        order.insert(0, parent)
    return order


def _existing(found: Input | None) -> Input | None:
    return found if found and os.path.lexists(found.path) else None
