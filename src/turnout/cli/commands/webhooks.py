"""`turnout webhooks`."""

from typing import Annotated, Literal

import typer

from turnout.cli.commands.running import Inputs, Routes
from turnout.cli.options import Json, WorkflowArg, pairs
from turnout.cli.terminal import print_finding, print_json, print_table, say

commands = typer.Typer(help="Let other systems start a workflow.")

IdArg = Annotated[str, typer.Argument(metavar="ID", help="A name for the webhook.")]


@commands.command()
def create(
    workflow: WorkflowArg,
    id: IdArg,
    routes: Routes = None,
    inputs: Inputs = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="The group to run.")] = None,
    wait_for_human: Annotated[
        bool, typer.Option("--wait-for-human", help="Let its runs ask people, and wait for the answers.")
    ] = False,
    signature: Annotated[
        Literal["github", "stripe", "slack", "standard"] | None,
        typer.Option(metavar="KIND", help="Check a signature: github, stripe, slack or standard."),
    ] = None,
    secret: Annotated[str | None, typer.Option(metavar="NAME", help="The secret that the sender signs with.")] = None,
    as_json: Json = False,
) -> None:
    """Make a webhook that can start this workflow. This prints its token or, with --signature, its path."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import create_webhook

    selections, answers = pairs("--route", routes), pairs("--input", inputs)
    created = call_sync(
        create_webhook,
        workflow=workflow,
        id=id,
        route_selections=selections,
        human_inputs=answers,
        group_name=group,
        wait_for_human=wait_for_human,
        signature=signature,
        secret=secret,
    )
    if as_json:
        return print_json(created)
    say(created.token or created.path)
    for finding in created.findings:
        print_finding(finding, err=True)
    if created.token:
        return say(
            f'It is shown only once. POST to {created.path} with "Authorization: Bearer TOKEN".', err=True, dim=True
        )
    return say("Give the sender the server's public address, followed by this path.", err=True, dim=True)


@commands.command("list")
def list_(workflow: WorkflowArg, as_json: Json = False) -> None:
    """List a workflow's webhooks."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import list_webhooks

    result = call_sync(list_webhooks, workflow=workflow)
    if as_json:
        return print_json(result)
    rows = [
        [hook.id, hook.path, hook.signature, " ".join(map("=".join, hook.route_selections.items())), hook.group_name]
        for hook in result.webhooks
    ]
    return print_table(["Webhook", "Path", "Signature", "Routes", "Group"], rows) if rows else say("No webhooks.")


@commands.command()
def delete(workflow: WorkflowArg, id: IdArg, as_json: Json = False) -> None:
    """Revoke a webhook."""
    from turnout.cli.session import call_sync
    from turnout.operations.runs.webhooks import delete_webhook

    result = call_sync(delete_webhook, workflow=workflow, id=id)
    print_json(result) if as_json else say(f"Removed {id}.")
