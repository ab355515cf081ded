"""Finding the files that a step depends on."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from turnout.engine.run import OwnedRun
from turnout.journal.state import VisitState
from turnout.sandbox.files import open_beneath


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


def resolve(run: OwnedRun, name: str) -> Input | None:
    """The file that a dependency's name stands for, or None if this path has not produced it."""
    done = run.state.last_done
    step_id, _, inner = name.partition("/")
    if inner and step_id in run.workflow.steps:
        visit = done.get(step_id)
    else:
        writers = [done[writer] for writer in run.workflow.plan.writers.get(name, ()) if writer in done]
        visit, inner = max(writers, key=lambda writer: _completion_order(run, writer), default=None), name
        if visit is None:
            return _existing(Input(run.workflow.folder, name))
    # A skipped visit may have left half a file, and what the visit before it left is stale.
    return _existing(Input(run.folder_of(visit), inner)) if visit and visit.status == "completed" else None


def _completion_order(run: OwnedRun, visit: VisitState) -> list[float]:
    """Sorts visits by when they began, except that a parent comes after its sub-agents, as it ends after them."""
    order = [visit.number, math.inf]
    while (parent := visit.started.parent) is not None:
        visit = run.state.visits[parent]
        order.insert(0, parent)
    return order


def _existing(found: Input) -> Input | None:
    return found if os.path.lexists(found.path) else None
