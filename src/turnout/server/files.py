"""Serving files that steps wrote. Nothing in them is trusted: not their links, and not their markup."""

import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.files import Denied, open_regular, real_path

# Without allow-same-origin a page has an origin of its own, so it can use neither the console nor its cookie.
_SELF_CONTAINED = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; media-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
OUTPUT_POLICY = f"sandbox; {_SELF_CONTAINED}"
REPORT_POLICY = f"sandbox allow-scripts; script-src 'unsafe-inline'; {_SELF_CONTAINED}"

_CHUNK = 2**18


def untrusted_file(root: Path, relative: str, policy: str) -> Response:
    """Serve a file below `root` without following any link. `root` must be a folder that no step can replace."""
    missing = Refusal(ErrorCode.NOT_FOUND, f'There is no file "{relative}" there. Links are not followed.')
    if {"", ".", ".."} & set(relative.split("/")):
        raise missing
    try:
        file = open_regular(f"{real_path(root)}/{relative}", "rb")
    except (OSError, ValueError, Denied):
        raise missing from None
    kind, encoding = mimetypes.guess_type(f"/{relative}")
    media_type = "application/octet-stream" if encoding else kind or "text/plain"
    return StreamingResponse(_chunks(file), media_type=media_type, headers={"Content-Security-Policy": policy})


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk
