"""Which steps a plan keeps behind a person's decision, or behind another step's gate."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count

from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.steps import BranchStep, HumanInputStep, NestingStep, Step
from turnout.workflow.traversal import search

_Way = tuple[str, list[tuple[str | None, ...]]]
_WaysOn = Callable[[Graph, Step], Iterator[_Way]]
_Bits = defaultdict[tuple[str | None, ...], int]


def is_decision(step: Step) -> bool:
    """Whether a person chooses between fixed answers here. A question that takes free text is no decision."""
    return bool(step.jumps) if isinstance(step, HumanInputStep) else step.asks_person


def guarded(graph: Graph) -> set[str]:
    """The steps that only a decision leads to."""
    return {step_id for step_id, guards in _guards(graph, _numbering(), _ways_on).items() if guards}


def reached_without_decision(graph: Graph, start: str) -> set[str]:
    """The steps, sub-agents and END that a run can go on to from `start` without a person's answer.

    From inside a batch or a branch that includes what follows it, which runs whatever a person says inside.
    """

    def onward(step_id: str) -> Iterator[str]:
        ways = _ways_on(graph, graph.plan.by_id[step_id]) if step_id != END else ()
        return (target for target, facts in ways if ("answered",) not in facts)

    after = (target for container in graph.containers(start) for target, _ in _edge_facts(graph, container))
    return {step_id for step_id, _ in search([start, *after, *graph.starts[1:]], onward)}


def less_guarded(before: Graph, after: Graph) -> list[str]:
    """The steps that have lost a decision that guarded them.

    A step that has become unreachable counts too. Otherwise a second edit could reconnect it with no decision.
    """
    return _less_guarded(before, after, _ways_on)


def less_gated(before: Graph, after: Graph, gated: Collection[str]) -> list[str]:
    """The steps that no longer follow only on the success of the `gated` steps that they followed.

    As with decisions, such a step counts if it has become unreachable, and so does a gated step itself.
    """
    dropped = before.reachable({}) - after.reachable({})
    freed = _less_guarded(before, after, partial(_ways_past_gates, gated))
    return list(dict.fromkeys([*freed, *(step_id for step_id in gated if step_id in dropped)]))


def _ways_past_gates(gated: Collection[str], graph: Graph, step: Step) -> Iterator[_Way]:
    """Each step that can follow, with whether this one has passed its gate by then."""
    yield from ((target, []) for target in _entered_from(graph, step))
    for edge in graph.edges(step.id):
        yield edge.target, [("passed", step.id)] if step.id in gated and not edge.on_failure else []


def _less_guarded(before: Graph, after: Graph, ways_on: _WaysOn) -> list[str]:
    bits = _numbering()
    old, new = _guards(before, bits, ways_on), _guards(after, bits, ways_on)
    return [step_id for step_id, guards in old.items() if step_id in after.plan.by_id and guards & ~new.get(step_id, 0)]


def _numbering() -> _Bits:
    numbers = count()
    return defaultdict(lambda: 1 << next(numbers))


def _guards(graph: Graph, bits: _Bits, ways_on: _WaysOn) -> dict[str, int]:
    """For each step that can be reached, what holds on every way to it, with one bit of an int for each fact."""
    guards, pending = dict.fromkeys(graph.starts, 0), [*graph.starts]
    for step_id in (step_id for step_id in pending if step_id != END):
        for target, facts in ways_on(graph, graph.plan.by_id[step_id]):
            holding = (guards[step_id] | sum(bits[fact] for fact in facts)) & guards.get(target, -1)
            if holding != guards.get(target):
                guards[target] = holding
                pending.append(target)
    guards.pop(END, None)
    return guards


def _ways_on(graph: Graph, step: Step) -> Iterator[_Way]:
    """Each step that can follow, with what has happened by then: at some decision, and at this one."""
    yield from ((target, []) for target in _entered_from(graph, step))
    yield from _edge_facts(graph, step)


def _entered_from(graph: Graph, step: Step) -> Iterator[str]:
    """The steps that can start while this one runs: its sub-agents, and the first of each of its own lists."""
    yield from (child.id for child in graph.plan.sub_agents(step).values())
    if isinstance(step, NestingStep):
        yield from (steps[0].id for steps in step.scopes.values())


def _edge_facts(graph: Graph, step: Step) -> Iterator[_Way]:
    is_inner = not graph.plan.in_flow(step.id)
    for edge in graph.edges(step.id):
        if edge.target == END and is_inner:
            continue
        if edge.on_failure or not is_decision(step):  # a decision can fail before anybody has seen it
            yield edge.target, []
            continue
        facts = [("asked",), ("asked", step.id), ("chose", step.id, edge.choice, *_wording(step, edge.choice))]
        yield edge.target, facts if _needs_nobody(step, edge.choice) else [*facts, ("answered",), ("answered", step.id)]


def _wording(step: Step, choice: str | None) -> Iterator[str]:
    """What the person read. "Yes" to another question, or under another name, is another decision."""
    if isinstance(step, BranchStep | HumanInputStep):
        yield step.question
    if isinstance(step, BranchStep) and (route := step.route(choice)):
        yield route.label


def _needs_nobody(step: Step, route_id: str | None) -> bool:
    return isinstance(step, BranchStep) and (
        bool(step.selection_files) or route_id in (step.default_route_id, step.timeout_route_id)
    )
