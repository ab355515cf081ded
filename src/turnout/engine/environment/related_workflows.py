"""The workflows between which files can pass in one run, through `workflow` steps."""

from contextlib import suppress

from turnout.engine.run import OwnedRun
from turnout.errors import Refusal
from turnout.journal.lineage import calling_runs
from turnout.journal.reader import run_row, workflow_of
from turnout.store.workflows import load_called
from turnout.workflow.calls import calls_of
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.memo import memoized


def related_workflows(run: OwnedRun) -> list[Workflow]:
    """The run's own workflow, its callers, and every workflow that any of them can call. This blocks."""
    db = run.home.db
    callers = (workflow_of(db, run_row(db, each.run_id)) for each in calling_runs(run.state.created))
    found = [_whole(run.workflow), *callers]
    folders = {workflow.folder for workflow in found}
    for workflow in found:  # which grows as calls are followed
        for name in {step.workflow for step in calls_of(workflow)}:
            with suppress(Refusal):  # which the step that calls it reports
                if (called := load_called(db, workflow.folder, name)).folder not in folders:
                    folders.add(called.folder)
                    found.append(called)
    return found


def has_related_workflows(run: OwnedRun) -> bool:
    """Whether the run was called by another workflow, or its own calls one."""
    return bool(run.state.created.callers or calls_of(_whole(run.workflow)))


@memoized
def _whole(scoped: Workflow) -> Workflow:
    return parse(scoped.folder, scoped.snapshot)
