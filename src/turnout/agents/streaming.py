"""A reply's text as it arrives, for a person who is waiting for it."""

import string
import time
from collections.abc import AsyncIterator

from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import StreamedResponse

from turnout.agents.unicode import well_formed

PIECE_SECONDS = 0.08

_WORD = string.ascii_letters + string.digits + string.punctuation


async def text_pieces(stream: StreamedResponse) -> AsyncIterator[str]:
    """The reply's text, in pieces of several tokens, since each piece is stored.

    No piece ends inside a word, or a secret could be cut in two and escape its mask.
    """
    held, due = "", 0.0
    async for event in stream:
        match event:
            case PartStartEvent(part=TextPart(content=text)) | PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                held += text
        if time.monotonic() >= due and (ready := held.rstrip(_WORD)):
            yield well_formed(ready)
            held, due = held[len(ready) :], time.monotonic() + PIECE_SECONDS
    if held:
        yield well_formed(held)
