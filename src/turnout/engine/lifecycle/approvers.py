"""Keeps a run from getting past a step that names `approvers` without one of them.

A run could do so with a route or an answer that is given in advance, with a default while it is unattended, or by
starting behind the step. Steps in batches, parallel branches and called workflows count too.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.store.database import Database
from turnout.store.workflows import load_called
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.steps import Asker, BranchStep, Step, WorkflowStep
from turnout.workflow.traversal import search


class ReservedStep(NamedTuple):
    """A step that the caller may not decide."""

    place: str
    """Its id; or, if it is in a called workflow, that of the step which makes the call."""
    step: Asker

    def refusal(self, consequence: str) -> Refusal:
        called = "" if self.place == self.step.id else f' in the workflow that "{self.place}" calls'
        rule = f'Only {quoted(self.step.approvers)} or an admin may decide "{self.step.id}"{called}'
        return Refusal(ErrorCode.FORBIDDEN, f"{rule}, {consequence}")


def reserved_steps(db: Database, workflow: Workflow, actor: str | None) -> list[ReservedStep]:
    """The steps that name approvers, of whom `actor` is none."""
    return [
        ReservedStep(place.id, step)
        for place in workflow.plan.walk()
        for step in _with_called_steps(db, workflow, place, set())
        if isinstance(step, Asker) and step.approvers and actor not in step.approvers
    ]


def newly_reserved_steps(db: Database, before: Workflow, after: Workflow) -> list[ReservedStep]:
    """The steps that someone could decide, or did not meet, in one version of a workflow and cannot in the next."""

    def is_new(reserved: ReservedStep) -> bool:
        old = before.steps.get(reserved.place)
        if isinstance(old, Asker):
            return not old.approvers or not set(old.approvers) <= set(reserved.step.approvers)
        return not isinstance(old, WorkflowStep)

    return list(filter(is_new, reserved_steps(db, after, None)))


def refuse_choices(reserved: Iterable[ReservedStep], chosen: Collection[str]) -> None:
    """Refuse a route or an answer in advance. `chosen` has the ids of the steps that were given one."""
    for each in (each for each in reserved if each.place in chosen):
        raise each.refusal("even in advance. Start a run that has no route or answer for it, and that will ask them.")


def refuse_defaults(
    reserved: Iterable[ReservedStep], unanswered: Collection[str], remedy: str = "Start a run that waits for them."
) -> None:
    """Refuse an unattended run that would take a default. `unanswered` has the steps that it meets with no answer."""
    for each in (each for each in reserved if each.place in unanswered):
        if isinstance(each.step, BranchStep) and each.step.default_route_id:
            raise each.refusal(f"and an unattended run would take its default. {remedy}")


def refuse_start(reserved: Collection[ReservedStep], graph: Graph, start: str, visited: Collection[str]) -> None:
    """Refuse to start behind a reserved step. `visited` has the steps of the run whose results are used."""
    for place in graph.places(start) if reserved else ():
        for target in (place, *(container.id for container in graph.containers(place))):
            flow = graph.flow_of.get(target)
            if flow and (found := _reserved_before(reserved, flow, target, visited)):
                raise found.refusal(f'and "{start}" comes after it. Fork from that step or an earlier one.')


def _reserved_before(
    reserved: Collection[ReservedStep], flow: Graph, target: str, visited: Collection[str]
) -> ReservedStep | None:
    by_place = {each.place: each for each in reserved}
    earlier = dict(search([target], lambda step_id: flow.predecessors.get(step_id, ())))
    gates = {
        step_id: by_place[part]
        for step_id in earlier
        if step_id != target
        for part in sorted(flow.with_parts([step_id]) & by_place.keys())
    }
    ungated = dict(search(flow.starts, lambda step_id: () if step_id in gates else flow.successors[step_id]))
    if target not in ungated:
        return next(iter(gates.values()), None)
    # Some way leads there without a gate. It is safe if the run took such a way, or if it meets the gate again.
    ahead = dict(search([target], flow.successors.__getitem__))
    skipped = (gate for gate in gates if gate not in ahead and (gate in visited or target not in visited))
    return next((gates[gate] for gate in skipped), None)


def _with_called_steps(db: Database, workflow: Workflow, step: Step, seen: set[object]) -> Iterator[Step]:
    """A step and, if it calls a workflow, the steps that the call can reach at any depth."""
    yield step
    if not isinstance(step, WorkflowStep) or (workflow.folder, step.id) in seen:
        return
    seen.add((workflow.folder, step.id))
    with suppress(Refusal):  # a workflow that does not load cannot be run either
        called = load_called(db, workflow.folder, step.workflow)
        for step_id in sorted(graph_of(called).reachable(step.route_selections)):
            yield from _with_called_steps(db, called, called.steps[step_id], seen)
