"""Static checks, which find a workflow's faults without running it."""

from collections.abc import Collection, Mapping

from turnout.workflow.checks.destinations import unset_destination_secrets
from turnout.workflow.checks.finding import ConditionalFinding, Finding
from turnout.workflow.checks.flow import endless_loops, fall_throughs, unreachable_steps
from turnout.workflow.checks.inputs import input_findings
from turnout.workflow.checks.nesting import nesting_findings
from turnout.workflow.checks.prerequisites import missing_prerequisites
from turnout.workflow.checks.routing import routing_findings
from turnout.workflow.checks.unattended import schedule_findings
from turnout.workflow.checks.unused import unused_settings
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.memo import memoized

__all__ = ["Finding", "blocking", "check"]


def check(workflow: Workflow, *, secrets: Collection[str]) -> list[Finding]:
    """Every finding: errors first, and then in the order of the plan. `secrets` names those that are set."""
    graph = graph_of(workflow)
    findings = [
        *fall_throughs(graph, reached_only=False),
        *(each.finding for each in _conditional_findings(workflow) if each.applies(workflow.folder, secrets, (), {})),
        *unreachable_steps(graph),
        *routing_findings(workflow, graph.without_failures),
        *schedule_findings(workflow, graph),
        *unused_settings(workflow),
    ]
    position = {step_id: index for index, step_id in enumerate(workflow.steps)}
    return sorted(findings, key=lambda found: (found.severity != "error", position.get(found.step_id or "", -1)))


def blocking(
    workflow: Workflow, *, selections: Mapping[str, str], secrets: Collection[str], variables: Collection[str]
) -> list[Finding]:
    """Those of `check`'s errors that a run could meet, given its route ids and the variables that it has values for."""
    fall_through_errors, conditional = _on_reachable_steps(workflow, graph_of(workflow).given(selections))
    return fall_through_errors + [
        each.finding for each in conditional if each.applies(workflow.folder, secrets, variables, selections)
    ]


@memoized
def _conditional_findings(workflow: Workflow) -> list[ConditionalFinding]:
    graph = graph_of(workflow)
    return [
        *endless_loops(graph),
        *input_findings(graph),
        *nesting_findings(graph),
        *missing_prerequisites(workflow, graph),
        *unset_destination_secrets(workflow),
    ]


@memoized
def _on_reachable_steps(workflow: Workflow, graph: Graph) -> tuple[list[Finding], list[ConditionalFinding]]:
    flow = graph.reachable({})
    routes = {(step, edge.choice) for step in flow for edge in graph.edges(step) if edge.choice}
    visited = flow | {step.id for step in workflow.evaluation.steps if step.applies_to(routes)}
    conditional = [each for each in _conditional_findings(workflow) if not visited.isdisjoint(each.blocks_steps)]
    return fall_throughs(graph, reached_only=True), conditional
