"""Keeping the workflow's data as a run found it and as it left it, so that the run can be replayed."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from turnout.engine.data.contents import LeftOut, files_in, read_whole, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.environment.access import granted_path
from turnout.engine.run import OwnedRun
from turnout.errors import Failure
from turnout.store.masking import Mask
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE, GLOBAL_LEARNINGS, KNOWLEDGEBASE, is_definition

MAX_BYTES = 16 * 2**20
MAX_FILES = 1000
TIMEOUT_SECONDS = 1

BEFORE, AFTER, WHY_NOT = "before", "after", "why-not.txt"
NO_DATA = {"runs", "tests", ".git"}


async def snapshot_before(run: OwnedRun) -> None:
    """Called ahead of every work step. Only the first call does anything."""
    created = run.state.created
    if created.kind == "run" and not created.source_run_id and not run.kept.exists():
        run.kept.mkdir()
        await asyncio.to_thread(_keep, run, BEFORE)


async def snapshot_after(run: OwnedRun) -> None:
    await asyncio.to_thread(_keep, run, AFTER)


def input_names(workflow: Workflow) -> set[str]:
    """What the plan may read from the workflow's own folder by name."""
    steps = workflow.steps.values()
    names = {name for step in steps for name in (*step.context_dependencies, getattr(step, "route_source_file", None))}
    return {os.path.normpath(name) for name in names if name}


def data_files(folder: Path, parts: Iterable[str]) -> Iterator[str]:
    for part in parts:
        if part == ".":
            yield from data_files(folder, os.listdir(folder))
        elif part.partition("/")[0] not in {*NO_DATA, "..", ""} and os.path.lexists(folder / part):
            names = files_in(folder, part)
            yield from (name for name in names if not is_definition(name) and not name.startswith(f"{DATABASE}-"))


def _keep(run: OwnedRun, moment: str) -> None:
    """A run never fails for want of a copy. It only cannot be replayed."""
    if (run.kept / WHY_NOT).exists():
        return
    draft = run.kept / "draft"
    try:
        for stale in (draft, run.kept / moment):
            shutil.rmtree(stale, ignore_errors=True)
        draft.mkdir()
        for name, changed_at in _listing(run, moment).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(run, name, changed_at, draft / name)
            os.utime(draft / name, ns=(changed_at, changed_at))
        draft.rename(run.kept / moment)
    except (Failure, OSError) as error:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            (run.kept / WHY_NOT).write_text(why(error))


def _listing(run: OwnedRun, moment: str) -> dict[str, int]:
    """The files to keep, and when each was last changed, in nanoseconds."""
    folder, found = run.workflow.folder, dict[str, int]()
    size = os.path.getsize(log) if os.path.isfile(log := folder / f"{DATABASE}-wal") else 0
    for name in (name for name in data_files(folder, _parts(run, moment)) if name not in found):
        status = os.lstat(folder / name)
        found[name], size = status.st_ctime_ns, size + status.st_size
        if size > MAX_BYTES or len(found) > MAX_FILES:
            raise LeftOut(f"its database and input files pass {MAX_BYTES >> 20} MB or {MAX_FILES} files at {name}")
    return found


def _parts(run: OwnedRun, moment: str) -> set[str]:
    configs = [entry.agent_configs for entry in run.workflow.configs.steps]
    parts, grants = {"db"}, {path for config in configs for path in config.additional_write_paths}
    if moment == BEFORE:
        parts |= {GLOBAL_LEARNINGS, KNOWLEDGEBASE, *input_names(run.workflow)}
        grants |= {path for config in configs for path in config.additional_read_paths}
    for template in grants:
        with suppress(Failure):  # the step that holds this grant reports it
            parts.add(os.path.relpath(granted_path(run, template), run.workflow.folder))
    return parts


def _copy(run: OwnedRun, name: str, changed_at: int, target: Path) -> None:
    source, earlier = run.workflow.folder / name, run.kept / BEFORE / name
    if name == DATABASE:
        copy_database(source, target, Mask({}), TIMEOUT_SECONDS)
        return
    data = read_whole(source)
    with suppress(OSError):  # there is no earlier copy, or the file system has no links
        if os.lstat(earlier).st_mtime_ns == changed_at and read_whole(earlier) == data:
            os.link(earlier, target)
            return
    target.write_bytes(data)
