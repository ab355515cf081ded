"""Dismissing failures that need no more attention."""

from dataclasses import dataclass

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.store.tables import failures


@dataclass
class DismissedFailures:
    run_ids: list[str]


@operation("decide", Permission.OPERATE)
def dismiss_failure(ctx: Context, run_id: str) -> DismissedFailures:
    """Mark a failed run as needing no more attention. It stays failed, and can still be resumed or forked."""
    if (status := ctx.run(run_id)["status"]) != "failed":
        raise Refusal(ErrorCode.NOT_FAILED, f"Run {run_id} is {status}, so it has no failure to dismiss.")
    failures.resolve(ctx.home.db, [run_id])
    return DismissedFailures([run_id])


@operation("decide", Permission.OPERATE)
def dismiss_all_failures(ctx: Context, workflow: WorkflowName) -> DismissedFailures:
    """Dismiss every unresolved failure of a workflow, as after an outage."""
    db = ctx.home.db
    run_ids = [row["id"] for row in failures.of_workflow(db, ctx.workflow_key(workflow))]
    with db.transaction():
        failures.resolve(db, run_ids)
    return DismissedFailures(run_ids)
