"""The commands that list runs, logs and open questions."""

import re
from typing import Annotated, Any

import typer

from turnout.cli.options import AnyWorkflowArg, Json, RouteFilter, RunArg, pairs
from turnout.cli.terminal import duration, local_time, print_json, print_table, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

commands = typer.Typer()


@commands.command()
def runs(
    workflow: AnyWorkflowArg = None,
    route: RouteFilter = None,
    status: Annotated[
        str | None, typer.Option("--status", metavar="STATUS", help='Such as "failed", "waiting" or "unresolved".')
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="Only this group.")] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Part of a run's id or error.")] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="How many to list: 20 by default, or 1000 with --json.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    from turnout.cli.session import call_sync
    from turnout.operations.views.history import list_runs

    limit = (1000 if as_json else 20) if limit is None else limit
    filters: dict[str, Any] = {"route": pairs("--route", route), "status": status, "group_name": group, "text": search}
    result = call_sync(list_runs, workflow=workflow, limit=limit, **filters)
    if as_json:
        return print_json(result)
    if not result.runs:
        return say("No run matches." if any(filters.values()) else "No runs yet. Start one with: turnout run WORKFLOW")
    rows = []
    for run in result.runs:
        name = f"{run.workflow} ({run.group_name})" if run.group_name else run.workflow
        took = duration((run.updated_at - run.created_at).total_seconds())
        rows.append([run.run_id, name, run.route_id, run.status, f"{run.created_at.astimezone():%b %d %H:%M}", took])
    return print_table(["Run", "Workflow", "Route", "Status", "Started", "Took"], rows)


@commands.command()
def logs(
    run_id: RunArg,
    route: RouteFilter = None,
    full: Annotated[bool, typer.Option("--full", help="Include system prompts, and shorten nothing.")] = False,
    request: Annotated[
        str | None, typer.Option("--request", metavar="N.N", help="Show one HTTP request's headers and bodies.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what each step of a run did. That includes its turns, tool calls, output and HTTP requests."""
    from turnout.cli.logs import print_log, print_request
    from turnout.cli.session import call_sync
    from turnout.operations.views.history import get_logs
    from turnout.operations.views.http_requests import get_http_request

    if request:
        if not (label := re.fullmatch(r"(\d+)\.(\d+)", request)):
            raise Refusal(ErrorCode.USAGE, f"--request takes a label such as 0.1, from: turnout logs {run_id}")
        details = call_sync(get_http_request, run_id=run_id, visit=int(label[1]), number=int(label[2]))
        return print_json(details) if as_json else print_request(details)
    log = call_sync(get_logs, run_id=run_id, route=pairs("--route", route))
    return print_json(log) if as_json else print_log(log, full=full)


@commands.command()
def questions(workflow: AnyWorkflowArg = None, as_json: Json = False) -> None:
    """List everything that waits for a person."""
    from turnout.cli.outcome import print_question
    from turnout.cli.session import call_sync
    from turnout.operations.views.history import list_questions

    result = call_sync(list_questions, workflow=workflow)
    if as_json:
        return print_json(result)
    for question in result.questions:
        about = (
            question.id,
            question.workflow,
            question.step_id,
            f"run {question.run_id}",
            local_time(question.asked_at),
        )
        say(" · ".join(about), "waiting")
        print_question(question)
        say()
    return say("Answer with: turnout answer QUESTION_ID VALUE" if result.questions else "Nothing is waiting.")
