"""Reading and writing files, within the step's policy."""

import os
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.agents.tools import MEDIA_LIMITS, Attachment, Tool, ToolResult, tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import open_exactly
from turnout.sandbox.policy import Policy
from turnout.store.masking import Mask
from turnout.workflow.parsing import text_of

PAGE = 24_000
MAX_FILE_BYTES = 64 * 2**20
MAX_LISTED = 1000


@dataclass(frozen=True)
class Files:
    policy: Policy
    folder: Path
    mask: Mask

    def tools(self) -> list[Tool]:
        readers = [tool(method, repeatable=True) for method in (self.read_file, self.list_files)]
        return [*readers, tool(self.write_file), tool(self.edit_file)]

    async def read_file(self, path: str, offset: Annotated[int, Field(ge=0)] = 0) -> str | ToolResult:
        """Read a text file, an image or a PDF. Long text comes a page at a time, from the character `offset`."""
        if (kind := guess_type(Path(path).name)[0]) and kind in MEDIA_LIMITS:
            return ToolResult(f"Read {path}.", [Attachment(self._read(path), kind)])
        # Masked before it is cut, or a secret could be read in two halves.
        text = self.mask(text_of(self._read(path), "replace"))
        if "\0" in text[:PAGE]:
            raise Failure(ErrorCode.NOT_TEXT, f"{path} is not text. Examine it with run_shell.")
        end = offset + PAGE
        more = f"\n[{len(text) - end} more characters. Read on with offset={end}.]" if len(text) > end else ""
        return text[offset:end] + more

    async def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file, and any folders that it needs."""
        self._write(path, content.encode(errors="replace"))
        return f"Wrote {len(content)} characters to {path}."

    async def edit_file(self, path: str, old_text: Annotated[str, Field(min_length=1)], new_text: str) -> str:
        """Replace the one place in a file where `old_text` stands."""
        data = self._read(path)
        old, new = old_text.encode(errors="replace"), new_text.encode(errors="replace")
        if (count := data.count(old)) != 1:
            raise Failure(
                ErrorCode.NO_MATCH, f"old_text stands {count} times in {path}. Quote a passage that stands once."
            )
        self._write(path, data.replace(old, new))
        return f"Edited {path}."

    async def list_files(self, path: str = ".") -> str:
        """List a folder. Folders end in "/"."""
        descriptor = open_exactly(str(self.policy.resolve(self.folder / path)), os.O_RDONLY | os.O_DIRECTORY)
        try:
            names = sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in os.scandir(descriptor))
        finally:
            os.close(descriptor)
        more = [f"[{len(names) - MAX_LISTED} more]"] if len(names) > MAX_LISTED else []
        return "\n".join(names[:MAX_LISTED] + more) or "The folder is empty."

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
