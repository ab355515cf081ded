"""The protocol between a step's executor and whatever does the agent's work."""

import re
from collections.abc import Sequence
from typing import Protocol

_FAILED = r"[ \t*_`#]*STATUS[*_]*:[ \t*_]*FAILED"
_REPORTS_FAILURE = re.compile(rf"^{_FAILED}|[.!] {_FAILED}\W*\Z", re.MULTILINE)


class AgentBackend(Protocol):
    """One agent's session within one visit. `Conversation`, Turnout's own turn loop, is the default.

    The executor sends the step's prompts, checks its gates and asks for repairs, whichever backend it has. A backend
    records each turn in the visit's journal: `Prompted`, then `Replied` events, of which the first that has no tool
    calls ends the turn. A coding agent's calls are `CodingAgentCalled` events instead. Each call gets a `ToolReturned`
    with its id, in any order.
    """

    async def say(
        self, key: str, text: str, *, max_model_calls: int | None = None, files: Sequence[dict[str, str]] = ()
    ) -> str:
        """Send a prompt, and return the agent's final reply to it. Raises `Failure` if it cannot finish.

        `key` names the turn within the visit. After a crash the executor makes the same calls again, so a finished turn
        returns its recorded reply and an unfinished one carries on. `max_model_calls` limits this turn alone.
        `files` has the `path` and `media_type` of each image or PDF that goes with the text.
        """


def reports_failure(reply: str) -> bool:
    """Whether the reply has STATUS: FAILED at the start of a line, or as its last sentence."""
    return bool(_REPORTS_FAILURE.search(reply))
