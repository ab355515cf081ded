"""Which files a run reads from a copy that a person approved, and not from where they are.

A file is named by its *source*: "workflow/<path>" in the workflow's folder, "outside/<absolute path>" elsewhere, or
"execution/<step id>/<path>" in the output of the step's latest visit.
"""

from dataclasses import dataclass

from turnout.journal.events import FileRewritten, FilesApproved, RunCreated

WORKFLOW, OUTSIDE, EXECUTION = "workflow", "outside", "execution"
INHERITED = -1
"""Stands for the visit, in a copy that the run has from its parent."""


@dataclass(frozen=True)
class ApprovedCopy:
    """The copy that stands for one source."""

    visit: int
    path: str | None
    """From the run's folder. None once the run has rewritten the file, which matters inside an approved folder."""


ApprovedCopies = dict[str, ApprovedCopy]
"""By source. It is replaced and never changed, so that threads can read it."""


def is_shared(source: str) -> bool:
    """Whether other runs and programs can write the file, which they cannot do to a step's output."""
    return not source.startswith(f"{EXECUTION}/")


def find(copies: ApprovedCopies, source: str) -> ApprovedCopy | None:
    """The copy of a source, which may lie within the copy of a folder."""
    holder = source
    while holder and holder not in copies:
        holder = holder.rpartition("/")[0]
    if not (copy := copies.get(holder)) or not copy.path:
        return None
    return ApprovedCopy(copy.visit, copy.path + source.removeprefix(holder))


def inherited(created: RunCreated) -> ApprovedCopies:
    """The copies that a run starts with."""
    return {source: ApprovedCopy(INHERITED, path) for source, path in (created.approved_copies or {}).items()}


def applied(copies: ApprovedCopies, event: FilesApproved | FileRewritten) -> ApprovedCopies:
    """The copies as they are after an event."""
    if isinstance(event, FileRewritten):
        return copies | {event.source: ApprovedCopy(event.visit, None)}
    for source in event.copies:
        copies = _without(copies, source)
    return copies | {source: ApprovedCopy(event.visit, path) for source, path in event.copies.items()}


def without_output_of(copies: ApprovedCopies, step_id: str) -> ApprovedCopies:
    """The copies that are left once a step has produced its output anew."""
    return _without(copies, f"{EXECUTION}/{step_id}")


def _without(copies: ApprovedCopies, folder: str) -> ApprovedCopies:
    return {source: copy for source, copy in copies.items() if not source.startswith(f"{folder}/")}
