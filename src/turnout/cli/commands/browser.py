"""`turnout browser`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from turnout.cli.options import Json
from turnout.cli.terminal import print_json, say

commands = typer.Typer(help="Store website sign-ins for steps that use a browser.")

MAX_FILE_BYTES = 64 * 2**20


@commands.command()
def login(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The secret to store it as, such as GITHUB.")],
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The page on which to sign in.")] = None,
    storage_state: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Import this Playwright storage state instead."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Sign in to a site, and store the sign-in as a secret."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.browser import set_browser_session
    from turnout.workflow.model import upper_name
    from turnout.workflow.parsing import text_of

    try:
        upper_name(name)  # now, and not after the person has signed in
    except ValueError as error:
        raise typer.BadParameter(f"NAME {error}") from None
    if storage_state:
        with storage_state.open("rb") as file:
            state = text_of(file.read(MAX_FILE_BYTES), "replace")
    elif url:
        import asyncio

        from turnout.engine.tools.browser_login import sign_in

        state = asyncio.run(sign_in(url, _until_enter))
    else:
        raise typer.BadParameter("Give the URL on which to sign in, or --storage-state FILE.")
    stored = call_sync(set_browser_session, name=name, storage_state=state)
    if as_json:
        return print_json(stored)
    if stored.left_out:
        say(f"These entries of local storage were too large to keep: {', '.join(stored.left_out)}")
    return say(f'Stored {name}, for {", ".join(stored.sites)}. Grant it with "browser_sessions": ["{name}"].')


async def _until_enter() -> None:
    """Wait without a thread, which would keep the command alive after Ctrl-C."""
    import asyncio

    typer.echo("Sign in, and then press Enter here. Leave the window open.", err=True)
    loop, pressed = asyncio.get_running_loop(), asyncio.Event()
    try:
        loop.add_reader(sys.stdin, pressed.set)
    except OSError:
        raise typer.BadParameter("Signing in needs a terminal. Without one, use --storage-state FILE.") from None
    try:
        await pressed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    sys.stdin.readline()
