"""Images and PDFs in tool results. Their bytes go to a file, and the journal holds only its path."""

import asyncio
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from mimetypes import guess_extension
from pathlib import Path

from pydantic_ai.messages import BinaryContent

from turnout.agents.spill import spill
from turnout.agents.token_count import BYTES_PER_TOKEN
from turnout.agents.tools import MEDIA_LIMITS, Attachment, ToolResult
from turnout.store.masking import Mask

NOT_SHOWN = "[The attached file cannot be shown to this model. Examine it with other tools.]"
IMAGE_TOKENS = 1600
MAX_INFLATED_BYTES = 64 * 2**20

_PDF_STREAM = re.compile(rb"stream\r?\n(.*?)(?:endstream|\Z)", re.DOTALL)


async def store(result: ToolResult, folder: Path, mask: Mask) -> tuple[str, list[dict[str, str]]]:
    """The text that an agent is shown, and the attachments that a model can take. The text accounts for the others."""
    lines, stored = [result.text_for_agent], []
    for attachment in result.attachments:
        kind, size = attachment.media_type, len(attachment.data)
        if await asyncio.to_thread(_holds_secret, attachment, mask):
            lines.append(f"[This {kind} file is not shown, because it holds a secret.]")
            continue
        path = await asyncio.to_thread(spill, folder, attachment.data, guess_extension(kind) or "")
        if 0 < size <= MEDIA_LIMITS.get(kind, 0):
            stored.append({"path": str(path), "media_type": kind})
        else:
            lines.append(f"[A model cannot be shown {kind} of {size} bytes. The file is {path}]")
    return "\n".join(lines), stored


def _holds_secret(attachment: Attachment, mask: Mask) -> bool:
    """Masking would corrupt such a file, so it has to be withheld whole."""
    if not mask:
        return False
    inflated = _inflated_streams(attachment.data) if attachment.media_type == "application/pdf" else ()
    return any(mask(text) != text for text in map(os.fsdecode, (attachment.data, *inflated)))


def _inflated_streams(pdf: bytes) -> Iterator[bytes]:
    """A PDF's pages are usually compressed."""
    room = MAX_INFLATED_BYTES
    for stream in _PDF_STREAM.finditer(pdf):
        with suppress(zlib.error):
            yield (data := zlib.decompressobj().decompress(stream[1], room))
            if not (room := room - len(data)):
                return


def load(stored: Mapping[str, str]) -> BinaryContent | str:
    """An attachment's content, or a note in its place."""
    try:
        return BinaryContent(Path(stored["path"]).read_bytes(), media_type=stored["media_type"])
    except FileNotFoundError:
        return "[The attached file has since been deleted.]"


def size_as_text(content: BinaryContent | str) -> int:
    """The bytes of text that take as many tokens. Providers scale images down, and charge for a PDF by the page."""
    if isinstance(content, str):
        return len(content)
    pages = 1 if content.is_image else 1 + len(content.data) // 500_000
    return pages * IMAGE_TOKENS * BYTES_PER_TOKEN
