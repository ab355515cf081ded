"""`turnout schedules`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import local_time, print_json, print_table, say

if TYPE_CHECKING:
    from turnout.reports.ticks import Tick

commands = typer.Typer(help="List, preview and run schedules, and see their history.")

IdArg = Annotated[str, typer.Argument(metavar="ID", help="A schedule's id.")]


@commands.command("list")
def list_(workflow: WorkflowArg, as_json: Json = False) -> None:
    """List a workflow's schedules."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.schedules import list_schedules

    result = call_sync(list_schedules, workflow=workflow)
    if as_json:
        return print_json(result)
    if not result.schedules:
        return say('No schedules. Add one to "schedules" in workflow.json.')
    rows = [
        [
            each.id,
            each.settings["cron_expression"],
            each.settings["timezone"],
            each.next_at.isoformat(" ") if each.next_at else "paused",
            each.last and _outcome(each.last),
        ]
        for each in result.schedules
    ]
    return print_table(["Schedule", "Cron", "Zone", "Next", "Last"], rows)


@commands.command("next")
def next_(
    workflow: WorkflowArg,
    id: IdArg,
    after: Annotated[
        str | None, typer.Option("--from", metavar="ISO", help="List the times after this one. The default is now.")
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many to list.")] = 5,
    as_json: Json = False,
) -> None:
    """Show when a schedule is next due."""
    from turnout.cli.session import call

    result = call("preview_schedule", {"workflow": workflow, "id": id, "after": after, "count": count})
    print_json(result) if as_json else say("\n".join(result.times))


@commands.command()
def fire(workflow: WorkflowArg, id: IdArg, as_json: Json = False) -> None:
    """Run a schedule now. The run is backed up, published and notified as usual."""
    from turnout.cli.outcome import report_and_exit, watch
    from turnout.cli.session import call_sync
    from turnout.operations.admin.delivery import get_finalization
    from turnout.operations.runs.schedules import trigger_schedule

    fired = watch(trigger_schedule, as_json, workflow=workflow, id=id)
    runs = [replace(fired, further_runs=[]), *fired.further_runs]
    for stage in (stage for run in runs for stage in call_sync(get_finalization, run_id=run.run_id).stages):
        if stage.status == "failed":
            say(f"The {stage.name} stage failed. {stage.reason}", "warning", err=True)
    report_and_exit(runs, as_json)


@commands.command()
def history(
    workflow: WorkflowArg,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this schedule.")] = None,
    limit: Annotated[int | None, typer.Option(help="How many to list: 20 by default, or 10000 with --json.")] = None,
    as_json: Json = False,
) -> None:
    """List past due times with their outcomes, newest first."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.schedules import get_schedule_history

    limit = (10_000 if as_json else 20) if limit is None else limit
    result = call_sync(get_schedule_history, workflow=workflow, id=id, limit=limit)
    if as_json:
        return print_json(result)
    if not result.ticks:
        return say("No schedule has been due yet. Schedules need a running server: turnout serve FOLDER")
    return print_table(["Due", "Schedule", "Outcome", "Runs or reason"], map(_row, result.ticks))


def _outcome(tick: "Tick") -> str:
    outcome = f"{tick.outcome} by hand" if tick.manual else tick.outcome
    return f"{outcome}, {tick.run_status}" if tick.run_status else outcome


def _row(tick: "Tick") -> list[str]:
    due = " to ".join(local_time(at) for at in (tick.due_at, tick.through) if at)
    held = " It starts when that run has ended." if tick.held else ""
    return [due, tick.schedule_id, _outcome(tick), f"{tick.reason}{held}" if tick.reason else " ".join(tick.run_ids)]
