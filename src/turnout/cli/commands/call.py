"""`turnout call`: call any operation by name."""

import os
import sys
from typing import Annotated

import typer

from turnout.cli.options import Json
from turnout.cli.terminal import print_json
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

commands = typer.Typer()


def _names(incomplete: str) -> list[str]:
    from turnout.operations.registry import all_operations

    return [name for name in all_operations() if name.startswith(incomplete)]


@commands.command()
def call(
    operation: Annotated[str | None, typer.Argument(metavar="[OPERATION]", autocompletion=_names)] = None,
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help='The arguments; "-" reads standard input.')] = "{}",
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the operation's arguments instead of calling it.")
    ] = False,
    as_json: Json = True,
) -> None:
    """Call any operation, or list them. Always prints JSON."""
    from turnout.cli import session
    from turnout.cli.outcome import exit_status
    from turnout.operations.registry import all_operations, find
    from turnout.reports.runs import Run
    from turnout.workflow.parsing import parse_json_as_typed
    from turnout.workflow.snapshot import MAX_FILE_BYTES

    if operation is None:
        return print_json({name: each.description for name, each in all_operations().items()})
    found = find(operation)
    if schema:
        return print_json({"description": found.description, **found.arguments.model_json_schema()})
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if arguments == "-" else os.fsencode(arguments)
    if len(data) > MAX_FILE_BYTES:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS,
            f"The arguments are larger than {MAX_FILE_BYTES >> 20} MB. Put data in db/assets/.",
        )
    result = session.call(operation, parse_json_as_typed(data, "The arguments"))
    print_json(result)
    executed = found.effect != "read" and not found.destructive
    runs = [run for run in getattr(result, "runs", [result]) if executed and isinstance(run, Run)]
    raise typer.Exit(exit_status([run.status for run in runs]))
