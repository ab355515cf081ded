"""What a run produced, in brief, for a model that has just tried a workflow."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.reader import by_visit, entries, fold
from turnout.reports.runs import Run
from turnout.sandbox.files import open_beneath, walk_beneath
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.workflow.parsing import text_of

MAX_EXCERPT = 600
MAX_FILES = 8
MAX_VISITS = 20
MAX_PREVIEWED_BYTES = 2**20


def run_result(home: Home, run: Run) -> dict[str, object]:
    """A run's outcome, and what its latest visits printed and wrote. What is empty is left out. This blocks."""
    journal, mask = entries(home.db, run.run_id), home.secrets.mask()
    state, logs = fold(run.run_id, journal), by_visit(journal)
    visits, steps = [visit for visit in run.steps if not visit.reused], []
    for visit in visits[-MAX_VISITS:]:
        folded, events = state.visits[visit.number], (entry.event for entry in logs[visit.number])
        folder = Path(run.folder, "execution", state.folder_name(folded))
        step = {
            "step_id": visit.step_id,
            "status": visit.status,
            "route": visit.selected_route_id,
            "children": visit.children,
            "output": "" if visit.error else printed(events) or excerpt(folded.output or ""),
            "files": {f"execution/{folder.name}/{name}": text for name, text in file_previews(folder, mask).items()},
        }
        steps.append(_without_empty(step))
    result = {
        "run_id": run.run_id,
        "status": run.status,
        "folder": run.folder,
        "error": run.error and {"code": run.error.code, "message": run.error.message},
        "earlier_visits": len(visits) - len(steps),
        "steps": steps,
        "handled_failures": run.handled_failures[:MAX_VISITS],
        "questions": [
            {"id": each.id, "step_id": each.step_id, "question": each.question, "options": each.options}
            for each in run.questions[:MAX_VISITS]
        ],
        "evaluation": run.evaluation,
        "wakes_at": run.wakes_at,
    }
    return _without_empty(result)


def printed(events: Iterable[e.Event]) -> str:
    """An excerpt of what a script printed."""
    return excerpt("".join(event.text for event in events if isinstance(event, e.ScriptPrinted)))


def excerpt(text: str) -> str:
    """The text, or its start and its end if it is long."""
    if len(text) <= MAX_EXCERPT:
        return text
    half = MAX_EXCERPT // 2
    return f"{text[:half]}\n[{len(text) - MAX_EXCERPT} characters left out]\n{text[-half:]}"


def file_previews(folder: Path, mask: Mask) -> dict[str, str]:
    """An excerpt of each of the first files in a step's output folder, by relative path."""
    previews = {}
    with suppress(Failure, OSError):  # A switch has no folder, and a running step may remove a file.
        for name in map(str, islice(walk_beneath(folder), 0 if folder.is_symlink() else MAX_FILES)):
            with open_beneath(folder, name) as file:
                previews[name] = _preview(file.read(MAX_PREVIEWED_BYTES + 1), mask)
    return previews


def _preview(data: bytes, mask: Mask) -> str:
    """Only a whole file can be masked, since a cut might fall inside a secret."""
    if len(data) > MAX_PREVIEWED_BYTES:
        return f"[larger than {MAX_PREVIEWED_BYTES >> 20} MB]"
    text = text_of(data, "backslashreplace")
    return f"[{len(data)} bytes, not text]" if "\0" in text else excerpt(mask(text))


def _without_empty(values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}
