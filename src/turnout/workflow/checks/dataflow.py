"""Data-flow analysis: which steps, outputs and variables may, or must, come before each step."""

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import and_, or_
from typing import Literal

from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.steps import HumanInputStep, Step

Fact = tuple[Literal["visit", "output", "variable"], str]


def facts_of(step: Step) -> Iterator[Fact]:
    """The facts that hold once this step has run."""
    yield "visit", step.id
    for name in step.outputs:
        yield "output", name
    if isinstance(step, HumanInputStep) and step.variable_name:
        yield "variable", step.variable_name


class Dataflow:
    """Two data-flow analyses over the facts asked for, with one bit of an int for each. Steps must be reachable.

    A sub-agent is judged at the steps that call it, and an evaluation step at the end of the run.
    """

    def __init__(self, graph: Graph, wanted: Iterable[Fact]) -> None:
        self._graph = graph
        self._bit = {fact: index for index, fact in enumerate(dict.fromkeys(wanted))}

    def possible(self, step_id: str, fact: Fact) -> bool:
        if callers := self._callers.get(step_id):
            return any(self._has(self._may[caller] | self._offers[caller], fact) for caller in callers)
        return self._has(self._may.get(step_id if self._graph.plan.in_flow(step_id) else END, 0), fact)

    def certain(self, step_id: str, fact: Fact) -> bool:
        return all(self._has(self._must[place], fact) for place in self._callers.get(step_id, [step_id]))

    def path_without(self, step_id: str, fact: Fact) -> Iterator[str]:
        """A path on which a fact that is not certain does not hold, from the step back. It may circle a loop."""
        yield step_id
        if callers := self._callers.get(step_id):
            yield (step_id := next(caller for caller in callers if not self._has(self._must[caller], fact)))
        while step_id != self._graph.plan.entry:
            earlier = self._predecessors[step_id]
            yield (step_id := next(step for step in earlier if not self._has(self._must[step] | self._own[step], fact)))

    def _has(self, bits: int, fact: Fact) -> bool:
        return bool(bits >> self._bit[fact] & 1)

    def _bits(self, steps: Iterable[Step]) -> int:
        return reduce(or_, (1 << self._bit[fact] for step in steps for fact in facts_of(step) if fact in self._bit), 0)

    @cached_property
    def _predecessors(self) -> dict[str, list[str]]:
        """Among reachable steps only, with both the keys and each list in successor order."""
        graph = self._graph
        found: dict[str, list[str]] = {step: [] for step in [*graph.order, END] if step in graph.reached_from}
        for step in found:
            for target in graph.successors[step]:
                found[target].append(step)
        return found

    @cached_property
    def _callers(self) -> dict[str, list[str]]:
        callers: dict[str, list[str]] = {}
        for caller, steps in self._graph.delegates.items():
            for step in steps if caller in self._graph.reached_from else ():
                callers.setdefault(step.id, []).append(caller)
        return callers

    @cached_property
    def _own(self) -> dict[str, int]:
        return {step.id: self._bits([step]) for step in self._graph.plan.steps} | {END: 0}

    @cached_property
    def _offers(self) -> dict[str, int]:
        """A step's own facts, and those of the sub-agents that it may or may not call."""
        own = self._own
        return own | {caller: own[caller] | self._bits(steps) for caller, steps in self._graph.delegates.items()}

    @cached_property
    def _may(self) -> dict[str, int]:
        # In a loop every step can follow every other, so one pass over the components is exact.
        may: dict[str, int] = {}
        for component in self._graph.components:
            earlier = (step for member in component for step in self._predecessors.get(member, ()))
            bits = reduce(or_, (may.get(step, 0) | self._offers[step] for step in earlier), 0)
            may.update(dict.fromkeys(component, bits))
        return may

    @cached_property
    def _must(self) -> dict[str, int]:
        # -1 has every bit set. One pass settles it, unless a loop can be entered at two places.
        entry, *others = self._predecessors
        must = dict.fromkeys(others, -1) | {entry: 0}
        settled = False
        while not settled:
            settled = True
            for step in others:
                bits = reduce(and_, (must[earlier] | self._own[earlier] for earlier in self._predecessors[step]))
                if bits != must[step]:
                    must[step], settled = bits, False
        return must
