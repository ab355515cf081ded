"""Runs that begin in the middle of today's plan, with the results that an earlier run had by then."""

import json
import shutil
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import date
from pathlib import Path

from turnout.engine.environment.approved_files import questions_folder
from turnout.engine.executors.child_runs.outcomes import link_tree
from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.given_files import given_to
from turnout.engine.lifecycle.launch import RunRequest
from turnout.engine.run import CHILDREN, OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.events import FilesApproved, RouteSelected, VisitEnded, VisitStarted
from turnout.journal.kinds import TRAITS
from turnout.journal.state import RunState, VisitState
from turnout.sandbox.files import remove_tree, walk_beneath
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of
from turnout.workflow.steps import ForEachStep, Switch
from turnout.workflow.traversal import search

_OF_AN_ITEM = ("scope", "item_key", "item_file", "item_offset", "inherited")


def fork(
    home: Home, workflow: Workflow, step_id: str, request: RunRequest, source: RunState | None, outputs: Path | None
) -> OwnedRun:
    """Create a run that starts at `step_id`, with what `source` had produced before that step.

    `outputs` is the execution folder of `source`. If `source` is a batch's item, the new run has the same item.
    """
    _verify_start(workflow, step_id, request)
    kept = _results_before(source, step_id) if source else []
    request = _inheriting(request, source, kept, workflow) if source else request
    created = launch.admit(home, workflow, request, start=step_id, earlier=kept)
    created.source_run_id = source.run_id if source else None
    if source and source.created.scope:  # a trial of an item's step, on that item
        vars(created).update({name: getattr(source.created, name) for name in _OF_AN_ITEM})
    run = launch.create(home, workflow, created, files=given_to(outputs.parent) if outputs else None)
    try:
        copies = _reuse(run, kept)
        run.begin(workflow.steps[step_id])
        for original, copy in copies.items():
            if source and outputs and (folder := outputs / source.folder_name(original)).is_dir():
                shutil.copytree(folder, run.folder_of(copy), symlinks=True)
        if outputs:
            _copy_approved_files(kept, outputs.parent, run.folder)
            _copy_children(run, kept, outputs.parent)
    except BaseException:
        run.journal.release()
        remove_tree(run.folder)
        raise
    return run


def _copy_approved_files(kept: list[VisitState], source_folder: Path, folder: Path) -> None:
    events = (event for visit in kept for event in visit.approval_events if isinstance(event, FilesApproved))
    for question_id in {Path(path).parts[1] for event in events for path in event.copies.values()}:
        if (copies := questions_folder(source_folder) / question_id).is_dir():
            shutil.copytree(copies, questions_folder(folder) / question_id)


def _copy_children(run: OwnedRun, kept: list[VisitState], source_folder: Path) -> None:
    """A batch's results name its items' folders. The fork needs its own, to read them and to outlast its source."""
    if not (source_folder / CHILDREN).is_dir() or not any(v.started.type in ("for_each", "parallel") for v in kept):
        return
    link_tree(old := source_folder / CHILDREN, new := run.folder / CHILDREN / "kept")
    before, after = (json.dumps(f"{folder}/", ensure_ascii=False)[:-1].encode() for folder in (old, new))
    names = {name for step in run.workflow.plan.walk() if isinstance(step, ForEachStep) for name in step.outputs}
    for name in walk_beneath(run.outputs):
        if name.name in names:
            (path := run.outputs / name).write_bytes(path.read_bytes().replace(before, after))


def _verify_start(workflow: Workflow, step_id: str, request: RunRequest) -> None:
    trial = TRAITS[request.kind].single_step
    startable = workflow.plan.by_id if trial else [step.id for step in workflow.plan.steps]
    if step_id not in startable:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'The plan has no step "{step_id}" to start at. {suggestion(step_id, startable)}'
        )
    if not trial:
        ahead = dict(search([step_id], graph_of(workflow).successors.__getitem__))
        for name in (name for name in request.route_selections if workflow.plan.in_flow(name) and name not in ahead):
            message = f'"{name}" comes before "{step_id}", so its choice is kept. To change it, fork from "{name}".'
            raise Refusal(ErrorCode.UNKNOWN_STEP, message)


def _results_before(source: RunState, step_id: str) -> list[VisitState]:
    """What was finished before the last visit to the step; or all that was, if the run never came to it."""
    visits = [visit for visit in source.visits if visit.started.phase == "execution"]
    stop = max((visit.origin for visit in visits if visit.step_id == step_id), default=len(source.visits))
    done = {visit.number: visit for visit in visits[:stop] if visit.status in ("completed", "skipped")}
    return [visit for visit in done.values() if _has_ancestors_in(done, visit)]


def _has_ancestors_in(done: Mapping[int, VisitState], visit: VisitState) -> bool:
    parent = visit.started.parent
    return parent is None or (parent in done and _has_ancestors_in(done, done[parent]))


def _inheriting(request: RunRequest, source: RunState, kept: list[VisitState], workflow: Workflow) -> RunRequest:
    """Answers given in advance are not inherited: an approval of one draft is no approval of the next."""
    created = source.created
    still_valid = {
        name: route_id
        for name, route_id in created.route_selections.items()
        if isinstance(step := workflow.plan.by_id.get(name), Switch) and step.route(route_id) and not step.asks_person
    }
    typed = {visit.variable.name: visit.variable.value for visit in kept if visit.variable}
    return replace(
        request,
        route_selections={**still_valid, **request.route_selections},
        variables={**created.variables, **typed, **request.variables},
        group_name=request.group_name or created.group_name,
        model=created.model,
        run_date=date.fromisoformat(created.run_date),
    )


def _reuse(run: OwnedRun, kept: list[VisitState]) -> dict[VisitState, VisitState]:
    """Record each visit's outcome, but not its turns: they were paid for once, and are in the earlier run's log."""
    journal, numbers, copies = run.journal, {visit.number: n for n, visit in enumerate(kept)}, {}
    for number, visit in enumerate(kept):
        was = visit.started
        parent = None if was.parent is None else numbers[was.parent]
        started = VisitStarted(
            visit=number, step_id=was.step_id, type=was.type, parent=parent, task_id=was.task_id, reused=True
        )
        copies[visit] = journal.start_visit(started)
        if visit.selected:
            journal.record(RouteSelected(visit=number, route_id=visit.selected.route_id, source=visit.selected.source))
        for event in map(deepcopy, visit.approval_events):
            event.visit = number
            journal.record(event)
        journal.record(VisitEnded(visit=number, status=visit.status))
    return copies
