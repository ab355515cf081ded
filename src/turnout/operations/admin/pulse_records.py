"""The operations with which Pulse's agents, or other agents, record their reviews. None changes the workflow."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.pulse import detection, drift, passes
from turnout.pulse.findings import Evidence, FindingStore, Module
from turnout.store.tables import pulse_requests
from turnout.store.workflows import register

Text = Annotated[str, Field(min_length=1, max_length=2000)]
CheckId = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,60}$", description="Names the kind of fault.")]


@dataclass
class Recorded:
    id: str


@operation("edit")
def record_pulse_worklist(
    ctx: Context,
    workflow: WorkflowName,
    pass_id: str,
    due: Annotated[dict[Module, Text], Field(description="Each review that is due, with the reason. May be empty.")],
) -> Recorded:
    """Say which reviews this pass is to carry out, besides those that code knows to be due."""
    key, mask = ctx.workflow_key(workflow), ctx.home.secrets.mask()
    with passes.changing(ctx.home.db, key, pass_id) as record:
        record.worklist = mask(due)
    return Recorded(pass_id)


@operation("edit")
def record_pulse_finding(
    ctx: Context,
    workflow: WorkflowName,
    check_id: CheckId,
    summary: Text,
    *,
    step_id: str | None = None,
    run_ids: Annotated[tuple[str, ...], Field(max_length=20, description="The runs that show it.")] = (),
    finding_id: Annotated[str | None, Field(description="A known finding to which this adds a diagnosis.")] = None,
    module: Module = "technical",
) -> Recorded:
    """File a finding. The same check_id and step_id is the same finding. Its routes are taken from its runs."""
    loaded = ctx.workflow(workflow)
    key = register(ctx.home.db, loaded)
    findings = FindingStore(ctx.home, key)
    if finding_id:
        with findings.changing(finding_id) as finding:
            finding.move(finding.status, ctx.home.secrets.mask()(summary), ctx.actor)
        return Recorded(finding_id)
    if check_id in (*detection.FROM_RUNS, *detection.ROUTE_CHECKS.values()):
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f'Code files "{check_id}". To add to that finding, give its finding_id.'
        )
    if step_id and step_id not in loaded.steps:
        raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no step "{step_id}". {suggestion(step_id, loaded.steps)}')
    runs = [ctx.run(run_id) for run_id in dict.fromkeys(run_ids)]
    for run in (run for run in runs if (run["workflow_key"], run["kind"]) != (key, "run")):
        raise Refusal(ErrorCode.NO_RUN, f"{run['id']} is not a run of this workflow.")
    if not runs and not step_id:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, "A finding needs evidence. Give the run_ids that show it, or its step_id."
        )
    evidence = [Evidence.of(run) for run in runs]
    return Recorded(findings.file(f"review:{check_id}:{step_id}", check_id, module, step_id, summary, evidence).id)


@operation("edit")
def record_plan_drift_review(
    ctx: Context,
    workflow: WorkflowName,
    step_id: str,
    verdict: Text,
    *,
    excused: Annotated[dict[str, Text] | None, Field(description="From a route check's id to why it may fail.")] = None,
) -> Recorded:
    """Record that a step has been reviewed as it now stands. It is due again once it is edited."""
    loaded, mask = ctx.workflow(workflow), ctx.home.secrets.mask()
    key = register(ctx.home.db, loaded)
    drift.record(ctx.home, key, loaded, step_id, mask(verdict), mask(excused or {}), ctx.actor)
    return Recorded(step_id)


@operation("edit")
def record_pulse_result(ctx: Context, workflow: WorkflowName, pass_id: str, module: Module, summary: Text) -> Recorded:
    """Give a review's conclusion, in a few sentences, for the pass's digest."""
    key, mask = ctx.workflow_key(workflow), ctx.home.secrets.mask()
    with passes.changing(ctx.home.db, key, pass_id) as record:
        record.results[module] = mask(summary)
    return Recorded(pass_id)


@operation("run")
def record_pulse_fast_request(ctx: Context, workflow: WorkflowName, reason: Text) -> Recorded:
    """Ask for a Pulse pass now. Several requests start one pass, and the schedule stays as it is."""
    loaded = ctx.workflow(workflow)
    pulse_requests.add(ctx.home.db, register(ctx.home.db, loaded), ctx.home.secrets.mask()(reason))
    return Recorded(loaded.id)
