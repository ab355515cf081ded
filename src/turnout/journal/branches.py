"""Which branch choices a visit falls under. A choice applies from its branch step up to and including the join."""

from collections.abc import Iterable, Iterator

from turnout.journal.state import RunState, VisitState
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of


def with_branches(visits: Iterable[VisitState], workflow: Workflow) -> Iterator[tuple[VisitState, dict[str, str]]]:
    """Each visit, with the chosen route of every branch that it falls under. Evaluation visits are left out."""
    chosen: dict[str, str] = {}
    last = None
    for visit in (visit for visit in visits if visit.started.phase != "evaluation"):
        if visit.started.parent is None and visit.started.retry_of is None:
            chosen = {
                branch: route
                for branch, route in chosen.items()
                if branch != visit.step_id and graph_of(workflow).join(branch) != last
            }
            if visit.started.type == "branch" and (selected := visit.latest.selected):
                chosen[visit.step_id] = selected.route_id
            last = visit.step_id
        yield visit, chosen


def current_branches(state: RunState, workflow: Workflow) -> dict[str, str]:
    """The branch choices that apply to the run's current visit, and so to its sub-agents."""
    path = list(with_branches(state.flow, workflow))
    return state.created.branches | (path[-1][1] if path else {})
