"""`turnout move-records`: move a home from SQLite to PostgreSQL."""

import typer

from turnout.cli.terminal import say

commands = typer.Typer()


@commands.command()
def move_records() -> None:
    """Move Turnout's records from SQLite to PostgreSQL."""
    from turnout.store import transfer
    from turnout.store.home import Home

    counts, kept = transfer.move_records(Home())
    say(f"Moved {sum(counts.values())} rows (workflows: {counts['workflows']}, runs: {counts['runs']}).")
    say(f"The SQLite file is no longer used, and is kept as {kept}", dim=True)
