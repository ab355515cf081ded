"""The report of a pass, and its delivery: a backup, the `pulse` page and one notification."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Literal

from turnout.delivery import deliver
from turnout.delivery.concurrency import in_thread
from turnout.delivery.rendering import as_html, page
from turnout.errors import error_summary
from turnout.journal.events import ModelRequested, Replied, VisitEnded
from turnout.journal.reader import entries, live_status, run_row, workflow_of
from turnout.pulse import passes
from turnout.pulse.baselines import route_of
from turnout.pulse.findings import CLOSED, FindingStore, Module, StoredFinding
from turnout.reports.activity import RouteActivity
from turnout.reports.costs import Usage, run_usage
from turnout.reports.route_runs import RouteKey, declared_routes
from turnout.reports.runs import utc_datetime
from turnout.store.database import Row
from turnout.store.digests import Digest, Fact, Health, RouteEntry, Section, labelled
from turnout.store.home import Home
from turnout.store.notifications import masked

MAX_SECTIONS = 20


@dataclass
class ModelWait:
    """A request of a running pass that its model has not answered yet."""

    model: str
    since: datetime


@dataclass
class PassReport:
    """A pass as the console and the command show it."""

    pass_id: str
    status: Literal["queued", "running", "completed", "incomplete"]
    """A pass that did not get through all of its reviews is incomplete, however it stopped."""
    has_model: bool
    """Without one, only what code can establish is filed, and no fix is drafted."""
    waiting_for: ModelWait | None
    """Set while a request to a model has had no answer."""
    started_at: datetime
    model_calls: int
    usage: Usage
    reviewed_run_ids: list[str]
    requested_because: str | None
    worklist: dict[Module, str]
    results: dict[Module, str]
    notes: list[str]
    problems: list[str]


def pass_report(home: Home, run: Row) -> PassReport:
    record, usage = passes.find(home.db, run["workflow_key"], run["id"]), run_usage(home.db, run["id"])
    status, problems = live_status(home, run["id"], run["status"]), list(record.problems if record else ())
    if status not in ("queued", "running", "completed"):
        problems.append(f"The pass was {status}. {run['error_message'] or ''}".strip())
    return PassReport(
        pass_id=run["id"],
        status=status if status in ("queued", "running") else "incomplete" if problems else "completed",
        has_model=record.judged if record else True,
        waiting_for=_model_wait(home, run) if status == "running" else None,
        started_at=utc_datetime(run["created_at"]),
        model_calls=usage.calls,
        usage=usage,
        reviewed_run_ids=list(record.backlog) if record and record.reviewed else [],
        requested_because=record.requested_because if record else None,
        worklist=(record and record.worklist) or {},
        results=record.results if record else {},
        notes=record.notes if record else [],
        problems=problems,
    )


def _model_wait(home: Home, run: Row) -> ModelWait | None:
    """Retries of one request count as one wait, so a model that keeps timing out does not look fresh each time."""
    wait = None
    for entry in entries(home.db, run["id"]):
        if isinstance(entry.event, ModelRequested):
            wait = ModelWait(entry.event.model, wait.since if wait else utc_datetime(entry.at))
        elif isinstance(entry.event, VisitEnded) or (isinstance(entry.event, Replied) and not entry.event.set_aside):
            wait = None
    return wait


def update_pulse_statuses(home: Home, workflow_key: str, routes: Sequence[RouteActivity]) -> None:
    """Bring what the last pass said of each route up to date, since findings are decided on between passes."""
    findings = FindingStore(home, workflow_key).unclosed()
    for each in routes:
        if (report := each.pulse) and report.run_id:
            own = [finding for finding in findings if each.route is None or each.route in finding.routes]
            incomplete = report.status != "ok" and not _was_complete(home, report.run_id)
            status, title = _health(own, incomplete), _headline(own, incomplete)
            if status != report.status:
                each.pulse = replace(report, status=status, title=title, message="")


def _was_complete(home: Home, pass_id: str) -> bool:
    return pass_report(home, run_row(home.db, pass_id)).status == "completed"


async def finalize(home: Home, run_id: str) -> None:
    """Back up, publish and notify after a pass, if it has news."""
    digest, news = await in_thread(lambda: _summarize(home, run_row(home.db, run_id)))
    html = page(digest.title, as_html(await in_thread(partial(masked, home, digest))))
    await deliver(home, run_id, digest, {"index.html": html.encode()}, news=news)


def _summarize(home: Home, run: Row) -> tuple[Digest, bool]:
    """The digest, and whether it holds any news."""
    report, findings = pass_report(home, run), FindingStore(home, run["workflow_key"])
    # Only so many fit, and those that wait for a person come first.
    unclosed = sorted(findings.unclosed(), key=lambda each: each.status != "awaiting_approval")
    reported = [*unclosed, *(each for each in findings.closed() if each.changed_at >= report.started_at)]
    moved = any(each.changed_at >= report.started_at for each in reported)
    return _digest(home, run, report, reported), bool(report.reviewed_run_ids or report.problems or moved)


def _digest(home: Home, run: Row, report: PassReport, findings: Sequence[StoredFinding]) -> Digest:
    """A route has an entry only if this pass reviewed one of its runs, or a finding has evidence from it."""
    workflow, incomplete = workflow_of(home.db, run), report.status != "completed"
    declared = set(declared_routes(workflow))
    by_route: defaultdict[RouteKey, list[StoredFinding]] = defaultdict(list)
    for route in declared.intersection(route_of(run_row(home.db, run_id)) for run_id in report.reviewed_run_ids):
        by_route[route] = []
    for finding in findings:
        for route in declared.intersection(finding.routes):
            by_route[route].append(finding)
    entries = tuple(
        RouteEntry(
            routing_step_id=step_id,
            route_id=route_id,
            title=_headline(own, incomplete),
            status=_health(own, incomplete),
            sections=_sections(own),
        )
        for (step_id, route_id), own in sorted(by_route.items())
    )
    unpriced = f", and {report.usage.unpriced_calls} calls with no price" * bool(report.usage.unpriced_calls)
    return Digest(
        title=f"Pulse on {(workflow.manifest.label or workflow.id)[:200]}: {_headline(findings, incomplete).lower()}",
        status=_health(findings, incomplete),
        message="\n".join([*report.problems, *report.notes, *report.results.values()])[:20_000],
        fields=[
            Fact("Runs reviewed", str(len(report.reviewed_run_ids))),
            Fact("Cost of this pass", f"${report.usage.usd:.4f}{unpriced}"),
        ],
        sections=_sections([each for each in findings if declared.isdisjoint(each.routes)]),
        routes=labelled(workflow, entries),
    )


def _count_unclosed(findings: Sequence[StoredFinding]) -> int:
    return sum(finding.status not in CLOSED for finding in findings)


def _headline(findings: Sequence[StoredFinding], incomplete: bool) -> str:
    count = _count_unclosed(findings)
    found = f"{count} finding{'s' * (count != 1)}"
    return f"Review incomplete, {found} so far" if incomplete else found if count else "Nothing found"


def _health(findings: Sequence[StoredFinding], incomplete: bool) -> Health:
    if any(finding.status == "awaiting_approval" or finding.help_request for finding in findings):
        return "waiting"
    return "attention" if incomplete or _count_unclosed(findings) else "ok"


def _sections(findings: Sequence[StoredFinding]) -> list[Section]:
    sections = []
    for finding in findings[:MAX_SECTIONS]:
        lines = [error_summary(finding.summary), *(note.text for note in finding.history[-1:])]
        if finding.fix and finding.status == "awaiting_approval":
            lines += [
                finding.fix.diff[:4000],
                *finding.fix.proof[:5],
                *[f"Runs with a wrong result: {', '.join(finding.fix.wrong_run_ids)}"]
                * bool(finding.fix.wrong_run_ids),
                f"To apply it: turnout findings approve {finding.id}",
            ]
        heading = f"{finding.id}, {finding.check_id}: {finding.status.replace('_', ' ')}"
        sections.append(Section(heading, "\n".join(lines)[:10_000]))
    return sections
