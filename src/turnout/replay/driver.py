"""Following the plan in a replay: questions get the recorded answers, and child runs are replayed in turn."""

import asyncio
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

from turnout.engine.context import StepContext
from turnout.engine.environment.access import spill_folder
from turnout.engine.lifecycle import control
from turnout.engine.lifecycle.answer_form import read_edits, read_fields
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.run import OwnedRun
from turnout.errors import Failure, Refusal
from turnout.journal import children
from turnout.journal.events import QuestionClosed, RunCreated, RunEnded
from turnout.journal.questions import Waiting, interpret
from turnout.journal.reader import run_row
from turnout.journal.state import Error, QuestionState
from turnout.journal.writer import Journal
from turnout.replay.case import write_tree
from turnout.replay.playback import Playback
from turnout.replay.verdict import STOPPED, Verdict
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import WorkflowStep


async def follow_recording(verdict: Verdict, playback: Playback, run: OwnedRun) -> None:
    """The work of a replayed run or child run."""
    playback.children = ReplayedChildren(verdict, playback)
    while True:
        try:
            return await follow_plan(run, playback)
        except Waiting:
            answered = [_answer(verdict, question) for question in list(run.state.open_questions.values())]
            if not answered or not all(answered):
                raise Failure(STOPPED, "The run waits for something that the recording does not have.") from None


class ReplayedChildren:
    """The `ChildRunner` of a replay. Children run one at a time, so shared data is the same in every replay."""

    def __init__(self, verdict: Verdict, playback: Playback) -> None:
        self._verdict, self._playback = verdict, playback
        self._turn = asyncio.Lock()

    def admit(self, ctx: StepContext[WorkflowStep], files: Collection[str]) -> tuple[Workflow, RunCreated]:
        raise Refusal(STOPPED, "A replay does not run the workflows that it calls.")

    def slot_released(self, parent: OwnedRun) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def execute(self, run_id: str, workflow_key: str) -> Error | None:
        async with self._turn:
            parent, home = self._verdict, self._verdict.run.home
            row = await asyncio.to_thread(run_row, home.db, run_id)
            recorded = parent.case.recording.children.get(name := parent.normalizer.add_child(row))
            if recorded and recorded.cancelled:
                await home.writer.write(
                    workflow_key, partial(children.end_by_force, run_id, RunEnded(status="cancelled"))
                )
                return None
            run = await control.own(partial(_claim, home, run_id))
            run.journal.mask, verdict = parent.run.journal.mask, parent.for_child(name, run)
            run.journal.listeners.append(verdict.listen)
            await drive(run, partial(self._work, verdict, recorded.spill if recorded else []))
            if recorded:
                verdict.compare_path(recorded.path)
            if own_changes := verdict.changed - parent.changed:
                self._changed_by_children(row["parent_visit"], own_changes)
            return run.state.error

    async def _work(self, verdict: Verdict, spill: list[str], run: OwnedRun) -> None:
        files = {name: verdict.case.files.get(f"spill/{name}", b"") for name in spill}
        await asyncio.to_thread(write_tree, spill_folder(run), verdict.normalizer.localize(files))
        await follow_recording(verdict, self._playback.for_child(verdict), run)

    def _changed_by_children(self, visit: int, step_ids: set[str]) -> None:
        """Later steps can name a branch's steps, but see a batch only through the step that ran it."""
        run = self._verdict.run
        self._verdict.changed |= {
            run.state.visits[visit].step_id,
            *(step_ids & run.workflow.plan.parallel_around.keys()),
        }


def _claim(home: Home, run_id: str) -> OwnedRun:
    """Unlike a real child, it needs no model to be configured."""
    with control.owning(Journal.claim_now(home, run_id)) as run:
        return run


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
