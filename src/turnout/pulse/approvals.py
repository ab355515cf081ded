"""Asking a person to approve a fix, or for something that the Fixer needs.

The question belongs to a small run of its own, so it is listed and answered like any other. The answer resumes that
run, which applies the fix exactly once.
"""

import asyncio
from contextlib import suppress
from functools import partial

from turnout.delivery.concurrency import in_thread
from turnout.engine.lifecycle import control, launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.run import OwnedRun
from turnout.errors import Failure, Refusal, error_summary
from turnout.journal.events import QuestionClosed, RunCreated, VisitEnded, VisitStarted
from turnout.journal.questions import ask
from turnout.pulse import fixes
from turnout.pulse.findings import FindingStore, StoredFinding
from turnout.store import tables
from turnout.store.home import Home
from turnout.store.tables import pulse_requests
from turnout.workflow.definition import Workflow

APPROVE, REJECT = "approve", "reject"


def run_id_of(finding: StoredFinding) -> str | None:
    """The id of the run that asks about the finding, or None if nothing is to be asked."""
    if finding.help_request and finding.status == "open":
        return f"{finding.help_request.pass_id}-{finding.id}"
    return f"{finding.fix.pass_id}-{finding.id}" if finding.fix and finding.status == "awaiting_approval" else None


async def ask_about_fixes(home: Home, workflow_key: str, workflow: Workflow) -> None:
    """Ask about each fix that awaits approval, and act on any answer that a crash left unapplied."""
    findings = FindingStore(home, workflow_key)
    for run_id, finding in (await asyncio.to_thread(_wanted, findings)).items():
        if (run := await asyncio.to_thread(tables.runs.find, home.db, run_id)) is None:
            created = RunCreated(
                workflow_key=workflow_key, revision=workflow.snapshot.revision, kind="approval", finding_id=finding.id
            )
            await drive(await control.own(partial(launch.create, home, workflow, created, run_id)), decide)
        elif run["status"] in ("cancelled", "failed"):
            await in_thread(
                partial(_turn_down, findings, finding.id, f"The question was withdrawn (run {run['status']}).")
            )
        elif run["status"] != "waiting" and (answered := await control.claim_if_due(home, run_id)):
            await drive(answered, decide)


async def withdraw_questions(home: Home, workflow_key: str) -> None:
    """Cancel the questions about fixes that no longer await approval."""
    waiting = {row["id"] for row in await asyncio.to_thread(tables.runs.waiting, home.db, workflow_key, "approval")}
    for run_id in waiting - (await asyncio.to_thread(_wanted, FindingStore(home, workflow_key))).keys():
        with suppress(Refusal):  # It has just been answered, which applies nothing.
            await control.cancel(home, run_id)


def _wanted(findings: FindingStore) -> dict[str, StoredFinding]:
    return {run_id: finding for finding in findings.unclosed() if (run_id := run_id_of(finding))}


async def decide(run: OwnedRun) -> None:
    """The work of an approval run: ask, and then apply the fix or turn it down."""
    journal, findings = run.journal, FindingStore(run.home, run.state.created.workflow_key)
    finding = await asyncio.to_thread(findings.get, run.state.created.finding_id or "")
    visit = run.state.current or journal.start_visit(
        VisitStarted(visit=0, step_id=finding.step_id or "pulse", type="approval", phase="pulse")
    )
    seen_in = "\n".join(f"{each.run_id}: {each.note}" for each in finding.evidence[-5:]) or finding.summary
    if finding.help_request and finding.status == "open" and run_id_of(finding) == run.id:
        context = {"evidence": seen_in, "note": "A model reads your answer, so never type a secret's value here."}
        closed = ask(journal, visit, "help", finding.help_request.question, context=context)
        await journal.commit()
        await in_thread(partial(_take_answer, run, findings, finding.id, closed))
    elif finding.fix and run_id_of(finding) == run.id:
        context = {
            "diff": finding.fix.diff,
            "proof": "\n".join([f"Verdict: {finding.fix.verdict}", *finding.fix.proof, *finding.fix.held_because]),
            "evidence": seen_in,
        }
        if finding.fix.wrong_run_ids:
            context["outputs before and after"] = finding.fix.outputs_diff
            context["runs with a wrong result"] = "\n".join(finding.fix.wrong_run_ids)
        question = f"Apply Pulse's fix? {error_summary(finding.summary)}"
        closed = ask(journal, visit, "approval", question, options=[APPROVE, REJECT], context=context)
        await journal.commit()
        await in_thread(partial(_take_decision, run, findings, finding.id, closed))
    journal.record(VisitEnded(visit=visit.number, status="completed"))


def _take_decision(run: OwnedRun, findings: FindingStore, finding_id: str, closed: QuestionClosed) -> None:
    actor = closed.actor or "a person"
    if closed.answer == REJECT:
        _turn_down(findings, finding_id, f"The fix was turned down. {closed.note or ''}".strip(), actor)
        return
    try:
        fixes.apply(run.home, findings, run.workflow.folder, finding_id, actor)
    except Refusal as refusal:
        raise Failure(refusal.code, refusal.message) from None


def _take_answer(run: OwnedRun, findings: FindingStore, finding_id: str, closed: QuestionClosed) -> None:
    """The answer earns the finding another attempt, in a pass that is requested now."""
    with findings.changing(finding_id) as finding:
        finding.help_request, finding.fix_due, finding.fix_tries = None, True, max(finding.fix_tries - 1, 0)
        finding.move(finding.status, f"Answer: {closed.answer} {closed.note or ''}".strip(), closed.actor or "a person")
        pulse_requests.add(run.home.db, run.state.created.workflow_key, f"The question on {finding_id} was answered.")


def _turn_down(findings: FindingStore, finding_id: str, why: str, actor: str = "pulse") -> None:
    with findings.changing(finding_id) as finding:
        if finding.fix and finding.status == "awaiting_approval":
            finding.fix_due, finding.fix_undone, finding.fix.undone = False, True, "turned_down"
            finding.move("open", why, actor)
        elif finding.help_request:
            finding.help_request = None
            finding.move(finding.status, why, actor)
