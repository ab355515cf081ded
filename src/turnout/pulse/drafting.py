"""The Fixer's draft, and the tools with which it edits and tries it. Nothing here writes to the workflow."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from turnout.agents.tools import Tool, tool
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import Replied, ToolReturned
from turnout.journal.state import VisitState
from turnout.pulse.proof import Proof, Prover
from turnout.pulse.recordings import Recordings
from turnout.pulse.roles import EditCall, Toolbox, calls_left
from turnout.replay import LiveTurns
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.drift import touched
from turnout.workflow.parsing import parse_json, text_of

MAX_TRIALS = 6
MAX_REASON = 1500

Text = Annotated[str, Field(min_length=1, max_length=2000)]


class FixDraft:
    """One attempt at a fix. It is rebuilt from the calls that the journal shows as accepted, so a crash loses none."""

    def __init__(self, run: OwnedRun, visit: VisitState, toolbox: Toolbox, recordings: Recordings) -> None:
        self._run, self._visit, self._toolbox, self._recordings = run, visit, toolbox, recordings
        self._edit_tools = toolbox.edits(self._attempt)
        self._proofs: dict[str, Proof] = {}
        """By the revision of the draft, so that a draft which has been tried is not replayed again."""

    def tools(self) -> list[Tool]:
        trying = tool(self.try_draft, repeatable=True, keeps_time=True)
        return [*self._edit_tools, trying, tool(self.ask_person, repeatable=True)]

    async def try_draft(self, explanation: Text) -> str:
        """Replay the recorded runs on the draft, and get the verdict with its reasons. A proved draft ends your work.
        `explanation` is two sentences on the cause and the change, for the workflow's owner."""
        if not (change := self.change()).diff:
            raise Refusal(ErrorCode.NO_FIX, "The draft changes nothing yet. Edit it first.")
        if len(self._proofs) >= MAX_TRIALS and change.after.revision not in self._proofs:
            raise Refusal(ErrorCode.TURN_LIMIT, f"You have tried {MAX_TRIALS} drafts. Finish now with the best one.")
        proof = await self.prove(change)
        reasons = [f"- {verdict}: {text[-MAX_REASON:]}" for verdict, text in proof.steps if verdict != "proved"]
        return "\n".join([f"Verdict: {proof.verdict}", *reasons])

    async def ask_person(self, question: Text) -> str:
        """Ask the workflow's owner for what no edit can supply, such as a renewed key or a rule of their business.
        This ends your work and discards the draft. A later attempt is given the answer."""
        return "The question will be put to a person."

    @property
    def explanation(self) -> str | None:
        return self._last_argument("try_draft", "explanation")

    @property
    def question(self) -> str | None:
        return self._last_argument("ask_person", "question")

    def is_done(self) -> bool:
        proof = self._proofs.get(self.change().after.revision)
        return bool(self.question or (proof and proof.verdict == "proved"))

    def change(self, *more: EditCall) -> Change:
        workflow, names = self._recordings.workflow, {each.name for each in self._edit_tools}
        draft = Draft(workflow.folder, workflow.snapshot)
        for edit in (*(call for call in _accepted_calls(self._visit) if call[0] in names), *more):
            self._toolbox.apply(draft, edit)
        return self._without_secrets(draft.change())

    async def prove(self, change: Change) -> Proof:
        if (revision := change.after.revision) not in self._proofs:
            await self._run.journal.commit()
            live = LiveTurns(self._run, self._visit, calls_left(self._run))
            self._proofs[revision] = await Prover(self._recordings, change.workflow, touched(change), live).prove()
        return self._proofs[revision]

    def _attempt(self, edit: EditCall) -> str:
        return f"Drafted. The draft changes: {', '.join(self.change(edit).files) or 'nothing'}."

    def _last_argument(self, tool_name: str, argument: str) -> str | None:
        given = [str(arguments[argument]) for name, arguments in _accepted_calls(self._visit) if name == tool_name]
        return given[-1] if given else None

    def _without_secrets(self, change: Change) -> Change:
        """Refuse a change to a file that holds a secret: the Fixer would write back the placeholder that it saw."""
        for name in change.files:
            if self._run.journal.mask(text := text_of(change.before.files.get(name, b""), "replace")) != text:
                message = f"{name} holds a secret's value, so only a person can change it."
                raise Refusal(ErrorCode.SECRET_IN_EDIT, message)
        return change


def _accepted_calls(visit: VisitState) -> Iterator[EditCall]:
    """Calls are answered in order, so results are matched by position. A model may repeat an id."""
    calls = (call for message in visit.conversation.messages if isinstance(message, Replied) for call in message.calls)
    results = (message for message in visit.conversation.messages if isinstance(message, ToolReturned))
    for call, result in zip(calls, results, strict=False):
        if result.ok:
            given: Any = call.arguments or {}
            yield call.name, parse_json(given.encode(errors="replace"), call.name) if isinstance(given, str) else given
