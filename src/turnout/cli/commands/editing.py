"""The commands that change a workflow's files."""

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import print_json, say

commands = typer.Typer()


@commands.command()
def migrate(workflow: WorkflowArg, as_json: Json = False) -> None:
    """Rewrite the step type "todo_task" as "orchestrator"."""
    from turnout.cli import session

    result = session.call("migrate_workflow", {"workflow": workflow, "reason": "Migrate to the current file format"})
    if as_json:
        print_json(result)
    else:
        say(f"Migrated, as change {result.change_id}." if result.change_id else "Nothing to migrate.", "ok")
