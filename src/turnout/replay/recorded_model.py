"""An agent's replies in a replay: the recorded ones, for as long as it is told what it was told then."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from turnout.agents.tools import Tool
from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import resolve
from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.replay.capturing import LOCAL_TOOLS, READERS, attachments_of, briefing_of, settings_of
from turnout.replay.case import Prompt, RecordedCall, Reply
from turnout.replay.comparing import is_volatile, steady
from turnout.replay.live import Live, LiveModel
from turnout.replay.verdict import Verdict
from turnout.workflow.steps import Step

if TYPE_CHECKING:
    from turnout.agents.history import History

CHANGED_PROMPT = "has a changed prompt, so its recorded replies prove nothing"
CHANGED_INPUT = "would read something else than in the recording, so its recorded replies prove nothing"
NO_REPLY = "needs a model's reply that the recording does not have"


class RecordedModel:
    def __init__(self, verdict: Verdict, ctx: StepContext[Step], tools: Sequence[Tool], live: Live | None) -> None:
        self._verdict, self._ctx, self._tools, self._live = verdict, ctx, tools, live
        self._recorded = verdict.recorded(ctx.visit)
        self._ahead = deque(self._recorded.conversation if self._recorded else ())
        self._unanswered: deque[RecordedCall] = deque()
        self._heard = 0
        self._speaker: LiveModel | None = None

    async def reply(self, history: "History") -> None:
        await asyncio.sleep(0)  # as a model would, it lets other sub-agents have their turn
        reason = None if self._speaker else self._departure()
        if self._live and (reason or self._speaker):
            return await self._reply_live(self._live, history)
        if reason:
            self._verdict.doubt(self._ctx.visit, reason)
        return self._repeat()

    async def _reply_live(self, live: Live, history: "History") -> None:
        self._verdict.went_live = True
        try:
            self._speaker = self._speaker or LiveModel(live, self._ctx, self._tools)
            await self._speaker.reply(history)
        except (Failure, Refusal) as error:
            raise self._verdict.doubt(self._ctx.visit, f"got no live reply: {error.message.rstrip('.')}") from None

    def _repeat(self) -> None:
        visit, local = self._ctx.visit, self._verdict.portable.local
        if not self._ahead and self._recorded and (ending := self._recorded.ending).code in OUTSIDE_CAUSES:
            raise Failure(ErrorCode(ending.code or ""), local(ending.error or ""))
        if not self._ahead or not isinstance(said := self._ahead.popleft(), Reply):
            raise self._verdict.doubt(visit, NO_REPLY)
        self._unanswered = deque(said.calls)
        parts: list[dict[str, object]] = [{"part_kind": "text", "content": local(said.reply)}] if said.reply else []
        for number, call in enumerate(said.calls):
            named = {"tool_name": call.name, "tool_call_id": f"call_{visit.number}_{self._heard}_{number}"}
            parts.append({"part_kind": "tool-call", **named, "args": local(call.arguments)})
        response = {"kind": "response", "parts": parts}
        self._ctx.journal.record(e.Replied(visit=visit.number, model="recording", response=response, usd=0))

    def _departure(self) -> str | None:
        """Why the next recorded reply no longer follows from what the agent has been told, if it does not."""
        messages = self._ctx.visit.conversation.messages
        reasons = [None if self._heard else self._at_start(), *map(self._hear, messages[self._heard :])]
        self._heard = len(messages)
        failed_here = self._recorded and self._recorded.ending.code in OUTSIDE_CAUSES
        return next(filter(None, reasons), None if self._ahead or failed_here else NO_REPLY)

    def _at_start(self) -> str | None:
        ctx, recorded, changed = self._ctx, self._recorded, self._verdict.changed
        if recorded is None or not recorded.conversation:
            return NO_REPLY
        now = briefing_of(ctx.visit, self._verdict.portable), settings_of(ctx.run.workflow, ctx.step.id)
        if now != (recorded.briefing, recorded.settings):
            return CHANGED_PROMPT
        # What the file tools read is compared. What a shell or a server read is not known, so it may be anything.
        reads_all = ctx.visit.started.phase == "evaluation" or any(c.name not in LOCAL_TOOLS for c in recorded.calls)
        inputs = filter(None, (resolve(ctx.run, name) for name in ctx.step.context_dependencies))
        sources = {found.root.name.partition("~")[0] for found in inputs}
        return CHANGED_INPUT if changed and (reads_all or changed & sources) else None

    def _hear(self, event: e.Message) -> str | None:
        if isinstance(event, e.Prompted):
            expected = self._ahead.popleft() if self._ahead and isinstance(self._ahead[0], Prompt) else None
            return None if expected == Prompt(prompt=self._verdict.portable.general(event.text)) else CHANGED_PROMPT
        if isinstance(event, e.ToolReturned) and not self._is_same(self._unanswered.popleft(), event):
            return f"got another result from {event.name} than in the recording, so its recorded replies prove nothing"
        return None

    def _is_same(self, call: RecordedCall, result: e.ToolReturned) -> bool:
        volatile = self._verdict.case.recording.volatile
        if call.ok != result.ok or call.name not in READERS or not call.ok:
            return call.ok == result.ok
        if isinstance(call.arguments, dict) and is_volatile(str(call.arguments.get("path")), volatile):
            return True
        fields = {*volatile.fields, *(column.rpartition(".")[2] for column in volatile.columns)}
        texts = call.result or "", self._verdict.portable.general(result.content)
        old, new = (steady(text.encode(errors="replace"), fields) for text in texts)
        return old == new and call.attachments == attachments_of(result)
