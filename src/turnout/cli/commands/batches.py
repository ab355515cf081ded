"""`turnout items` and `turnout keys`."""

from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json, RunArg, WorkflowArg
from turnout.cli.terminal import local_time, print_json, print_table, say

if TYPE_CHECKING:
    from turnout.reports.runs import RunSummary

commands = typer.Typer()
keys = typer.Typer(help="List or reset the finished items of a once_per_key batch.")

StepArg = Annotated[str, typer.Argument(metavar="STEP", help="A for_each step.")]


@commands.command()
def items(
    run_id: RunArg,
    status: Annotated[str | None, typer.Option("--status", metavar="STATUS", help='Such as "failed".')] = None,
    visit: Annotated[int | None, typer.Option(metavar="N", help="List an earlier batch, by its visit number.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="How many to list.")] = 100,
    as_json: Json = False,
) -> None:
    """List a run's child runs. Those are the items of its batch, its branches, or the workflow that it called."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.batches import list_child_runs

    result = call_sync(list_child_runs, run_id=run_id, visit=visit, status=status, limit=limit)  # type: ignore[arg-type]
    if as_json:
        return print_json(result)
    if result.runs:
        rows = [[run.item_key, run.status, run.run_id, _detail(run)] for run in result.runs]
        print_table(["Key", "Status", "Run", "Why"], rows)
    counts = ", ".join(f"{count} {name}" for name, count in result.statuses.items())
    return say(f"In all: {counts}." if counts else "This run has no child runs.", dim=True)


def _detail(run: "RunSummary") -> str | None:
    """Why a child run has failed, or what it is waiting for."""
    if run.questions:
        return f"It waits for an answer to {run.questions[0].id}."
    return f"It waits until {local_time(run.wakes_at)}." if run.wakes_at else run.error_gist


@keys.command("list")
def list_keys(workflow: WorkflowArg, step_id: StepArg, as_json: Json = False) -> None:
    """List the items that a once_per_key batch would skip."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.batches import list_item_keys

    result = call_sync(list_item_keys, workflow=workflow, step_id=step_id)
    if as_json:
        return print_json(result)
    rows = [[each.key, "done" if each.done_at else "under way", each.run_id] for each in result.keys]
    return (
        print_table(["Key", "State", "Run"], rows)
        if rows
        else say("No item is done or under way, so the next run will skip none.")
    )


@keys.command()
def forget(workflow: WorkflowArg, step_id: StepArg, key: Annotated[str, typer.Argument(metavar="KEY")]) -> None:
    """Have the next run do an item again."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.batches import forget_item_key

    call_sync(forget_item_key, workflow=workflow, step_id=step_id, key=key)
    say(f'The next run will do "{key}" again.')
