"""Replaces lone surrogates in a server's JSON before the MCP SDK parses it.

JavaScript leaves half of a surrogate pair behind when it cuts a text short in the middle of an emoji, and writes it as
an escape such as \\ud83d. The SDK's parser refuses the whole message, and the call that it answers would time out.
"""

import re
import string
from collections.abc import AsyncIterator

import httpx2

# An escaped backslash and a whole pair are matched too, so that no part of them is taken for a lone surrogate.
_ESCAPES = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<lone>\\u[dD][89a-fA-F]\w\w)")
_ESCAPE_BYTES = rb"\u" + string.hexdigits.encode()


def replace_lone_surrogates(json_text: bytes) -> bytes:
    """The same JSON, of the same length, with U+FFFD in place of each lone surrogate."""
    return _ESCAPES.sub(lambda match: rb"\ufffd" if match["lone"] else match[0], json_text)


class WellFormedStream(httpx2.AsyncByteStream):
    """The body of an HTTP response, with its lone surrogates replaced as it arrives."""

    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._body:
            # The end of a chunk may be the first part of an escape, so it waits for the next chunk.
            if complete := chunk.rstrip(_ESCAPE_BYTES):
                yield replace_lone_surrogates(bytes(held + complete))
                held.clear()
            held += chunk[len(complete) :]
        yield replace_lone_surrogates(bytes(held))

    async def aclose(self) -> None:
        await self._body.aclose()
