"""The commands that start, continue and stop runs."""

from pathlib import Path
from typing import Annotated

import typer

from turnout.cli.options import Json, QuestionArg, RunArg, WorkflowArg, file_pairs, pairs

commands = typer.Typer()

Routes = Annotated[
    list[str] | None,
    typer.Option("--route", metavar="STEP=VALUE", help="Choose the route of a routing or branch step."),
]
Inputs = Annotated[
    list[str] | None, typer.Option("--input", metavar="STEP=TEXT", help="Answer a step's question in advance.")
]
Variables = Annotated[list[str] | None, typer.Option("--var", metavar="NAME=VALUE", help="Set a variable.")]
Edits = Annotated[list[str] | None, typer.Option("--file", metavar="[NAME=]PATH", help="An editable file's new text.")]
Fields = Annotated[list[str] | None, typer.Option("--field", metavar="NAME=VALUE", help="A field's value.")]
Unattended = Annotated[bool, typer.Option("--unattended", help="Never wait for a person.")]


@commands.command()
def run(
    workflow: WorkflowArg,
    routes: Routes = None,
    inputs: Inputs = None,
    variables: Variables = None,
    files: Annotated[
        list[str] | None, typer.Option("--file", metavar="[NAME=]PATH", help="Give an input file.")
    ] = None,
    groups: Annotated[list[str] | None, typer.Option("--group", metavar="NAME", help="Only this group.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="The default model, for this run.")
    ] = None,
    unattended: Unattended = False,
    as_json: Json = False,
) -> None:
    """Run a workflow, once for each of its groups."""
    from turnout.cli.outcome import report_and_exit, watch
    from turnout.cli.session import context
    from turnout.cli.terminal import print_finding
    from turnout.operations.runs.running import run_groups
    from turnout.workflow.checks.unused import unused_settings

    # A misspelt setting does nothing, which a run would not show. The run reuses what is parsed here.
    for finding in unused_settings(context().workflow(workflow)):
        print_finding(finding, err=True)
    result = watch(
        run_groups,
        as_json,
        workflow=workflow,
        route_selections=pairs("--route", routes),
        human_inputs=pairs("--input", inputs),
        variables=pairs("--var", variables),
        files={name: Path(path).expanduser().absolute() for name, path in file_pairs(files).items()},
        group_names=groups,
        model=model,
        unattended=unattended,
    )
    report_and_exit(result.runs, as_json)


@commands.command(context_settings={"ignore_unknown_options": True})  # so that an answer can be "-5"
def answer(
    question_id: QuestionArg,
    value: Annotated[str | None, typer.Argument(metavar="[VALUE]", help="An option's name or number, or text.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Feedback that later steps can read.")] = None,
    files: Edits = None,
    fields: Fields = None,
    no_edit: Annotated[bool, typer.Option("--no-edit", help="Do not open editable files in an editor.")] = False,
    as_json: Json = False,
) -> None:
    """Answer a question, and continue its run. On a terminal, it asks for the rest and opens $EDITOR."""
    from turnout.cli.answer_form import AnswerForm, read_text_file
    from turnout.cli.outcome import is_interactive, print_question, report_and_exit, take_answer, watch
    from turnout.cli.session import call_sync
    from turnout.operations.runs.running import answer_question
    from turnout.operations.views.history import get_question

    question = call_sync(get_question, question_id=question_id)
    edits = {name: read_text_file(path) for name, path in file_pairs(files).items()}
    form = AnswerForm(question, value, note, edits, pairs("--field", fields))
    if not (is_interactive() and question.status == "open"):
        if value is None and question.status == "open":
            raise typer.BadParameter("Give the answer after the question's id.")
        form.value = value or ""  # a closed question is refused with the reason
        report_and_exit([watch(answer_question, as_json, **form.arguments)], as_json)
    if value is None:
        print_question(question, err=True)
    try:
        run = take_answer(form, as_json, edit=not no_edit)
    except EOFError:
        raise typer.Abort from None
    report_and_exit([run], as_json)


@commands.command()
def resume(
    run_id: RunArg,
    original: Annotated[
        bool, typer.Option("--original", help="Resume a failed run on the version that it started with.")
    ] = False,
    now: Annotated[bool, typer.Option("--now", help="End the run's wait early.")] = False,
    as_json: Json = False,
) -> None:
    """Continue a run after a crash or a failure. A failed run uses the workflow as it is now."""
    from turnout.cli.outcome import report_and_exit, watch
    from turnout.operations.runs.running import resume_run

    report_and_exit([watch(resume_run, as_json, run_id=run_id, original=original, now=now)], as_json)


@commands.command()
def fork(
    run_id: RunArg,
    start: Annotated[str, typer.Option("--from", metavar="STEP", help="The first step to run again.")],
    routes: Routes = None,
    inputs: Inputs = None,
    variables: Variables = None,
    unattended: Unattended = False,
    as_json: Json = False,
) -> None:
    """Rerun from a step, reusing a run's earlier results. It uses the current plan."""
    from turnout.cli.outcome import report_and_exit, watch
    from turnout.operations.runs.forking import fork_run

    run = watch(
        fork_run,
        as_json,
        run_id=run_id,
        from_step_id=start,
        route_selections=pairs("--route", routes),
        human_inputs=pairs("--input", inputs),
        variables=pairs("--var", variables),
        unattended=unattended,
    )
    report_and_exit([run], as_json)


@commands.command()
def cancel(run_id: RunArg, as_json: Json = False) -> None:
    """Stop a run and everything that it started."""
    from turnout.cli.outcome import print_outcome
    from turnout.cli.session import submit
    from turnout.cli.terminal import print_json
    from turnout.operations.runs.running import cancel_run

    (print_json if as_json else print_outcome)(submit(cancel_run, run_id=run_id))


@commands.command()
def dismiss(
    run_id: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A failed run's id.")] = None,
    workflow: Annotated[
        str | None, typer.Option("--all", metavar="WORKFLOW", help="Dismiss every failure of this workflow.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Mark a failed run as needing no more attention."""
    from turnout.cli.session import call_sync
    from turnout.cli.terminal import print_json, say
    from turnout.operations.runs.failures import dismiss_all_failures, dismiss_failure

    if run_id and not workflow:
        result = call_sync(dismiss_failure, run_id=run_id)
    elif workflow and not run_id:
        result = call_sync(dismiss_all_failures, workflow=workflow)
    else:
        raise typer.BadParameter("Give either a run's id or --all WORKFLOW.")
    if as_json:
        return print_json(result)
    return say("\n".join(f"Dismissed {each}." for each in result.run_ids) or "No failure needs attention.")
