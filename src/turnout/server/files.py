"""Serving files that steps wrote. Nothing in them is trusted: not their links, and not their markup."""

import mimetypes
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse

from turnout.engine.data.contents import masked_file, read_limited
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.sandbox.files import Denied, open_regular, real_path
from turnout.store.masking import Mask
from turnout.store.secret_search import contains_secret

# Without allow-same-origin a page has an origin of its own, so it can use neither the console nor its cookie.
_RESOURCES = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
    "media-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
OUTPUT_POLICY = f"sandbox; {_RESOURCES}"
REPORT_POLICY = f"sandbox allow-scripts; script-src 'self' 'unsafe-inline'; {_RESOURCES}"

_CHUNK = 2**18


def untrusted_file(root: Path, relative: str, policy: str, mask: Mask) -> Response:
    """Serve a file below `root` with its secrets masked, and without following any link.

    `root` must be a folder that no step can replace.
    """
    missing = Refusal(ErrorCode.NOT_FOUND, f'There is no file "{relative}" there. Links are not followed.')
    if {"", ".", ".."} & set(relative.split("/")):
        raise missing
    try:
        file = open_regular(f"{real_path(root)}/{relative}", "rb")
    except (OSError, ValueError, Denied):
        raise missing from None
    kind, encoding = mimetypes.guess_type(f"/{relative}")
    media_type = "application/octet-stream" if encoding else kind or "text/plain"
    headers = {"Content-Security-Policy": policy}
    size = os.fstat(file.fileno()).st_size  # whatever a running step appends after this may not have been searched
    with ExitStack() as cleanup:
        cleanup.enter_context(file)
        if (masked := _masked_content(file, relative, mask)) is not None:
            return Response(masked, media_type=media_type, headers=headers)
        cleanup.pop_all()
    return StreamingResponse(_chunks(file, size), media_type=media_type, headers=headers)


def _masked_content(file: BinaryIO, name: str, mask: Mask) -> bytes | None:
    """The file's masked text, or None if it holds no secret and can be streamed as it is."""
    try:
        has_secret = contains_secret(mask, file)
        file.seek(0)
        return masked_file(mask, read_limited(file)) if has_secret else None
    except Failure as error:
        message = f'"{name}" is not served, because a secret could leak: {error.message}. Open it from the disk.'
        raise Refusal(ErrorCode.ACCESS_DENIED, message) from None


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    with file:
        while chunk := file.read(min(_CHUNK, size - file.tell())):
            yield chunk
