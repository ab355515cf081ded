"""Starting a Pulse pass, reading what it found, and deciding on its fixes."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.engine.lifecycle import control, launch
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.runs.running import answer_question
from turnout.pulse import approvals, fixes
from turnout.pulse.findings import (
    Evidence,
    FindingStore,
    FixState,
    Module,
    Note,
    Status,
    StoredFinding,
    Verdict,
    workflow_of_finding,
)
from turnout.pulse.report import PassReport, pass_report
from turnout.pulse.roles import models_of
from turnout.scheduling import pulse_timing
from turnout.store import tables
from turnout.store.tables import pulse_requests, run_profiles
from turnout.workflow.schedules import PULSE

Why = Annotated[str, Field(min_length=1, max_length=4000)]


@dataclass
class ProposedFix:
    account: str
    diff: str
    state: FixState
    """Where it stands now. `verdict` is only what the replays said when it was drafted."""
    verdict: Verdict
    proof: list[str]
    held_because: list[str]
    outputs_diff: str
    """For a wrong result that had passed: the bad run's outputs before and after the fix."""
    wrong_run_ids: list[str]
    """The runs that completed with that wrong result."""
    question_id: str | None
    """While it awaits approval."""
    change_id: str | None
    """While it is applied."""


@dataclass
class FixerQuestion:
    """Something that the Fixer needs from a person before it can go on."""

    id: str
    text: str


@dataclass
class PulseFinding:
    id: str
    check_id: str
    module: Module
    step_id: str | None
    status: Status
    summary: str
    occurrences: int
    first_seen: datetime
    routes: list[tuple[str, str]]
    evidence: list[Evidence]
    history: list[Note]
    fix: ProposedFix | None
    question: FixerQuestion | None


@dataclass
class PassResult(PassReport):
    findings: list[PulseFinding]
    """All that are not yet closed."""


@dataclass
class PulseState:
    passes: list[PassReport]
    """Newest first."""
    findings: list[PulseFinding]
    has_model: bool
    """Whether the next pass would have a model."""
    backlog: int
    """Runs that have ended and have not been reviewed."""
    requested_because: str | None
    oversight_mode: str | None
    """None while the workflow does not load."""


@operation("run")
async def trigger_pulse(ctx: Context, workflow: WorkflowName) -> PassResult:
    """Review the runs that have ended since the last pass, now. A server returns at once; see get_pulse_state."""

    def create() -> OwnedRun:
        loaded = ctx.workflow(workflow)
        return launch.create(ctx.home, loaded, pulse_timing.new_pass(ctx.home.db, loaded, PULSE))

    await ctx.runner.submit(run := await control.own(create))
    return await asyncio.to_thread(_pass_result, ctx, run)


def _pass_result(ctx: Context, run: OwnedRun) -> PassResult:
    found = FindingStore(ctx.home, run.state.created.workflow_key).unclosed()
    report = pass_report(ctx.home, run_row(ctx.home.db, run.id))
    return PassResult(**vars(report), findings=[shown(ctx, finding) for finding in found])


@operation("read")
def get_pulse_state(
    ctx: Context,
    workflow: WorkflowName,
    *,
    include_closed: bool = False,
    passes: Annotated[int, Field(ge=0, le=100)] = 10,
) -> PulseState:
    """Pulse's findings with their evidence and fixes, its latest passes, and its backlog."""
    db, key = ctx.home.db, ctx.workflow_key(workflow)
    findings, loaded = FindingStore(ctx.home, key), None
    with suppress(Refusal):
        loaded = ctx.workflow(workflow)
    return PulseState(
        passes=[pass_report(ctx.home, run) for run in tables.runs.newest(db, key, "pulse", passes)],
        findings=[shown(ctx, each) for each in findings.unclosed() + (findings.closed() if include_closed else [])],
        backlog=tables.runs.count_unreviewed(db, key),
        requested_because=pulse_requests.pending_reason(db, key),
        oversight_mode=loaded.manifest.oversight_mode if loaded else None,
        has_model=bool(models_of(loaded)) if loaded else True,
    )


@operation("read")
def get_finding(ctx: Context, finding_id: str) -> PulseFinding:
    """One finding, with its evidence, history and fix."""
    return shown(ctx, _find_finding(ctx, finding_id)[0].get(finding_id))


@operation("decide")
async def approve_fix(ctx: Context, finding_id: str, *, note: str | None = None) -> PulseFinding:
    """Apply a finding's fix that is waiting for approval. It is the same as answering that question with "approve"."""
    finding = await asyncio.to_thread(get_finding, ctx, finding_id)
    if not (finding.fix and finding.fix.question_id):
        remedy = f"Its status is {finding.status}. A pass drafts fixes, and asks about them as it ends: turnout pulse"
        raise Refusal(ErrorCode.NO_FIX, f"Finding {finding_id} has no fix to approve. {remedy}")
    run = await answer_question(ctx, finding.fix.question_id, approvals.APPROVE, note=note)
    if run.error:
        raise Refusal(ErrorCode(run.error.code), run.error.message)
    return await asyncio.to_thread(get_finding, ctx, finding_id)


@operation("decide")
async def dismiss_finding(ctx: Context, finding_id: str, *, reason: Why = "Dismissed.") -> PulseFinding:
    """Close a finding with no change. It reopens if it happens again, except that an unusual result becomes usual."""

    def dismiss() -> str:
        findings, key, _ = _find_finding(ctx, finding_id)
        findings.move(finding_id, "dismissed", ctx.home.secrets.mask()(reason), ctx.actor)
        run_profiles.mark_usual(ctx.home.db, (each.run_id for each in findings.get(finding_id).evidence))
        return key

    await approvals.withdraw_questions(ctx.home, await asyncio.to_thread(dismiss))
    return await asyncio.to_thread(get_finding, ctx, finding_id)


@operation("decide", destructive=True)
def revert_fix(ctx: Context, finding_id: str, *, reason: Why = "A person asked for it.") -> PulseFinding:
    """Undo a finding's applied fix, and reopen the finding."""
    findings, _, folder = _find_finding(ctx, finding_id)
    fixes.revert_applied(ctx.home, findings, folder, finding_id, reason, ctx.actor)
    return get_finding(ctx, finding_id)


def shown(ctx: Context, finding: StoredFinding) -> PulseFinding:
    """A stored finding in the form that operations return."""
    run_id, fix, question = approvals.run_id_of(finding), None, None
    question_id = next(iter(tables.questions.open_ids(ctx.home.db, run_id) if run_id else ()), None)
    if finding.fix:
        facts = finding.fix.model_dump(include=set(ProposedFix.__annotations__))
        fix = ProposedFix(**facts, state=finding.fix_state, question_id=None if finding.help_request else question_id)
    if finding.help_request and question_id:
        question = FixerQuestion(question_id, finding.help_request.question)
    stored = {name: getattr(finding, name) for name in PulseFinding.__annotations__ if name not in ("fix", "question")}
    return PulseFinding(**stored, fix=fix, question=question)


def _find_finding(ctx: Context, finding_id: str) -> tuple[FindingStore, str, Path]:
    row = workflow_of_finding(ctx.home.db, finding_id, ctx.principal.sees)
    return FindingStore(ctx.home, row["key"]), row["key"], ctx.within_root(Path(row["folder"]))
