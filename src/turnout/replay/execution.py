"""Replaying a case: an ordinary run of the engine, in a copy of the workflow and with a home of its own."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from turnout.engine.data.contents import why
from turnout.engine.environment.access import spill_folder
from turnout.engine.executors.child_runs.items import fixed_part
from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import INPUTS, OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.events import RunCreated
from turnout.journal.state import RunState, VisitState
from turnout.replay.capturing import capture
from turnout.replay.case import Case, Changes, write_tree
from turnout.replay.data import lay_out
from turnout.replay.driver import follow_recording
from turnout.replay.http_playback import secret_stand_in
from turnout.replay.live import LiveTurns
from turnout.replay.normalize import Normalizer
from turnout.replay.playback import Playback
from turnout.replay.scratch import relocated, scratch_home
from turnout.replay.verdict import STOPPED, Verdict
from turnout.replay.volatile import Learning
from turnout.reports.cases import CaseStatus
from turnout.store import tables, workflows
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.store.snapshots import BEFORE
from turnout.store.tables.item_keys import ItemKey
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import ForEachStep


@dataclass(frozen=True)
class ReplayOutcome:
    """The result of one replay."""

    status: CaseStatus
    reasons: list[str]
    state: RunState
    children: dict[str, RunState]
    """Its items and branches, by their name in the case."""
    doubts: dict[str, str]
    """By step, why the recording cannot judge it."""
    went_live: bool
    """An agent got real model turns, so outputs were not compared from then on."""
    borrowed: dict[str, str]
    """By method and path, the good case that answered a write which this one never reached."""
    data: tuple[dict[str, bytes], Changes] | None
    """The files that it wrote in the workflow and its other changes. None if something else differed first."""
    recaptured: Case | None
    """The replay itself as a case, if that was asked for and it can be one."""

    @property
    def visits(self) -> list[VisitState]:
        """Those of the run, and of its items and branches."""
        return [visit for run in (self.state, *self.children.values()) for visit in run.visits]


async def replay(
    home: Home,
    case: Case,
    workflow: Workflow,
    *,
    live: LiveTurns | None = None,
    good_cases: Sequence[Case] = (),
    learning: Learning | None = None,
    recapture: bool = False,
) -> ReplayOutcome:
    """Run `workflow` against a case. It may be a draft: only its snapshot is used, and its folder is not touched.

    `good_cases` answer the HTTP writes that a failed run never reached. With `learning`, volatile values are added to
    the case.
    """
    async with scratch_home("turnout-replay-") as scratch:
        run = await control.own(partial(_create, home, scratch, [case, *good_cases], workflow))
        normalizer = Normalizer(run.state, run.journal.mask, run.workflow.folder, workflow.folder)
        verdict = Verdict(case, run, normalizer, learning)
        run.journal.listeners.append(verdict.listen)
        await drive(run, partial(_work, verdict, Playback(verdict, home.path, live, good_cases)))
        await asyncio.to_thread(verdict.conclude)
        recaptured = await asyncio.to_thread(_recapture, run) if recapture else None
    return ReplayOutcome(
        status=verdict.status,
        reasons=verdict.reasons,
        state=run.state,
        children=verdict.children,
        doubts=verdict.doubts,
        went_live=verdict.went_live,
        borrowed=verdict.borrowed,
        data=verdict.data,
        recaptured=recaptured,
    )


def _create(real_home: Home, home: Home, cases: Sequence[Case], original: Workflow) -> OwnedRun:
    """A run of the first case's request, in a scratch home whose secrets are stand-ins."""
    workflow = relocated(original, home)
    names = {name for entry in workflow.configs.steps for name in entry.agent_configs.secrets}
    stand_ins = {name: secret_stand_in(name, cases) for name in names}
    for name, value in stand_ins.items():
        home.secrets.set(name, value)
    mask = Mask(stand_ins, real_home.secrets.mask())
    key, request = workflows.register(home.db, workflow), cases[0].recording.request.model_dump()
    run = launch.create(home, workflow, RunCreated(workflow_key=key, revision=workflow.snapshot.revision, **request))
    run.journal.mask = mask
    return run


def _recapture(run: OwnedRun) -> Case | None:
    with suppress(Refusal):
        return capture(run.home, run.id, run.journal.mask)
    return None


async def _work(verdict: Verdict, playback: Playback, run: OwnedRun) -> None:
    try:
        await asyncio.to_thread(_prepare, verdict, run)
    except (Failure, Refusal, OSError) as error:
        reason = error.message if isinstance(error, Refusal) else f"{why(error)}."
        verdict.differ([f"The case cannot start. {reason}"])
        raise Failure(STOPPED, reason) from None
    await follow_recording(verdict, playback, run)


def _prepare(verdict: Verdict, run: OwnedRun) -> None:
    case, localize, created = verdict.case, verdict.normalizer.localize, run.state.created
    lay_out(run.workflow.folder, localize(case.under(BEFORE)))
    write_tree(run.workflow.folder, dict(run.workflow.snapshot.files))
    write_tree(run.inputs, localize(case.under(INPUTS)))
    write_tree(spill_folder(run), localize(case.under("spill")))
    _take_keys(run, localize(case.recording.taken_keys))
    _make_item_folders(run, case)
    run.state.variables, created.human_inputs = localize(created.variables), localize(created.human_inputs)
    launch.choices_of(run.home, run.workflow, launch.RunRequest(created.route_selections, created.human_inputs))


def _take_keys(run: OwnedRun, taken: dict[str, list[str]]) -> None:
    """Mark as done, in the scratch home, the keys that `once_per_key` skipped in the recording."""
    db, workflow_key = run.home.db, run.state.created.workflow_key
    with db.transaction():
        for key in (ItemKey(workflow_key, step_id, key) for step_id, keys in taken.items() for key in keys):
            tables.item_keys.claim(db, key, run.id)
            tables.item_keys.mark_done(db, key, run.state.created_at)


def _make_item_folders(run: OwnedRun, case: Case) -> None:
    """A case holds only files, so the folder of an `items_glob` that matched nothing would be missing."""
    failed = {visit.step_id for visit in case.recording.visits.values() if visit.ending.code == ErrorCode.BAD_ITEMS}
    for step in run.workflow.steps.values():
        if isinstance(step, ForEachStep) and step.items_glob and step.id not in failed:
            folder = Path(os.path.normpath(run.workflow.folder / fixed_part(step.items_glob)))
            if folder.is_relative_to(run.workflow.folder):
                folder.mkdir(parents=True, exist_ok=True)
