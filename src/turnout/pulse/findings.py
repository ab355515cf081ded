"""Findings and their storage. One cause is one finding, however often it recurs.

A finding goes from open through awaiting_approval and awaiting_verification to resolved, and can be dismissed at any
point. A fix that fails or is turned down leads back to open, and new evidence reopens a closed finding.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.pulse.baselines import Baseline, route_of
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.home import Home

Status = Literal["open", "awaiting_approval", "awaiting_verification", "resolved", "dismissed"]
Module = Literal["technical", "strategic", "drift"]
Verdict = Literal["proved", "unproved", "rejected"]
FixState = Literal["rejected", "awaiting_approval", "applied", "verified", "reverted", "turned_down", "not_applied"]

UNCLOSED = ("open", "awaiting_approval", "awaiting_verification")
CLOSED = ("resolved", "dismissed")
KEPT = 20


class Evidence(BaseModel):
    """A run in which a finding's fault showed."""

    run_id: str
    route_step_id: str | None
    route_id: str | None
    started_at: float
    ended_at: float
    note: str = ""
    child_run_id: str | None = None
    """The item or branch of that run in which it showed."""

    @classmethod
    def of(cls, run: Row, note: str = "") -> "Evidence":
        route = {name: run[name] for name in ("route_step_id", "route_id")}
        return cls(run_id=run["id"], started_at=run["created_at"], ended_at=run["updated_at"], note=note, **route)

    @property
    def route(self) -> tuple[str, str] | None:
        return (self.route_step_id, self.route_id) if self.route_step_id and self.route_id else None


class Note(BaseModel):
    """An entry in a finding's history."""

    at: datetime
    actor: str
    text: str


class Fix(BaseModel):
    """A drafted change to the workflow, with its proof."""

    pass_id: str
    account: str
    """The Fixer's own description of the change. It is only shown."""
    diff: str
    step_ids: list[str]
    verdict: Verdict
    proof: list[str]
    held_because: list[str] = []
    """Why only a person may apply it."""
    pending: bool = False
    """It has yet to be applied or held for a person. If its pass is cut off, the next one does that."""
    change_id: str | None = None
    applied_at: float | None = None
    before: dict[str, str | None]
    """The digest that each changed file had when the fix was drafted."""
    after: dict[str, str | None]
    """The new text of each changed file, or None if it is deleted."""
    fingerprints: dict[str, str]
    """The fingerprint that each changed step has with the fix applied."""
    outputs_diff: str = ""
    """For a wrong result that had passed: the bad run's outputs before and after the fix."""
    wrong_run_ids: list[str] = []
    """The runs that completed with that wrong result."""
    undone: Literal["reverted", "turned_down"] | None = None
    on_probation: bool = False
    """One run has verified it, and the next pass has yet to judge it by the runs since."""

    def reverted(self) -> "Fix":
        """This fix as it stands once it is no longer in the workflow."""
        return self.model_copy(update={"change_id": None, "applied_at": None, "undone": "reverted"})


class HelpRequest(BaseModel):
    """Something that the Fixer needs from a person."""

    pass_id: str
    question: str


class StoredFinding(BaseModel):
    """One fault, with its evidence, its history and its latest fix. The field names are a stored format."""

    id: str
    cause: str
    check_id: str
    module: Module
    step_id: str | None
    summary: str
    status: Status = "open"
    standing: bool = False
    """It is a fault in the plan rather than in a run, so it closes when the plan no longer has it."""
    occurrences: int = 0
    routes: list[tuple[str, str]] = []
    """Every route that evidence has come from."""
    evidence: list[Evidence] = []
    """The latest runs that showed it, oldest first."""
    first_run_id: str | None = None
    """The first evidence since it was last closed."""
    history: list[Note] = []
    fix: Fix | None = None
    help_request: HelpRequest | None = None
    """Set until it is answered. The answer goes into the history."""
    fix_tries: int = 0
    fix_due: bool = True
    """There is new evidence since the last attempt at a fix."""
    fix_undone: bool = False
    """A fix for it has been reverted or turned down, so any other waits for a person."""
    first_seen: datetime

    @property
    def changed_at(self) -> datetime:
        return self.history[-1].at if self.history else self.first_seen

    @property
    def current_evidence(self) -> list[Evidence]:
        """The evidence since it was last closed."""
        run_ids = [each.run_id for each in self.evidence]
        return self.evidence[run_ids.index(self.first_run_id) if self.first_run_id in run_ids else 0 :]

    @property
    def fix_state(self) -> FixState:
        """Where its fix stands now, which is more than what the proof said."""
        if self.fix and self.fix.change_id:
            return "verified" if self.status == "resolved" else "applied"
        if self.status == "awaiting_approval":
            return "awaiting_approval"
        if self.fix and self.fix.verdict == "rejected":
            return "rejected"
        return (self.fix and self.fix.undone) or "not_applied"

    def baseline(self, db: Database, run: Row) -> Baseline:
        """The baseline of the run's route, from before this finding began if it began on that route."""
        first = run_row(db, self.first_run_id) if self.first_run_id else run
        baseline = Baseline.before(db, first if route_of(first) == route_of(run) else run)
        return baseline if baseline.usd is not None else Baseline.before(db, run)

    def move(self, status: Status, text: str, actor: str = "pulse") -> None:
        """Set the status, and add a note to the history."""
        self.status, self.help_request = status, self.help_request if status == "open" else None
        self.history = [*self.history[1 - KEPT :], Note(at=datetime.now(UTC), actor=actor, text=text)]


class FindingStore:
    """The findings of one workflow."""

    def __init__(self, home: Home, workflow_key: str) -> None:
        self._home = home
        self._db = home.db
        self._key = workflow_key

    def unclosed(self) -> list[StoredFinding]:
        return self._select("status", *UNCLOSED)

    def closed(self) -> list[StoredFinding]:
        return self._select("status", *CLOSED)

    def by_cause(self, cause: str) -> StoredFinding | None:
        return next(iter(self._select("cause", cause)), None)

    def causes_starting(self, prefix: str) -> list[str]:
        return [cause for cause in tables.findings.causes(self._db, self._key) if cause.startswith(prefix)]

    def get(self, finding_id: str) -> StoredFinding:
        for finding in self._select("id", finding_id):
            return finding
        raise _unknown(finding_id)

    @contextmanager
    def changing(self, finding_id: str) -> Iterator[StoredFinding]:
        """Read a finding, and save it when the block ends, in one transaction."""
        with self._db.transaction():
            yield (finding := self.get(finding_id))
            self._save(finding)

    def move(self, finding_id: str, status: Status, text: str, actor: str = "pulse") -> None:
        with self.changing(finding_id) as finding:
            finding.move(status, text, actor)

    def file(
        self,
        cause: str,
        check_id: str,
        module: Module,
        step_id: str | None,
        summary: str,
        evidence: Sequence[Evidence] = (),
        *,
        standing: bool = False,
    ) -> StoredFinding:
        """Create a finding, or add evidence to it. Filing the same again changes nothing, so a pass can be resumed."""
        summary = self._home.secrets.mask()(summary)
        with self._db.transaction():
            known = self.by_cause(cause)
            finding = known or StoredFinding(
                id=f"f-{os.urandom(5).hex()}",
                cause=cause,
                check_id=check_id,
                module=module,
                step_id=step_id,
                summary=summary,
                standing=standing,
                first_seen=datetime.now(UTC),
            )
            seen_until = finding.evidence[-1].ended_at if finding.evidence else 0
            new = sorted((each for each in evidence if each.ended_at > seen_until), key=lambda each: each.ended_at)
            if _recurs(finding, summary, new):
                finding.move("open", "It has come back.")
                finding.fix_tries, finding.fix_due, finding.first_run_id = 0, True, None
            finding.first_run_id = finding.first_run_id or next((each.run_id for each in new), None)
            finding.fix_due |= bool(new) or summary != finding.summary
            finding.summary = summary
            finding.occurrences = max(finding.occurrences + len(new), 1)
            finding.routes = sorted({*finding.routes, *(each.route for each in new if each.route)})
            finding.evidence = [*finding.evidence, *new][-KEPT:]
            self._save(finding)
        return finding

    def _select(self, column: str, *values: str) -> list[StoredFinding]:
        rows = tables.findings.matching(self._db, self._key, column, values)
        return sorted(
            (StoredFinding.model_validate_json(row["body"]) for row in rows), key=lambda each: each.first_seen
        )

    def _save(self, finding: StoredFinding) -> None:
        tables.findings.save(self._db, finding.id, self._key, finding.cause, finding.status, finding.model_dump_json())


def _recurs(finding: StoredFinding, summary: str, new: Sequence[Evidence]) -> bool:
    """Whether this evidence reopens a closed finding."""
    if finding.status not in CLOSED:
        return False
    if finding.standing:
        return finding.status == "resolved" or summary != finding.summary
    if finding.status == "resolved":
        # A run that began before the fix did not have it, however late it ends.
        fixed_at = (finding.fix and finding.fix.applied_at) or 0
        return any(each.started_at >= fixed_at for each in new) or not finding.evidence
    # A run that had already ended when a person dismissed the finding does not reopen it.
    return any(each.ended_at > finding.changed_at.timestamp() for each in new)


def workflow_of_finding(db: Database, finding_id: str, is_visible: Callable[[str], bool]) -> Row:
    """The key and folder of a finding's workflow. `is_visible` says which keys the caller may learn of."""
    if (row := tables.findings.workflow_of(db, finding_id)) and is_visible(row["key"]):
        return row
    raise _unknown(finding_id)


def _unknown(finding_id: str) -> Refusal:
    return Refusal(
        ErrorCode.NO_FINDING, f'There is no finding "{finding_id}". List them with: turnout findings list WORKFLOW'
    )
