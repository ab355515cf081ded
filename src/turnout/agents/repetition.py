"""Stops an agent that goes round in circles, before its calls have had their effects a hundred times."""

import json
from collections import Counter
from collections.abc import Callable

from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.state import ConversationState

MAX_REPEATS = 3
MAX_HARMLESS_REPEATS = 10
"""For a repeatable tool, such as one that only reads."""
MAX_REFUSALS = 2


class RepetitionGuard:
    """Counts how often each call has been made since the agent last learnt anything new.

    A new prompt, a summary, a new call and a changed result are all progress. So running the same tests after each edit
    is fine, while repeating one call, or a cycle of calls, is not. The counts come from the journal, so they survive a
    crash.
    """

    def __init__(self, conversation: ConversationState, is_repeatable: Callable[[str], bool]) -> None:
        self._is_repeatable = is_repeatable
        self._conversation = conversation
        self._seen = 0
        self._calls: list[e.ToolCall] = []
        self._results: dict[str, tuple[str, object]] = {}
        self._counts: Counter[str] = Counter()

    def refusal(self, call: e.ToolCall) -> str | None:
        """What to tell the agent in place of making the call, if it is a repeat. Raises Failure if it has been told."""
        self._catch_up()
        repeats, limit = self._counts[_identity(call)], self._limit(call)
        problem = f"the same {call.name} call {limit} times with the same result"
        if repeats >= limit + MAX_REFUSALS:
            raise Failure(
                ErrorCode.REPEATED_CALL,
                f"The agent made {problem}, and kept repeating it after it was told to stop. "
                "Say in the step's description when the work is done, or use a more capable model.",
            )
        if repeats < limit:
            return None
        return (
            f"This call was not made, because you have already made {problem}. If the work is done, reply without a "
            "tool call. If you are waiting for something, wait longer than before. Otherwise try another way."
        )

    def _limit(self, call: e.ToolCall) -> int:
        return MAX_HARMLESS_REPEATS if self._is_repeatable(call.name) else MAX_REPEATS

    def _catch_up(self) -> None:
        messages = self._conversation.messages
        for event in messages[self._seen :]:
            match event:
                case e.Prompted() | e.Compacted():
                    self._results.clear()
                    self._counts.clear()
                case e.Replied():
                    self._calls = event.calls
                case e.ToolReturned():
                    self._count(event)
        self._seen = len(messages)

    def _count(self, result: e.ToolReturned) -> None:
        call = next(call for call in self._calls if call.id == result.call_id)
        self._calls.remove(call)
        identity, outcome = _identity(call), (result.content, result.attachments)
        was_refused = self._counts[identity] >= self._limit(call)
        if not was_refused and self._results.get(identity) != outcome:
            self._results[identity] = outcome
            self._counts.clear()
        self._counts[identity] += 1


def _identity(call: e.ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)
