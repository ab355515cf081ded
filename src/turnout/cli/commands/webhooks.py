"""`turnout webhooks`."""

from typing import Annotated

import typer

from turnout.cli.commands.running import Inputs, Routes
from turnout.cli.options import Json, WorkflowArg, pairs
from turnout.cli.terminal import print_json, print_table, say

commands = typer.Typer(help="Let other systems start a workflow.")

IdArg = Annotated[str, typer.Argument(metavar="ID", help="A name for the webhook.")]


@commands.command()
def create(
    workflow: WorkflowArg,
    id: IdArg,
    routes: Routes = None,
    inputs: Inputs = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="The group to run.")] = None,
    as_json: Json = False,
) -> None:
    """Print a new token that can start this workflow and do nothing else."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import create_webhook

    selections, answers = pairs("--route", routes), pairs("--input", inputs)
    created = call_sync(
        create_webhook, workflow=workflow, id=id, route_selections=selections, human_inputs=answers, group_name=group
    )
    if as_json:
        return print_json(created)
    say(created.token)
    return say('It is shown only once. POST to /webhook with "Authorization: Bearer TOKEN".', err=True, dim=True)


@commands.command("list")
def list_(workflow: WorkflowArg, as_json: Json = False) -> None:
    """List a workflow's webhooks."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import list_webhooks

    result = call_sync(list_webhooks, workflow=workflow)
    if as_json:
        return print_json(result)
    rows = [
        [hook.id, " ".join(map("=".join, hook.route_selections.items())), hook.group_name] for hook in result.webhooks
    ]
    return print_table(["Webhook", "Routes", "Group"], rows) if rows else say("No webhooks.")


@commands.command()
def delete(workflow: WorkflowArg, id: IdArg, as_json: Json = False) -> None:
    """Revoke a webhook's token."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import delete_webhook

    result = call_sync(delete_webhook, workflow=workflow, id=id)
    print_json(result) if as_json else say(f"Removed {id}.")
