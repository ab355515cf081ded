"""Findings about routing steps. Costs and scores are kept by route, so routes should not overlap."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import heappop, heappush

from turnout.error_codes import ErrorCode
from turnout.errors import quoted, suggestion
from turnout.workflow.checks.finding import Finding, error, path_text, warning
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.snapshot import EVALUATION_PLAN
from turnout.workflow.steps import RoutingStep
from turnout.workflow.traversal import path_back, search


def routing_findings(workflow: Workflow, graph: Graph) -> Iterator[Finding]:
    """Report routes that overlap, are empty or have no evaluation, and any second routing step."""
    routers = {step.id: step for step in workflow.plan.walk() if isinstance(step, RoutingStep)}
    yield from _unknown_routes_in_evaluation(workflow, routers)
    if not routers:
        return
    yield from _unevaluated_routes(workflow, routers)
    first, *others = routers
    for other in others:
        problem = (
            f'is a second routing step, after "{first}", so costs and reports split runs by its routes too. '
            'Make it a "branch" unless you want that.'
        )
        yield warning("second-routing", other, problem)
    ending = dict(search(graph.predecessors[END], graph.shape.behind.__getitem__))
    for router in routers.values():
        if empty := [route.route_id for route in router.routes if route.next_step_id == END]:
            problem = (
                f'goes straight to "end" on route {quoted(empty)}, but a routing step chooses between sub-workflows. '
                'Give the route a step, or make this a "branch".'
            )
            yield warning("routing-to-end", router.id, problem, choices=empty)
        if workflow.plan.in_flow(router.id):
            yield from _shared_interior(graph, router, ending)


def _shared_interior(graph: Graph, router: RoutingStep, ending: dict[str, str | None]) -> Iterator[Finding]:
    """Sweep down all routes at once, a whole region at a time, and stop at each step where two of them meet."""
    shape, join = graph.shape, graph.join(router.id)
    forward = set(shape.ahead[router.id])
    entries = {route.route_id: route.next_step_id for route in router.routes if route.next_step_id in forward}
    # A route that only loops back will choose again, so it need not arrive at the join.
    expected = {route for route, entry in entries.items() if entry in ending}
    arrived: dict[str, dict[str, None]] = {}
    pending: list[tuple[int, str]] = []

    def arrive(step: str, route: str) -> None:
        if step not in arrived:
            heappush(pending, (shape.rank[step], step))
        arrived.setdefault(step, {})[route] = None

    for route, entry in entries.items():
        arrive(entry, route)
    while pending and (len(pending) > 1 or len(arrived[pending[0][1]]) > 1):
        _, step = heappop(pending)
        routes = arrived[step]
        if step == join and expected <= routes.keys():
            return
        if len(routes) == 1:
            for later in shape.frontier[step]:
                arrive(later, *routes)
            continue
        path = path_text(path_back(step, graph.reached_from)) if step in graph.reached_from else "no run gets there"
        place = "but not on every path out of it" if join in (None, step) else f'before they all join at "{join}"'
        problem = (
            f'is on routes {quoted(routes)} of "{router.id}" ({path}), {place}. '
            "Give each route a step of its own, or lead all of the routes through this one."
        )
        yield replace(warning("shared-interior", step, problem), routing_step_id=router.id)
        return


def _unknown_routes_in_evaluation(workflow: Workflow, routers: dict[str, RoutingStep]) -> Iterator[Finding]:
    route_ids = {name: dict.fromkeys(route.route_id for route in router.routes) for name, router in routers.items()}
    for step in workflow.evaluation.steps:
        for gate in step.applies_to_routes:
            name = gate.routing_step_id
            if name not in routers:
                problem = f'applies to routes of "{name}", which is not a routing step. {suggestion(name, routers)}'
                yield error(ErrorCode.UNKNOWN_TARGET, step.id, problem, EVALUATION_PLAN, cause="evaluation", name=name)
                continue
            for route in (route for route in gate.route_ids if route not in route_ids[name]):
                problem = (
                    f'applies to "{route}", which is not a route of "{name}". {suggestion(route, route_ids[name])}'
                )
                yield error(ErrorCode.UNKNOWN_TARGET, step.id, problem, EVALUATION_PLAN, cause="evaluation", name=route)


def _unevaluated_routes(workflow: Workflow, routers: dict[str, RoutingStep]) -> Iterator[Finding]:
    if not workflow.evaluation.steps:
        return
    gates = [gate for step in workflow.evaluation.steps for gate in step.applies_to_routes]
    covered = {(gate.routing_step_id, route) for gate in gates for route in gate.route_ids}
    for router in routers.values():
        if missed := [route.route_id for route in router.routes if (router.id, route.route_id) not in covered]:
            names = ", ".join(f'"{route}"' for route in missed)
            problem = (
                f"has routes that no evaluation step scores: {names}. "
                f"Name each in a step's applies_to_routes in {EVALUATION_PLAN}."
            )
            yield warning("unevaluated-route", router.id, problem, choices=missed)
