"""The names and choices in a workflow, for a form that starts a run or a report that labels its rows."""

from collections.abc import Callable
from dataclasses import dataclass

from turnout.workflow.checks.inputs import PAYLOAD_FILE
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import Asker, HumanInputStep, Route, Step, Switch
from turnout.workflow.variables import Group, Variable


@dataclass
class OutlinedStep:
    """A step's type, question and routes."""

    id: str
    title: str
    """Its id, if it has no title."""
    type: str
    question: str | None
    asks_person: bool
    approvers: list[str]
    """The users who may decide it, besides admins. Empty if anyone may."""
    routes: list[Route]


@dataclass
class Outline:
    """A workflow's steps, titles, variables and groups."""

    steps: list[OutlinedStep]
    """The top-level steps, without sub-agents and evaluators."""
    titles: dict[str, str]
    """The title of every step that has one, including sub-agents and evaluators."""
    scripted: list[str]
    """The steps that run a script, and not an agent."""
    variables: list[Variable]
    groups: list[Group]
    inputs: list[str]
    """The files that a run must be given."""
    optional_inputs: list[str]
    """The webhook's payload, if a step reads it and the plan does not list it as an input."""


def outline(workflow: Workflow, mask: Callable[[str], str]) -> Outline:
    """Outline a workflow. `mask` hides secrets in its text."""
    variables, groups = workflow.variables.variables, workflow.variables.groups
    return Outline(
        steps=[_outlined(step, mask) for step in workflow.plan.steps],
        titles={step_id: mask(step.title) for step_id, step in workflow.steps.items() if step.title},
        scripted=[step_id for step_id, step in workflow.steps.items() if workflow.is_scripted(step)],
        variables=[each.model_copy(update={"value": mask(each.value)}) for each in variables],
        groups=[each.model_copy(update={"values": {k: mask(v) for k, v in each.values.items()}}) for each in groups],
        inputs=workflow.plan.inputs,
        optional_inputs=sorted({PAYLOAD_FILE}.intersection(workflow.plan.files_named) - set(workflow.plan.inputs)),
    )


def _outlined(step: Step, mask: Callable[[str], str]) -> OutlinedStep:
    return OutlinedStep(
        id=step.id,
        title=mask(step.title or step.id),
        type=step.type,
        question=mask(step.question) if isinstance(step, Switch | HumanInputStep) else None,
        asks_person=step.asks_person,
        approvers=step.approvers if isinstance(step, Asker) else [],
        routes=step.routes if isinstance(step, Switch) else [],
    )
