"""Noticing that someone has undone one of Pulse's fixes, so that Pulse never applies it again by itself.

A fix can be undone through the changelog, with git or in an editor. Only the workflow's files show all of these.
"""

from collections import defaultdict
from collections.abc import Sequence

from turnout.pulse.findings import FindingStore, Fix, StoredFinding
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.drift import fingerprint
from turnout.workflow.parsing import text_of

UNDONE_BEFORE = "An earlier fix for this finding was reverted or turned down."


def notice_reverts(findings: FindingStore, workflow: Workflow) -> None:
    """Mark each finding whose applied fix is no longer in the workflow."""
    every = [*findings.unclosed(), *findings.closed()]
    applied = {finding.id: finding.fix for finding in every if finding.fix and finding.fix.change_id}
    for finding_id, fix in applied.items():
        if _is_gone(fix, workflow) and not _was_superseded(fix, list(applied.values()), workflow):
            with findings.changing(finding_id) as finding:
                finding.fix = fix.reverted()
                finding.fix_undone = True
                status = "open" if finding.status == "awaiting_verification" else finding.status
                finding.move(status, "The fix is no longer in the workflow: it was reverted or overwritten.")


def reasons_against(fix: Fix, finding: StoredFinding, findings: FindingStore) -> list[str]:
    """Why the history of earlier fixes leaves this one to a person, whichever finding those were for."""
    if finding.fix_undone:
        return [UNDONE_BEFORE]
    others = (each for each in (*findings.unclosed(), *findings.closed()) if each.fix_undone)
    return [
        f"It repeats part of the fix for {other.id}, which was reverted or turned down."
        for other in others
        if other.fix and not other.fix.change_id and not _edits(fix).isdisjoint(_edits(other.fix))
    ]


def is_in(fix: Fix, workflow: Workflow) -> bool:
    """Whether every step that the fix changed is exactly as the fix left it."""
    return all(name in workflow.steps and fingerprint(workflow, name) == was for name, was in fix.fingerprints.items())


def _is_gone(fix: Fix, workflow: Workflow) -> bool:
    """Whether a line that the fix added is missing, or one that it removed is back. Other edits do not count."""
    if not _edits(fix):  # It only moved or indented lines.
        return not is_in(fix, workflow)
    lines = {name: _lines(text_of(workflow.snapshot.files.get(name, b""), "replace")) for name in fix.after}
    return any((line in lines[name]) != added for name, added, line in _edits(fix))


def _was_superseded(fix: Fix, applied: Sequence[Fix], workflow: Workflow) -> bool:
    """Whether a later fix of Pulse's own, which is still in place, explains why this one's lines are gone."""
    later = (other for other in applied if (other.applied_at or 0) > (fix.applied_at or 0))
    return any(other.after.keys() & fix.after.keys() and is_in(other, workflow) for other in later)


def _edits(fix: Fix) -> set[tuple[str, bool, str]]:
    """The file, whether the line was added or removed, and the line, for each line that the fix really changed."""
    signed: defaultdict[str, set[str]] = defaultdict(set)
    headers, name = {f"--- a/{name}": name for name in fix.after}, ""
    for line in fix.diff.splitlines():
        name = headers.get(line, name)
        if line not in headers and line != f"+++ b/{name}" and line[1:].strip():
            signed[name].add(line[0] + line[1:].strip())
    edits = set()
    for name, changes in signed.items():
        after = _lines(fix.after[name] or "")
        edits |= {(name, True, line[1:]) for line in changes if line[0] == "+" and f"-{line[1:]}" not in changes}
        edits |= {(name, False, line[1:]) for line in changes if line[0] == "-" and line[1:] not in after}
    return edits


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()}
