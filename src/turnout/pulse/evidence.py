"""What a reviewer or the Fixer is handed up front, so that it need not spend turns on finding it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from turnout.engine.environment.inputs import resolve
from turnout.engine.http.exchanges import Exchange, exchanges_of
from turnout.engine.run import RunView
from turnout.errors import Failure, Refusal
from turnout.journal.lineage import SEPARATOR
from turnout.journal.reader import run_row
from turnout.journal.state import VisitState
from turnout.pulse import documents, suspects, traces
from turnout.pulse.bad_run_checks import error_in
from turnout.pulse.failures import MAX_CHILDREN
from turnout.pulse.recordings import Recordings
from turnout.replay import Case
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import NestingStep

MAX_STEPS = 4
MAX_ITEMS = 4
"""Of one step's inputs, requests or outputs."""
MAX_EXCERPT = 600
MAX_ERROR = 2000
RUN_EXCERPTS = 3000
"""Characters of what a run read and wrote. A good run, and the workflow's data, get half as many."""
CODE_IN_ALL = 24_000

Material = dict[str, Any]


def for_finding(recordings: Recordings) -> Material:
    """The steps concerned, the latest bad run, a good run, and what differs in their inputs. This blocks."""
    home, workflow, finding = recordings.home, recordings.workflow, recordings.finding
    shown = finding.model_dump(include={"id", "check_id", "step_id", "summary", "occurrences"})
    shown["history"] = [f"{note.actor}: {note.text}" for note in finding.history[-6:]]
    if finding.fix:
        shown["earlier_fix"] = {"state": finding.fix_state, "diff": finding.fix.diff[:MAX_ERROR]}
    if not finding.evidence:
        return {"finding": shown, "steps": definitions(home, workflow, filter(None, [finding.step_id]))}
    child_id = finding.evidence[-1].child_run_id
    bad = _Excerpts(home, RUN_EXCERPTS).of_run(recordings.bad_run, finding.step_id, child_id)
    step_ids = [*filter(None, [finding.step_id]), *(step["step_id"] for step in bad["steps"])]
    material: Material = {"finding": shown, "steps": definitions(home, workflow, step_ids), "bad_run": bad}
    good = list(islice(recordings.good_cases(step_ids[:1], []), MAX_ITEMS))
    with suppress(Refusal):
        bad["workflow_data"] = _Excerpts(home).of_data(recordings.bad_case)
        error = error_in(recordings.bad_case, finding.step_id)
        found = suspects.find(recordings.bad_case, [each.case for each in good], error)
        bad["unusual_inputs"] = {each.description: _Excerpts(home).of_json(each.record) for each in found}
    for each in islice((each for each in good if each.run_id), 1):
        material["good_run"] = _Excerpts(home).of_run(run_row(home.db, each.run_id or ""), finding.step_id)
        material["good_run"]["workflow_data"] = _Excerpts(home).of_data(each.case)
    return material


def for_review(home: Home, workflow: Workflow, runs: Sequence[Row]) -> Material:
    """The first and the last of some runs, with the steps that they went through. This blocks."""
    shown = [_Excerpts(home, RUN_EXCERPTS).of_run(run, run["error_step_id"]) for run in [*runs[:1], *runs[1:][-1:]]]
    step_ids = (step["step_id"] for run in shown for step in run["steps"])
    return {"steps": definitions(home, workflow, step_ids), "sample_runs": shown}


def definitions(home: Home, workflow: Workflow, step_ids: Iterable[str]) -> list[Material]:
    """Each step's definition, settings and scripts. A script is given whole or not at all."""
    room, found = CODE_IN_ALL, []
    for step_id in (each for each in dict.fromkeys(step_ids) if each in workflow.steps):
        step, scripts = workflow.steps[step_id], {}
        for name, code in workflow.snapshot.code.get(step_id, {}).items():
            fits, room = len(code) <= room, room - len(code) * (len(code) <= room)
            scripts[name] = code.decode(errors="replace") if fits else "[Read it with get_workflow.]"
        inner = {"steps", "branches"} if isinstance(step, NestingStep) else set()
        definition = step.model_dump(mode="json", exclude_defaults=True, exclude=inner)
        settings = workflow.config(step_id).model_dump(mode="json", exclude_defaults=True)
        found.append(_without_empty({**definition, "settings": settings, "scripts": scripts}))
    return home.secrets.mask()(found)


class _Excerpts:
    """Cuts what one run read and wrote down to a fixed total. What is asked for first gets the room."""

    def __init__(self, home: Home, room: int = RUN_EXCERPTS // 2) -> None:
        self._db, self._mask, self._room = home.db, home.secrets.mask(), room

    def of_run(self, run: Row, step_id: str | None, child_id: str | None = None) -> Material:
        """The step in question comes first, and then those nearest to it, where its cause may be."""
        visits = self._visits(run, step_id, child_id)
        focus = max((place for place, (_, visit) in enumerate(visits) if visit.step_id == step_id), default=0)
        nearest = sorted(range(len(visits)), key=lambda place: abs(place - focus))[:MAX_STEPS]
        steps = [self._of_visit(*visits[place], with_inputs=place == focus) for place in nearest]
        return {"run_id": run["id"], "status": run["status"], "steps": steps}

    def of_data(self, case: Case) -> dict[str, str]:
        """The workflow's own files and database as the run found them, the smallest first."""
        files = sorted(case.under("before").items(), key=lambda file: len(file[1]))
        return {name: self._cut(data) for name, data in files[:MAX_ITEMS]}

    def of_json(self, value: object) -> str:
        return self._cut(documents.as_json(value))

    def _visits(self, run: Row, step_id: str | None, child_id: str | None) -> list[tuple[RunView, VisitState]]:
        """The visits of the main flow. A batch is followed by those of one item: the one that failed, if any."""
        if (view := traces.view_of(self._db, run)) is None:
            return []
        found: list[tuple[RunView, VisitState]] = []
        for visit in (each for each in view.state.visits if not each.retry and each.started.parent is None):
            if visit.started.phase != "evaluation" or visit.step_id == step_id:
                found.append((view, visit))
            failed = traces.children_of(self._db, run, visit, "failed", MAX_CHILDREN) if child_id else []
            on_the_way = [child for child in failed if f"{child_id}{SEPARATOR}".startswith(child["id"] + SEPARATOR)]
            for child in on_the_way or traces.children_of(self._db, run, visit, "completed", 1):
                found += self._visits(child, step_id, child_id)
        return found

    def _of_visit(self, run: RunView, visit: VisitState, *, with_inputs: bool) -> Material:
        folder, exchanges = run.folder_of(visit), exchanges_of(self._db, run.id).get(visit.number, [])
        if len(exchanges) > MAX_ITEMS:
            exchanges = [exchanges[0], *exchanges[1 - MAX_ITEMS :]]
        outputs = {} if visit.batch else traces.output_files(folder)
        error = visit.error and (visit.error.summary if visit.batch else visit.error.message[-MAX_ERROR:])
        shown = {
            "step_id": visit.step_id,
            "run_id": run.id,
            "visit": visit.number,
            "item_key": run.state.created.item_key,
            "folder": str(folder.relative_to(run.workflow.folder / "runs")),
            "error": error,
            "inputs": self._inputs(run, visit) if with_inputs else None,
            "requests": [self._request(each) for each in exchanges],
            "outputs": {name: self._cut(data) for name, data in islice(outputs.items(), MAX_ITEMS)},
            "said": None if visit.output.strip() in (error or "") else self._cut(visit.output[-MAX_EXCERPT:].encode()),
        }
        return _without_empty(shown)

    def _inputs(self, run: RunView, visit: VisitState) -> dict[str, str]:
        step, found = run.workflow.steps.get(visit.step_id), {}
        for name in step.context_dependencies[:MAX_ITEMS] if step else ():
            with suppress(Failure, OSError):
                if file := resolve(run, name):
                    found[name] = self._cut(file.read(documents.MAX_BYTES))
        return found

    def _request(self, exchange: Exchange) -> Material:
        line = f"{exchange.number}. {exchange.method} {exchange.url[:200]} -> {exchange.status or exchange.error_type}"
        bodies = {"sent": self._cut(exchange.request_body), "response": self._cut(exchange.response_body)}
        return _without_empty({"request": line, **bodies})

    def _cut(self, data: bytes) -> str:
        """Text is masked before it is cut, or the start of a secret could be left."""
        if b"\0" in data[:MAX_EXCERPT]:
            return f"[{len(data)} bytes that are not text]"
        text, limit = self._mask(data.decode(errors="backslashreplace")), min(MAX_EXCERPT, self._room)
        self._room -= min(len(text), limit)
        return text if len(text) <= limit else f"{text[:limit]}[{len(text) - limit} more characters]"


def _without_empty(shown: Material) -> Material:
    return {name: value for name, value in shown.items() if value or value == 0}
