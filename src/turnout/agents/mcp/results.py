"""An MCP tool's result as text and attachments."""

import json
from base64 import b64decode

from mcp import types

from turnout.agents.tools import Attachment, ToolResult


def as_result(result: types.CallToolResult) -> ToolResult:
    """The result's content blocks, and its structured content unless the text already says the same."""
    parts = [_part(block) for block in result.content]
    text = "\n".join(part if isinstance(part, str) else f"[{part.media_type}]" for part in parts)
    files = [part for part in parts if isinstance(part, Attachment)]
    structured = result.structured_content
    if structured is None or _is_repeated(structured, [part for part in parts if isinstance(part, str)]):
        return ToolResult(text, files)
    data = json.dumps(structured, ensure_ascii=False)
    return ToolResult(text, files, data) if text else ToolResult(data)


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Many servers send the same value both ways, and wrap one that is no object in an object with one key."""
    unwrapped = structured.values() if isinstance(structured, dict) and len(structured) == 1 else ()
    parsed = [_parsed(text) for text in texts]
    readings = [texts, parsed, *(texts + parsed if len(texts) == 1 else ())]
    return bool(texts) and any(value in readings for value in (structured, *unwrapped))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part(block: types.ContentBlock) -> str | Attachment:
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    match content:
        case types.TextContent() | types.TextResourceContents():
            return content.text
        case types.ImageContent() | types.AudioContent():
            return Attachment(b64decode(content.data), content.mime_type)
        case types.BlobResourceContents():
            return Attachment(b64decode(content.blob), content.mime_type or "application/octet-stream")
        case types.ResourceLink():
            return f"[resource: {content.uri}]"
