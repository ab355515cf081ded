"""The findings that need no model: failures, regressions, broken evaluations and faults in the plan."""

from collections import defaultdict
from collections.abc import Sequence

from turnout.errors import error_summary
from turnout.pulse.baselines import Baseline, route_of, score_fractions
from turnout.pulse.findings import Evidence, FindingStore, Module
from turnout.pulse.fingerprints import Fingerprints, summary_of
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
FROM_RUNS = (FAILURE, SCORE_REGRESSION, COST_REGRESSION, EVALUATION_FAILURE)
ROUTE_CHECKS = {"shared-interior": "route_structural_isolation", "unevaluated-route": "route_eval_pairing"}


def file_runs(db: Database, findings: FindingStore, runs: Sequence[Row]) -> None:
    """File these runs' failures, grouped by cause, and the regressions among those that completed."""
    failures, completed, fingerprints = defaultdict(list), defaultdict(list), Fingerprints(findings)
    for run in runs:
        if run["status"] == "failed":
            failures[fingerprints.cause_of(run)].append(run)
        elif run["status"] == "completed":
            completed[route_of(run)].append(run)
    for cause, same in failures.items():
        evidence = [Evidence.of(run, summary_of(run)) for run in same]
        findings.file(cause, FAILURE, "technical", same[-1]["error_step_id"], evidence[-1].note, evidence)
    for route, same in completed.items():
        _file_regressions(db, findings, route, same)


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
