"""The commands that deal with a workflow without running it: `check`, `graph` and `adopt`."""

from typing import Annotated, Literal

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import print_finding, print_json, say

commands = typer.Typer()


@commands.command()
def check(workflow: WorkflowArg, as_json: Json = False) -> None:
    """Find mistakes in a workflow without running it."""
    from turnout.cli.session import call_sync
    from turnout.operations.authoring.checking import check_workflow

    result = call_sync(check_workflow, workflow=workflow)
    if as_json:
        print_json(result)
    elif not result.findings:
        say("No problems found.", "ok")
    else:
        for finding in result.findings:
            print_finding(finding)
    raise typer.Exit(0 if result.sound else 2)


@commands.command()
def graph(
    workflow: WorkflowArg,
    form: Annotated[Literal["tree", "mermaid", "svg"], typer.Option("--format", help="The output format.")] = "tree",
    as_json: Json = False,
) -> None:
    """Draw a plan as a tree, Mermaid or SVG."""
    from turnout.cli.session import call_sync
    from turnout.operations.authoring.drawing import draw_graph

    drawing = call_sync(draw_graph, workflow=workflow, format=form)
    print_json(drawing) if as_json else say(drawing.text)


@commands.command()
def adopt(
    workflow: WorkflowArg,
    former_folder: Annotated[
        str | None,
        typer.Option("--from", metavar="FOLDER", help="The workflow's former folder, if a move lost its history."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Let a copied workflow's schedules and webhooks run."""
    from turnout.cli.session import call_sync
    from turnout.operations.authoring.adoption import adopt_workflow

    result = call_sync(adopt_workflow, workflow=workflow, former_folder=former_folder)
    history = f" It has the history and webhooks of {result.history_from}." if result.history_from else ""
    print_json(result) if as_json else say(f"The schedules and webhooks of {result.folder} can run.{history}", "ok")
