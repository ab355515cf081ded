"""The parts of an answer that are typed on a terminal or read from files: lines, fields and edited text."""

import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from turnout.cli.terminal import plain, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.reports.runs import Question, QuestionField
from turnout.workflow.form import read_value
from turnout.workflow.parsing import text_of

_HINTS = {"number": "a number", "boolean": "yes or no", "date": "YYYY-MM-DD"}


def read_line(prompt: str, question: Question) -> str:
    """Read a line from the terminal. Raises TimeoutError if the question's deadline passes first."""
    typer.echo(plain(prompt), nl=False, err=True)
    seconds = max(question.deadline.timestamp() - time.time(), 0) + 0.01 if question.deadline else None
    if not select.select([sys.stdin], [], [], seconds)[0]:
        say(err=True)
        raise TimeoutError
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()


def describe_field(field: QuestionField) -> str:
    """A field's label with what to type, such as "Amount (a number) [12.5]"."""
    hints = [", ".join(field.choices) or _HINTS.get(field.type), None if field.required else "optional"]
    hint = "; ".join(filter(None, hints))
    default = {True: "yes", False: "no"}[field.default] if isinstance(field.default, bool) else field.default
    return field.label + (f" ({hint})" if hint else "") + ("" if default is None else f" [{default}]")


def prompt_for_fields(question: Question, given: Mapping[str, str]) -> dict[str, str]:
    """Ask for each field that has not been given. An empty line takes the default."""
    typed = {field.name: _prompt_for(field, question) for field in question.fields if field.name not in given}
    return {**given, **{name: text for name, text in typed.items() if text}}


def _prompt_for(field: QuestionField, question: Question) -> str:
    while True:
        text = read_line(f"{describe_field(field)}: ", question)
        try:
            if text:
                read_value(text, field.type, field.choices)
            if text or field.default is not None or not field.required:
                return text
        except ValueError as error:
            say(f"{field.label} {error}", "error", err=True)


def read_text_file(path: str | Path) -> str:
    """The text of a file that a person saved."""
    try:
        return text_of(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise Refusal(ErrorCode.USAGE, f"{path} cannot be read: {error.strerror}. Correct the path.") from None
    except UnicodeDecodeError:
        raise Refusal(ErrorCode.INVALID_ANSWER, f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def edit_in_editor(name: str, text: str) -> str:
    """Open the text in the person's editor, and return what they saved."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with TemporaryDirectory(prefix="turnout-edit-") as folder:
        (path := Path(folder, Path(name).name)).write_bytes(text.encode())
        # As in git, the variable is a shell command. Standard output may be a pipe, so the editor draws on stderr.
        command = ["sh", "-c", f"{editor} {shlex.quote(str(path))}"]
        if status := subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            problem = f'The editor "{editor}" exited with status {status}, so nothing was sent.'
            raise Refusal(ErrorCode.USAGE, f"{problem} Set $EDITOR, or pass --file {name}=PATH or --no-edit.")
        return read_text_file(path)
