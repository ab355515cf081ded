"""Images and PDFs in prompts and tool results. Their bytes go to a file, and the journal holds only its path."""

import asyncio
from collections.abc import Mapping
from io import BytesIO
from mimetypes import guess_extension
from pathlib import Path

from pydantic_ai.messages import BinaryContent

from turnout.agents.spill import spill
from turnout.agents.token_count import BYTES_PER_TOKEN
from turnout.agents.tools import MEDIA_LIMITS, Attachment, ToolResult
from turnout.errors import Failure
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret

NOT_SHOWN = "[The attached file cannot be shown to this model. Examine it with other tools.]"
IMAGE_TOKENS = 1600


async def store(result: ToolResult, folder: Path, mask: Mask) -> tuple[str, list[dict[str, str]]]:
    """The text that an agent is shown, and the attachments that a model can take. The text accounts for the others."""
    lines, stored = [result.text_for_agent], []
    for attachment in result.attachments:
        kind, size = attachment.media_type, len(attachment.data)
        if await asyncio.to_thread(may_hold_secret, attachment, mask):
            lines.append(f"[This {kind} file is not shown, because it holds a secret or is too large to check.]")
            continue
        saved = await asyncio.to_thread(save, attachment, folder)
        if 0 < size <= MEDIA_LIMITS.get(kind, 0):
            stored.append(saved)
        else:
            lines.append(f"[A model cannot be shown {kind} of {size} bytes. The file is {saved['path']}]")
    return "\n".join(lines), stored


def save(attachment: Attachment, folder: Path) -> dict[str, str]:
    """Write the attachment to a file, and return what the journal holds of it. This blocks."""
    path = spill(folder, attachment.data, guess_extension(attachment.media_type) or "")
    return {"path": str(path), "media_type": attachment.media_type}


def may_hold_secret(attachment: Attachment, mask: Mask) -> bool:
    """Masking would corrupt such a file, so it has to be withheld whole. So does one that is too large to search."""
    try:
        return contains_secret(mask, BytesIO(attachment.data))
    except Failure:
        return True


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
