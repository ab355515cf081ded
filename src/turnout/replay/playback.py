"""The runtime of a replay: no network and no outside writes, with HTTP, tools and models answered from the case."""

import json
import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from turnout.agents.tools import Attachment, Tool, ToolResult
from turnout.engine.context import ChildRunner, ProcessExtras, StepContext, ToolFunction
from turnout.engine.environment.access import granted_path, policy_for
from turnout.engine.executors.script_calls import LOGGED_RESULT
from turnout.engine.http import recorder
from turnout.engine.tools.notifying import notify_tool
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.replay.capturing import LOCAL_TOOLS, call_of
from turnout.replay.case import Case, RecordedCall, write_tree
from turnout.replay.http_playback import RecordedHttp
from turnout.replay.http_server import serving
from turnout.replay.live import LiveTurns
from turnout.replay.recorded_coding_agent import RecordedCodingAgent
from turnout.replay.recorded_model import RecordedModel, reads_changed_input
from turnout.replay.verdict import Verdict
from turnout.sandbox.confine import sandbox_status
from turnout.sandbox.files import open_regular
from turnout.sandbox.policy import Policy
from turnout.workflow.json_schema import TYPE_NAMES
from turnout.workflow.parsing import parse_json
from turnout.workflow.steps import Step, WorkflowStep

if TYPE_CHECKING:
    from turnout.agents.conversation import ReplyFunction

_NAMES_DATABASE = re.compile("DB_PATH|sqlite", re.IGNORECASE)
_NEWER_KEYS = ("fields", "answered_by", "answered_at")


class Playback:
    """The `Runtime` of a replay."""

    repairs_scripts = waits = False

    def __init__(self, verdict: Verdict, real_home: Path, live: LiveTurns | None, good_cases: Sequence[Case]) -> None:
        self._good_cases = good_cases
        self.children: ChildRunner | None = None
        self._verdict, self._real_home, self._live = verdict, real_home, live
        self._models: dict[int, RecordedModel] = {}
        self._unused: dict[int, list[RecordedCall]] = {}
        self._calls_by_step: dict[str, dict[str, list[RecordedCall]]] = {}

    def for_child(self, verdict: Verdict) -> "Playback":
        child = Playback(verdict, self._real_home, self._live, self._good_cases)
        child._calls_by_step = self._calls_by_step
        return child

    def answers_call(self, ctx: StepContext[WorkflowStep]) -> bool:
        """The called workflow has data and cases of its own, so it is not run. Its outputs are the recorded ones."""
        verdict, step, normalizer = self._verdict, ctx.step, self._verdict.normalizer
        recorded = verdict.recorded(ctx.visit)
        variables, routes = (
            {k: ctx.fill(v) for k, v in each.items()} for each in (step.variables, step.route_selections)
        )
        if not recorded or recorded.called_with != call_of(step, variables, routes, normalizer):
            raise verdict.doubt(ctx.visit, f"calls {step.workflow} in a way that was not recorded")
        if reads_changed_input(verdict, ctx):
            verdict.doubt(ctx.visit, f"gives {step.workflow} files that differ from the recording")
        write_tree(ctx.folder, normalizer.localize(verdict.outputs_of(ctx.visit)))
        if recorded.ending.code and recorded.ending.code != ErrorCode.GATE_FAILED:
            raise Failure(ErrorCode(recorded.ending.code), normalizer.localize(recorded.ending.error or ""))
        return True

    def response(self, ctx: StepContext[Step], content: dict[str, object]) -> dict[str, object]:
        """Who answered, and when, are as recorded. An older case lacks those keys, so its steps do not get them."""
        path = f"outputs/{self._verdict.normalizer.name(ctx.visit)}/{ctx.step.outputs[0]}"
        recorded = parse_json(self._verdict.case.files.get(path, b"{}"), path)
        if not (isinstance(recorded, dict) and recorded):
            return content
        given = {key: value for key, value in content.items() if key in recorded or key not in _NEWER_KEYS}
        return given | {key: recorded[key] for key in ("answered_by", "answered_at") if key in recorded}

    def policy(self, ctx: StepContext[Step]) -> Policy:
        grants = ctx.config.additional_write_paths
        outside = [path for path in grants if not granted_path(ctx.run, path).is_relative_to(ctx.run.workflow.folder)]
        if ctx.run.workflow.is_scripted(ctx.step):
            self._check_script(ctx, outside)
        narrowed = {
            "network": False,
            "additional_write_paths": [path for path in grants if path not in outside],
            "additional_read_paths": [*ctx.config.additional_read_paths, *outside],
        }
        policy = policy_for(ctx, ctx.config.model_copy(update=narrowed))

        def on_network() -> None:
            self._verdict.doubt(ctx.visit, "tried to use the network")

        return replace(policy, hidden=(*policy.hidden, self._real_home), on_network=on_network)

    def _check_script(self, ctx: StepContext[Step], outside: list[str]) -> None:
        doubt, sandbox = partial(self._verdict.doubt, ctx.visit), sandbox_status()
        if not sandbox.available:
            raise doubt(f"was not run, since the sandbox is missing ({sandbox.detail})")
        if not sandbox.abi and ctx.config.network:
            doubt("may have tried to use the network, which only Linux reports")
        if outside:  # the kernel refuses such a write, but tells nobody of it
            doubt(f"may write to {outside[0]}, outside the workflow, which a replay does not allow")

    @asynccontextmanager
    async def script_http(self, ctx: StepContext[Step]) -> AsyncIterator[ProcessExtras]:
        if not recorder.wants_hooks(ctx):
            yield ProcessExtras()
            return
        recorded = RecordedHttp(self._verdict, ctx, self._good_cases)
        async with serving(recorded.respond) as descriptor:
            yield recorder.with_hooks(ctx, "replay", descriptor)
        recorded.finish()
        if recorded.answered:  # so that the replay can itself be saved as a case
            await recorder.store(ctx, recorded.answered)

    async def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        recorded = (address for address in self._calls_of(ctx) if name in (address, address.partition(":")[2]))
        address, config = next(recorded, None), ctx.config
        if address is None:
            raise self._verdict.doubt(ctx.visit, f"called {name}, which has no recording")
        if address not in config.selected_tools and address.partition(":")[0] not in config.selected_servers:
            raise Failure(ErrorCode.UNKNOWN_TOOL, f'This step has no tool "{name}".')
        return address, partial(self._answer, ctx, address)

    async def agent_tools(
        self, ctx: StepContext[Step], built_in: Sequence[Tool], reserved: Collection[str]
    ) -> tuple[list[Tool], dict[str, str]]:
        built_in = [*built_in, notify_tool(ctx, None)] if ctx.config.may_notify else built_in
        names: dict[str, str] = {}
        # A shell is then held like a script: to the copy of the workflow, with no network.
        has_shell = self._live and self._live.every_agent and sandbox_status().available
        local = LOCAL_TOOLS | ({"run_shell"} if has_shell else set())
        tools = [t if t.name in local else replace(t, call=partial(self._answer, ctx, t.name)) for t in built_in]
        taken = LOCAL_TOOLS | {tool.name for tool in built_in}
        has_servers = ctx.config.servers or ctx.config.browser
        served = {name: calls for name, calls in self._calls_of(ctx).items() if name not in taken and has_servers}
        for name, calls in served.items():
            tools.append(Tool(name, "", _schema(calls), partial(self._answer, ctx, name)))
            names |= {f"{s}:{name.removeprefix(f'{s}__')}": name for s in ctx.config.servers}
        return tools, names

    def browser(self, ctx: StepContext[Step], policy: Policy) -> AbstractAsyncContextManager[Sequence[Tool]]:
        return nullcontext(())  # its calls are answered from the recording, as a server's are

    def coding_agent(self, ctx: StepContext[Step], briefing: str) -> RecordedCodingAgent:
        recorded = self._verdict.recorded(ctx.visit)
        self._excuse_database_changes(ctx, recorded.calls if recorded else [])
        return RecordedCodingAgent(self._verdict, ctx, briefing, partial(self._restore, ctx))

    def model(self, ctx: StepContext[Step]) -> "ReplyFunction":
        return self._models.setdefault(ctx.visit.number, RecordedModel(self._verdict, ctx, self._live)).reply

    def _calls_of(self, ctx: StepContext[Step]) -> dict[str, list[RecordedCall]]:
        """By tool, the recorded calls of all of a step's visits. They are gathered once for all of a batch's items."""
        if ctx.step.id in self._calls_by_step:
            return self._calls_by_step[ctx.step.id]
        calls = self._calls_by_step.setdefault(ctx.step.id, {})
        visits = self._verdict.case.recording.visits.values()
        for call in (call for visit in visits if visit.step_id == ctx.step.id for call in visit.calls):
            calls.setdefault(call.name, []).append(call)
        return calls

    async def _answer(self, ctx: StepContext[Step], name: str, arguments: dict[str, Any]) -> str | ToolResult:
        verdict, normalizer = self._verdict, self._verdict.normalizer
        call = self._take(ctx, name, normalizer.normalize(arguments))
        if call is None or call.result is None:
            shown = json.dumps(normalizer.normalize(arguments), ensure_ascii=False)[:200]
            raise verdict.doubt(ctx.visit, f"called {name} with {shown}, which has no recording")
        if len(text := normalizer.localize(call.result)) >= LOGGED_RESULT or len(call.result) >= LOGGED_RESULT:
            verdict.doubt(ctx.visit, f"got a result from {name} that was too long to be recorded whole")
        for file in call.made:
            self._restore(ctx, file)
        if not call.ok:
            raise Failure(ErrorCode.TOOL_FAILED, text)
        return ToolResult(text, [Attachment(verdict.case.files[file], kind) for file, kind in call.attachments.items()])

    def _take(self, ctx: StepContext[Step], name: str, arguments: dict[str, Any]) -> RecordedCall | None:
        if ctx.visit.number not in self._unused:
            recorded = self._verdict.recorded(ctx.visit)
            self._unused[ctx.visit.number] = recorded.calls if recorded else []
            self._excuse_database_changes(ctx, self._unused[ctx.visit.number])
        unused = self._unused[ctx.visit.number]
        place, given = f"{self._verdict.normalizer.name(ctx.visit)} call {name}", json.dumps(arguments).encode()
        same_tool = [call for call in unused if call.name == name]
        for call in [call for call in same_tool if call.arguments == arguments] or same_tool:
            if self._verdict.volatile.same(place, json.dumps(call.arguments).encode(), given):
                unused.remove(call)
                return call
        # A live agent may repeat a call, or give it to a sub-agent under another name.
        anywhere = self._calls_of(ctx).get(name, []) if self._verdict.went_live else []
        return next((call for call in anywhere if call.arguments == arguments), None)

    def _excuse_database_changes(self, ctx: StepContext[Step], calls: list[RecordedCall]) -> None:
        if any(_NAMES_DATABASE.search(str(call.arguments)) for call in calls):
            reason = "may have changed the database through a tool that a replay does not run"
            self._verdict.excuses[ctx.step.id] = reason

    def _restore(self, ctx: StepContext[Step], file: str) -> None:
        kind, _, inner = file.partition("/")
        path = ctx.folder / inner.partition("/")[2] if kind == "outputs" else ctx.run.workflow.folder / inner
        with open_regular(str(path), "wb") as opened:
            opened.write(self._verdict.normalizer.localize(self._verdict.case.files[file]))


def _schema(calls: list[RecordedCall]) -> dict[str, Any]:
    """No server is started, so all that is known of a tool is how it was called."""
    given = {k: v for call in calls if isinstance(call.arguments, dict) for k, v in call.arguments.items()}
    properties = {
        key: {"type": TYPE_NAMES.get(type(value), "null"), "examples": [value]} for key, value in given.items()
    }
    return {"type": "object", "properties": properties}
