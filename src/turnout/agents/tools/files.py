"""Reading and writing files, within the step's policy."""

import asyncio
import json
import os
import re
import threading
from codecs import BOM_UTF16_BE
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.agents.tools import MEDIA_LIMITS, Attachment, Tool, ToolResult, spreadsheets, tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import Denied, open_exactly
from turnout.sandbox.policy import Policy
from turnout.store.masking import Mask
from turnout.workflow.parsing import readable_text

PAGE = 24_000
MAX_FILE_BYTES = 64 * 2**20
MAX_LISTED = 1000

_NAME_ENCODING = 'Pass its encoding, such as encoding="cp1252".'
_LINE_END = r"\r?\n"
_editing = threading.Lock()
"""Edits take turns, so that parallel agents who edit one file do not undo each other's changes."""


@dataclass(frozen=True)
class Files:
    """The file tools of one agent. Relative paths start in `folder`."""

    policy: Policy
    folder: Path
    mask: Mask

    def tools(self) -> list[Tool]:
        readers = [tool(method, repeatable=True) for method in (self.read_file, self.list_files)]
        return [*readers, tool(self.write_file), tool(self.edit_file)]

    async def read_file(
        self, path: str, offset: Annotated[int, Field(ge=0)] = 0, encoding: str = ""
    ) -> str | ToolResult:
        """Read text, an image, a PDF or an .xlsx. Long text comes a page at a time, from the character `offset`."""
        return await asyncio.to_thread(self._read_page, path, offset, encoding)

    async def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file, and any folders that it needs."""
        await asyncio.to_thread(self._write, path, content.encode(errors="replace"))
        return f"Wrote {len(content)} characters to {path}."

    async def edit_file(
        self, path: str, old_text: Annotated[str, Field(min_length=1)], new_text: str, encoding: str = ""
    ) -> str:
        """Replace the one place in a file where `old_text` stands."""
        await asyncio.to_thread(self._edit, path, old_text, new_text, encoding)
        return f"Edited {path}."

    async def list_files(self, path: str = ".", recursive: bool = False) -> str:
        """List a folder, and with `recursive` all that is below it. Folders end in "/"."""
        return await asyncio.to_thread(self._list, path, recursive)

    def _read_page(self, path: str, offset: int, encoding: str) -> str | ToolResult:
        data = self._read(path)
        if (kind := guess_type(Path(path).name)[0]) and kind in MEDIA_LIMITS:
            return ToolResult(f"Read {path}.", [Attachment(data, kind)])
        if path.lower().endswith(spreadsheets.SUFFIXES):
            text = spreadsheets.workbook_text(data, path)
        else:
            with _encoding_errors(path):
                text = data.decode(encoding) if encoding else readable_text(data, _NAME_ENCODING)
        # The text is masked before it is cut into pages, or a secret could be read in two halves.
        text = self.mask(text)
        if "\0" in text[:PAGE]:
            raise Failure(ErrorCode.NOT_TEXT, f"{path} is not text. Examine it with run_shell.")
        end = offset + PAGE
        more = f"\n[{len(text) - end} more characters. Read on with offset={end}.]" if len(text) > end else ""
        return text[offset:end] + more

    def _edit(self, path: str, old: str, new: str, encoding: str) -> None:
        """The file keeps its encoding, its byte order mark and its line ends."""
        with _editing:
            data = self._read(path)
            encoding = encoding or ("utf-16-be" if data.startswith(BOM_UTF16_BE) else json.detect_encoding(data))
            # ASCII has the same bytes in UTF-8 and in legacy encodings, so such an edit can leave other bytes unread.
            errors = "surrogateescape" if (old + new).isascii() else "strict"
            with _encoding_errors(path):
                edited = _replace_once(data.decode(encoding, errors), old, new, path).encode(encoding, errors)
            self._write(path, edited)

    def _list(self, path: str, recursive: bool) -> str:
        names = self._entries(self.folder / path)
        for name in names if recursive else ():  # The list grows as it is read, so the nearest folders come first.
            if name.endswith("/") and len(names) <= MAX_LISTED:
                with suppress(Denied, OSError):
                    names.extend(name + inner for inner in self._entries(self.folder / path / name))
        more = [f"[{len(names) - MAX_LISTED} more]"] if len(names) > MAX_LISTED else []
        return "\n".join(sorted(names[:MAX_LISTED]) + more) or "The folder is empty."

    def _entries(self, folder: Path) -> list[str]:
        descriptor = open_exactly(str(self.policy.resolve(folder)), os.O_RDONLY | os.O_DIRECTORY)
        try:
            return sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in os.scandir(descriptor))
        finally:
            os.close(descriptor)

    def _read(self, path: str) -> bytes:
        with self.policy.open(self.folder / path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise Failure(
                    ErrorCode.TOO_LARGE, f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Use run_shell on it."
                )
            return file.read()

    def _write(self, path: str, data: bytes) -> None:
        with self.policy.open(self.folder / path, "wb") as file:
            file.write(data)


def _replace_once(text: str, old: str, new: str, path: str) -> str:
    """Models write line ends as LF whatever the file has, so either kind matches, and `new` gets the file's kind."""
    pattern = re.compile(_LINE_END.join(map(re.escape, re.split(_LINE_END, old))))
    if (count := len(pattern.findall(text))) != 1:
        raise Failure(ErrorCode.NO_MATCH, f"old_text stands {count} times in {path}. Quote a passage that stands once.")
    # Text that spells out a CR is written as it is, so that an agent can still change line ends on purpose.
    if "\r" not in old + new and 2 * text.count("\r\n") > text.count("\n"):
        new = new.replace("\n", "\r\n")
    return pattern.sub(lambda _: new, text)


@contextmanager
def _encoding_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise Failure(ErrorCode.NOT_TEXT, f"{path} does not suit this encoding: {error}. {_NAME_ENCODING}") from None
