"""Keeps a secret that one step wrote to an output file away from later steps.

Every step may read the run's earlier outputs. If `login` writes its token to session.json, that one file is withheld
from each later step that neither holds the token nor lists the file in its `context_dependencies`.
"""

import asyncio
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

from turnout.engine.context import GENERIC_SUFFIX, StepContext
from turnout.engine.environment.access import dependency_paths, inherited_item_folders
from turnout.engine.environment.related_workflows import has_related_workflows, related_workflows
from turnout.engine.run import CHILDREN, OwnedRun
from turnout.errors import Failure, Refusal
from turnout.journal.state import VisitState
from turnout.sandbox.files import open_regular, real_path, walk_beneath
from turnout.store.credentials import passed_credentials
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret
from turnout.workflow.definition import Workflow
from turnout.workflow.memo import memoized
from turnout.workflow.steps import NestingStep, Step, WorkflowStep

SecretValues = frozenset[str]


@dataclass
class _OutputIndex:
    """Which of a run's output files hold which secrets. A finished visit's folder is searched only once."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    visits_seen: int = 0
    running: list[VisitState] = field(default_factory=list)
    files: dict[SecretValues, set[tuple[int, PurePosixPath]]] = field(default_factory=dict)
    """The visit's number and the file's name, for each set of secrets that some file holds."""
    searched: dict[int, set[tuple[PurePosixPath, int, SecretValues]]] = field(default_factory=dict)
    """For each running visit, the files that need no second search until they change."""
    _granted: SecretValues | None = None

    def granted(self, run: OwnedRun) -> SecretValues:
        """The secrets of every step whose files can reach this run, in its own workflow or in another."""
        if self._granted is None:
            steps = ((each, entry.id) for each in related_workflows(run) for entry in each.configs.steps)
            self._granted = frozenset[str]().union(*(_held_in(run, *step) for step in steps))
        return self._granted

    def update(self, run: OwnedRun) -> None:
        new = run.state.visits[self.visits_seen :]
        visits, self.visits_seen = [*self.running, *new], self.visits_seen + len(new)
        self.running = [visit for visit in visits if visit.status == "running"]
        for visit in visits:
            if _has_files(run, visit) and (secrets := self._secrets_in_reach(run, visit)):
                self._search(run, visit, secrets)
        self.searched = {visit.number: self.searched.get(visit.number, set()) for visit in self.running}

    def _secrets_in_reach(self, run: OwnedRun, visit: VisitState) -> SecretValues:
        """Those that the step holds, and those that it may have copied from an input or a sub-agent's result."""
        step_id = visit.step_id.removesuffix(GENERIC_SUFFIX)
        held, step = _held_secrets(run, step_id), run.workflow.steps.get(step_id)
        if isinstance(step, NestingStep | WorkflowStep):
            return held.union(*self.files, self.granted(run))
        if not (visit.children or visit.started.files or (step and step.context_dependencies)):
            return held
        # A child run's inputs come from other runs, whose files are not in this index.
        return held.union(*self.files, self.granted(run) if run.state.created.ancestors else ())

    def _search(self, run: OwnedRun, visit: VisitState, secrets: SecretValues) -> None:
        folder, searched = _current_folder(run, visit), self.searched.setdefault(visit.number, set())
        for name in chain(_readable_files(folder), _files_of_children(run, visit)):
            with suppress(OSError):  # a running step may remove a file at any moment
                version = name, os.lstat(folder / name).st_ctime_ns, secrets
                if version not in searched and (found := frozenset(_secrets_in(folder, name, secrets))):
                    self.files.setdefault(found, set()).add((visit.number, name))
                searched.add(version)


_indexes: WeakKeyDictionary[OwnedRun, _OutputIndex] = WeakKeyDictionary()


async def withheld_outputs(ctx: StepContext[Step]) -> tuple[Path, ...]:
    """The output files of this run that the step must not read."""
    if not (_grants_secrets(ctx.run.workflow) or has_related_workflows(ctx.run)):
        return ()
    index = _indexes.setdefault(ctx.run, _OutputIndex())

    async def search() -> tuple[Path, ...]:
        async with index.lock:
            return await asyncio.to_thread(lambda: (*_withheld(ctx, index), *_withheld_of_items(ctx, index)))

    # Shielded, or cancelling one step would release the lock while its thread still updates the index.
    return await asyncio.shield(search())


def _withheld(ctx: StepContext[Step], index: _OutputIndex) -> tuple[Path, ...]:
    run = ctx.run
    index.update(run)
    if not index.files:
        return ()
    held, allowed = _held_secrets(run, ctx.config_id), [Path(real_path(ctx.folder)), *dependency_paths(ctx)]
    paths = (
        Path(real_path(_current_folder(run, run.state.visits[number])), name)
        for secrets, files in index.files.items()
        if not secrets <= held
        for number, name in files
    )
    return tuple(sorted(path for path in paths if not any(map(path.is_relative_to, allowed))))


def _withheld_of_items(ctx: StepContext[Step], index: _OutputIndex) -> Iterator[Path]:
    """The same for the items of an earlier batch, whose folders a child run can read through that batch's results."""
    if batches := inherited_item_folders(ctx):
        secrets = index.granted(ctx.run) - _held_secrets(ctx.run, ctx.config_id)
        for results, folders in batches.items():
            yield from _files_holding(secrets, folders, results.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _files_holding(secrets: SecretValues, folders: tuple[Path, ...], _written_at: int) -> list[Path]:
    """Search a finished batch's folders. Every item of the next batch asks for the same, hence the cache."""
    files = ((folder, name) for folder in folders for name in _readable_files(folder))
    return [folder / name for folder, name in files if any(_secrets_in(folder, name, secrets))]


def results_folder(ctx: StepContext[Step]) -> Path:
    """Where a script reads its sub-agents' results while some output is withheld from it.

    The sandbox then lists the folders that the script may read, and so cannot include those that are made later.
    """
    return Path(real_path(ctx.run.folder), "results", str(ctx.visit.number))


def result_for_script(ctx: StepContext[Step], child: VisitState) -> Path:
    """A folder in which the script can read what its finished sub-agent wrote. This blocks."""
    folder = ctx.run.folder_of(child)
    if not (results_folder(ctx).is_dir() and folder.is_dir()):
        return folder
    if not (linked := results_folder(ctx) / folder.name).exists():
        shutil.copytree(folder, linked, symlinks=True, copy_function=os.link)
    return linked


@memoized
def _grants_secrets(workflow: Workflow) -> bool:
    return any(workflow.secrets_of(entry.id) or entry.agent_configs.pass_env for entry in workflow.configs.steps)


def _held_secrets(run: OwnedRun, step_id: str) -> SecretValues:
    return _held_in(run, run.workflow, step_id)


def _held_in(run: OwnedRun, workflow: Workflow, step_id: str) -> SecretValues:
    values = set(passed_credentials(workflow.config(step_id).pass_env).values())
    for name in workflow.secrets_of(step_id):
        with suppress(Refusal):  # it has been deleted, which the step that needs it reports
            values.add(run.home.secrets.get(name))
    return frozenset(values)


def _current_folder(run: OwnedRun, visit: VisitState) -> Path:
    """An earlier visit keeps the step's plain folder until the next visit moves it aside."""
    folder = run.folder_of(visit)
    return folder if visit.status == "running" or folder.exists() else run.outputs / visit.step_id


def _has_files(run: OwnedRun, visit: VisitState) -> bool:
    """Whether there is anything to search. This spares most short child runs from loading other workflows."""
    return any(chain(_readable_files(_current_folder(run, visit)), _files_of_children(run, visit)))


def _files_of_children(run: OwnedRun, visit: VisitState) -> Iterator[PurePosixPath]:
    """Later steps can read the folders of a batch's items. Their paths are absolute, and so stand for themselves."""
    if visit.started.type in ("for_each", "parallel") and visit.status != "running":
        folder = Path(real_path(run.folder), CHILDREN)
        yield from (PurePosixPath(folder, name) for name in _readable_files(folder))


def _readable_files(folder: Path) -> Iterator[PurePosixPath]:
    with suppress(OSError, Failure):
        yield from walk_beneath(folder)


def _secrets_in(folder: Path, name: PurePosixPath, secrets: SecretValues) -> Iterator[str]:
    for secret in secrets:
        try:
            with open_regular(str(Path(real_path(folder), name)), "rb") as file:
                found = contains_secret(Mask({"": secret}), file)
        except Failure:  # it cannot be searched, so it is treated as if it held the secret
            found = True
        if found:
            yield secret
