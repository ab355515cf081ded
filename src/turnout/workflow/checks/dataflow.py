"""Data-flow analysis: which steps, outputs and variables may, or must, come before each step."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import and_, or_
from typing import Literal, NamedTuple

from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.steps import ERROR_FILE, HumanInputStep, ParallelStep, Step
from turnout.workflow.traversal import search

FlowFact = tuple[Literal["visit", "output", "variable"], str]


def facts_of(step: Step) -> Iterator[FlowFact]:
    """The facts that hold once this step has run."""
    yield "visit", step.id
    for name in step.outputs:
        yield "output", name
    if isinstance(step, HumanInputStep) and step.variable_name:
        yield "variable", step.variable_name


class _Arrival(NamedTuple):
    """An edge into a step, with the facts that taking it may add, and those that it always adds."""

    source: str | None
    """None where the flow starts."""
    may: int
    must: int


class Dataflow:
    """Two data-flow analyses over the facts asked for, with one bit of an int for each. Steps must be reachable.

    A sub-agent is judged at the steps that call it, and an evaluation step at the end of the run. Each flow is solved
    by itself, and a step of an inner one also has whatever holds at the steps around it.
    """

    def __init__(self, graph: Graph, wanted: Iterable[FlowFact]) -> None:
        self._graph = graph
        self._bit = {fact: index for index, fact in enumerate(dict.fromkeys(wanted))}
        self._error = self._bits([("output", ERROR_FILE)])
        self._files = self._bits(fact for fact in self._bit if fact[0] != "variable") & ~self._error
        self._arrivals: dict[str, list[_Arrival]] = {}
        self._may: dict[str, int] = {}
        self._must: dict[str, int] = {}
        self._offers: dict[str, int] = {}
        self._solve(graph)

    def possible(self, step_id: str, fact: FlowFact) -> bool:
        for place in self._graph.places(step_id):
            if place != step_id and self._has(self._offers[place], fact):
                return True
            if self._has(self._at(self._may, place if place in self._graph.flow_of else END), fact):
                return True
        return False

    def certain(self, step_id: str, fact: FlowFact) -> bool:
        return all(self._has(self._at(self._must, place), fact) for place in self._graph.places(step_id))

    def path_without(self, step_id: str, fact: FlowFact) -> Iterator[str]:
        """A path on which a fact that is not certain does not hold, from the step back. It may circle a loop."""
        place = next(place for place in self._graph.places(step_id) if not self.certain(place, fact))
        if place != step_id:
            yield step_id
        for start in (place, *(container.id for container in self._graph.containers(place))):
            step: str | None = start
            while step is not None:
                yield step
                step = next(way.source for way in self._arrivals[step] if not self._has(self._after(way), fact))

    def _has(self, bits: int, fact: FlowFact) -> bool:
        return bool(bits >> self._bit[fact] & 1)

    def _bits(self, facts: Iterable[FlowFact]) -> int:
        return reduce(or_, (1 << self._bit[fact] for fact in facts if fact in self._bit), 0)

    def _at(self, solution: dict[str, int], place: str) -> int:
        return reduce(or_, (solution[step.id] for step in self._graph.containers(place)), solution.get(place, 0))

    def _after(self, way: _Arrival) -> int:
        return way.must if way.source is None else self._must[way.source] | way.must

    def _solve(self, flow: Graph) -> tuple[int, int]:
        """Solve a flow and those inside it. Returns what may hold at its end, and what must."""
        arrivals = self._arrivals_in(flow)
        self._arrivals |= arrivals
        may, must = self._may, self._must
        # In a loop every step can follow every other, so one pass over the components is exact.
        for component in flow.components:
            ways = (way for member in component for way in arrivals.get(member, ()))
            may.update(dict.fromkeys(component, reduce(or_, (may.get(w.source or "", 0) | w.may for w in ways), 0)))
        # -1 has every bit set. One pass settles it, unless a loop can be entered at two places.
        must.update(dict.fromkeys([*arrivals, END], -1))
        settled = False
        while not settled:
            settled = True
            for step, into in arrivals.items():
                if (bits := reduce(and_, map(self._after, into))) != must[step]:
                    must[step], settled = bits, False
        return may[END], must[END] & may[END]

    def _arrivals_in(self, flow: Graph) -> dict[str, list[_Arrival]]:
        """Among reachable steps only, with both the keys and each list in successor order."""
        found: dict[str, list[_Arrival]] = {step: [] for step in [*flow.order, END] if step in flow.reached_from}
        found[flow.plan.entry].append(_Arrival(None, 0, 0))
        for step in (step for step in found if step != END):
            succeeded, failed = self._outcomes(flow, self._graph.plan.by_id[step])
            for edge in flow.edges(step):
                found[edge.target].append(failed if edge.on_failure else succeeded)
        if handler := flow.plan.on_failure_step_id:
            before = dict(search([flow.plan.entry], flow.successors.__getitem__))
            ways = (way for step in before if step != END for way in found[step] if way.source in before)
            found[handler].insert(0, _Arrival(None, reduce(or_, (way.may for way in ways), self._error), self._error))
        return found

    def _outcomes(self, flow: Graph, step: Step) -> tuple[_Arrival, _Arrival]:
        """What a step adds if it succeeds, and if it fails. It may or may not call its sub-agents."""
        may = must = self._bits(facts_of(step))
        delegated = self._bits(fact for child in flow.delegates.get(step.id, ()) for fact in facts_of(child))
        self._offers[step.id] = may | delegated
        for inner in flow.inner.get(step.id, ()):
            inner_may, inner_must = self._solve(inner)
            if isinstance(step, ParallelStep):  # Its branches' files come back, and a batch's do not.
                may, must = may | inner_may & self._files, must | inner_must & self._files
        return _Arrival(step.id, may | delegated, must), _Arrival(step.id, self._error | delegated, self._error)
