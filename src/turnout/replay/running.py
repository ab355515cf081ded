"""Replaying a case: an ordinary run of the engine, in a copy of the workflow and with a home of its own."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from turnout.engine.data.contents import why
from turnout.engine.environment.access import spill_folder
from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.answer_form import read_edits, read_fields
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.run import INPUTS, OwnedRun
from turnout.errors import Failure, Refusal
from turnout.journal.events import QuestionClosed, RunCreated
from turnout.journal.questions import Waiting, interpret
from turnout.journal.state import QuestionState, RunState
from turnout.replay.capturing import capture
from turnout.replay.case import Case, Changes, write_tree
from turnout.replay.data import lay_out
from turnout.replay.http_playback import secret_stand_in
from turnout.replay.live import LiveTurns
from turnout.replay.normalize import Normalizer
from turnout.replay.playback import Playback
from turnout.replay.verdict import STOPPED, Verdict
from turnout.replay.volatile import Learning
from turnout.reports.cases import CaseStatus
from turnout.sandbox.files import remove_tree
from turnout.store import workflows
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.store.snapshots import BEFORE
from turnout.workflow.definition import Workflow, parse


@dataclass(frozen=True)
class ReplayOutcome:
    """The result of one replay."""

    status: CaseStatus
    reasons: list[str]
    state: RunState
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
    root = Path(mkdtemp(prefix="turnout-replay-")).resolve()
    try:
        run = await control.own(partial(_create, home, root, [case, *good_cases], workflow))
        normalizer = Normalizer(run.state, run.journal.mask, run.workflow.folder, workflow.folder)
        verdict = Verdict(case, run, normalizer, learning)
        run.journal.listeners.append(verdict.listen)
        await drive(run, partial(_work, verdict, Playback(verdict, home.path, live, good_cases)))
        await asyncio.to_thread(verdict.conclude)
        recaptured = await asyncio.to_thread(_recapture, run) if recapture else None
    finally:
        await asyncio.shield(asyncio.to_thread(remove_tree, root))
    return ReplayOutcome(
        status=verdict.status,
        reasons=verdict.reasons,
        state=run.state,
        doubts=verdict.doubts,
        went_live=verdict.went_live,
        borrowed=verdict.borrowed,
        data=verdict.data,
        recaptured=recaptured,
    )


def _create(real_home: Home, root: Path, cases: Sequence[Case], original: Workflow) -> OwnedRun:
    """A run of the first case's request, in a scratch home whose secrets are stand-ins."""
    home, workflow = Home(root / "home", scratch=True), parse(root / "copy" / original.folder.name, original.snapshot)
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
    while True:
        try:
            return await follow_plan(run, playback)
        except Waiting:
            answered = [_answer(verdict, question) for question in list(run.state.open_questions.values())]
            if not all(answered):
                raise


def _prepare(verdict: Verdict, run: OwnedRun) -> None:
    case, localize, created = verdict.case, verdict.normalizer.localize, run.state.created
    lay_out(run.workflow.folder, localize(case.under(BEFORE)))
    write_tree(run.workflow.folder, dict(run.workflow.snapshot.files))
    write_tree(run.inputs, localize(case.under(INPUTS)))
    write_tree(spill_folder(run), localize(case.under("spill")))
    run.state.variables, created.human_inputs = localize(created.variables), localize(created.human_inputs)
    launch.choices_of(run.home, run.workflow, launch.RunRequest(created.route_selections, created.human_inputs))


def _answer(verdict: Verdict, question: QuestionState) -> bool:
    """Give the recorded answer. Returns False if there is none, or the question no longer takes it."""
    asked, localize = question.asked, verdict.normalizer.localize
    visit = verdict.run.state.visits[asked.visit]
    recorded = verdict.recorded(visit)
    if not recorded or not (given := recorded.answers.get(asked.key)):
        verdict.doubt(visit, "asks a question that the recording has no answer to")
        return False
    try:
        answer = given.answer and interpret(localize(given.answer), asked.accepts, asked.options, visit.step_id)
        fields = read_fields(asked, localize(given.fields)) if answer else None
        files = read_edits(asked, verdict.run.folder, localize(given.files))
    except Refusal:
        verdict.doubt(visit, f'no longer takes the recorded answer "{given.answer}"')
        return False
    closed = QuestionClosed(visit=asked.visit, id=asked.id, answer=answer, note=localize(given.note), actor="recording")
    closed.fields, closed.files = fields, files
    verdict.run.journal.record(closed)
    return True
