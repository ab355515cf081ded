"""Follows a run from a command: its progress, prompts for its questions, its result and the exit status."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from textwrap import indent
from typing import NoReturn, TypeVar

import typer

from turnout.cli import session
from turnout.cli.answer_form import AnswerForm, describe_field
from turnout.cli.attendance import attendance
from turnout.cli.progress import Progress, tally
from turnout.cli.terminal import local_time, print_json, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.runs.running import answer_question, resume_run
from turnout.operations.views.history import get_question
from turnout.reports.runs import Question, Run

R = TypeVar("R")

MAX_SHOWN_QUESTIONS = 10


def watch(function: Callable[..., Awaitable[R]], as_json: bool, /, **arguments: object) -> R:
    """Call an operation that executes a run, and show the run's progress unless the output is JSON."""
    listeners = [attendance().listen] if is_interactive() else []
    if as_json:
        return session.submit(function, listeners, **arguments)
    with Progress() as progress:
        return session.submit(function, [*listeners, progress], **arguments)


def report_and_exit(runs: Sequence[Run], as_json: bool) -> NoReturn:
    """Prompt for the runs' answers if there is a terminal, print their outcomes, and exit with their status."""
    finished = []
    for run in runs:
        finished.append(run := prompt_for_answers(run, as_json) if is_interactive() else run)
        print_json(run) if as_json else print_outcome(run, prompted=is_interactive())
    attendance().leave()
    raise typer.Exit(exit_status([run.status for run in finished]))


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def exit_status(statuses: Sequence[str]) -> int:
    """1 if any run failed or was stopped, 3 if any is waiting, and otherwise 0."""
    if {"failed", "cancelled", "interrupted"} & set(statuses):
        return 1
    return 3 if "waiting" in statuses else 0


def print_outcome(run: Run, *, prompted: bool = False) -> None:
    say(
        f"Run {run.run_id} {'is ' * (run.status in ('waiting', 'queued', 'running'))}{run.status}.",
        run.status,
        bold=True,
    )
    if run.error:
        say(run.error.message)
        say(f"Details: turnout logs {run.run_id}", dim=True)
    for score in run.evaluation:
        say(f"{score.step_id}: {f'{score.score:g}/{score.max_score:g}' if score.status == 'scored' else score.status}")
    if run.handled_failures:
        say(f"It went on after {len(run.handled_failures)} handled failure(s): turnout logs {run.run_id}", dim=True)
    for visit in run.steps if run.status == "waiting" else ():
        if visit.type == "for_each" and visit.children and not visit.ended_at:
            say(f"{visit.step_id}: {tally(visit.children.total, visit.children.statuses)}")
    if run.wakes_at:
        say(f"A server continues it at {local_time(run.wakes_at)}. Without one, use: turnout resume {run.run_id}")
    print_open_questions(run.questions[:MAX_SHOWN_QUESTIONS], first_shown=prompted)
    if (more := len(run.questions) - MAX_SHOWN_QUESTIONS) > 0:
        say(f"\n{more} more questions are open. List them with: turnout questions")
    if run.status == "completed":
        say(f"Output: {run.folder}", dim=True)


def print_open_questions(questions: Sequence[Question], *, first_shown: bool = False) -> None:
    for number, question in enumerate(questions):
        if number or not first_shown:
            print_question(question)
        say(f"Answer with: {_answer_command(question)}", dim=True)


def _answer_command(question: Question) -> str:
    fields = (f"--field {each.name}=VALUE" for each in question.fields if each.required and each.default is None)
    files = (f"[--file {each.name}=PATH]" for each in question.files if each.editable)
    return " ".join(["turnout answer", question.id, "NUMBER" if question.options else "TEXT", *fields, *files])


def print_question(question: Question, *, err: bool = False) -> None:
    about = {"Group": question.group_name, "Route": question.route_id, "Item": question.item_key}
    if labels := [f"{label} {value}" for label, value in about.items() if value]:
        say(" · ".join(labels), dim=True, err=err)
    editable = {file.name for file in question.files if file.editable}
    for name, text in question.context.items():
        say(f"\n{name}{' (editable)' * (name in editable)}", dim=True, err=err)
        say(indent(text.rstrip(), "│ ", lambda _: True), err=err)
    say(f"\n{question.question}", bold=True, err=err)
    for number, option in enumerate(question.options, 1):
        say(f"  {number}. {option}", err=err)
    for field in question.fields:
        name = "" if field.label == field.name else f"{field.name}: "
        say(f"  Field {name}{describe_field(field)}", err=err)
    if question.approvers:
        say(f"To be answered by {' or '.join(question.approvers)}.", dim=True, err=err)
    if question.deadline:
        say(f"Open until {local_time(question.deadline)}.", dim=True, err=err)


def prompt_for_answers(run: Run, as_json: bool) -> Run:
    """Prompt for answers until the run stops waiting. Leaving the prompt loses nothing: the run just waits on."""
    while run.status == "waiting" and run.questions:
        print_question(question := run.questions[0], err=True)
        try:
            run = take_answer(AnswerForm(session.call_sync(get_question, question_id=question.id)), as_json)
        except (EOFError, KeyboardInterrupt):
            say(err=True)
            break
    return run


def take_answer(form: AnswerForm, as_json: bool, *, edit: bool = True) -> Run:
    """Prompt for what the form lacks and send it. If something typed here is refused, prompt again."""
    try:
        if form.value is None:
            form.prompt_for_all()
        elif not form.prompt_for_rest(edit=edit):
            return watch(answer_question, as_json, **form.arguments)
        while not (run := _try_answer(form, as_json)):
            form.prompt_for_all()
    except TimeoutError:
        return watch(resume_run, as_json, run_id=form.question.run_id)
    return run


def _try_answer(form: AnswerForm, as_json: bool) -> Run | None:
    try:
        return watch(answer_question, as_json, **form.arguments)
    except Refusal as refusal:
        if refusal.code not in (ErrorCode.INVALID_ANSWER, ErrorCode.SECRET_IN_INPUT):
            raise
        form.note = form.note if refusal.code == ErrorCode.INVALID_ANSWER else None
        say(refusal.message, "error", err=True)
        return None
