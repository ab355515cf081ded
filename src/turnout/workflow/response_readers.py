"""Which routes of a person's decision go on to use the values that were collected with it."""

import posixpath

from turnout.workflow import traversal
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import graph_of
from turnout.workflow.model import END
from turnout.workflow.steps import BranchStep, Route, Step


def routes_without_fields(workflow: Workflow, step: Step) -> list[Route]:
    """The routes, such as "reject", that need none of the step's `fields`.

    These lead to no step that depends on the response, although another route does. If no step depends on it, they are
    the routes that end the run at once, although another goes on.
    """
    graph = graph_of(workflow).flow_of.get(step.id)
    if not (graph and isinstance(step, BranchStep)):
        return []
    names = {name for output in step.outputs for name in (output, f"{step.id}/{output}")}

    def leads_to_reader(route: Route) -> bool:
        # A route that loops back asks again, so what follows that answer is not this one's.
        found = traversal.search([route.next_step_id], lambda each: () if each == step.id else graph.successors[each])
        steps = (workflow.steps[each] for each in graph.with_parts(each for each, _ in found if each != END))
        return any(posixpath.normpath(name) in names for each in steps for name in each.context_dependencies)

    using = list(filter(leads_to_reader, step.routes)) or [each for each in step.routes if each.next_step_id != END]
    return [route for route in step.routes if using and route not in using]
