"""The digests of a run that has ended, and of questions that wait. They are built from the journal, with no model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import cast

from turnout.engine.run import run_folder
from turnout.journal.state import QuestionState, RunState, VisitState
from turnout.reports.route_runs import RouteKey
from turnout.reports.runs import Question, handled_failures, utc_datetime
from turnout.sandbox.files import Denied, real_path, walk_beneath
from turnout.store.digests import Content, Digest, Fact, Health, RouteEntry, Section
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import RoutingStep, Switch

MAX_STEPS = 12
MAX_OUTPUT_LENGTH = 800
MAX_LINKS = 5
MAX_PREVIEWS = 5
MAX_HANDLED_FAILURES = 10
MAX_ITEM_LENGTH = 300

_HANDLED_BY = {"retry": "tried again", "failure-path": "took its failure path", "allowed": "allowed to fail"}


def run_digest(workflow: Workflow, state: RunState, sent: list[Digest]) -> Digest:
    """The digest of a run that has ended. A problem that its steps have `sent` is shown even if the run completed."""
    status, flagged = cast(Health, state.status), _reported_problems(state, sent)
    visits_by_route: dict[RouteKey | None, list[VisitState]] = {route: [] for route in (None, *_routes_taken(state))}
    for visit in state.visits:
        if visit.started.phase == "execution" and visit.started.parent is None and not visit.retry:
            visits_by_route[visit.tag] += [] if isinstance(workflow.steps[visit.step_id], Switch) else [visit]
    scores = [_score(state, step_id) for step_id, score in state.scores.items() if score.status != "skipped"]
    entries = []
    for route in filter(None, visits_by_route):
        # The run's outcome belongs to the route that it was on. Any before that one were passed through.
        last = route == state.tag
        entry = _entry(workflow, route, status if last else "completed")
        if entry.status == "completed" and (flag := flagged.get(route)):
            entry = replace(entry, status=flag.status, title=flag.title, message=flag.message)
        entries.append(
            replace(entry, fields=scores * last, sections=_sections(workflow, state, visits_by_route[route]))
        )
    if status == "completed":
        reports = entries or flagged.values()
        status = next((report.status for report in reports if report.status != "completed"), status)
    advice = f"\nDetails: turnout logs {state.run_id}"
    return Digest(
        title=_title(workflow, state, state.status if status == state.status else f"completed, but reports {status}"),
        status=status,
        message=_shortened(state.error.message, 4000) + advice if state.error else "",
        fields=[*_facts(state), *([] if entries else scores)],
        sections=[*_handled_failures(state), *_sections(workflow, state, visits_by_route[None])],
        routes=entries,
    )


def _handled_failures(state: RunState) -> list[Section]:
    """The failures that the run went on from, with repeats counted."""
    counts = Counter(
        f"{' / '.join(filter(None, [each.step_id, each.item_key]))} ({_HANDLED_BY[each.handled_by]}): "
        + _shortened(each.message, MAX_ITEM_LENGTH)
        for each in handled_failures(state)
    )
    lines = [line + f" ({count} times)" * (count > 1) for line, count in islice(counts.items(), MAX_HANDLED_FAILURES)]
    if (left_out := len(counts) - len(lines)) > 0:
        lines.append(f"And {left_out} more. See: turnout logs {state.run_id}")
    return [Section("Handled failures", "\n".join(lines))] if lines else []


def _reported_problems(state: RunState, sent: list[Digest]) -> dict[RouteKey | None, Content]:
    """The last report on each route, if it is of a problem. One that names no route is about the run's own route."""
    unnamed = [digest for digest in sent if not digest.routes]
    named = {entry.route: entry for digest in sent for entry in digest.routes}
    reports = [*((state.tag, digest) for digest in unnamed[-1:]), *named.items()]
    return {route: report for route, report in reports if report.reports_problem}


def question_digest(workflow: Workflow, state: RunState, question: QuestionState) -> Digest:
    """The digest of an open question. Its link is added for each recipient when it is sent."""
    asked, route = question.asked, state.visits[question.asked.visit].tag
    command = f"turnout answer {asked.id}"
    answers = [
        f"{option}: {command} {_option_argument(question, number)}" for number, option in enumerate(asked.options, 1)
    ]
    deadline = [Fact("Open until", f"{utc_datetime(asked.deadline):%Y-%m-%d %H:%M} UTC")] if asked.deadline else []
    return Digest(
        title=_title(workflow, state, f'is waiting at "{question.step_id}"'),
        status="waiting",
        message="\n".join([_shortened(asked.question, 4000), "", *(answers or [f'Answer with: {command} "TEXT"'])]),
        fields=[*_facts(state), *deadline],
        sections=[*_previews(asked.context), *_handled_failures(state)],
        routes=[replace(_entry(workflow, route, "waiting"), title=f'Waiting at "{question.step_id}"')] if route else [],
    )


def _previews(files: dict[str, str]) -> list[Section]:
    others = list(files)[MAX_PREVIEWS:]
    sections = [Section(name, text) for name, text in islice(files.items(), MAX_PREVIEWS)]
    return [*sections, Section("Not shown here", ", ".join(others))] if others else sections


def batch_digest(workflow: Workflow, state: RunState, count: int, listed: Sequence[Question]) -> Digest:
    """The digest of the `count` questions that the child runs of one step have open. `state` is their top run's."""
    sections = [
        Section(
            each.item_key or each.run_id,
            _shortened("\n".join([each.question, *islice(each.context.values(), 1)]), MAX_ITEM_LENGTH),
        )
        for each in listed
    ]
    which = f"The first {len(listed)} are below. " if count > len(listed) else ""
    return Digest(
        title=_title(workflow, state, f'has {count:,} questions waiting at "{listed[0].step_id}"'),
        status="waiting",
        message=f"{which}List them all with: turnout questions",
        fields=_facts(state),
        sections=sections,
    )


def without_routes(digest: Digest) -> Digest:
    """The same content, but not as news of any route, since no digest will follow to say that the route is well."""
    fields = [fact for content in (digest, *digest.routes) for fact in content.fields]
    sections = [section for content in (digest, *digest.routes) for section in content.sections]
    return replace(digest, fields=fields, sections=sections, routes=[])


def _option_argument(question: QuestionState, position: int) -> str:
    """What to give `turnout answer` for an option. If the options are numbers, a bare position could pick another."""
    accepts = question.asked.accepts or {}
    return str(position) if accepts.get(str(position)) == accepts.get(f"option{position}") else f"option{position}"


def _routes_taken(state: RunState) -> list[RouteKey]:
    return [(v.step_id, v.selected.route_id) for v in state.visits if v.selected and v.started.type == "routing"]


def _label(workflow: Workflow, route: RouteKey) -> str:
    step = workflow.steps.get(route[0])  # A child run has its parent's route, whose step is not in its own plan.
    found = step.route(route[1]) if isinstance(step, RoutingStep) else None
    return found.label if found else route[1]


def _entry(workflow: Workflow, route: RouteKey, status: Health) -> RouteEntry:
    label = _label(workflow, route)
    return RouteEntry(routing_step_id=route[0], route_id=route[1], label=label, title=status.title(), status=status)


def _title(workflow: Workflow, state: RunState, what: str) -> str:
    names = [
        workflow.manifest.label or workflow.id,
        state.created.group_name,
        state.tag and _label(workflow, state.tag),
        state.created.item_key if state.created.scope else None,
    ]
    return f"{' / '.join(filter(None, names))} {what}"


def _facts(state: RunState) -> list[Fact]:
    facts = {"Run": state.run_id, "Schedule": state.created.schedule_id, "Date": state.created.run_date}
    return [Fact(label, value) for label, value in facts.items() if value]


def _score(state: RunState, step_id: str) -> Fact:
    score = state.scores[step_id]
    value = f"{score.score:g}/{score.max_score:g}" if score.status == "scored" else "the evaluation failed"
    return Fact(f"Score of {step_id}", value)


def _sections(workflow: Workflow, state: RunState, visits: list[VisitState]) -> list[Section]:
    left_out = len(visits) - MAX_STEPS
    sections = [Section(f"{left_out} earlier steps", f"See: turnout logs {state.run_id}")] if left_out > 0 else []
    for visit in visits[-MAX_STEPS:]:
        folder = run_folder(workflow.folder, state.run_id) / "execution" / state.folder_name(visit)
        heading = f"{workflow.steps[visit.step_id].title or visit.step_id}: {visit.status}"
        sections.append(Section(heading, _shortened(visit.output.strip(), MAX_OUTPUT_LENGTH), _outputs(folder)))
    return sections


def _outputs(folder: Path) -> list[str]:
    try:
        files = list(islice(walk_beneath(folder), MAX_LINKS + 1)) if real_path(folder) == str(folder) else []
    except (Denied, OSError):  # whatever a step has made of its folder, the digest must go out
        return [str(folder)]
    return [str(folder)] if len(files) > MAX_LINKS else [str(folder / file) for file in files]


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
