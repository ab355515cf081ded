"""The Fixer drafts a change in memory. Code then proves it, and applies it or holds it for a person."""

from collections.abc import Iterator

from turnout.engine.lifecycle.interpreter import OUTSIDE_CAUSES
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, error_summary
from turnout.journal.events import Replied, ToolReturned
from turnout.journal.state import VisitState
from turnout.pulse import fixes, reverts
from turnout.pulse.authority import reasons_to_hold
from turnout.pulse.findings import FindingStore, Fix, StoredFinding
from turnout.pulse.proof import Prover
from turnout.pulse.roles import Edit, Role, Toolbox, calls_left, finish, reading_tools, visit_for
from turnout.replay import LiveTurns
from turnout.workflow.definition import Workflow, load
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.drift import touched
from turnout.workflow.parsing import parse_json, text_of

FIXER = Role("pulse_fixer", max_turns=20)
MAX_TRIES = 3
MAX_ACCOUNT = 2000


def wants_fix(finding: StoredFinding) -> bool:
    """Whether the finding is open, has news since the last attempt, and has attempts left."""
    return finding.status == "open" and finding.fix_due and finding.fix_tries < MAX_TRIES


async def try_to_fix(run: OwnedRun, toolbox: Toolbox, findings: FindingStore, finding_id: str) -> None:
    """Make one attempt to fix a finding. After a crash it carries on from the journal."""
    visit = visit_for(run, f"fixer-{finding_id}")
    if visit.status == "completed":
        return
    finding = findings.get(finding_id)
    if wants_fix(finding) and not (finding.fix and finding.fix.pass_id == run.id):
        # An earlier fix of this pass may have changed the workflow, so this one starts from the folder as it is.
        workflow = load(run.workflow.folder)
        try:
            fix = await _draft_and_prove(run, visit, toolbox, workflow, finding)
        except Failure as failure:
            # This counts as an attempt, unless an outage or the budget stopped it.
            if failure.code not in OUTSIDE_CAUSES and calls_left(run) > 0:
                _record_try(findings, finding_id, None, f"The Fixer did not finish. {error_summary(failure.message)}")
            raise
        # The new fix takes the old one's place in the finding, so this is the last chance to see that it was undone.
        reverts.notice_reverts(findings, load(run.workflow.folder))
        _record_try(findings, finding_id, fix, "The Fixer changed nothing.")
    apply_or_hold(run, findings, findings.get(finding_id))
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


def _record_try(findings: FindingStore, finding_id: str, fix: Fix | None, if_none: str) -> None:
    with findings.changing(finding_id) as finding:
        if finding.status != "open":
            return  # It was dismissed meanwhile.
        finding.fix_tries, finding.fix_due, finding.fix = finding.fix_tries + 1, False, fix or finding.fix
        if fix is None:
            finding.move("open", if_none)
        elif fix.verdict == "rejected":
            finding.move("open", f"A fix was rejected. {fix.proof[-1]}")
        else:
            fix.pending = True


async def _draft_and_prove(
    run: OwnedRun, visit: VisitState, toolbox: Toolbox, workflow: Workflow, finding: StoredFinding
) -> Fix | None:
    def drafted(*more: Edit) -> Change:
        draft = Draft(workflow.folder, workflow.snapshot)
        for edit in (*_accepted(visit, names), *more):
            toolbox.apply(draft, edit)
        return _without_secrets(run, draft.change())

    edits = toolbox.edits(lambda edit: f"Drafted. The draft changes: {', '.join(drafted(edit).files) or 'nothing'}.")
    names = {tool.name for tool in edits}
    context = finding.model_dump(mode="json", exclude={"fix": {"before", "after", "fingerprints"}, "cause": True})
    account = await FIXER.play(run, visit, [*reading_tools(run, toolbox), *edits], context)
    change = drafted()
    if not change.diff:
        return None
    changed = change.workflow
    await run.journal.commit()
    live = LiveTurns(run, visit, calls_left(run))
    prover = Prover(run.home, run.state.created.workflow_key, workflow, changed, touched(change), live)
    proof, held = await prover.prove(finding), reasons_to_hold(workflow, changed, change)
    fix = fixes.describe(change, changed, run.id, account[:MAX_ACCOUNT], proof, held)
    return fix.model_copy(update=run.journal.mask({"diff": fix.diff, "proof": fix.proof}))


def _without_secrets(run: OwnedRun, change: Change) -> Change:
    """Refuse a change to a file that holds a secret: the Fixer would write back the placeholder that it saw."""
    for name in change.files:
        if run.journal.mask(text := text_of(change.before.files.get(name, b""), "replace")) != text:
            raise Refusal(ErrorCode.SECRET_IN_EDIT, f"{name} holds a secret's value, so only a person can change it.")
    return change


def _accepted(visit: VisitState, names: set[str]) -> Iterator[Edit]:
    """The edits that the journal shows as accepted, from which the draft is rebuilt after a crash.

    Calls are answered in order, so results are matched by position. A model may repeat an id.
    """
    calls = (call for message in visit.conversation.messages if isinstance(message, Replied) for call in message.calls)
    results = (message for message in visit.conversation.messages if isinstance(message, ToolReturned))
    for call, result in zip(calls, results, strict=False):
        if result.ok and call.name in names:
            given = call.arguments
            yield call.name, parse_json(given.encode(errors="replace"), call.name) if isinstance(given, str) else given
