"""Gets a conversation's next reply, through retries, fallback models and compaction."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic_ai.messages import ModelResponse

from turnout.agents import ollama
from turnout.agents.calls import ModelCall, ModelCaller
from turnout.agents.compaction import compacted, summary_request
from turnout.agents.history import History
from turnout.agents.model_errors import TRIES, ModelError
from turnout.agents.model_selection import ModelOptions
from turnout.agents.models import ModelEndpoint, open_model
from turnout.agents.prompts import prompt
from turnout.agents.replies import provider_reason
from turnout.agents.token_count import MIN_REPLY
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.workflow.definition import Workflow

_TOLD_TO_MODEL = ("truncated", "empty", "malformed", "call_as_text")
"""The faults of a reply that the model can avoid. Each has a prompt of the same name."""
_FILES_REMEDY = (
    "The request held a PDF or a picture. If the model cannot read those, choose one that can, or have an earlier "
    "script turn the file into text."
)


class FallbackChain:
    """An agent's list of models. Each request goes to the first one that is not waiting out an error."""

    def __init__(
        self,
        journal: Journal,
        visit: VisitState,
        workflow: Workflow,
        models: Sequence[str],
        options: ModelOptions,
        spill_folder: Path,
    ) -> None:
        self._journal = journal
        self._visit = visit
        self._spill_folder = spill_folder
        self._names = list(dict.fromkeys(models))
        self._open = partial(open_model, workflow.manifest, options=options)
        self._models: list[ModelEndpoint] = []
        self._caller = ModelCaller(journal, visit, workflow)

    async def reply(self, history: History) -> None:
        """Record the next reply. Raises Failure once every model has been given up on."""
        self._models = self._models or [await self._open(name) for name in self._names]
        tries: Counter[tuple[ModelEndpoint, str]] = Counter()
        given_up: dict[ModelEndpoint, ModelError] = {}
        while left := [model for model in self._models if model not in given_up]:
            now = time.monotonic()
            model = min(left, key=lambda model: max(model.ready_at, now))
            if model.ready_at > now:
                await self._journal.commit()
                await asyncio.sleep(model.ready_at - now)
            try:
                if await self._try(model, history):
                    return
            except ModelError as error:
                tries[model, error.reason] += 1
                if not self._recover(model, history, error, tries[model, error.reason]):
                    given_up[model] = error
                if error.reason == "bad-key":
                    break
        too_long = all(error.reason in ("overflow", "too-long") for error in given_up.values())
        lines = [_describe(model, error, tries[model, error.reason]) for model, error in given_up.items()]
        if any(error.reason == "rejected" for error in given_up.values()) and _prompt_has_files(history):
            lines.append(_FILES_REMEDY)
        raise Failure(ErrorCode.CONTEXT_OVERFLOW if too_long else ErrorCode.MODEL_ERROR, "\n".join(lines))

    async def _try(self, model: ModelEndpoint, history: History) -> bool:
        """Ask the model for the reply. Returns False if it had to compact the conversation first."""
        await model.discover_window()
        history.count_tools_for(model.client)
        messages = await history.messages()
        room = None
        if window := self._visit.conversation.windows.get(model.name, model.window):
            room, wanted = window - history.size.tokens, model.reply_bound.most
            if room < min(wanted, window // 4) and history.can_shrink_to(window):
                await self._compact(model, history, window)
                return False
            if room < min(wanted, MIN_REPLY):
                raise _too_long(model, history.size.tokens, window)
        await self._call(model, ModelCall(messages, history.tools, history.size, room, output=history.output))
        return True

    async def _compact(self, model: ModelEndpoint, history: History, window: int) -> None:
        if model.server_window and not model.window_is_configured and window < ollama.MIN_USEFUL_WINDOW:
            raise ModelError("too-long", f"The conversation has outgrown a window of {window} tokens. {ollama.REMEDY}")
        summary = await self._call(model, summary_request(history, window))
        self._journal.record(await compacted(history, summary, window, self._spill_folder))

    async def _call(self, model: ModelEndpoint, request: ModelCall) -> e.Replied:
        reply, response = await self._caller.call(model, request)
        if reply.set_aside in (None, "summary"):
            return reply
        # A typed answer is simply asked for again. Told to write less, the model would leave a part of it out.
        if reply.set_aside in _TOLD_TO_MODEL and not (request.is_summary or request.output):
            self._journal.record(e.Nudged(visit=self._visit.number, text=prompt(reply.set_aside)))
        if reply.set_aside == "truncated":
            model.reply_bound.raise_after_cut_off(reply.output_tokens)
        raise _unusable(reply, response)

    def _recover(self, model: ModelEndpoint, history: History, error: ModelError, tries: int) -> bool:
        """Record the failed try and learn from it. Returns whether the model is worth another."""
        failed = e.ModelFailed(visit=self._visit.number, model=model.name, reason=error.reason, message=error.message)
        blame_attachments = error.reason in ("overflow", "rejected") and history.has_attachments
        if blame_attachments:
            failed.retry_in = 0
        elif tries < TRIES.get(error.reason, 1):
            failed.retry_in = error.wait(tries)
            if error.reason == "overflow":
                failed.window, model.window_note = error.limit, f"The provider said: {error.message}"
            elif error.reason == "reply-bound":
                model.reply_bound.limit = error.limit
        self._journal.record(failed)
        if blame_attachments:
            self._journal.record(e.AttachmentsDropped(visit=self._visit.number))
        model.ready_at = time.monotonic() + (failed.retry_in or 0)
        return failed.retry_in is not None


def _unusable(reply: e.Replied, response: ModelResponse) -> ModelError:
    """The error for a reply that was set aside."""
    reason = f" ({said})" if (said := provider_reason(response)) else ""
    match reply.set_aside:
        case "truncated":
            return ModelError(
                "truncated",
                f"The reply was cut off after {reply.output_tokens} tokens, thinking included. In model_settings, "
                "raise max_output_tokens or lower thinking. A budget that is nearly spent also shortens replies.",
            )
        case "call_as_text":
            return ModelError(
                "call_as_text",
                "The model wrote a tool call as text, so nothing was done. Use a model that can call tools, and switch "
                "on the server's tool parser (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice --tool-call-parser).",
            )
        case "filtered":
            return ModelError("filtered", f"The provider withheld the reply{reason}.")
        case "malformed":
            return ModelError("malformed", f"The provider could not complete the model's reply{reason}.")
        case "lost":
            return ModelError("unavailable", "The reply's stream broke off before its end.")
        case "input_dropped":
            return ModelError("too-long", f"The server read only a part of the request. {ollama.REMEDY}")
        case _:
            return ModelError("empty", "The reply was empty.")


def _too_long(model: ModelEndpoint, tokens: int, window: int) -> ModelError:
    message = (
        f"The instructions, tools and prompt take about {tokens} tokens, which leaves no room in a window of about "
        f"{window}. Shorten them, pass long material as a file, or use a model with a larger window."
    )
    return ModelError("too-long", f"{message} {model.window_note}".strip())


def _prompt_has_files(history: History) -> bool:
    return any(isinstance(event, e.Prompted) and event.attachments for event in history.events)


def _describe(model: ModelEndpoint, error: ModelError, tries: int) -> str:
    return f"{model.name}{f', after {tries} tries' * (tries > 1)}: {error.message}"
