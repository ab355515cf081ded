"""Prints a run's log for a person to read."""

import json
from textwrap import indent
from typing import Any

from turnout.cli.terminal import duration, say
from turnout.reports.logs import LogEntry, LoggedVisit, RunLog

MAX_TEXT = 1500


def print_log(run: RunLog, *, full: bool) -> None:
    """Print each visit and its events. Without `full`, long texts are shortened and system prompts left out."""
    say(f"Run {run.run_id} of {run.workflow}: {run.status}", run.status, bold=True)
    for visit in (*run.steps, *run.evaluation_steps):
        say(f"\n{_heading(visit)}", visit.status, bold=True)
        for entry in visit.log:
            for label, text in _lines(entry.kind, entry.details) if full or not _is_detail(entry) else ():
                if len(text) > MAX_TEXT and not full:
                    start, end = text[: MAX_TEXT // 2], text[-MAX_TEXT // 2 :]
                    text = f"{start}\n[… --full shows all {len(text)} characters]\n{end}"
                say(f"  {label:<8}{indent(text.rstrip(), ' ' * 10).lstrip(' ')}")
    if run.error:
        say(f"\n{run.error.message}", "error")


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
    if kind == "ScriptCalled":
        return [("call", f"{details['name']} {_arguments(details['arguments'])}")]
    if kind in ("ToolReturned", "ScriptCallReturned"):
        return [("result" if details["ok"] else "error", details["content"])]
    if kind == "GateChecked":
        return [("gate", "\n".join(details["failures"]) or "passed")]
    if kind == "QuestionClosed":
        answer = "(time ran out)" if details["answer"] is None else details["answer"]
        return [("answer", answer)] + [("note", details["note"])] * bool(details["note"])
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
    "Nudged": ("prompt", "{text}"),
    "Compacted": ("compact", "{text}"),
    "AttachmentsDropped": ("model", "Images and PDFs are left out from here on."),
    "VisitReopened": ("resumed", "from where it failed"),
}


def _arguments(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
