"""The failures within a run: its own, those of its items and branches, and those that it went on from."""

from collections.abc import Iterator
from dataclasses import dataclass

from turnout.engine.http.exchanges import Exchange, exchanges_of
from turnout.error_codes import ErrorCode
from turnout.journal.state import Error, VisitState
from turnout.pulse.findings import Evidence
from turnout.pulse.fingerprints import Fingerprints
from turnout.pulse.traces import endpoint_of, state_of
from turnout.reports.runs import error_of
from turnout.store import tables
from turnout.store.database import Database, Row

MAX_CHILDREN = 50
"""How many failed items of one batch are examined."""


@dataclass(frozen=True)
class StepFailure:
    """One step that failed for good. An attempt that a retry made up for is not one."""

    run: Row
    """The run in which the step failed, which is a child run for an item or a branch."""
    step_id: str | None
    error: Error
    cause: str
    outage: str | None
    """The outage or rate limit that the step met, if it failed for that."""
    handled: bool
    """The run went on, down a failure path or because its batch allows failures."""

    def evidence(self, top: Row, others: int = 0) -> Evidence:
        """Evidence from the run at the top. `others` more of its items failed for the same cause."""
        more = f", and {others} more" * bool(others)
        item = f' (item "{self.run["item_key"]}"{more})' if (is_child := self.run["id"] != top["id"]) else ""
        went_on = " The run went on without it." * self.handled
        evidence = Evidence.of(top, f"{self.outage or self.error.summary}{item}{went_on}")
        evidence.child_run_id = self.run["id"] if is_child else None
        return evidence


def failures_of(db: Database, run: Row, fingerprints: Fingerprints, *, handled: bool = False) -> list[StepFailure]:
    """A batch that failed is represented by the inner steps that failed in its items."""
    state = state_of(db, run)
    visits = [visit for visit in state.visits if not visit.retry] if state else []

    def inner(visit: VisitState | None, handled: bool) -> Iterator[StepFailure]:
        if not (visit and visit.batch):
            return
        for child in tables.runs.children_with_errors(db, run["id"], visit.origin, MAX_CHILDREN):
            if child["workflow_key"] == run["workflow_key"] and child["error_code"] != ErrorCode.PARENT_ENDED:
                yield from failures_of(db, child, fingerprints, handled=handled)

    def own(visit: VisitState | None, step_id: str | None, error: Error, cause: str, handled: bool) -> StepFailure:
        exchanges = exchanges_of(db, run["id"], bodies=False).get(visit.number, []) if visit else []
        outage = _outage(step_id, error, exchanges)
        return StepFailure(run, step_id, error, f"outage:{step_id}" if outage else cause, outage, handled)

    found: list[StepFailure] = []
    for visit in visits:
        if visit.handled_by and (error := visit.error):
            error = Error(error.code, f'Step "{visit.step_id}" failed. {error.message}', error.details)
            cause = fingerprints.cause(visit.step_id, error.code, error.details)
            found += [*inner(visit, True)] or [own(visit, visit.step_id, error, cause, True)]
        elif visit.status == "completed":
            found += inner(visit, True)
    if run["status"] == "failed" and (error := error_of(run)):
        step_id = run["error_step_id"]
        last = next((visit for visit in reversed(visits) if visit.step_id == step_id), None)
        found += [*inner(last, handled)] or [own(last, step_id, error, fingerprints.cause_of(run), handled)]
    return found


def _outage(step_id: str | None, error: Error, exchanges: list[Exchange]) -> str | None:
    """An outage that the script got past, and then failed for another reason, does not count."""
    if error.code == ErrorCode.MODEL_ERROR:
        return error.summary
    latest = {(each.method, each.url): each for each in exchanges}
    for each in (each for each in latest.values() if each.is_outage):
        # Threads end in any order, so a request that was not the last counts if the script's own output names it.
        if each is exchanges[-1] or str(each.status or each.error_type) in error.details.last_output:
            outcome = f"was answered with {each.status}" if each.status else f"got no response ({each.error_type})"
            return f'Step "{step_id}" met an outage: {endpoint_of(each)} {outcome}.'
    return None
