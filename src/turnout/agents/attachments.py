"""Images and PDFs in tool results. The journal holds only where their bytes are."""

from collections.abc import Mapping
from mimetypes import guess_extension
from pathlib import Path

from pydantic_ai.messages import BinaryContent

from turnout.agents.spill import spill
from turnout.agents.token_count import BYTES_PER_TOKEN
from turnout.agents.tools import MEDIA_LIMITS, ToolResult

NOT_SHOWN = "[The attached file cannot be shown to this model. Examine it with other tools.]"
IMAGE_TOKENS = 1600


def keep(result: ToolResult, folder: Path) -> tuple[str, list[dict[str, str]]]:
    """The result's text, and the attachments that a model can take. The text says where any others are."""
    lines, kept = [result.text], []
    for attachment in result.attachments:
        kind, size = attachment.media_type, len(attachment.data)
        path = spill(folder, attachment.data, guess_extension(kind) or "")
        if 0 < size <= MEDIA_LIMITS.get(kind, 0):
            kept.append({"path": str(path), "media_type": kind})
        else:
            lines.append(f"[A model cannot be shown {kind} of {size} bytes. The file is {path}]")
    return "\n".join(lines), kept


def load(kept: Mapping[str, str]) -> BinaryContent | str:
    try:
        return BinaryContent(Path(kept["path"]).read_bytes(), media_type=kept["media_type"])
    except FileNotFoundError:
        return "[The attached file has since been deleted.]"


def weight(content: BinaryContent | str) -> int:
    """As much text, in bytes. Providers scale images down; a PDF costs by the page, which its size only hints at."""
    if isinstance(content, str):
        return len(content)
    pages = 1 if content.is_image else 1 + len(content.data) // 500_000
    return pages * IMAGE_TOKENS * BYTES_PER_TOKEN
