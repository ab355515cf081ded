"""Putting an answer together on a terminal: its value, its fields and its edited files."""

import dataclasses
import os
import select
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from turnout.cli.terminal import plain, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.questions import spellings
from turnout.reports.questions import QuestionDetail
from turnout.reports.runs import Question, QuestionField
from turnout.workflow.form import read_value
from turnout.workflow.parsing import text_of

_HINTS = {"number": "a number", "boolean": "yes or no", "date": "YYYY-MM-DD"}


@dataclass
class AnswerForm:
    """An answer as it is put together on a terminal. What was typed is kept if the answer is refused."""

    question: QuestionDetail
    value: str | None = None
    note: str | None = None
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    fields: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, object]:
        """Those of `answer_question`."""
        given = {"value": self.value, "note": self.note or None, "files": self.files, "fields": self.fields}
        return {"question_id": self.question.id, **given}

    def prompt_for_all(self) -> None:
        question = self.question
        for name in question.editable:
            if _read_line(f"Edit {name}? [y/N] ", question).lower() in ("y", "yes"):
                self._edit(name)
        self.value = _read_line("Answer: ", question)
        self._prompt_for_fields([each for each in question.fields if self._option not in each.optional_for])
        if self.note is None and question.options and question.context:
            self.note = _read_line("Note (optional): ", question)

    def prompt_for_rest(self, *, edit: bool) -> bool:
        """Ask for what the command line has left out, and return whether there was anything."""
        files = [name for name in self.question.editable if edit and name not in self.files]
        needed = [each for each in self.question.fields if each.is_required_for(self._option) and each.default is None]
        fields = [each for each in needed if each.name not in self.fields]
        for name in files:
            self._edit(name)
        self._prompt_for_fields(fields)
        return bool(files or fields)

    @property
    def _option(self) -> str | None:
        """The option that the answer names, if it was typed as one's text or number."""
        return spellings(self.question.options).get((self.value or "").strip().casefold())

    def _edit(self, name: str) -> None:
        self.files[name] = _edit_in_editor(name, self.files.get(name, self.question.editable[name]))

    def _prompt_for_fields(self, fields: Sequence[QuestionField]) -> None:
        for each in fields:
            default = self.fields.get(each.name, each.default)
            offered = replace(each, default=default, required=each.is_required_for(self._option))
            if text := _prompt_for(offered, self.question):
                self.fields[each.name] = text


def _read_line(prompt: str, question: Question) -> str:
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


def _prompt_for(field: QuestionField, question: Question) -> str:
    """Ask until the text fits the field. An empty line stands for its default."""
    while True:
        text = _read_line(f"{describe_field(field)}: ", question)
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


def _edit_in_editor(name: str, text: str) -> str:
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
