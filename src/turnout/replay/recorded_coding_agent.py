"""A coding agent in a replay. It is never started: its recorded files are restored, and its replies repeated."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from turnout.engine.context import StepContext
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.replay.capturing import briefing_of, settings_of
from turnout.replay.case import Prompt, RecordedVisit, Reply
from turnout.replay.recorded_model import CHANGED_INPUT, CHANGED_PROMPT, NO_REPLY, RECORDED_MODEL
from turnout.replay.verdict import Verdict
from turnout.workflow.steps import Step


class RecordedCodingAgent:
    """An `AgentBackend`. All files are restored in the first turn, so the turns that repaired them are not needed."""

    def __init__(self, verdict: Verdict, ctx: StepContext[Step], briefing: str, restore: Callable[[str], None]) -> None:
        self._verdict, self._ctx, self._restore = verdict, ctx, restore
        self._recorded = verdict.recorded(ctx.visit)
        said = self._recorded.conversation if self._recorded else []
        self._turns = iter([pair for pair in pairwise([*said, None]) if isinstance(pair[0], Prompt)])
        ctx.journal.record(e.ConversationOpened(visit=ctx.visit.number, instructions=briefing, briefing=briefing))

    async def say(
        self, key: str, text: str, *, max_model_calls: int | None = None, files: Sequence[dict[str, str]] = ()
    ) -> str:
        ctx, normalizer = self._ctx, self._verdict.normalizer
        if not self._recorded:
            raise self._verdict.doubt(ctx.visit, NO_REPLY)
        if not ctx.visit.conversation.messages:
            self._begin(self._recorded)
        ctx.journal.record(prompted := e.Prompted(visit=ctx.visit.number, key=key, text=text))
        asked = Prompt(prompt=normalizer.normalize(prompted.text))
        if not (turn := next((turn for turn in self._turns if turn[0] == asked), None)):
            raise self._verdict.doubt(ctx.visit, CHANGED_PROMPT)
        if not isinstance(said := turn[1], Reply):  # the recorded turn failed
            code, error = self._recorded.ending.code, self._recorded.ending.error
            raise Failure(ErrorCode(code or ErrorCode.CODING_AGENT_ERROR), normalizer.localize(error or ""))
        response = {"kind": "response", "parts": [{"part_kind": "text", "content": normalizer.localize(said.reply)}]}
        ctx.journal.record(e.Replied(visit=ctx.visit.number, model=RECORDED_MODEL, response=response, usd=0))
        return ctx.visit.conversation.replies[key]

    def _begin(self, recorded: RecordedVisit) -> None:
        ctx, verdict = self._ctx, self._verdict
        now = briefing_of(ctx.visit, verdict.normalizer), settings_of(ctx.run.workflow, ctx.step.id)
        if now != (recorded.briefing, recorded.settings):
            verdict.doubt(ctx.visit, CHANGED_PROMPT)
        elif verdict.changed:  # what the agent read is not known, so it may be any output
            verdict.doubt(ctx.visit, CHANGED_INPUT)
        for number, call in enumerate(recorded.script_calls):  # which a gate may count
            arguments = call.arguments if isinstance(call.arguments, dict) else {}
            named: dict[str, Any] = {"visit": ctx.visit.number, "call_id": str(number), "name": call.name}
            ctx.journal.record(e.CodingAgentCalled(**named, arguments=arguments))
            ctx.journal.record(e.ToolReturned(**named, ok=call.ok, content=call.result or ""))
        outputs = f"outputs/{verdict.normalizer.name(ctx.visit)}/"
        made = {file for call in recorded.calls for file in call.made}
        for file in (file for file in verdict.case.files if file in made or file.startswith(outputs)):
            self._restore(file)
