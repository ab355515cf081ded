"""The control-flow graph of a plan. It is computed once, for the checker, the engine and the drawings."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple, assert_never

from turnout.workflow import traversal
from turnout.workflow.definition import Workflow
from turnout.workflow.memo import memoized
from turnout.workflow.model import END
from turnout.workflow.plan import Plan
from turnout.workflow.shape import Shape
from turnout.workflow.steps import (
    BranchStep,
    ForEachStep,
    HumanInputStep,
    MessageSequenceStep,
    OrchestratorStep,
    ParallelStep,
    RegularStep,
    RoutingStep,
    Step,
    WaitStep,
    WorkflowStep,
)


class Edge(NamedTuple):
    """One way out of a step."""

    target: str
    """A step of the flow, or END."""
    choice: str | None = None
    """The route id or the answer that takes it."""
    implicit: bool = False
    """Nothing names the target: it is only the next entry of `steps`."""


class Graph:
    """The steps of the flow and the edges between them. What it returns is shared, so do not change it."""

    def __init__(self, plan: Plan, edges: dict[str, list[Edge]]) -> None:
        self.plan = plan
        self._edges = edges
        self.successors = {step: [edge.target for edge in out] for step, out in edges.items()}
        self.successors[END] = []

    def edges(self, step_id: str) -> list[Edge]:
        """The ways out of a step. A sub-agent has none."""
        return self._edges.get(step_id, [])

    def given(self, selections: Mapping[str, str]) -> "Graph":
        """The graph that is left when these switches are each held to one route id."""
        return _narrowed(self, frozenset(selections.items())) if selections else self

    def reachable(self, selections: Mapping[str, str]) -> frozenset[str]:
        """The steps that a run with these route ids can visit, sub-agents included."""
        return self.given(selections)._reachable

    def join(self, switch_id: str) -> str | None:
        """The first step that the switch's routes share. Routes that stop or loop back on their own do not count."""
        return self.shape.joins.get(switch_id)

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        return traversal.reverse(self.successors)

    @cached_property
    def reached_from(self) -> dict[str, str | None]:
        """All that the entry leads to, END included, each with the step before it on a shortest path."""
        return dict(traversal.search([self.plan.entry], self.successors.__getitem__))

    @cached_property
    def order(self) -> list[str]:
        """The flow in successor order, route by route. Unreachable steps come last."""
        return [step for tree in self._forest for step in tree if step != END]

    @cached_property
    def components(self) -> list[list[str]]:
        """Each loop, and each step that is in none, before those that it leads to."""
        return traversal.components(self._forest, self.predecessors)

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.order, self.successors)

    @cached_property
    def delegates(self) -> dict[str, list[Step]]:
        """For each step of the flow that has sub-agents: those, and theirs."""
        return {step.id: called for step in self.plan.steps if (called := self.plan.delegates(step))}

    @cached_property
    def _forest(self) -> list[list[str]]:
        return list(traversal.depth_first(self.successors))

    @cached_property
    def _reachable(self) -> frozenset[str]:
        flow = self.reached_from.keys() - {END}
        return frozenset(flow | {step.id for caller in flow for step in self.delegates.get(caller, ())})


@memoized
def graph_of(workflow: Workflow) -> Graph:
    """The workflow's graph, which is built once for each revision."""
    plan = workflow.plan
    return Graph(plan, {step.id: _edges_of(plan, step) for step in plan.steps})


@memoized
def _narrowed(graph: Graph, selections: frozenset[tuple[str, str]]) -> Graph:
    held = {step: [edge for edge in graph.edges(step) if edge.choice == route] for step, route in selections}
    return Graph(graph.plan, graph._edges | {step: edges for step, edges in held.items() if edges})


def _edges_of(plan: Plan, step: Step) -> list[Edge]:
    match step:
        case (
            RegularStep()
            | MessageSequenceStep()
            | OrchestratorStep()
            | WaitStep()
            | ForEachStep()
            | ParallelStep()
            | WorkflowStep()
        ):
            return [Edge(plan.after(step), None, not step.next_step_id)]
        case RoutingStep() | BranchStep():
            return [Edge(route.next_step_id, route.route_id) for route in step.routes]
        case HumanInputStep():
            onward = Edge(plan.after(step), None, not step.next_step_id)
            if not any(step.jumps.values()):
                return [onward]
            return [Edge(to, answer) if to else onward._replace(choice=answer) for answer, to in step.jumps.items()]
        case _:
            assert_never(step)
