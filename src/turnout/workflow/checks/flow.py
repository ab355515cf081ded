"""Findings about control flow: falling through into another route, endless loops and unreachable steps."""

from collections.abc import Iterator
from itertools import chain, pairwise

from turnout.error_codes import ErrorCode
from turnout.workflow.checks.finding import ConditionalFinding, Finding, error, path_text, warning
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.snapshot import PLAN
from turnout.workflow.steps import Switch
from turnout.workflow.traversal import path_back, search


def fall_throughs(graph: Graph, *, reached_only: bool) -> list[Finding]:
    """Report each step that runs on into a sibling route or the failure handler, by the edges of this graph."""
    flows = (flow for flow in graph.flows if not reached_only or flow.plan.entry in graph.reachable({}))
    return [*_into_handler(graph), *(found for flow in flows for found in _into_routes(flow, reached_only))]


def _into_handler(graph: Graph) -> Iterator[Finding]:
    if not (handler := graph.plan.on_failure_step_id):
        return
    if handler == graph.plan.entry:
        problem = "is the plan's on_failure_step_id, but it is also where every run starts. Move it to the end."
        yield error(ErrorCode.FALL_THROUGH, handler, problem, cause="handler-is-first")
    for step in dict.fromkeys(graph.predecessors[handler]):
        if step in graph.reached_from and any(edge.implicit and edge.target == handler for edge in graph.edges(step)):
            problem = (
                f'has no next_step_id, so a run that succeeds would go on into "{handler}", the plan\'s failure '
                f'handler ({path_text(chain([handler], graph.path_back(step)))}). Set its next_step_id to "end".'
            )
            yield error(ErrorCode.FALL_THROUGH, step, problem, cause="into-handler", step=handler)


def _into_routes(graph: Graph, reached_only: bool) -> list[Finding]:
    steps = graph.plan.steps
    position = {step.id: index for index, step in enumerate(steps)}
    runs_into = {b.id: a.id for a, b in pairwise(steps) if any(edge.implicit for edge in graph.edges(a.id))}
    level = {step: index for index, component in enumerate(graph.components) for step in component}
    found: dict[str, Finding] = {}
    for switch in steps:
        if not isinstance(switch, Switch) or (reached_only and switch.id not in graph.reached_from):
            continue
        taken = {edge.target: edge.choice for edge in reversed(graph.edges(switch.id)) if edge.choice}
        for entry, sibling in {route.next_step_id: route.route_id for route in reversed(switch.routes)}.items():
            step = runs_into.get(entry)
            if not step or step in found or position[entry] <= position[switch.id]:
                continue
            if path := _path_from_another_route(graph, level, switch.id, taken, step, entry):
                found[step] = error(
                    ErrorCode.FALL_THROUGH,
                    step,
                    f'has no next_step_id, so route "{taken[path[0]]}" of "{switch.id}" would run on into "{entry}", '
                    f'which belongs to route "{sibling}" ({path_text([entry, *reversed(path), switch.id])}). '
                    f'Set its next_step_id to "end", to the step where the routes join, or to "{entry}" if you mean '
                    "that.",
                    cause="into-route",
                    step=entry,
                )
    return list(found.values())


def _path_from_another_route(
    graph: Graph, level: dict[str, int], switch: str, entries: dict[str, str], step: str, own_entry: str
) -> list[str]:
    """Search back from the step, never through the switch nor into what comes before it and its loop."""

    def earlier(node: str) -> list[str]:
        return [other for other in graph.predecessors[node] if other != switch and level[other] >= level[switch]]

    leads_to = {}
    for node, later in search([step], earlier):
        leads_to[node] = later
        if node in entries and node != own_entry:
            return list(path_back(node, leads_to))
    return []


def endless_loops(graph: Graph) -> Iterator[ConditionalFinding]:
    """Report each loop that has no exit. The steps that lead into it need no finding of their own."""
    for flow in graph.flows:
        yield from _endless_loops_in(flow)


def _endless_loops_in(graph: Graph) -> Iterator[ConditionalFinding]:
    can_end = dict(search([END], graph.predecessors.__getitem__))
    for loop in graph.components:
        first = loop[0]
        if first in can_end or first not in graph.reached_from:
            continue
        if len(loop) > 1 or first in graph.successors[first]:
            last = loop[1] if len(loop) > 1 else first
            problem = (
                f"closes a loop that has no exit ({path_text([first, *path_back(last, graph.reached_from)])}). "
                'Change a next_step_id in the loop to "end", or add a branch with a route that leaves it.'
            )
            yield ConditionalFinding(error(ErrorCode.NO_EXIT, last, problem), blocks_steps=loop)


def unreachable_steps(graph: Graph) -> Iterator[Finding]:
    """Warn about an empty plan, and about each step that no run can reach."""
    plan, reachable = graph.plan, graph.reachable({})
    if not plan.steps:
        yield Finding("empty-plan", "warning", None, f'{PLAN}: "steps" is empty, so a run does nothing. Add a step.')
    for flow in graph.flows:
        yield from _skipped(flow)
    for step in plan.orphan_steps:
        if step.id not in reachable:
            problem = "is an orphan that no reachable step calls. Name it in an orphan_step_ref, or remove it."
            yield warning("unreachable", step.id, problem, cause="orphan")


def _skipped(flow: Graph) -> Iterator[Finding]:
    last_reached = flow.plan.entry
    for step in flow.plan.steps:
        if step.id in flow.reached_from:
            last_reached = step.id
            continue
        past = path_text(chain([flow.successors[last_reached][0]], path_back(last_reached, flow.reached_from)))
        problem = (
            f"is never reached, because runs skip it ({past}). Name it in a next_step_id or a route, or remove it."
        )
        yield warning("unreachable", step.id, problem)
