"""Taking over a run that exists: to resume it, to answer its question, or to cancel it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from turnout.engine.executors.human_input import STEP_QUESTION
from turnout.engine.lifecycle.launch import Scope, check_prerequisites, refuse_secret
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import PLAN_KINDS, QuestionClosed, RunEnded
from turnout.journal.questions import MAX_ANSWER, interpret, is_overdue
from turnout.journal.reader import entries, fold, run_row, workflow_of
from turnout.journal.state import FINISHED, QuestionState, RunState
from turnout.journal.writer import Journal
from turnout.store.home import Home
from turnout.workflow.graph import graph_of

ANSWER_TIMEOUT = 30
CANCEL_TIMEOUT = 60
WORKER_TIMEOUT = 5


async def resume(home: Home, run_id: str) -> OwnedRun:
    with owning(await Journal.claim(home, run_id)) as run:
        if run.state.status in ("completed", "cancelled"):
            raise Refusal(
                ErrorCode.RUN_FINISHED, f"Run {run_id} is {run.state.status}. Start another with: turnout run"
            )
        _check_remaining_prerequisites(run)
        home.db.execute("UPDATE runs SET cancel_requested = 0 WHERE id = ? AND cancel_requested = 1", [run_id])
        return run


def run_of_question(home: Home, question_id: str) -> str:
    if row := home.db.row("SELECT run_id FROM questions WHERE id = ?", [question_id]):
        return str(row["run_id"])
    raise Refusal(ErrorCode.NO_QUESTION, f'There is no question "{question_id}". List them with: turnout questions')


async def claim_if_due(home: Home, run_id: str) -> OwnedRun | None:
    """Own a run that was seen to need an owner. None if someone else has got to it since."""
    try:
        with owning(await Journal.claim(home, run_id)) as run:
            overdue = any(is_overdue(question.asked, time.time()) for question in run.state.open_questions.values())
            if overdue or run.state.status in ("queued", "running"):
                return run
            run.journal.release()
    except Refusal as refusal:
        if refusal.code != ErrorCode.RUN_BUSY:
            raise
    return None


async def answer(
    home: Home, run_id: str, question_id: str, value: str, note: str | None, actor: str, *, goes_on_here: bool = True
) -> OwnedRun:
    """Record an answer, uncommitted. Of two at once, the one that gets the run's lock wins."""
    if note and len(note) > MAX_ANSWER:
        raise Refusal(ErrorCode.INVALID_ANSWER, f"A note can have up to {MAX_ANSWER} characters.")
    deadline = time.monotonic() + ANSWER_TIMEOUT
    while True:
        try:
            with owning(await Journal.claim(home, run_id)) as run:
                question = _open_question(run.state, question_id)
                meaning = interpret(value, question.asked.accepts, question.asked.options, question.step_id)
                if question.asked.accepts is None:
                    refuse_secret(home, question.step_id, meaning)
                closed = QuestionClosed(
                    visit=question.asked.visit, id=question_id, answer=meaning, note=note, actor=actor
                )
                run.journal.record(closed)
                if goes_on_here:
                    _check_remaining_prerequisites(run)
                return run
        except Refusal as refusal:
            if refusal.code != ErrorCode.RUN_BUSY or time.monotonic() > deadline:
                raise
        # The owner is either carrying out another answer to this question, or about to leave the run waiting.
        _open_question(fold(run_id, entries(home.db, run_id)), question_id)


async def cancel(home: Home, run_id: str) -> None:
    """Returns once nothing of the run is left alive."""
    from turnout.engine.environment.workspace import clear_leftovers

    if (status := run_row(home.db, run_id)["status"]) in FINISHED - {"cancelled"}:
        raise Refusal(ErrorCode.RUN_FINISHED, f"Run {run_id} has already {status}.")
    home.db.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", [run_id])
    journal = await _claim_once_left(home, run_id)
    try:
        if journal.state.status not in FINISHED:
            await asyncio.to_thread(clear_leftovers, run_id)
            journal.record(RunEnded(status="cancelled"))
    finally:
        await journal.close()


async def _claim_once_left(home: Home, run_id: str) -> Journal:
    with suppress(Refusal):
        return await Journal.claim(home, run_id, WORKER_TIMEOUT)
    home.owners.dismiss(run_id)  # a silent worker may have no successor to end the run
    try:
        return await Journal.claim(home, run_id, CANCEL_TIMEOUT)
    except Refusal as refusal:
        if refusal.code == ErrorCode.RUN_BUSY:
            message = f"The process that runs {run_id} does not respond. End it, and cancel again."
            raise Refusal(ErrorCode.RUN_BUSY, message) from None
        raise


def _check_remaining_prerequisites(run: OwnedRun) -> None:
    """Only what lies ahead counts, so turning a draft down needs no model even though redrafting would."""
    created, start = run.state.created, None
    if created.kind not in PLAN_KINDS:
        return
    if visit := run.state.current:
        start = visit.step_id
        if (question := visit.questions.get(STEP_QUESTION)) and question.closed and question.closed.answer:
            edges = graph_of(run.workflow).edges(visit.step_id)
            start = next((edge.target for edge in edges if edge.choice == question.closed.answer), start)
    check_prerequisites(
        run.workflow, Scope(frozenset(created.route_selections.items()), start, created.kind == "trial")
    )


@contextmanager
def owning(journal: Journal) -> Iterator[OwnedRun]:
    """Ownership, which is kept if the block succeeds."""
    home, run_id = journal.home, journal.state.run_id
    try:
        run = OwnedRun(workflow_of(home.db, run_row(home.db, run_id)), journal)
        if run.state.last_done and run.state.status not in ("completed", "cancelled") and not run.folder.is_dir():
            raise Refusal(
                ErrorCode.RUN_FOLDER_MISSING,
                f"{run.folder} is gone, and with it the earlier steps' output. Put it back; or, if the workflow has "
                "moved, run `turnout check` on its new folder; or cancel the run.",
            )
        yield run
    except BaseException:
        journal.release()
        raise


def _open_question(state: RunState, question_id: str) -> QuestionState:
    question = state.questions[question_id]
    if question.closed and question.closed.answer is not None:
        by = f" by {question.closed.actor}" if question.closed.actor else ""
        raise Refusal(
            ErrorCode.ALREADY_ANSWERED, f'Question {question_id} was answered "{question.closed.answer}"{by}.'
        )
    if question.closed or is_overdue(question.asked, time.time()):
        go_on = "" if question.closed else f" Carry the run on with: turnout resume {state.run_id}"
        raise Refusal(ErrorCode.QUESTION_CLOSED, f"The time to answer {question_id} has run out.{go_on}")
    if question_id not in state.open_questions:
        raise Refusal(ErrorCode.QUESTION_CLOSED, f"Question {question_id} was withdrawn; its run is {state.status}.")
    return question
