"""A step's dependencies as part of its first prompt: all of them if it has an `output_schema`, else the small ones."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from mimetypes import guess_type
from pathlib import Path

from turnout.agents import attachments
from turnout.agents.tools import MEDIA_LIMITS, Attachment, spreadsheets
from turnout.engine.context import StepContext
from turnout.engine.environment.access import dependency_paths, spill_folder
from turnout.engine.environment.inputs import resolve
from turnout.engine.environment.workspace import Workspace
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.sandbox.files import walk_beneath
from turnout.sandbox.policy import Policy
from turnout.workflow.items import Prevalidation
from turnout.workflow.parsing import readable_text, text_of
from turnout.workflow.steps import ITEM_PATH, Step, WorkStep, items_of

MAX_TEXT_BYTES = 4_000_000
"""About a million tokens."""
MAX_BYTES = 24_000_000
"""Of all the files. In base64 this is the 32 MB that providers allow for a request."""
MAX_FILES = 100
SMALL_FILE_BYTES = 8_000
SMALL_TOTAL_BYTES = 24_000
"""Every request of the conversation repeats these, so an agent that has tools reads larger files itself."""

_REMEDY = "Give the step less, or have an earlier script take out what it needs."


@dataclass
class InlineInputs:
    """What a prompt carries: the text of each file, and the images and PDFs to attach."""

    texts: list[str] = field(default_factory=list)
    attachments: list[dict[str, str]] = field(default_factory=list)


async def inline_inputs(ctx: StepContext[Step]) -> InlineInputs:
    """Read the dependencies. One that a model cannot be shown fails the step, since the answer would be a guess."""
    if not ctx.step.context_dependencies:
        return InlineInputs()
    return await asyncio.to_thread(_Reader(ctx).read)


async def small_inputs(workspace: Workspace) -> str:
    """The dependencies that are small text files, so that an agent spends no turn on reading them."""
    ctx = workspace.ctx
    is_new = ctx.visit.started.continues is None and not ctx.visit.conversation.messages
    if not (is_new and ctx.step.context_dependencies) or ctx.step.output_format or _must_read(ctx.step):
        return ""
    texts = await asyncio.to_thread(lambda: list(_small_texts(ctx, workspace.policy)))
    return "\n\n".join(["These inputs are shown whole, so you need not read them.", *texts]) if texts else ""


def _must_read(step: Step) -> bool:
    """Whether a gate checks that the agent called read_file, which it would not do for a file that it was shown."""
    items = items_of(step) if isinstance(step, WorkStep) else ()
    gates = [step.validation_schema, *(item.validation_schema for item in items if isinstance(item, Prevalidation))]
    return any(check.tool == "read_file" for gate in gates if gate for check in gate.tool_calls)


def _small_texts(ctx: StepContext[Step], policy: Policy) -> Iterator[str]:
    room = SMALL_TOTAL_BYTES
    for name in dict.fromkeys(ctx.step.context_dependencies):
        if not (found := resolve(ctx.run, name)) or guess_type(found.path.name)[0] in MEDIA_LIMITS:
            continue
        # What cannot be shown is left to the agent's tools, which say why.
        with suppress(Failure, Refusal, OSError, UnicodeError), policy.open(found.path, "rb") as file:
            data = file.read(SMALL_FILE_BYTES + 1)
            if len(data) <= min(room, SMALL_FILE_BYTES) and "\0" not in (text := text_of(data)):
                room -= len(data)
                yield _quoted(name, text)


class _Reader:
    def __init__(self, ctx: StepContext[Step]) -> None:
        self._ctx = ctx
        self._inputs = InlineInputs()
        self._bytes = self._text_bytes = 0

    def read(self) -> InlineInputs:
        for name in self._ctx.step.context_dependencies:
            if found := resolve(self._ctx.run, name):
                path = Path(os.path.normpath(found.path))
                for shown, file in self._files(path.name if name == ITEM_PATH else name, path):
                    self._inputs.texts.append(_quoted(shown, self._content(shown, file, self._policy(path))))
            else:
                self._inputs.texts.append(f"{name} was not produced in this run.")
        return self._inputs

    def _policy(self, dependency: Path) -> Policy:
        """The step's whole policy is slow to work out, and only a link or a path outside the workflow needs it."""
        return self._own_files if dependency in self._own_files.read else self._ctx.runtime.policy(self._ctx)

    @cached_property
    def _own_files(self) -> Policy:
        return Policy(read=tuple(dependency_paths(self._ctx)), hidden=(self._ctx.run.home.path,))

    def _files(self, name: str, path: Path) -> Iterator[tuple[str, Path]]:
        if not path.is_dir():
            yield name, path
            return
        listed = walk_beneath(self._policy(path).resolve(path))
        visible = (inner for inner in listed if not any(part.startswith(".") for part in inner.parts))
        if len(files := list(islice(visible, MAX_FILES + 1))) > MAX_FILES:
            raise Failure(ErrorCode.TOO_LARGE, f"{name} has more than {MAX_FILES} files. {_REMEDY}")
        yield from ((f"{name.rstrip('/')}/{inner}", path / inner) for inner in files)

    def _content(self, name: str, path: Path, policy: Policy) -> str:
        with policy.open(path, "rb") as file:
            self._bytes += os.fstat(file.fileno()).st_size
            if self._bytes > MAX_BYTES:
                raise _too_much(name, "files", MAX_BYTES)
            data = file.read()
        if (kind := guess_type(path.name)[0]) and kind in MEDIA_LIMITS:
            return self._attach(name, Attachment(data, kind))
        is_workbook = path.suffix.lower() in spreadsheets.SUFFIXES
        text = spreadsheets.workbook_text(data, name) if is_workbook else readable_text(data)
        if "\0" in text:
            remedy = "Convert it in an earlier step to text, a PDF, an .xlsx workbook, or a PNG, JPEG, GIF or WebP."
            raise Failure(ErrorCode.NOT_TEXT, f"{name} is not a kind of file that a model can read. {remedy}")
        self._text_bytes += len(text)
        if self._text_bytes > MAX_TEXT_BYTES:
            raise _too_much(name, "text", MAX_TEXT_BYTES)
        return text.replace("\r\n", "\n").strip("\n")

    def _attach(self, name: str, attachment: Attachment) -> str:
        ctx, size, limit = self._ctx, len(attachment.data), MEDIA_LIMITS[attachment.media_type]
        if not size:
            raise Failure(ErrorCode.INVALID_FILE, f"{name} is empty. Replace it, or remove it.")
        if size > limit:
            raise Failure(
                ErrorCode.TOO_LARGE, f"{name} is larger than the {limit // 10**6} MB that a model takes. {_REMEDY}"
            )
        if attachments.may_hold_secret(attachment, ctx.journal.mask):
            problem = "holds a secret or is too large to check for one, so no model is shown it"
            raise Failure(ErrorCode.ACCESS_DENIED, f"{name} {problem}. {_REMEDY}")
        self._inputs.attachments.append(attachments.save(attachment, spill_folder(ctx.run)))
        return f"See attachment {len(self._inputs.attachments)}."


def _too_much(name: str, what: str, limit: int) -> Failure:
    problem = f"With {name}, the dependencies have more than the {limit // 10**6} MB of {what} that fit in a request."
    return Failure(ErrorCode.TOO_LARGE, f"{problem} {_REMEDY}")


def _quoted(name: str, text: str) -> str:
    """The text between tags that it cannot close."""
    tag = "file"
    while f"</{tag}" in text or f"</{tag}" in name:
        tag += "_" * len(tag)
    return f"<{tag} name={name}>\n{text}\n</{tag}>"
