"""Plan drift: which steps are due for review, and what the reviewer is told about each."""

import time
from collections.abc import Mapping
from typing import Any, assert_never

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.pulse.detection import ROUTE_CHECKS, check_cause
from turnout.pulse.findings import FindingStore
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.tables import drift_reviews
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.drift import fingerprint
from turnout.workflow.steps import (
    BranchStep,
    ForEachStep,
    HumanInputStep,
    MessageSequenceStep,
    OrchestratorStep,
    ParallelStep,
    RegularStep,
    RoutingStep,
    Step,
    WaitStep,
    WorkflowStep,
)

CONTRACT = 1
"""Raise it when the checks or their wording change, and every step is due again."""


def due_steps(db: Database, workflow_key: str, workflow: Workflow) -> dict[str, str]:
    """The steps that are due for review, each with the reason."""
    records, due = drift_reviews.by_step(db, workflow_key), {}
    for step_id in workflow.steps:
        if (record := records.get(step_id)) is None:
            due[step_id] = "never reviewed"
        elif record["fingerprint"] != fingerprint(workflow, step_id):
            due[step_id] = "edited since its review"
        elif record["contract"] < CONTRACT:
            due[step_id] = "reviewed under older rules"
    return due


def review_context(workflow: Workflow, findings: FindingStore, step_id: str) -> dict[str, Any]:
    """What one step is judged by: its best practice and, for a routing step, the results of two checks by code."""
    step = workflow.steps[step_id]
    name, practice = _best_practice(step) if step_id in workflow.plan.by_id else _EVALUATION
    checks = {name: practice}
    for check_id in ROUTE_CHECKS.values() if isinstance(step, RoutingStep) else ():
        found = findings.by_cause(check_cause(check_id, step_id))
        failed = found and found.status != "resolved" and f"{found.status}: {found.summary} {_EXCUSE}"
        checks[check_id] = failed or "passes"
    return {"step_id": step_id, "type": step.type, "scripted": workflow.is_scripted(step), "checks": checks}


def record(
    home: Home,
    workflow_key: str,
    workflow: Workflow,
    step_id: str,
    verdict: str,
    excused: Mapping[str, str],
    actor: str,
) -> None:
    """Store a step's review, and dismiss the failed route checks that the reviewer excused."""
    db, findings = home.db, FindingStore(home, workflow_key)
    if step_id not in workflow.steps:
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no step "{step_id}". {suggestion(step_id, workflow.steps)}')
    for check_id, reason in excused.items():
        found = findings.by_cause(check_cause(check_id, step_id)) if check_id in ROUTE_CHECKS.values() else None
        if found is None or found.status == "resolved":
            raise Refusal(
                ErrorCode.INVALID_ARGUMENTS, f'Step "{step_id}" fails no route check "{check_id}" to be excused.'
            )
        findings.move(found.id, "dismissed", f"Excused: {reason}", actor)
    version = fingerprint(workflow, step_id)
    drift_reviews.save(db, drift_reviews.ReviewRow(workflow_key, step_id, version, CONTRACT, time.time(), verdict))


_EXCUSE = "Code found this. If it is plainly intended, give this check's id and the reason in `excused`."
_EVALUATION = (
    "evaluation_best_practices",
    "It scores what the route is for, from the run's outputs, and can score low.",
)


def _best_practice(step: Step) -> tuple[str, str]:
    match step:
        case RegularStep():
            practice = "It fails loudly, declares its outputs, has a gate, and is idempotent only if that is true."
        case MessageSequenceStep():
            practice = "It needs judgment, says what done means, and has a gate on its outputs or its tool calls."
        case RoutingStep():
            practice = "It is the only routing step, and each route is a separate job."
        case BranchStep():
            practice = "It is a small fixed choice with a source, and its default is the safe route."
        case HumanInputStep():
            practice = "It takes free text. A choice between paths belongs in a human branch."
        case OrchestratorStep():
            practice = "It decides at run time what to delegate. A fixed set of children belongs in a script."
        case WaitStep():
            practice = "It waits for a time. Waiting for a person belongs in a human branch."
        case ForEachStep():
            practice = "Its key names an item for good, and once_per_key is set if an item must never be done twice."
        case ParallelStep():
            practice = "Its branches are independent: none reads what another writes."
        case WorkflowStep():
            practice = "It passes every input that the called plan declares, and names the outputs that it needs."
        case _:
            assert_never(step)
    return f"{step.type}_best_practices", practice
