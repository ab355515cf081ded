"""Snapshots of the workflow's data from before and after a run, from which the run can be recorded as a test case."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from turnout.engine.data.contents import LeftOut, files_in, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.environment.access import granted_path
from turnout.engine.run import OwnedRun
from turnout.errors import Failure, Refusal
from turnout.sandbox.files import open_regular
from turnout.store.home import Home
from turnout.store.snapshots import AFTER, BEFORE, MOMENTS, SnapshotStore, StoredFile
from turnout.workflow.definition import Workflow
from turnout.workflow.globs import matching_names
from turnout.workflow.snapshot import DATABASE, GLOBAL_LEARNINGS, KNOWLEDGEBASE, is_definition
from turnout.workflow.steps import ForEachStep
from turnout.workflow.variables import PLACEHOLDER

MAX_BYTES = 64 * 2**20
MAX_FILES = 20_000
"""The most that a test case can hold. A larger snapshot would be of no use."""

LOCK_TIMEOUT_SECONDS = 1
FINE_FILE_TIME_SECONDS, COARSE_FILE_TIME_SECONDS = 0.05, 2
"""How far apart two writes must be to get different times, on file systems with and without fractions of a second."""

WHY_NOT = "why-not.txt"
NO_DATA = {"runs", "tests", ".git"}


async def snapshot_before(run: OwnedRun) -> None:
    """Snapshot the data as the run finds it. This is called before every work step, and only the first call acts."""
    if run.state.traits.reported and not run.state.created.source_run_id and not run.kept.exists():
        run.kept.mkdir()
        await asyncio.to_thread(_take_snapshot, run, BEFORE)


async def snapshot_after(run: OwnedRun) -> None:
    """Snapshot the data as the run leaves it."""
    await asyncio.to_thread(_take_snapshot, run, AFTER)


@contextmanager
def extracted(home: Home, workflow_key: str, run_id: str, kept: Path) -> Iterator[Path]:
    """A temporary folder that has a run's snapshots as `before/` and `after/`. `kept` is the run's `kept/` folder."""
    if (kept / WHY_NOT).exists():
        raise LeftOut(f"the workflow's data was not kept, since {(kept / WHY_NOT).read_text()}")
    store = SnapshotStore(home, workflow_key)
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        try:
            with store.in_use():
                missing = [moment for moment in MOMENTS if not store.extract(run_id, moment, folder / moment)]
        except Refusal:
            raise LeftOut(f"its snapshot in {store.folder} is damaged") from None
        for moment in missing:  # Earlier releases stored plain copies in the run's folder.
            if not (kept / moment).is_dir() or (kept / moment).is_symlink():
                raise LeftOut("the workflow's data was not kept")
            shutil.copytree(kept / moment, folder / moment, symlinks=True)
        yield folder


def input_names(workflow: Workflow) -> set[str]:
    """The paths in the workflow's folder that the plan names as inputs."""
    steps = workflow.steps.values()
    names = {*workflow.plan.files_named, *(name for step in steps for name in step.context_dependencies)}
    for pattern in (step.items_glob for step in steps if isinstance(step, ForEachStep) and step.items_glob):
        if not pattern.startswith(("/", "~", "{{")):  # which would be outside the workflow
            names.update(matching_names(PLACEHOLDER.sub("*", pattern), workflow.folder))
    return set(map(os.path.normpath, names))


def data_files(folder: Path, parts: Iterable[str]) -> Iterator[str]:
    """The data files at or under these paths, without the workflow's definition, its runs and SQLite's side files."""
    for part in parts:
        if part == ".":
            yield from data_files(folder, os.listdir(folder))
        elif part.partition("/")[0] not in {*NO_DATA, "..", ""} and os.path.lexists(folder / part):
            names = files_in(folder, part)
            yield from (name for name in names if not is_definition(name) and not name.startswith(f"{DATABASE}-"))


def _take_snapshot(run: OwnedRun, moment: str) -> None:
    """A snapshot that cannot be taken never fails the run. The reason is saved for whoever tries to record it."""
    if (run.kept / WHY_NOT).exists():
        return
    store, folder = SnapshotStore(run.home, run.state.created.workflow_key), run.workflow.folder
    try:
        store.release(run.id, [moment])  # A resumed run must not keep the snapshot of its earlier end.
        with store.in_use():
            known = store.latest_contents()
            files = [
                file._replace(content=known.get((file.name, file.version)) or _store_content(store, folder, file.name))
                for file in _list_files(run, moment)
            ]
            store.save(run.id, moment, files)
    except (Failure, OSError) as error:
        with suppress(OSError):
            (run.kept / WHY_NOT).write_text(why(error))


def _list_files(run: OwnedRun, moment: str) -> list[StoredFile]:
    """The files of a snapshot in order of name, as yet without their content."""
    folder, files = run.workflow.folder, dict[str, StoredFile]()
    total_bytes = log_bytes = _size_of(folder / f"{DATABASE}-wal")
    for name in (name for name in data_files(folder, snapshot_paths(run, moment)) if name not in files):
        status = os.lstat(folder / name)
        # Commits that are still in the write-ahead log have not changed the database's own file.
        version = None if name == DATABASE and log_bytes else _version(status)
        files[name] = StoredFile(name, status.st_ctime_ns, version, content="")
        total_bytes += status.st_size
        if total_bytes > MAX_BYTES or len(files) > MAX_FILES:
            raise LeftOut(f"its database and input files exceed {MAX_BYTES >> 20} MB or {MAX_FILES} files at {name}")
    return sorted(files.values())


def _size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _version(status: os.stat_result) -> str | None:
    """A value that any write changes. A file that was just written has none: a second write could get the same time."""
    resolution = FINE_FILE_TIME_SECONDS if status.st_ctime_ns % 10**9 else COARSE_FILE_TIME_SECONDS
    if time.time() - status.st_ctime < resolution:
        return None
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def snapshot_paths(run: OwnedRun, moment: str) -> set[str]:
    """What the run's steps can write, and before the run also what they can read."""
    configs = [entry.agent_configs for entry in run.workflow.configs.steps]
    parts, grants = {"db"}, {path for config in configs for path in config.additional_write_paths}
    if moment == BEFORE:
        parts |= {GLOBAL_LEARNINGS, KNOWLEDGEBASE, *input_names(run.workflow)}
        grants |= {path for config in configs for path in config.additional_read_paths}
    for template in grants:
        with suppress(Failure):  # the step that holds this grant reports it
            parts.add(os.path.relpath(granted_path(run, template), run.workflow.folder))
    return parts


def _store_content(store: SnapshotStore, folder: Path, name: str) -> str:
    if name != DATABASE:
        with open_regular(str(folder / name), "rb") as file:
            return store.put_content(file)
    with TemporaryDirectory() as temporary:
        copy_database(folder / name, copy := Path(temporary).resolve() / "copy.sqlite", timeout=LOCK_TIMEOUT_SECONDS)
        with copy.open("rb") as file:
            return store.put_content(file)
