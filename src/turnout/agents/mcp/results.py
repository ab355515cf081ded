"""An MCP tool's result as text and attachments."""

import json
from base64 import b64decode

from mcp import types

from turnout.agents.tools import Attachment, ToolResult


def as_result(result: types.CallToolResult) -> ToolResult:
    if not result.content and result.structured_content is not None:
        return ToolResult(json.dumps(result.structured_content, ensure_ascii=False))
    parts = [_part(block) for block in result.content]
    text = "\n".join(part if isinstance(part, str) else f"[{part.media_type}]" for part in parts)
    return ToolResult(text, [part for part in parts if isinstance(part, Attachment)])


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
