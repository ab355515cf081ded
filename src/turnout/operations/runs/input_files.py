"""The `files` argument of the operations that start a run."""

from base64 import b64decode
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema

_FORMS = {name: {"type": "string"} for name in ("text", "base64")}


def _content(value: Any) -> bytes | Path:
    """JSON cannot hold a `Path`, so only a caller in this process can name a file on this machine."""
    match value:
        case bytes() | Path():
            return value
        case {"text": str(text), **others} if not others:
            return text.encode()
        case {"base64": str(text), **others} if not others:
            try:
                return b64decode("".join(text.split()), validate=True)
            except ValueError:
                raise ValueError('is not valid base64. Encode the file again, or send it as {"text": ...}.') from None
    raise ValueError('is not a file\'s content. Send {"text": ...} or {"base64": ...}, or from Python a Path or bytes.')


FileContent = Annotated[
    bytes | Path, PlainValidator(_content), WithJsonSchema({"type": "object", "properties": _FORMS})
]
InputFiles = Annotated[dict[str, FileContent] | None, Field(description="The plan's inputs, or payload.json, by name.")]
