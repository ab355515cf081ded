"""Replaying a case: an ordinary run of the engine, in a copy of the workflow and with a home of its own."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from turnout.engine.data.contents import why
from turnout.engine.environment.access import spill_folder
from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.interpreter import drive, follow_plan
from turnout.engine.run import OwnedRun
from turnout.errors import Failure, Refusal
from turnout.journal.events import QuestionClosed, RunCreated
from turnout.journal.questions import Waiting, interpret
from turnout.journal.state import QuestionState, RunState
from turnout.replay.case import Case, write_tree
from turnout.replay.data import lay_out
from turnout.replay.live import Live
from turnout.replay.normalize import Normalizer
from turnout.replay.playback import Playback
from turnout.replay.verdict import STOPPED, Status, Verdict
from turnout.sandbox.files import remove_tree
from turnout.store import workflows
from turnout.store.home import Home
from turnout.store.snapshots import BEFORE
from turnout.workflow.definition import Workflow, parse


@dataclass(frozen=True)
class ReplayOutcome:
    status: Status
    reasons: list[str]
    state: RunState
    doubts: dict[str, str]
    """By step, why the replay cannot be trusted there."""


async def replay(home: Home, case: Case, workflow: Workflow, *, live: Live | None = None) -> ReplayOutcome:
    """`workflow` may be a draft: only its snapshot is used, and its folder is not touched."""
    root = Path(mkdtemp(prefix="turnout-replay-")).resolve()
    try:
        scratch = Home(root / "home", scratch=True)
        run = _create(scratch, case, parse(root / "copy" / workflow.folder.name, workflow.snapshot))
        run.journal.mask = home.secrets.mask()
        verdict = Verdict(case, run, Normalizer(run.state, run.journal.mask, run.workflow.folder, workflow.folder))
        playback = Playback(verdict, home.path, live)
        run.journal.listeners.append(verdict.listen)
        await drive(run, partial(_work, verdict, playback))
        await asyncio.to_thread(verdict.conclude)
    finally:
        remove_tree(root)
    return ReplayOutcome(verdict.status, verdict.reasons, run.state, verdict.doubts)


def _create(home: Home, case: Case, workflow: Workflow) -> OwnedRun:
    for name in {name for entry in workflow.configs.steps for name in entry.agent_configs.secrets}:
        home.secrets.set(name, f"[secret:{name}]")  # which is what the recording has in its place
    key, request = workflows.register(home.db, workflow), case.recording.request.model_dump()
    return launch.create(home, workflow, RunCreated(workflow_key=key, revision=workflow.snapshot.revision, **request))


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
    case, local, created = verdict.case, verdict.portable.local, run.state.created
    lay_out(run.workflow.folder, local(case.under(BEFORE)))
    write_tree(run.workflow.folder, dict(run.workflow.snapshot.files))
    write_tree(spill_folder(run), local(case.under("spill")))
    run.state.variables, created.human_inputs = local(created.variables), local(created.human_inputs)
    launch.choices_of(run.home, run.workflow, launch.RunRequest(created.route_selections, created.human_inputs))


def _answer(verdict: Verdict, question: QuestionState) -> bool:
    """Whether the recording had an answer that the question still takes."""
    asked, local = question.asked, verdict.portable.local
    visit = verdict.run.state.visits[asked.visit]
    recorded = verdict.recorded(visit)
    if not recorded or not (given := recorded.answers.get(asked.key)):
        verdict.doubt(visit, "asks a question that the recording has no answer to")
        return False
    try:
        answer = given.answer and interpret(local(given.answer), asked.accepts, asked.options, visit.step_id)
    except Refusal:
        verdict.doubt(visit, f'no longer takes the recorded answer "{given.answer}"')
        return False
    closed = QuestionClosed(visit=asked.visit, id=asked.id, answer=answer, note=local(given.note), actor="recording")
    verdict.run.journal.record(closed)
    return True
