"""Applying a fix to the workflow's folder, and reverting it."""

import time
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, error_summary
from turnout.pulse.documents import text_diff
from turnout.pulse.findings import FindingStore, Fix, StoredFinding
from turnout.pulse.proof import Proof
from turnout.store import users
from turnout.store.home import Home
from turnout.workflow.definition import FILE_MODELS, Workflow
from turnout.workflow.edits.changelog import change_ids, readable_entries
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.drift import fingerprint, touched
from turnout.workflow.edits.reverting import revert
from turnout.workflow.edits.saving import Author, editing
from turnout.workflow.parsing import parse_json, text_of


def describe(change: Change, changed: Workflow, pass_id: str, account: str, proof: Proof, held: list[str]) -> Fix:
    """The stored form of a drafted change and its proof."""
    before, step_ids = change.before.files, touched(change)
    after = {name: None if data is None else text_of(data) for name, data in change.files.items()}
    diffs = (text_diff(name, text_of(before.get(name, b"")), text or "") for name, text in after.items())
    return Fix(
        pass_id=pass_id,
        account=account,
        diff="".join(diffs),
        step_ids=step_ids,
        verdict=proof.verdict,
        proof=[text for _, text in proof.steps],
        held_because=held,
        outputs_diff=proof.outputs_diff,
        wrong_run_ids=proof.wrong_run_ids,
        before={name: _digest(before.get(name)) for name in after},
        after=after,
        fingerprints={step_id: fingerprint(changed, step_id) for step_id in step_ids if step_id in changed.steps},
    )


def apply(home: Home, findings: FindingStore, folder: Path, finding_id: str, approver: str | None = None) -> None:
    """Write the finding's fix, exactly once. If its files have changed since the proof, the finding is reopened."""
    finding = findings.get(finding_id)
    fix = _fix_of(finding).model_copy(update={"pending": False})
    actor = f"pulse, approved by {approver}" if approver else "pulse"
    user = users.by_name(home.db, approver) if approver else None
    confined = user is not None and user.is_confined
    marker = f"[{finding.id} in {fix.pass_id}]"
    try:
        with editing(folder) as draft:
            # A crash may have come after the edit was written, but before the finding was saved.
            recent = readable_entries(folder, reversed(change_ids(folder)[-50:]))
            if (entry := next((entry for entry in recent if entry.reason.endswith(marker)), None)) is None:
                _write_into(draft, fix)
                author = Author(
                    actor, home.secrets.mask(), person=approver is not None, may_feed_secrets=True, confined=confined
                )
                entry = author.write(draft.change(), f"Fix: {error_summary(finding.summary)} {marker}")
    except (Refusal, OSError) as error:
        with findings.changing(finding_id) as finding:
            finding.move("open", f"The fix was not applied. {error}")
            finding.fix, finding.fix_due = fix, True
        raise (error if isinstance(error, Refusal) else Refusal(ErrorCode.OS_ERROR, str(error))) from None
    fix.change_id = entry.change_id if entry else None
    fix.applied_at = datetime.fromisoformat(entry.time).timestamp() if entry else time.time()
    with findings.changing(finding_id) as finding:
        finding.fix, finding.fix_due = fix, False
        finding.move("awaiting_verification", "The fix was applied. No real run has tried it yet.", actor)


def revert_applied(
    home: Home, findings: FindingStore, folder: Path, finding_id: str, why: str, actor: str = "pulse"
) -> None:
    """Revert the finding's applied fix, and reopen the finding."""
    fix, why = _fix_of(findings.get(finding_id)), home.secrets.mask()(why)
    if not fix.change_id:
        raise Refusal(ErrorCode.NO_FIX, f"No fix for {finding_id} is in the workflow, so there is nothing to revert.")
    with editing(folder) as draft:
        if any(_digest(draft.base.files.get(name)) != digest for name, digest in fix.before.items()):
            revert(draft, fix.change_id)
            # Restoring the earlier files grants nothing new, so it needs no approval.
            Author(actor, home.secrets.mask(), person=True).write(draft.change(), f"Revert {fix.change_id}: {why}")
    with findings.changing(finding_id) as finding:
        finding.fix = fix.reverted()
        finding.fix_due, finding.fix_undone = False, True
        finding.move("open", f"The fix was reverted. {why}", actor)


def _write_into(draft: Draft, fix: Fix) -> None:
    for name, text in fix.after.items():
        if _digest(draft.base.files.get(name)) != fix.before[name]:
            raise Refusal(
                ErrorCode.STALE_FIX, f"{name} has changed since the fix was drafted. The next pass drafts it again."
            )
        if name in FILE_MODELS and text:
            draft.document(name).clear()
            draft.document(name).update(parse_json(text.encode(), name))
        else:
            draft.write(name, text)


def _fix_of(finding: StoredFinding) -> Fix:
    if finding.fix is None:
        raise Refusal(
            ErrorCode.NO_FIX, f"Finding {finding.id} has no fix. A pass with a model drafts one: turnout pulse"
        )
    return finding.fix


def _digest(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()
