"""What a run was started with, and how it is linked to other runs."""

from dataclasses import dataclass, field

from turnout.journal.events import RunCreated
from turnout.journal.reader import entries, first_event, fold, workflow_of
from turnout.reports.runs import RunSummary, summaries
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow


@dataclass
class RunDetails(RunSummary):
    """A run's summary with its forks and its inputs. A pruned run has lost its inputs, and keeps the rest."""

    source_run_id: str | None
    """The run that it was forked from."""
    fork_run_ids: list[str]
    started_by: str | None = None
    """The name of whoever started it. Null if a schedule or a webhook did."""
    cancelled_by: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """The value of each variable, whether it came from the workflow, the group or the caller."""
    given_variables: list[str] = field(default_factory=list)
    """The names of those that the caller gave."""
    human_inputs: dict[str, str] = field(default_factory=dict)
    """The answers that were given in advance, by step id."""


def run_details(home: Home, run: Row) -> RunDetails:
    db, run_id, mask = home.db, run["id"], home.secrets.mask()
    [summary] = summaries(home, [run_id])
    details = RunDetails(
        **vars(summary),
        source_run_id=tables.forks.source_of(db, run_id),
        fork_run_ids=tables.forks.made_from(db, run_id),
    )
    if not run["pruned"]:
        created = first_event(db, run_id)
        details.started_by = created.actor
        if run["status"] == "cancelled":
            details.cancelled_by = fold(run_id, entries(db, run_id)).cancelled_by
        details.variables = mask(_variables(workflow_of(db, run), created))
        details.given_variables, details.human_inputs = list(created.variables), mask(created.human_inputs)
    return details


def _variables(workflow: Workflow, created: RunCreated) -> dict[str, str]:
    group = workflow.variables.group(created.group_name)
    return workflow.variables.values(group) | created.variables
