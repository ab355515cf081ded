"""A dry run: one step in a copy of its workflow with no network, and a report of what it would have done."""

import asyncio
import os
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from turnout.engine.data.contents import LeftOut, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.environment.inputs import resolve
from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.run import OwnedRun, RunView
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, suggestion
from turnout.journal import events as e
from turnout.journal.reader import entries
from turnout.journal.state import RunState
from turnout.replay.case import write_tree
from turnout.replay.dry_runtime import DryRuntime
from turnout.replay.live import LiveTurns
from turnout.replay.paying import allowance, paid_for
from turnout.replay.scratch import relocated, scratch_home
from turnout.reports.dry_runs import DryRun
from turnout.reports.run_results import excerpt, file_previews, printed
from turnout.sandbox.confine import sandbox_status
from turnout.sandbox.files import open_beneath, walk_beneath
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE
from turnout.workflow.steps import Step, WorkStep

MAX_COPIED_BYTES = 1024 * 2**20
COPY_TIMEOUT = 120
MAX_MODEL_CALLS = 50
MAX_REPORTED = 50
"""Of the requests, of the tool calls and of the changed files."""


async def dry_run(
    home: Home, workflow: Workflow, step_id: str, source: RunState | None, samples: Mapping[str, str], response: str
) -> DryRun:
    """Run a step on the `source` run's results, or on `samples`. Each request and call gets `response`."""
    _verify(workflow, step_id, samples)
    run_step = partial(_run_in_copy, home, workflow, step_id, source, samples, response)
    if not any(map(workflow.is_agent, _with_sub_agents(workflow, step_id))):
        return await run_step(None)
    return await paid_for(home, workflow, "dry run", lambda payer: run_step(allowance(payer, step_id, MAX_MODEL_CALLS)))


async def _run_in_copy(
    home: Home,
    workflow: Workflow,
    step_id: str,
    source: RunState | None,
    samples: Mapping[str, str],
    response: str,
    live: LiveTurns | None,
) -> DryRun:
    try:
        async with scratch_home("turnout-dry-run-") as scratch:
            run = await control.own(partial(_create, home, scratch, workflow, step_id, source, samples))
            before = await asyncio.to_thread(_versions, run.workflow.folder)
            runtime = DryRuntime(original=workflow.folder, real_home=home.path, answer=response, live=live)
            await drive(run, partial(follow_plan, runtime=runtime))
            return await asyncio.to_thread(_report, run, runtime, before)
    except (Failure, OSError) as error:
        raise Refusal(ErrorCode.NOT_REPLAYABLE, f"The step's files cannot be copied: {why(error)}") from None


def _verify(workflow: Workflow, step_id: str, samples: Mapping[str, str]) -> None:
    if not (step := workflow.plan.by_id.get(step_id)):
        remedy = suggestion(step_id, workflow.plan.by_id)
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no step "{step_id}". {remedy}')
    if not isinstance(step, WorkStep):
        problem = f'Step "{step_id}" is neither a script nor an agent step.'
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"{problem} Try it with execute_step.")
    for name in samples:
        if name not in step.context_dependencies or name.startswith("/") or ".." in Path(name).parts:
            remedy = suggestion(name, step.context_dependencies)
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'Step "{step_id}" takes no sample named "{name}". {remedy}')
    if not (sandbox := sandbox_status()).available:
        raise Refusal(
            ErrorCode.NOT_REPLAYABLE,
            f"A dry run needs the sandbox, which is missing ({sandbox.detail}). Run: turnout doctor",
        )


def _with_sub_agents(workflow: Workflow, step_id: str) -> list[Step]:
    return [workflow.steps[step_id], *workflow.plan.delegates(workflow.steps[step_id])]


def _create(
    real_home: Home, home: Home, original: Workflow, step_id: str, source: RunState | None, samples: Mapping[str, str]
) -> OwnedRun:
    """A run that is about to visit the step, in a scratch home whose secrets are stand-ins."""
    workflow = relocated(original, home)
    step, copier = workflow.steps[step_id], _Copier()
    held = (name for each in _with_sub_agents(workflow, step_id) for name in workflow.secrets_of(each.id))
    _copy_data(copier, original, workflow.folder, step_id)
    servers = workflow.manifest.capabilities.mcp_servers.values()
    stand_ins = {name: _stand_in(name) for name in (*held, *(n for each in servers for n in each.secrets))}
    for name, value in stand_ins.items():
        home.secrets.set(name, value)
    group = source.created.group_name if source else launch.group_names(workflow)[0]
    request = launch.RunRequest({}, {}, source.variables if source else {}, group, attended=False, kind="trial")
    run = launch.create(home, workflow, launch.admit(home, workflow, request, start=step_id))
    run.journal.mask = Mask(stand_ins, real_home.secrets.mask())
    with run.journal.released_on_error():
        for name in step.context_dependencies:
            if name in samples:
                target = _input_path(run, name)
                write_tree(target.parent, {target.name: samples[name].encode(errors="replace")})
            elif source and (found := resolve(RunView(original, source), name)) and found.root != original.folder:
                copier.copy(found.root, found.relative, _input_path(run, name))
        run.begin(step)
    return run


def _stand_in(secret: str) -> str:
    """It is a URL, because a script fails on anything else if it expects one, and works with one if it does not."""
    return f"https://secret-{secret.lower().replace('_', '-')}.invalid/secret"


def _input_path(run: OwnedRun, name: str) -> Path:
    """Where the run will look for a dependency. One that names its step needs a finished visit to that step."""
    step_id, _, inner = name.partition("/")
    if not (inner and step_id in run.workflow.steps):
        return run.inputs / name
    if step_id not in run.state.last_done:
        visit = run.begin(run.workflow.steps[step_id])
        run.journal.record(e.VisitEnded(visit=visit.number, status="completed"))
    return run.folder_of(run.state.last_done[step_id]) / inner


def _copy_data(copier: "_Copier", original: Workflow, folder: Path, step_id: str) -> None:
    """Copy the definition, db/, and the parts of the workflow's folder that the step is given."""
    config = original.config(step_id)
    grants = (*config.additional_read_paths, *config.additional_write_paths)
    fixed = (os.path.dirname(path.partition("{{")[0]) if "{{" in path else path for path in grants)
    for name in dict.fromkeys(map(os.path.normpath, ("db", *original.steps[step_id].context_dependencies, *fixed))):
        if not name.startswith(("/", "..", "~")):
            copier.copy(original.folder, name, folder / name)
    write_tree(folder, dict(original.snapshot.files))
    if (database := original.folder / DATABASE).exists():
        (folder / DATABASE).parent.mkdir(exist_ok=True)
        try:
            copy_database(database, folder / DATABASE, timeout=COPY_TIMEOUT)
        except LeftOut as reason:
            raise Refusal(ErrorCode.NOT_REPLAYABLE, f"{DATABASE} cannot be copied for a dry run: {reason}") from None


class _Copier:
    """Copies files and folders up to a total size. It follows no link out of `root`, since a step may have made it."""

    def __init__(self) -> None:
        self._room = MAX_COPIED_BYTES

    def copy(self, root: Path, relative: str, target: Path) -> None:
        if (root / relative).is_dir():
            target.mkdir(parents=True, exist_ok=True)
            for inner in walk_beneath(root / relative):
                self._copy_file(root, os.path.normpath(f"{relative}/{inner}"), target / inner)
        elif (root / relative).is_file():
            self._copy_file(root, relative, target)

    def _copy_file(self, root: Path, relative: str, target: Path) -> None:
        if relative.startswith((DATABASE, "runs/")):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_beneath(root, relative) as file, target.open("wb") as copy:
            self._room -= os.fstat(file.fileno()).st_size
            if self._room < 0:
                problem = (
                    f"With {relative}, the step's files exceed the {MAX_COPIED_BYTES >> 20} MB that a dry run copies"
                )
                raise Refusal(ErrorCode.TOO_LARGE, f"{problem}. Try it with execute_step.")
            shutil.copyfileobj(file, copy)


def _versions(folder: Path) -> dict[str, int]:
    names = (str(name) for name in walk_beneath(folder) if name.parts[0] != "runs")
    return {name: (folder / name).stat().st_mtime_ns for name in names if not name.startswith(f"{DATABASE}-")}


def _changes(before: Mapping[str, int], after: Mapping[str, int]) -> Iterator[str]:
    return (name for name in sorted({*before, *after}) if before.get(name) != after.get(name))


def _report(run: OwnedRun, runtime: DryRuntime, before: Mapping[str, int]) -> DryRun:
    visit, mask, error = run.state.flow[-1], run.journal.mask, run.state.error
    events = (entry.event for entry in entries(run.home.db, run.id))
    return DryRun(
        status=run.state.status,
        error=error.message if error else None,
        printed=printed(events) or excerpt(visit.output),
        outputs=file_previews(run.folder_of(visit), mask),
        would_send=[excerpt(mask(effect)) for effect in runtime.effects[:MAX_REPORTED]],
        would_change=list(_changes(before, _versions(run.workflow.folder)))[:MAX_REPORTED],
    )
