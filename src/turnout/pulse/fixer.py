"""The Fixer drafts a change in memory. Code then proves it, and applies it or holds it for a person."""

import asyncio
from functools import partial

from turnout.delivery.concurrency import in_thread
from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.engine.run import OwnedRun
from turnout.errors import Failure, error_summary
from turnout.journal.state import VisitState
from turnout.pulse import evidence, fixes, reverts
from turnout.pulse.authority import reasons_to_hold
from turnout.pulse.detection import OUTAGE
from turnout.pulse.drafting import FixDraft
from turnout.pulse.findings import FindingStore, Fix, HelpRequest, StoredFinding
from turnout.pulse.proof import is_wrong_result
from turnout.pulse.recordings import Recordings
from turnout.pulse.roles import PulseAgent, Toolbox, calls_left, finish, reading_tools, visit_for
from turnout.workflow.definition import Workflow, load

FIXER = PulseAgent("pulse_fixer", max_turns=20)
MAX_TRIES = 3
MAX_ACCOUNT = 2000
LASTING_OUTAGE = 3
"""After this many runs in a row, an outage may be the script's own doing, and the Fixer looks at it."""


def wants_fix(finding: StoredFinding) -> bool:
    """Whether the finding is open, has news since the last attempt, and has attempts left."""
    if finding.help_request or (finding.check_id == OUTAGE and len(finding.current_evidence) < LASTING_OUTAGE):
        return False
    return finding.status == "open" and finding.fix_due and finding.fix_tries < MAX_TRIES


async def try_to_fix(run: OwnedRun, toolbox: Toolbox, findings: FindingStore, finding_id: str) -> None:
    """Make one attempt to fix a finding. After a crash it carries on from the journal."""
    visit = visit_for(run, f"fixer-{finding_id}")
    if visit.status == "completed":
        return
    finding = await asyncio.to_thread(findings.get, finding_id)
    if wants_fix(finding) and not (finding.fix and finding.fix.pass_id == run.id):
        # An earlier fix of this pass may have changed the workflow, so this one starts from the folder as it is.
        workflow = await asyncio.to_thread(load, run.workflow.folder)
        try:
            outcome = await _draft_and_prove(run, visit, toolbox, workflow, finding)
        except Failure as failure:
            # This counts as an attempt, unless an outage or the budget stopped it.
            if failure.code not in OUTSIDE_CAUSES and calls_left(run) > 0:
                note = f"The Fixer did not finish. {error_summary(failure.message)}"
                await in_thread(partial(_record_try, findings, finding_id, note))
            raise
        # The new fix takes the old one's place in the finding, so this is the last chance to see that it was undone.
        await in_thread(lambda: reverts.notice_reverts(findings, load(run.workflow.folder)))
        await in_thread(partial(_record_try, findings, finding_id, outcome))
    await in_thread(lambda: apply_or_hold(run, findings, findings.get(finding_id)))
    finish(run, visit)


def apply_or_hold(run: OwnedRun, findings: FindingStore, finding: StoredFinding) -> None:
    """Apply the finding's pending fix, or hold it for a person, as the oversight mode now says."""
    if finding.status != "open" or not (finding.fix and finding.fix.pending):
        return
    workflow = load(run.workflow.folder)
    reverts.notice_reverts(findings, workflow)
    held = [*finding.fix.held_because, *reverts.reasons_against(finding.fix, findings.get(finding.id), findings)]
    fix = finding.fix.model_copy(update={"held_because": list(dict.fromkeys(held))})
    if _applies(fix, workflow):
        fixes.apply(run.home, findings, run.workflow.folder, finding.id)
    else:
        with findings.changing(finding.id) as current:
            current.fix = fix.model_copy(update={"pending": False})
            current.move("awaiting_approval", f"A fix is {finding.fix.verdict}, and waits for a person.")


def _applies(fix: Fix, workflow: Workflow) -> bool:
    enough = {"manual": (), "supervised": ("proved",), "autonomous": ("proved", "unproved")}
    return fix.verdict in enough[workflow.manifest.oversight_mode] and not fix.held_because


def _record_try(findings: FindingStore, finding_id: str, outcome: Fix | HelpRequest | str) -> None:
    """Store what an attempt came to: a fix, a question, or a note on why there is neither."""
    with findings.changing(finding_id) as finding:
        if finding.status != "open":
            return  # It was dismissed meanwhile.
        finding.fix_tries, finding.fix_due = finding.fix_tries + 1, False
        match outcome:
            case Fix(verdict="rejected"):
                finding.fix = outcome
                finding.move("open", f"A fix was rejected. {outcome.proof[-1]}")
            case Fix():
                finding.fix, outcome.pending = outcome, True
            case HelpRequest():
                finding.help_request = outcome
                finding.move("open", f"The Fixer asks: {outcome.question}")
            case str():
                finding.move("open", outcome)


async def _draft_and_prove(
    run: OwnedRun, visit: VisitState, toolbox: Toolbox, workflow: Workflow, finding: StoredFinding
) -> Fix | HelpRequest | str:
    recordings = await asyncio.to_thread(Recordings, run.home, run.state.created.workflow_key, workflow, finding)
    draft, material = (
        FixDraft(run, visit, toolbox, recordings),
        await asyncio.to_thread(evidence.for_finding, recordings),
    )
    reply = await FIXER.ask(
        run, visit, [*reading_tools(run, toolbox, "describe_operation"), *draft.tools()], material, draft.is_done
    )
    account = (reply or draft.explanation or "")[:MAX_ACCOUNT]
    if draft.question:
        return HelpRequest(pass_id=run.id, question=draft.question)
    if not (change := draft.change()).diff:
        return f"The Fixer changed nothing. {account}".strip()
    proof, held = await draft.prove(change), reasons_to_hold(workflow, change.workflow, change)
    held += ["Only a person can say whether the new result is the right one."] * is_wrong_result(finding)
    held += ["The cause may be outside the workflow."] * (finding.check_id == OUTAGE)
    held += ["It may hide the fault instead of fixing it."] * proof.may_hide_fault
    held += ["The changed script could not be replayed to its end, so nothing has checked it."] * proof.is_untried
    fix = fixes.describe(change, change.workflow, run.id, account, proof, held)
    return fix.model_copy(update=run.journal.mask(fix.model_dump(include={"diff", "proof", "outputs_diff"})))
