"""The builder's chat on a terminal. Its replies go to standard output, and its tool calls to standard error."""

from contextlib import suppress

from turnout.builder.transcript import Chat
from turnout.cli import session
from turnout.cli.outcome import is_interactive, print_open_questions, prompt_for_answers, watch
from turnout.cli.terminal import say
from turnout.errors import Refusal
from turnout.operations.authoring.builder import get_builder_chat, send_builder_message
from turnout.operations.runs.running import get_run, resume_run

HISTORY_LINES = 6


def send_message(workflow: str, message: str | None, *, new_chat: bool = False, as_json: bool = False) -> Chat:
    """Send a message, or without one finish a reply that was cut off. On a terminal, prompt for any answers."""
    if message is not None:
        chat = watch(send_builder_message, as_json, workflow=workflow, message=message, new_chat=new_chat)
    elif (chat := session.call_sync(get_builder_chat, workflow=workflow)).status in ("interrupted", "queued"):
        watch(resume_run, as_json, run_id=chat.run_id)
    if chat.run_id and is_interactive():
        prompt_for_answers(session.call_sync(get_run, run_id=chat.run_id), as_json)
    chat = session.call_sync(get_builder_chat, workflow=workflow)
    if not as_json:
        _print_state(chat)
    return chat


def conversation(workflow: str, message: str | None, *, new_chat: bool) -> None:
    """Chat until Ctrl-D. Ctrl-C stops a reply, or clears the line."""
    with suppress(ImportError):
        import readline  # noqa: F401 (it gives `input` editing and history)

    say("Say what the workflow should do. Ctrl-C stops a reply, and Ctrl-D leaves.", dim=True, err=True)
    if not new_chat:
        print_history(workflow)
    if message or not new_chat:
        send_message(workflow, message, new_chat=new_chat)
        new_chat = False
    while (message := _next_message()) is not None:
        try:
            send_message(workflow, message, new_chat=new_chat)
            new_chat = False
        except Refusal as refusal:
            say(refusal.message, "error", err=True)


def print_history(workflow: str) -> None:
    lines = session.call_sync(get_builder_chat, workflow=workflow).lines
    for line in [line for line in lines if line.role in ("person", "builder")][-HISTORY_LINES:]:
        say(f"> {line.text}" if line.role == "person" else f"{line.text}\n", bold=line.role == "person")


def _next_message() -> str | None:
    while True:
        try:
            if message := input("\n> ").strip():
                return message
        except KeyboardInterrupt:
            continue
        except EOFError:
            say(err=True)
            return None


def _print_state(chat: Chat) -> None:
    if chat.error:
        say(chat.error.message, "error", err=True)
    elif chat.status == "cancelled":
        say("\nStopped.", dim=True, err=True)
    print_open_questions(chat.questions)
