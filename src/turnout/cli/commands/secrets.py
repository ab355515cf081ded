"""`turnout secrets`."""

import sys
from typing import Annotated

import typer

from turnout.cli.options import Json
from turnout.cli.terminal import print_json, say

commands = typer.Typer(help="Store passwords and tokens for steps to use.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command("set")
def set_(name: Name, as_json: Json = False) -> None:
    """Store a secret, from a hidden prompt or standard input."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.secrets import set_secret
    from turnout.store.secrets import MAX_BYTES
    from turnout.workflow.parsing import text_of

    if sys.stdin.isatty():
        value = typer.prompt(f"Value of {name}", hide_input=True, err=True)
    else:
        data = sys.stdin.buffer.read(16 * MAX_BYTES)  # what is cut off here is too long in any encoding
        value = text_of(data, "surrogateescape").replace("\r\n", "\n").removesuffix("\n")
    result = call_sync(set_secret, name=name, value=value)
    print_json(result) if as_json else say(f"Stored {name}. Grant it to a step with selected_secrets.")


@commands.command("list")
def list_(as_json: Json = False) -> None:
    """List the names of the secrets."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.secrets import list_secrets

    result = call_sync(list_secrets)
    print_json(result) if as_json else say("\n".join(result.secrets) or "No secrets are stored.")


@commands.command()
def delete(name: Name, as_json: Json = False) -> None:
    """Remove a secret."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.secrets import delete_secret

    result = call_sync(delete_secret, name=name)
    print_json(result) if as_json else say(f"Removed {name}.")
