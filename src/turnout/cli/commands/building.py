"""`turnout build`: chat with the builder."""

from typing import Annotated

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import print_json, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

commands = typer.Typer()


@commands.command()
def build(
    workflow: WorkflowArg,
    message: Annotated[
        str | None, typer.Argument(metavar="[MESSAGE]", help="Your first message to the builder.")
    ] = None,
    new_chat: Annotated[bool, typer.Option("--new", help="Start a new chat instead of continuing the latest.")] = False,
    as_json: Json = False,
) -> None:
    """Create or change a workflow by chatting with the builder."""
    from turnout.cli import chat
    from turnout.cli.outcome import exit_status, is_interactive

    if is_interactive() and not as_json:
        return chat.conversation(workflow, message, new_chat=new_chat)
    if message is None and new_chat:
        raise Refusal(ErrorCode.USAGE, "Without a terminal, a new chat needs its MESSAGE.")
    if message is None and not as_json:
        chat.print_history(workflow)
    state = chat.send_message(workflow, message, new_chat=new_chat, as_json=as_json)
    if as_json:
        print_json(state)
    elif state.run_id is None:
        say("There is no chat yet. Give a MESSAGE, or run this on a terminal.", err=True)
    raise typer.Exit(exit_status([state.status or ""]))
