"""The `turnout` command and its subcommands."""

from typing import Annotated

import typer

from turnout.cli.commands import (
    batches,
    browser,
    building,
    call,
    cluster,
    comparing,
    costs,
    delivery,
    editing,
    history,
    mcp_login,
    pulse,
    route_reports,
    running,
    schedules,
    secrets,
    serving,
    starting,
    testing,
    users,
    webhooks,
    workflows,
)

# Rich's help formatter would triple the time that `--help` takes.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
BUILDING = (starting, building, workflows, editing, testing, comparing)
WATCHING = (history, batches, costs, route_reports, pulse)
for module in (*BUILDING, running, *WATCHING, delivery, serving, mcp_login, cluster, call):
    app.add_typer(module.commands)
app.add_typer(schedules.commands, name="schedules")
app.add_typer(webhooks.commands, name="webhooks")
app.add_typer(batches.keys, name="keys")
app.add_typer(secrets.commands, name="secrets")
app.add_typer(browser.commands, name="browser")
app.add_typer(users.commands, name="users")


@app.callback(invoke_without_command=True)
def turnout(
    ctx: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Run AI-agent workflows unattended. New here? Try: turnout tour"""
    if version:
        from importlib.metadata import version as installed

        typer.echo(f"turnout {installed('turnout')}")
        raise typer.Exit
    if ctx.invoked_subcommand is None:
        typer.echo(ctx.get_help())
