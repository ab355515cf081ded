"""An agent's model in a replay. It repeats the recorded replies while the agent's prompts and results are the same."""

import asyncio
from collections import deque
from os.path import normpath
from typing import TYPE_CHECKING

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import resolve
from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.replay.capturing import LOCAL_TOOLS, READERS, attachments_of, briefing_of, settings_of
from turnout.replay.case import Prompt, RecordedCall, Reply
from turnout.replay.live import LiveModel, LiveTurns
from turnout.replay.verdict import Verdict
from turnout.workflow.steps import Step

if TYPE_CHECKING:
    from turnout.agents.history import History

RECORDED_MODEL = "recording"
CHANGED_PROMPT = "has a changed prompt, so its recorded replies prove nothing"
CHANGED_INPUT = "would read different input from that in the recording, so its recorded replies prove nothing"
NO_REPLY = "needs a model's reply that the recording does not have"


def reads_changed_input(verdict: Verdict, ctx: StepContext[Step]) -> bool:
    """Whether one of the step's dependencies comes from a step whose outputs are not the recorded ones."""
    inputs = filter(None, (resolve(ctx.run, name) for name in ctx.step.context_dependencies))
    return any(found.root.name.partition("~")[0] in verdict.changed for found in inputs)


class RecordedModel:
    """Replies for one visit: from the recording or, once that no longer applies, from live turns if there are any."""

    def __init__(self, verdict: Verdict, ctx: StepContext[Step], live: LiveTurns | None) -> None:
        self._verdict, self._ctx, self._live = verdict, ctx, live
        self._recorded = verdict.recorded(ctx.visit)
        self._remaining = deque(self._recorded.conversation if self._recorded else ())
        self._unanswered: deque[RecordedCall] = deque()
        self._compared = 0
        self._live_model: LiveModel | None = None

    async def reply(self, history: "History") -> None:
        await asyncio.sleep(0)  # as a model would, it lets other sub-agents have their turn
        is_live = self._live_model or (self._live and self._live.every_agent)
        reason = None if is_live else self._divergence()
        if self._live and (reason or is_live):
            return await self._reply_live(self._live, history)
        if reason:
            self._verdict.doubt(self._ctx.visit, reason)
        return self._repeat()

    async def _reply_live(self, live: LiveTurns, history: "History") -> None:
        self._verdict.went_live = True
        try:
            self._live_model = self._live_model or LiveModel(live, self._ctx)
            await self._live_model.reply(history)
        except (Failure, Refusal) as error:
            raise self._verdict.doubt(self._ctx.visit, f"got no live reply: {error.message.rstrip('.')}") from None

    def _repeat(self) -> None:
        visit, localize = self._ctx.visit, self._verdict.normalizer.localize
        if not self._remaining and self._recorded and (ending := self._recorded.ending).code in OUTSIDE_CAUSES:
            raise Failure(ErrorCode(ending.code or ""), localize(ending.error or ""))
        if not self._remaining or not isinstance(said := self._remaining.popleft(), Reply):
            raise self._verdict.doubt(visit, NO_REPLY)
        self._unanswered = deque(said.calls)
        parts: list[dict[str, object]] = [{"part_kind": "text", "content": localize(said.reply)}] if said.reply else []
        for number, call in enumerate(said.calls):
            named = {"tool_name": call.name, "tool_call_id": f"call_{visit.number}_{self._compared}_{number}"}
            parts.append({"part_kind": "tool-call", **named, "args": localize(call.arguments)})
        response = {"kind": "response", "parts": parts}
        self._ctx.journal.record(e.Replied(visit=visit.number, model=RECORDED_MODEL, response=response, usd=0))

    def _divergence(self) -> str | None:
        """Why the next recorded reply no longer follows from what the agent has been told, if it does not."""
        messages = self._ctx.visit.conversation.messages
        reasons = [None if self._compared else self._compare_start(), *map(self._compare, messages[self._compared :])]
        self._compared = len(messages)
        failed_here = self._recorded and self._recorded.ending.code in OUTSIDE_CAUSES
        return next(filter(None, reasons), None if self._remaining or failed_here else NO_REPLY)

    def _compare_start(self) -> str | None:
        ctx, recorded, changed = self._ctx, self._recorded, self._verdict.changed
        if recorded is None or not recorded.conversation:
            return NO_REPLY
        now = briefing_of(ctx.visit, self._verdict.normalizer), settings_of(ctx.run.workflow, ctx.step.id)
        if now != (recorded.briefing, recorded.settings):
            return CHANGED_PROMPT
        # What the file tools read is compared. What a shell or a server read is not known, so it may be anything.
        reads_all = ctx.visit.started.phase == "evaluation" or any(c.name not in LOCAL_TOOLS for c in recorded.calls)
        return CHANGED_INPUT if changed and (reads_all or reads_changed_input(self._verdict, ctx)) else None

    def _compare(self, event: e.Message) -> str | None:
        if isinstance(event, e.Prompted):
            expected = self._remaining.popleft() if self._remaining and isinstance(self._remaining[0], Prompt) else None
            return None if expected == Prompt(prompt=self._verdict.normalizer.normalize(event.text)) else CHANGED_PROMPT
        if isinstance(event, e.ToolReturned) and not self._is_same(self._unanswered.popleft(), event):
            return (
                f"got a result from {event.name} that differs from the recording, so its recorded replies prove nothing"
            )
        return None

    def _is_same(self, call: RecordedCall, result: e.ToolReturned) -> bool:
        values = self._verdict.volatile
        if call.ok != result.ok or call.name not in READERS or not call.ok:
            return call.ok == result.ok
        path = normpath(self._ctx.folder / str(call.arguments.get("path") if isinstance(call.arguments, dict) else ""))
        if values.ignores_file(path):
            return True
        place = next((place for place in values.volatile.values if path.endswith(f"/{place}")), "")
        columns = [column.rpartition(".")[2] for column in values.volatile.columns]
        texts = call.result or "", self._verdict.normalizer.normalize(result.content)
        old, new = (values.stable(place, text.encode(errors="replace"), columns) for text in texts)
        return old == new and call.attachments == attachments_of(result)
