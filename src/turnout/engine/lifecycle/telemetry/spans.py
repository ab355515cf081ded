"""A journal listener that turns events into spans. They carry names, counts and codes, and never any free text."""

import os
import time
from collections.abc import Mapping
from functools import cache
from typing import get_args

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from turnout.engine.run import OwnedRun
from turnout.journal import events as e
from turnout.journal.state import Error, RunState, VisitState

Attributes = Mapping[str, str | float | None]


@cache
def _tracer() -> Tracer:
    """Its own provider leaves an embedding program's alone. It sends in the background, and flushes at exit."""
    named = os.environ.get("OTEL_SERVICE_NAME") or "service.name=" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
    provider = TracerProvider(resource=Resource.create({} if named else {"service.name": "turnout"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("turnout")


class Spans:
    """The spans of one run, as one trace for each owner that executes it."""

    def __init__(self, run: OwnedRun) -> None:
        self._run = run
        self._root = _tracer().start_span(f"run {run.workflow.id}")
        self._visits: dict[int, Span] = {}
        self._began: dict[tuple[int, int | None], int] = {}
        """When each visit's agent, or each call of its script, began what it is doing now."""

    def __enter__(self) -> None:
        self._run.journal.listeners.append(self._listen)

    def __exit__(self, *_: object) -> None:
        state = self._run.state
        self._run.journal.listeners.remove(self._listen)
        for number, span in self._visits.items():
            _end(span, {"turnout.status": _stopped(state.status)}, _code(state.visits[number].error))
        described = {"turnout.workflow": self._run.workflow.id, "turnout.run_id": state.run_id}
        _end(self._root, described | {"turnout.status": _stopped(state.status)}, _code(state.error))

    def _listen(self, state: RunState, event: e.Event) -> None:
        if not isinstance(event, e.VisitEvent):
            return
        visit, now = state.visits[event.visit], time.time_ns()
        span = self._span_of(visit)
        doing = (event.visit, event.call if isinstance(event, e.ScriptCalled | e.ScriptCallReturned) else None)
        match event:
            case e.VisitEnded():
                chosen = visit.selected.route_id if visit.selected else None
                ending = {"turnout.status": event.status, "turnout.selected_route_id": chosen}
                _end(self._visits.pop(event.visit), ending, event.code)
            case e.Replied() if event.set_aside != "lost":
                _model_call(span, event.model, now - int(event.seconds * 1e9), _usage(event), None)
            case e.ModelFailed() if event.reason not in get_args(e.SetAside):  # those have a Replied
                _model_call(span, event.model, self._began.get(doing), {}, event.reason)
            case e.ToolReturned() | e.ScriptCallReturned():
                call = _start(span, f"execute_tool {event.name}", self._began.get(doing))
                named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.name}
                _end(call, named, None if event.ok else "tool-error")
        self._began[doing] = now

    def _span_of(self, visit: VisitState) -> Span:
        """A visit that an earlier owner started gets a span when it is next heard of."""
        if visit.number not in self._visits:
            started = visit.started
            parent = self._root if started.parent is None else self._span_of(self._run.state.visits[started.parent])
            span = self._visits[visit.number] = _start(parent, f"step {visit.step_id}")
            span.set_attributes(
                {"turnout.step_id": visit.step_id, "turnout.step_type": started.type, "turnout.phase": started.phase}
            )
            if visit.tag:
                span.set_attributes({"turnout.route_step_id": visit.tag[0], "turnout.route_id": visit.tag[1]})
        return self._visits[visit.number]


def _model_call(parent: Span, model: str, began: int | None, usage: Attributes, error: str | None) -> None:
    provider, _, name = model.partition(":")
    named = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": name}
    _end(_start(parent, f"chat {name}", began, SpanKind.CLIENT), {**named, **usage}, error)


def _usage(reply: e.Replied) -> Attributes:
    """By OpenTelemetry's convention, the input count includes cached tokens."""
    return {
        "gen_ai.usage.input_tokens": reply.input_tokens + reply.cache_read_tokens + reply.cache_write_tokens,
        "gen_ai.usage.cache_read.input_tokens": reply.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": reply.cache_write_tokens,
        "gen_ai.usage.output_tokens": reply.output_tokens,
        "turnout.usd": reply.usd,
        "turnout.set_aside": reply.set_aside,
    }


def _start(parent: Span, name: str, began: int | None = None, kind: SpanKind = SpanKind.INTERNAL) -> Span:
    return _tracer().start_span(name, set_span_in_context(parent), kind, start_time=began)


def _end(span: Span, attributes: Attributes, error: str | None) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end()


def _code(error: Error | None) -> str | None:
    return error.code if error else None


def _stopped(status: e.Status) -> e.Status:
    return "interrupted" if status == "running" else status
