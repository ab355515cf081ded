"""Findings about schedules, whose runs have nobody to answer a question or choose a route."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from turnout.errors import quoted, suggestion
from turnout.workflow.checks.finding import Detail, Finding, warning
from turnout.workflow.definition import Workflow
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.schedules import Schedule
from turnout.workflow.snapshot import MANIFEST
from turnout.workflow.steps import HumanInputStep, Step, Switch
from turnout.workflow.traversal import search


class Presets(NamedTuple):
    """What a run is given in advance, by whatever starts it."""

    route_selections: Mapping[str, str]
    human_inputs: Mapping[str, str]
    wait_for_human: bool


Answers = Presets | Schedule


def schedule_findings(workflow: Workflow, graph: Graph) -> Iterator[Finding]:
    """Report schedules that name something unknown, or whose runs reach a question that nobody answers."""
    stuck = defaultdict(list)
    for schedule in workflow.manifest.schedules:
        if schedule.enabled and not schedule.pulse_review_only and workflow.plan.steps:
            yield from _unknown_names(workflow, schedule)
            yield from _missing_inputs(workflow, schedule)
            for step_id in unanswered(graph, schedule):
                stuck[step_id].append(schedule.id)
    for step_id, schedule_ids in stuck.items():
        step = workflow.plan.by_id[step_id]
        remedy = (
            "Answer it in the schedule's human_inputs"
            if isinstance(step, HumanInputStep)
            else "Choose in the schedule's route_selections, or give the step a default_route_id"
        )
        wait = ", or set wait_for_human" if step.asks_person else ""
        problem = f"has no answer when schedule {quoted(schedule_ids)} reaches it, so the run fails. {remedy}{wait}."
        yield warning("unattended-question", step_id, problem, cause="schedule", names=schedule_ids)


def unanswered(graph: Graph, answers: Answers) -> Iterator[str]:
    """The questions and switches at which a run with these answers would fail, with no failure path to take."""
    for step in visited(graph, answers):
        if not _targets(graph, step, answers) and not step.on_failure_step_id:
            yield step.id


def visited(graph: Graph, answers: Answers) -> Iterator[Step]:
    """The steps of every flow that a run with these answers can reach."""

    def onward(step_id: str) -> list[str]:
        if step_id == END:
            return []
        step = graph.plan.by_id[step_id]
        inner = (flow.plan.entry for flow in graph.flow_of[step_id].inner.get(step_id, ()))
        return [*_targets(graph, step, answers), *inner, *filter(None, [step.on_failure_step_id])]

    return (graph.plan.by_id[step_id] for step_id, _ in search(graph.starts, onward) if step_id != END)


def _targets(graph: Graph, step: Step, schedule: Answers) -> list[str]:
    """Where the schedule's runs can go from a step, by the engine's order of sources. Nowhere, if they fail there."""
    anywhere = [edge.target for edge in graph.edges(step.id) if not edge.on_failure]
    if isinstance(step, Switch):
        if step.id in schedule.route_selections:
            return _chosen(graph, step, schedule.route_selections[step.id])
        if step.selection_files:
            return anywhere
    if step.asks_person and schedule.wait_for_human:
        return anywhere
    if step.asks_person and step.id in schedule.human_inputs:
        return _chosen(graph, step, schedule.human_inputs[step.id])
    if isinstance(step, Switch):
        return _chosen(graph, step, step.default_route_id) if step.default_route_id else []
    return [] if step.asks_person else anywhere


def _chosen(graph: Graph, step: Step, value: str) -> list[str]:
    """A value that is spelt some other way, such as a position, is taken to lead anywhere."""
    edges, value = [edge for edge in graph.edges(step.id) if not edge.on_failure], value.strip()
    named = [edge for edge in edges if edge.choice == value] or [edge for edge in edges if edge.target == value]
    return [edge.target for edge in named or edges]


def _missing_inputs(workflow: Workflow, schedule: Schedule) -> Iterator[Finding]:
    if inputs := workflow.plan.inputs:
        problem = (
            f"cannot give the plan its input {quoted(inputs)}, so its runs are refused. Put the schedule on another "
            "workflow that calls this one and passes the file."
        )
        yield _broken_schedule(schedule, problem, cause="inputs")


def _unknown_names(workflow: Workflow, schedule: Schedule) -> Iterator[Finding]:
    """Report the groups, steps and routes that a schedule names and that do not exist."""
    steps = list(workflow.plan.walk())
    switches = {step.id: step for step in steps if isinstance(step, Switch)}
    uses = [("the group", name, [group.name for group in workflow.variables.groups]) for name in schedule.group_names]
    uses += [("the question", name, [step.id for step in steps if step.asks_person]) for name in schedule.human_inputs]
    for step_id, value in schedule.route_selections.items():
        if not (switch := switches.get(step_id)):
            uses.append(("the switch", step_id, list(switches)))
        elif not switch.find_route(value):
            uses.append(("the route", value.strip(), [route.route_id for route in switch.routes]))
    for what, name, known in uses:
        if name not in known:
            problem = f'names {what} "{name}", which does not exist, so its runs are refused. {suggestion(name, known)}'
            yield _broken_schedule(schedule, problem, cause="unknown-name", name=name)


def _broken_schedule(schedule: Schedule, problem: str, **details: Detail) -> Finding:
    message = f'{MANIFEST}: schedule "{schedule.id}" {problem}'
    return Finding("broken-schedule", "error", None, message, details={"schedule": schedule.id, **details})
