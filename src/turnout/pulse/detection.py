"""The findings that need no model: failures, unusual results, regressions and faults in the plan."""

from collections import defaultdict
from collections.abc import Sequence

from turnout.errors import error_summary
from turnout.pulse import anomalies
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.failures import StepFailure, failures_of
from turnout.pulse.findings import Evidence, FindingStore, Module
from turnout.pulse.fingerprints import Fingerprints
from turnout.reports.route_runs import RouteKey
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.workflow.checks import check
from turnout.workflow.definition import Workflow

FAILURE = "run_failure"
SCORE_REGRESSION = "score_regression"
COST_REGRESSION = "cost_regression"
EVALUATION_FAILURE = "evaluation_failure"
OUTAGE = "outage"
UNUSUAL_RESULT = "unusual_result"
FROM_RUNS = (FAILURE, OUTAGE, UNUSUAL_RESULT, SCORE_REGRESSION, COST_REGRESSION, EVALUATION_FAILURE)
ROUTE_CHECKS = {"shared-interior": "route_structural_isolation", "unevaluated-route": "route_eval_pairing"}
MAX_PROFILED = 500
"""How many of a route's latest runs one pass reads the outputs of."""


def file_runs(home: Home, findings: FindingStore, runs: Sequence[Row]) -> None:
    """File these runs' failures, grouped by cause, and what is unusual in those that completed."""
    failed: dict[str, list[tuple[StepFailure, Evidence]]] = defaultdict(list)
    completed, fingerprints = defaultdict(list), Fingerprints(findings)
    for run in (run for run in runs if run["status"] in ("completed", "failed")):
        by_cause = defaultdict(list)
        for failure in failures_of(home.db, run, fingerprints):
            by_cause[failure.cause].append(failure)
        for cause, (first, *others) in by_cause.items():
            failed[cause].append((first, first.evidence(run, len(others))))
        if run["status"] == "completed":
            completed[route_of(run)].append(run)
    for cause, same in failed.items():
        (failure, latest), evidence = same[-1], [each for _, each in same]
        findings.file(cause, OUTAGE if failure.outage else FAILURE, "technical", failure.step_id, latest.note, evidence)
    explained = {each.run_id for same in failed.values() for _, each in same}
    for route, of_route in completed.items():
        _file_regressions(home.db, findings, route, of_route)
        _file_unusual(home, findings, route, [run for run in of_route[-MAX_PROFILED:] if run["id"] not in explained])


def _file_unusual(home: Home, findings: FindingStore, route: RouteKey | None, runs: Sequence[Row]) -> None:
    """A run's deviations are one finding, under the first step that has any, since the later ones follow from it."""
    found = defaultdict(list)
    for run in runs:
        if deviations := anomalies.assess(home, run):
            found[deviations[0].measure.step_id].append(Evidence.of(run, anomalies.describe(deviations)))
    for step_id, evidence in found.items():
        cause = f"{UNUSUAL_RESULT}:{step_id}:{route}"
        findings.file(cause, UNUSUAL_RESULT, "technical", step_id, evidence[-1].note, evidence)


def _file_regressions(db: Database, findings: FindingStore, route: RouteKey | None, runs: Sequence[Row]) -> None:
    # If there are no earlier runs, the first few of these set the baseline for the rest.
    baseline = Baseline.before(db, runs[0])
    found: dict[tuple[str, str | None], list[Evidence]] = defaultdict(list)
    for number, run in enumerate(runs):
        baseline = Baseline.before(db, run) if baseline.usd is None and number < 10 else baseline
        for step_id, drop in baseline.drops(score_fractions(db, run["id"])).items():
            found[SCORE_REGRESSION, step_id].append(Evidence.of(run, f'"{step_id}" scored {drop}.'))
        if overspend := baseline.overspend(db, run):
            found[COST_REGRESSION, None].append(Evidence.of(run, f"A run cost {overspend}."))
        for row in tables.scores.of_run(db, run["id"], "failed"):
            note = f'The evaluation "{row["step_id"]}" gave no score. {error_summary(row["reasoning"])}'
            found[EVALUATION_FAILURE, row["step_id"]].append(Evidence.of(run, note))
    for (check_id, scorer), evidence in found.items():
        broken = check_id == EVALUATION_FAILURE
        module: Module = "technical" if broken else "strategic"
        cause = evaluation_cause(scorer) if broken else f"{check_id}:{scorer}:{route}"
        findings.file(cause, check_id, module, scorer, evidence[-1].note, evidence)


def file_checks(home: Home, findings: FindingStore, workflow: Workflow) -> None:
    """File what `turnout check` finds, and resolve the findings that it no longer reports."""
    grouped = defaultdict(list)
    for found in check(workflow, secrets=home.secrets.names()):
        grouped[ROUTE_CHECKS.get(found.code, found.code), found.routing_step_id or found.step_id].append(found.message)
    current = set()
    for (check_id, step_id), messages in grouped.items():
        current.add(cause := check_cause(check_id, step_id))
        findings.file(cause, check_id, "drift", step_id, "\n".join(messages[:10]), standing=True)
    for finding in findings.unclosed():
        if finding.standing and finding.cause not in current:
            findings.move(finding.id, "resolved", "The plan no longer has this fault.")


def evaluation_cause(step_id: str | None) -> str:
    return f"{EVALUATION_FAILURE}:{step_id}"


def check_cause(check_id: str, step_id: str | None) -> str:
    return f"check:{check_id}:{step_id}"
