"""The control-flow graph of a plan. It is computed once, for the checker, the engine and the drawings."""

from collections.abc import Iterable, Iterator, Mapping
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
    NestingStep,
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
    on_failure: bool = False
    """It is taken once the step has failed for good."""

    @property
    def is_labelled(self) -> bool:
        return self.choice is not None or self.on_failure


class Graph:
    """A flow, which is one list of steps, and the edges between them. What it returns is shared, so do not change it.

    The steps of a batch or of a parallel branch are a flow of their own, in `inner`, where END ends the child run. The
    plan's failure handler can follow any step, so it is a second place where the flow starts, not an edge from each.
    """

    def __init__(self, plan: Plan, edges: dict[str, list[Edge]]) -> None:
        self.plan = plan
        self._edges = edges
        self.successors = {step.id: [edge.target for edge in edges[step.id]] for step in plan.steps}
        self.successors[END] = []
        self.starts = [plan.entry, *filter(None, [plan.on_failure_step_id])]
        self.inner = {
            step.id: [Graph(plan.scopes[name], edges) for name in step.scopes]
            for step in plan.steps
            if isinstance(step, NestingStep)
        }

    def edges(self, step_id: str) -> list[Edge]:
        """The ways out of a step at any depth, with its failure path last. A sub-agent has none."""
        return self._edges.get(step_id, [])

    def given(self, selections: Mapping[str, str]) -> "Graph":
        """The graph that is left when these switches are each held to one route id."""
        return _narrowed(self, frozenset(selections.items())) if selections else self

    def reachable(self, selections: Mapping[str, str]) -> frozenset[str]:
        """The steps that a run with these route ids can visit, sub-agents and inner steps included."""
        return self.given(selections)._reachable

    def reachable_from(self, start: str) -> set[str]:
        """The same for a run that goes on from this step of the flow."""
        found = traversal.search([start, *self.starts[1:]], self.successors.__getitem__)
        return self.with_parts(step for step, _ in found if step != END)

    def with_parts(self, step_ids: Iterable[str]) -> set[str]:
        """These steps of the flow, with their sub-agents and the inner steps that they can reach."""
        found = set()
        for step_id in step_ids:
            found.add(step_id)
            found.update(step.id for step in self.delegates.get(step_id, ()))
            found.update(*(flow._reachable for flow in self.inner.get(step_id, ())))
        return found

    def join(self, switch_id: str) -> str | None:
        """The first step that the switch's routes share. Failures, and routes that stop or loop back, do not count."""
        succeeding = self.without_failures
        on_failure_path = switch_id in self.reached_from and switch_id not in succeeding.reached_from
        return (self if on_failure_path else succeeding).shape.joins.get(switch_id)

    def containers(self, step_id: str) -> Iterator[NestingStep]:
        """The batches and parallel steps around a step of any flow, innermost first."""
        while container := self._container.get(step_id):
            yield container
            step_id = container.id

    def places(self, step_id: str) -> list[str]:
        """Where in the flows a step runs: a sub-agent at the reachable steps that call it, and any other at itself."""
        return self._callers.get(step_id, [step_id])

    def batches_of(self, step_id: str) -> list[ForEachStep]:
        """The batches whose item a step can see: the innermost around each of its places."""
        around = (self.containers(place) for place in self.places(step_id))
        found = (next((step for step in steps if isinstance(step, ForEachStep)), None) for steps in around)
        return [batch for batch in found if batch]

    def path_back(self, step_id: str) -> Iterator[str]:
        """A shortest path to a reachable step of any flow, from that step back to where the run starts."""
        for start in (step_id, *(container.id for container in self.containers(step_id))):
            yield from traversal.path_back(start, self.flow_of[start].reached_from)

    @cached_property
    def flows(self) -> list["Graph"]:
        """This flow and those inside it, at any depth."""
        return [self, *(each for flows in self.inner.values() for flow in flows for each in flow.flows)]

    @cached_property
    def flow_of(self) -> dict[str, "Graph"]:
        """The flow that each step is in. Sub-agents and orphans are in none."""
        return {step.id: flow for flow in self.flows for step in flow.plan.steps}

    @cached_property
    def without_failures(self) -> "Graph":
        """The graph of the runs in which no step fails."""
        edges = {step: [edge for edge in self.edges(step) if not edge.on_failure] for step in self.flow_of}
        return Graph(self.plan, edges) if any(step.on_failure_step_id for step in self.plan.steps) else self

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        return traversal.reverse(self.successors)

    @cached_property
    def reached_from(self) -> dict[str, str | None]:
        """All that the starts lead to, END included, each with the step before it on a shortest path."""
        return dict(traversal.search(self.starts, self.successors.__getitem__))

    @cached_property
    def order(self) -> list[str]:
        """The flow in successor order, route by route. Then come the plan's failure handler and unreachable steps."""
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
        return list(traversal.depth_first({step: self.successors[step] for step in self.starts} | self.successors))

    @cached_property
    def _reachable(self) -> frozenset[str]:
        return frozenset(self.with_parts(self.reached_from.keys() - {END}))

    @cached_property
    def _container(self) -> dict[str, NestingStep]:
        nesting = (step for flow in self.flows for step in flow.plan.steps if isinstance(step, NestingStep))
        return {inner.id: step for step in nesting for steps in step.scopes.values() for inner in steps}

    @cached_property
    def _callers(self) -> dict[str, list[str]]:
        callers: dict[str, list[str]] = {}
        for caller, steps in (pair for flow in self.flows for pair in flow.delegates.items()):
            for step in steps if caller in self._reachable else ():
                callers.setdefault(step.id, []).append(caller)
        return callers


@memoized
def graph_of(workflow: Workflow) -> Graph:
    """The workflow's graph, which is built once for each revision."""
    flows = (workflow.plan, *workflow.plan.scopes.values())
    edges = {step.id: _edges_of(flow, step) + _failure_path(step) for flow in flows for step in flow.steps}
    return Graph(workflow.plan, edges)


@memoized
def _narrowed(graph: Graph, selections: frozenset[tuple[str, str]]) -> Graph:
    held = {step: [edge for edge in graph.edges(step) if edge.choice == route] for step, route in selections}
    kept = {step: edges + _failure_path(graph.plan.by_id[step]) for step, edges in held.items() if edges}
    return Graph(graph.plan, graph._edges | kept)


def _failure_path(step: Step) -> list[Edge]:
    return [Edge(step.on_failure_step_id, on_failure=True)] if step.on_failure_step_id else []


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
