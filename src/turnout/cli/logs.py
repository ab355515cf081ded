"""Prints a run's log for a person to read."""

import json
from datetime import UTC, datetime
from textwrap import indent
from typing import Any

from turnout.cli.terminal import duration, say
from turnout.reports.http import LoggedRequest, RequestDetails
from turnout.reports.logs import LogEntry, LoggedVisit, RunLog

MAX_TEXT = 1500
MAX_REQUESTS = 40


def print_log(run: RunLog, *, full: bool) -> None:
    """Print each visit and its events. Without `full`, long texts are shortened and system prompts left out."""
    by = f" by {run.cancelled_by}" if run.cancelled_by else ""
    say(f"Run {run.run_id} of {run.workflow}: {run.status}{by}", run.status, bold=True)
    for visit in (*run.steps, *run.evaluation_steps):
        say(f"\n{_heading(visit)}", visit.status, bold=True)
        for entry in visit.log:
            if entry.kind == "ScriptStarted":
                _print_requests(visit, full=full)
            for label, text in _lines(entry.kind, entry.details) if full or not _is_detail(entry) else ():
                if len(text) > MAX_TEXT and not full:
                    start, end = text[: MAX_TEXT // 2], text[-MAX_TEXT // 2 :]
                    text = f"{start}\n[… --full shows all {len(text)} characters]\n{end}"
                say(f"  {label:<8}{indent(text.rstrip(), ' ' * 10).lstrip(' ')}")
    if first := next((visit for visit in run.steps if visit.requests), None):
        say(
            f"\nShow a request's bodies with: turnout logs {run.run_id} --request {first.number}.1",
            dim=True,
        )
    if any(visit.children for visit in run.steps):
        say(f"\nEach child run has a log of its own. List them with: turnout items {run.run_id}", dim=True)
    if run.error:
        say(f"\n{run.error.message}", "error")


def print_request(details: RequestDetails) -> None:
    """Print one HTTP request and its response."""
    say(_request_line(details), bold=True)
    for title, message in (("Request", details.request), ("Response", details.response)):
        if message:
            say(f"\n{title}", bold=True)
            for name, value in message.headers:
                say(f"{name}: {value}", dim=True)
            if message.size:
                say(f"\n[{message.size} bytes that are not text]" if message.body is None else f"\n{message.body}")
    if not details.complete and not details.gap:
        say("\nThe response was cut off here, or the script read no further.", dim=True)


def _print_requests(visit: LoggedVisit, *, full: bool) -> None:
    """Of a long list, only the first and the last are printed, since a failure is usually at the end."""
    lines = [f"{visit.number}.{request.number} {_request_line(request)}" for request in visit.requests]
    if len(lines) > MAX_REQUESTS and not full:
        lines[MAX_REQUESTS // 2 : -MAX_REQUESTS // 2] = [f"[… --full shows all {len(lines)} requests]"]
    for line in lines:
        say(f"  {'http':<8}{line}")


def _request_line(request: LoggedRequest) -> str:
    outcome = [str(request.status or "no response"), f"{request.seconds * 1000:.0f} ms", request.error]
    gap = request.gap and f"not recorded, because {request.gap}"
    return " · ".join(filter(None, [f"{request.method} {request.url}", *outcome, gap]))


def _heading(visit: LoggedVisit) -> str:
    name = f"{visit.parent_step_id} / {visit.step_id} ({visit.task_id})" if visit.parent_step_id else visit.step_id
    elapsed = duration((visit.ended_at - visit.started_at).total_seconds()) if visit.ended_at else None
    route = f"route {visit.route_id}" if visit.route_id else None
    return " · ".join(filter(None, (name, visit.type, route, visit.status, elapsed)))


def _is_detail(entry: LogEntry) -> bool:
    return entry.kind == "ConversationOpened"


def _lines(kind: str, details: dict[str, Any]) -> list[tuple[str, str]]:
    if kind == "Replied":
        calls = [("call", f"{call['name']} {_arguments(call['arguments'])}") for call in details["calls"]]
        return [("agent", details["text"])] * bool(details["text"]) + calls
    if kind in ("ScriptCalled", "CodingAgentCalled"):
        return [("call", f"{details['name']} {_arguments(details['arguments'])}")]
    if kind in ("ToolReturned", "ScriptCallReturned"):
        return [("result" if details["ok"] else "error", details["content"])]
    if kind == "GateChecked":
        return [("gate", "\n".join(details["failures"]) or "passed")]
    if kind == "QuestionClosed":
        answer = "(time ran out)" if details["answer"] is None else details["answer"]
        return [("answer", answer)] + [("note", details["note"])] * bool(details["note"])
    if kind == "WaitStarted":
        return [("wait", f"until {datetime.fromtimestamp(details['until'], UTC).astimezone():%b %d %H:%M:%S}")]
    if kind == "VisitEnded":
        return [("failed", details["message"])] * bool(details["message"])
    label, template = _SIMPLE.get(kind, ("", ""))
    return [(label, template.format_map(details))] if label else []


_SIMPLE = {
    "ConversationOpened": ("system", "{instructions}"),
    "Prompted": ("prompt", "{text}"),
    "ScriptPrinted": ("output", "{text}"),
    "ScriptRepaired": ("repair", "{note}"),
    "RouteSelected": ("chose", "{route_id} (source: {source})"),
    "QuestionAsked": ("asked", "{question}"),
    "VariableSet": ("set", "{name} = {value}"),
    "ModelFailed": ("model", "{model}: {message}"),
    "ClosingFailed": ("notes", "{message}"),
    "CodingAgentSaid": ("agent", "{text}"),
    "PermissionGranted": ("allowed", "{title}"),
    "CostReported": ("cost", "${usd:.4f}"),
    "CodingSessionLoaded": ("resumed", "the coding agent's session"),
    "Nudged": ("prompt", "{text}"),
    "Compacted": ("compact", "{text}"),
    "AttachmentsDropped": ("model", "Images and PDFs are left out from here on."),
    "FailureHandled": ("handled", "by its {by}"),
    "ChildrenStarted": ("items", "{count}"),
    "ChildrenRetried": ("items", "{count}, of which those that failed are tried again"),
    "ChildFailed": ("failed", "{key}: {message}\nturnout logs {run_id}"),
    "VisitReopened": ("resumed", "from where it failed"),
}


def _arguments(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
