"""The commands for backups, notifications and the stages that follow a scheduled run."""

from typing import Annotated

import typer

from turnout.cli.options import Json, RouteFilter, RunArg, WorkflowArg, pairs
from turnout.cli.terminal import local_time, print_json, print_table, say

commands = typer.Typer()

Source = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="DESTINATION",
        help="A backup destination, as in workflow.json. The default is Turnout's home folder.",
    ),
]

_RECORDS = {
    "restored": "Its history and waiting runs are back too. Secrets are not: `turnout check` names any that it needs.",
    "kept": "Turnout still has its history, which is newer than the backup's and was kept.",
    "with-original": "The original folder still exists and keeps the history. This copy's schedules and webhooks are "
    "paused until you run: turnout adopt FOLDER",
}


@commands.command()
def backup(workflow: WorkflowArg, as_json: Json = False) -> None:
    """Back a workflow up now. Exit 1 if a destination failed or a file was left out."""
    from turnout.cli.session import call

    outcome = call("backup_workflow", {"workflow": workflow})
    print_json(outcome) if as_json else say(outcome.reason, outcome.status)
    raise typer.Exit(int(outcome.status in ("failed", "partial")))


@commands.command()
def backups(source: Source = None, as_json: Json = False) -> None:
    """List backups, newest first."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.delivery import list_backups

    result = call_sync(list_backups, source=source)
    if as_json:
        return print_json(result)
    if not result.backups:
        return say("No backups there. Make one with: turnout backup WORKFLOW")
    return print_table(["Backup", "Workflow", "Folder"], [[b.backup, b.workflow, b.folder] for b in result.backups])


@commands.command()
def restore(
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW", help="The saved workflow's id, or its former folder.")],
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    source: Source = None,
    backup: Annotated[
        str | None, typer.Option(help="A name from `turnout backups`. The default is the newest.")
    ] = None,
    masked: Annotated[
        bool, typer.Option("--masked", help="Restore without the secrets key, writing [secret:NAME] for each secret.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Restore a backup into a new folder. Nothing is overwritten."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.delivery import restore_workflow

    result = call_sync(restore_workflow, workflow=workflow, folder=folder, source=source, backup=backup, masked=masked)
    if as_json:
        return print_json(result)
    say(f"Restored {result.files} files of backup {result.backup} to {result.folder}.", "completed")
    for name in result.masked:
        say(f"{name} has [secret:NAME] where it held a secret.", "warning")
    for name, reason in result.left_out.items():
        say(f"{name} is not restored: {reason}.", "warning")
    for name, reason in result.excluded.items():
        say(f"{name} is never backed up ({reason}).", dim=True)
    return say(_RECORDS[result.records])


@commands.command()
def notifications(
    workflow: WorkflowArg,
    route: RouteFilter = None,
    limit: Annotated[int, typer.Option(help="How many to list.")] = 20,
    full: Annotated[bool, typer.Option("--full", help="Show each message, and whether it was delivered.")] = False,
    as_json: Json = False,
) -> None:
    """List a workflow's notifications, newest first."""
    from turnout.cli.session import call_sync
    from turnout.delivery.rendering import as_text
    from turnout.delivery.sending import outcome_of
    from turnout.operations.admin.delivery import list_notifications

    result = call_sync(list_notifications, workflow=workflow, route=pairs("--route", route), limit=limit)
    if as_json:
        return print_json(result)
    if not result.notifications:
        return say("No notifications yet. A scheduled run makes one, and so do a question and a failure.")
    if not full:
        rows = [[local_time(n.at), n.kind, n.digest.status, n.digest.title, n.status] for n in result.notifications]
        return print_table(["When", "Kind", "Status", "Title", "Delivery"], rows)
    for each in result.notifications:
        say(f"{local_time(each.at)} · {each.digest.title}", each.digest.status, bold=True)
        say(as_text(each.digest))
        say(f"\n{outcome_of(each).reason}\n", dim=True)
    return None


@commands.command()
def slack_manifest() -> None:
    """Print the manifest for creating Turnout's Slack app."""
    from importlib.resources import files

    typer.echo(files("turnout.delivery.slack").joinpath("manifest.json").read_text("utf-8"), nl=False)


@commands.command()
def stages(run_id: RunArg, as_json: Json = False) -> None:
    """Show if a run was backed up, published and notified."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.delivery import get_finalization

    result = call_sync(get_finalization, run_id=run_id)
    if as_json:
        return print_json(result)
    if not result.stages:
        return say(
            "Only scheduled runs are backed up, published and notified."
            if result.finalized
            else "The backup, publishing and notification have not started yet."
        )
    return print_table(["Stage", "Status", "Reason"], [[s.name, s.status, s.reason] for s in result.stages])
