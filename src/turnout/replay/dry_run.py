"""A dry run: one script in a copy of its workflow with no network, and a report of what it would have done."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from turnout.engine.context import ProcessExtras, StepContext, ToolFunction
from turnout.engine.data.contents import LeftOut, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.environment.access import granted_path, policy_for
from turnout.engine.environment.inputs import resolve
from turnout.engine.http import recorder
from turnout.engine.http.exchanges import Exchange
from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.run import OwnedRun, RunView
from turnout.engine.tools.runtime import LiveRuntime
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, suggestion
from turnout.journal import events as e
from turnout.journal.reader import entries
from turnout.journal.state import RunState
from turnout.replay.case import write_tree
from turnout.replay.http_server import serving
from turnout.replay.scratch import relocated, scratch_home
from turnout.reports.dry_runs import DryRun
from turnout.reports.run_results import excerpt, file_previews, printed
from turnout.sandbox.confine import sandbox_status
from turnout.sandbox.files import open_beneath, walk_beneath
from turnout.sandbox.policy import Policy
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE
from turnout.workflow.steps import Step

MAX_COPIED_BYTES = 1024 * 2**20
COPY_TIMEOUT = 120
MAX_REPORTED = 50
"""Of the requests, of the tool calls and of the changed files."""


async def dry_run(
    home: Home, workflow: Workflow, step_id: str, source: RunState | None, samples: Mapping[str, str], response: str
) -> DryRun:
    """Run a step's script on the `source` run's results, or on `samples`. Each request and call gets `response`."""
    _verify(workflow, step_id, samples)
    try:
        async with scratch_home("turnout-dry-run-") as scratch:
            run = await control.own(partial(_create, home, scratch, workflow, step_id, source, samples))
            before = await asyncio.to_thread(_versions, run.workflow.folder)
            runtime = _DryRuntime(original=workflow.folder, real_home=home.path, answer=response)
            await drive(run, partial(follow_plan, runtime=runtime))
            return await asyncio.to_thread(_report, run, runtime, before)
    except (Failure, OSError) as error:
        raise Refusal(ErrorCode.NOT_REPLAYABLE, f"The step's files cannot be copied: {why(error)}") from None


def _verify(workflow: Workflow, step_id: str, samples: Mapping[str, str]) -> None:
    if not (step := workflow.plan.by_id.get(step_id)):
        remedy = suggestion(step_id, workflow.plan.by_id)
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no step "{step_id}". {remedy}')
    if not workflow.is_scripted(step):
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'Step "{step_id}" is not a script. Try it with execute_step.')
    for name in samples:
        if name not in step.context_dependencies or name.startswith("/") or ".." in Path(name).parts:
            remedy = suggestion(name, step.context_dependencies)
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'Step "{step_id}" takes no sample named "{name}". {remedy}')
    if not (sandbox := sandbox_status()).available:
        raise Refusal(ErrorCode.NOT_REPLAYABLE, f"A dry run needs the sandbox, which is missing ({sandbox.detail}).")


@dataclass(frozen=True, kw_only=True)
class _DryRuntime(LiveRuntime):
    """The `Runtime` of a dry run. It notes what the script asks of the world, and gives one answer to all of it."""

    waits: bool = False
    original: Path
    real_home: Path
    answer: str
    effects: list[str] = field(default_factory=list)

    def policy(self, ctx: StepContext[Step]) -> Policy:
        copy, config = ctx.run.workflow.folder, ctx.config
        inside = [path for path in config.additional_write_paths if granted_path(ctx.run, path).is_relative_to(copy)]
        others = [
            *config.additional_read_paths,
            *(path for path in config.additional_write_paths if path not in inside),
        ]
        read = [str(self.original / path) if path.startswith("..") else path for path in others]
        narrowed = {"network": False, "additional_write_paths": inside, "additional_read_paths": read}
        policy = policy_for(ctx, config.model_copy(update=narrowed))

        def on_network() -> None:
            self.effects.append("A connection that is not HTTP from Python, which was refused.")

        return replace(policy, hidden=(*policy.hidden, self.real_home), on_network=on_network)

    @asynccontextmanager
    async def script_http(self, ctx: StepContext[Step]) -> AsyncIterator[ProcessExtras]:
        if not ctx.config.network:
            yield ProcessExtras()
            return
        async with serving(self._respond) as descriptor:
            yield recorder.with_hooks(ctx, "replay", descriptor)

    def _respond(self, request: Exchange) -> Exchange:
        self.effects.append(f"{request.method} {request.url}\n{request.request_body.decode(errors='replace')}".strip())
        headers = [("Content-Type", "application/json")]
        return replace(request, status=200, reason="OK", response_headers=headers, response_body=self.answer.encode())

    async def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        config = ctx.config
        if not (config.selected_servers or any(name in (t, t.partition(":")[2]) for t in config.selected_tools)):
            raise Failure(ErrorCode.UNKNOWN_TOOL, f'This step has no tool "{name}".')

        async def call(arguments: dict[str, Any]) -> str:
            self.effects.append(f"The tool {name}, with {arguments}")
            return self.answer

        return name, call


def _create(
    real_home: Home, home: Home, original: Workflow, step_id: str, source: RunState | None, samples: Mapping[str, str]
) -> OwnedRun:
    """A run that is about to visit the step, in a scratch home whose secrets are stand-ins."""
    workflow = relocated(original, home)
    step, config, copier = workflow.steps[step_id], workflow.config(step_id), _Copier()
    _copy_data(copier, original, workflow.folder, step_id)
    servers = workflow.manifest.capabilities.mcp_servers.values()
    stand_ins = {name: _stand_in(name) for name in (*config.secrets, *(n for each in servers for n in each.secrets))}
    for name, value in stand_ins.items():
        home.secrets.set(name, value)
    group = source.created.group_name if source else launch.group_names(workflow)[0]
    request = launch.RunRequest({}, {}, source.variables if source else {}, group, attended=False, kind="trial")
    run = launch.create(home, workflow, launch.admit(home, workflow, request, start=step_id))
    run.journal.mask = Mask(stand_ins, real_home.secrets.mask())
    try:
        for name in step.context_dependencies:
            if name in samples:
                target = _input_path(run, name)
                write_tree(target.parent, {target.name: samples[name].encode(errors="replace")})
            elif source and (found := resolve(RunView(original, source), name)) and found.root != original.folder:
                copier.copy(found.root, found.relative, _input_path(run, name))
        run.begin(step)
    except BaseException:
        run.journal.release()
        raise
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
                    f"With {relative}, the step's files pass the {MAX_COPIED_BYTES >> 20} MB that a dry run copies"
                )
                raise Refusal(ErrorCode.TOO_LARGE, f"{problem}. Try it with execute_step.")
            shutil.copyfileobj(file, copy)


def _versions(folder: Path) -> dict[str, int]:
    names = (str(name) for name in walk_beneath(folder) if name.parts[0] != "runs")
    return {name: (folder / name).stat().st_mtime_ns for name in names if not name.startswith(f"{DATABASE}-")}


def _changes(before: Mapping[str, int], after: Mapping[str, int]) -> Iterator[str]:
    return (name for name in sorted({*before, *after}) if before.get(name) != after.get(name))


def _report(run: OwnedRun, runtime: _DryRuntime, before: Mapping[str, int]) -> DryRun:
    visit, mask, error = run.state.visits[-1], run.journal.mask, run.state.error
    events = (entry.event for entry in entries(run.home.db, run.id))
    return DryRun(
        status=run.state.status,
        error=error.message if error else None,
        printed=printed(events),
        outputs=file_previews(run.folder_of(visit), mask),
        would_send=[excerpt(mask(effect)) for effect in runtime.effects[:MAX_REPORTED]],
        would_change=list(_changes(before, _versions(run.workflow.folder)))[:MAX_REPORTED],
    )
