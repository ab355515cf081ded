"""The summary that Gate and the reviewers are given. Its size does not grow with the backlog."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import fmean
from typing import Any, get_args

from turnout.journal.reader import entries, fold
from turnout.journal.state import RunState, VisitState
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.findings import Module, StoredFinding
from turnout.pulse.passes import PassRecord
from turnout.reports.runs import handled_failures
from turnout.store.database import Database, Row
from turnout.store.tables.ledger import spent_in_run
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.changelog import change_ids, readable_entries

MAX_LISTED = 25
MAX_JOURNALS = 100
MAX_TEXT = 400


def facts(
    db: Database,
    workflow: Workflow,
    record: PassRecord,
    earlier: Sequence[PassRecord],
    runs: Sequence[Row],
    findings: Sequence[StoredFinding],
) -> dict[str, Any]:
    """The summary for one pass. `earlier` holds the passes before it, newest first."""
    by_route = defaultdict(list)
    for run in runs:
        by_route[route_of(run)].append(run)
    sample = [fold(run["id"], journal) for run in runs[-MAX_JOURNALS:] if (journal := entries(db, run["id"]))]
    return {
        "requested_because": record.requested_because,
        "new_runs": len(runs),
        "runs_not_seen_by": {
            module: _unseen(module, record, earlier) for module in get_args(Module) if module != "drift"
        },
        "routes": _first(_route(db, same) for same in sorted(by_route.values(), key=len, reverse=True)),
        "findings": _first(map(_finding, sorted(findings, key=lambda each: (not each.fix_due, each.standing)))),
        "findings_in_all": len(findings),
        "notes": record.notes[:MAX_LISTED],
        "completed_without_doing_anything": _first(state.run_id for state in sample if _did_nothing(state)),
        "handled_failures": _handled(sample),
        "answered_questions": _first(answer for state in reversed(sample) for answer in _answers(state)),
        "plan_changed": bool(earlier) and earlier[0].revision != record.revision,
        "recorded_changes": _changes(workflow, earlier[0] if earlier else None),
        "steps_due_for_drift_review": _first(record.due_steps),
    }


def diagnoses(findings: Sequence[StoredFinding]) -> list[dict[str, Any]]:
    """What is on file, with the latest that the Fixer or a reviewer has said of each."""
    return _first(
        each.model_dump(include={"id", "step_id", "status"})
        | {"summary": each.summary[:MAX_TEXT], "diagnosis": _diagnosis(each)[:MAX_TEXT]}
        for each in findings
    )


def _diagnosis(finding: StoredFinding) -> str:
    return (finding.fix and finding.fix.account) or "".join(note.text for note in finding.history[-1:])


def _first(values: Iterable[Any]) -> list[Any]:
    return list(islice(values, MAX_LISTED))


def _unseen(module: Module, record: PassRecord, earlier: Sequence[PassRecord]) -> int:
    """How many runs a reviewer has not seen. They add up over the passes in which Gate skips it."""
    total = len(record.backlog)
    for each in earlier:
        if module in each.finished:
            break
        total += len(each.backlog) * each.reviewed
    return total


def _route(db: Database, runs: Sequence[Row]) -> dict[str, Any]:
    baseline, latest = Baseline.before(db, runs[0]), runs[-MAX_JOURNALS:]
    scores = defaultdict(list)
    for step_id, fraction in (pair for run in latest for pair in score_fractions(db, run["id"]).items()):
        scores[step_id].append(fraction)
    return {
        "route": route_of(runs[0]),
        "runs": Counter(run["status"] for run in runs),
        "latest_run_ids": [run["id"] for run in runs[-3:]],
        "usd_per_run": {"now": round(fmean(spent_in_run(db, run["id"]) for run in latest), 4), "usual": baseline.usd},
        "scores": _first(
            {step: round(fmean(now), 2), "usual": baseline.scores.get(step)} for step, now in scores.items()
        ),
    }


def _finding(finding: StoredFinding) -> dict[str, Any]:
    shown = finding.model_dump(include={"id", "check_id", "module", "step_id", "status", "occurrences", "fix_due"})
    evidence = [each.run_id for each in finding.evidence[-2:]]
    return shown | {"summary": finding.summary[:MAX_TEXT], "routes": finding.routes[:5], "latest_run_ids": evidence}


def _handled(sample: Sequence[RunState]) -> list[dict[str, Any]]:
    """How often each step was retried, sent the run down a failure path, or had an item fail that was allowed to."""
    grouped = defaultdict(list)
    for state in sample:
        for failure in handled_failures(state):
            grouped[failure.step_id, failure.handled_by].append((state.run_id, failure.message[:MAX_TEXT]))
    return _first(
        {"step_id": step_id, "handled_by": by, "times": len(same), "latest_run_id": same[-1][0], "error": same[-1][1]}
        for (step_id, by), same in grouped.items()
    )


def _did_nothing(state: RunState) -> bool:
    """No script or batch ran, and no agent passed a gate or made a tool call that succeeded."""
    visits = (visit for visit in state.visits if visit.started.phase == "execution")
    return state.status == "completed" and not any(map(_did_something, visits))


def _did_something(visit: VisitState) -> bool:
    return bool(visit.script_started or visit.batch or visit.conversation.successes.total() or visit.gates)


def _answers(state: RunState) -> Iterable[dict[str, Any]]:
    for question in state.questions.values():
        if (closed := question.closed) and closed.answer:
            answer = {"answer": closed.answer[:MAX_TEXT], "note": (closed.note or "")[:MAX_TEXT]}
            yield {"run_id": state.run_id, "step_id": question.step_id, **answer}


def _changes(workflow: Workflow, last: PassRecord | None) -> list[dict[str, Any]]:
    since = f"{last.started_at:%Y%m%d-%H%M%S-%f}" if last else ""
    changes = readable_entries(workflow.folder, (each for each in change_ids(workflow.folder)[-10:] if each > since))
    return [{"actor": each.actor, "reason": each.reason[:MAX_TEXT], "step_ids": each.step_ids[:10]} for each in changes]
