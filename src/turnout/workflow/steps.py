"""The step types. `Step` is the one tagged union that every dispatch matches on."""

import posixpath
import time
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, assert_never

from pydantic import Field, model_validator

from turnout.errors import suggestion
from turnout.workflow import waits
from turnout.workflow.form import FormField
from turnout.workflow.items import Item
from turnout.workflow.json_schema import JsonSchema, Schema
from turnout.workflow.model import FileModel, Id, InnerPath, OneOrMore, Text, UpperName, refuse_repeats
from turnout.workflow.schedules import valid_zone
from turnout.workflow.validation import ValidationSchema
from turnout.workflow.variables import PLACEHOLDER, Value
from turnout.workflow.widening_rules import FLOW, HARMLESS, INSTRUCTION, Allowlist, AnyChange, Safeguard, Scale

SELECTION_FILE = "route_selection.json"
RESPONSE_FILE = "response.json"
ERROR_FILE = "error.json"
ITEM_FILE = "item.json"
ITEM_PATH = "{{.path}}"
"""As a dependency in an `items_glob` batch, the item's own file."""
RESULTS_FILE = "results.json"

SUB_AGENT_RULE = (
    "Only a script or an agent can be a sub-agent. To ask a person, put the question in the plan, or among the steps "
    "of a for_each to ask once for each item."
)

Minutes = Annotated[float, Field(gt=0, le=10_000_000)]


class SharedWith(FileModel):
    """The steps that may call an orphan."""

    orchestrator_ids: list[str] = []


class RetryPolicy(FileModel):
    """How often to try a step that fails. The wait between attempts doubles each time, with jitter."""

    attempts: Annotated[int, INSTRUCTION] = Field(ge=1, le=1000, description="Including the first one.")
    backoff_seconds: Annotated[float, HARMLESS] = Field(2, ge=0, le=10_000_000, description="The first pause.")
    max_backoff_seconds: Annotated[float, HARMLESS] = Field(300, ge=0, le=10_000_000)


class BaseStep(FileModel):
    """The fields that every step has."""

    id: Annotated[Id, FLOW]
    title: Annotated[str | None, HARMLESS] = None
    description: Annotated[str | None, INSTRUCTION] = None
    context_dependencies: Annotated[OneOrMore[str], INSTRUCTION] = Field(
        [], description="Files to read: an earlier output's name, <step-id>/<file>, or a path in the workflow folder."
    )
    context_output: Annotated[OneOrMore[InnerPath], INSTRUCTION] = Field(
        [], description="Files that the step must leave in its folder."
    )
    validation_schema: Annotated[ValidationSchema | None, INSTRUCTION, Safeguard()] = None
    shared_with: Annotated[SharedWith | None, INSTRUCTION] = Field(
        None, description="For an orphan step: who may call it."
    )
    on_failure_step_id: Annotated[str | None, FLOW] = Field(
        None, description='Where the run goes if the last attempt fails: a step id or "end".'
    )

    @property
    def outputs(self) -> list[str]:
        return self.context_output

    @property
    def output_format(self) -> Schema | None:
        """The `output_schema`, which only some types of step can have."""
        return None

    @property
    def asks_person(self) -> bool:
        return False


class SequentialStep(BaseStep):
    """A step that goes on to one next step."""

    next_step_id: Annotated[str | None, FLOW] = Field(
        None, description='A step id or "end". Without it, the next entry of steps.'
    )


class RetryableStep(SequentialStep):
    """A step whose work can be tried again."""

    retry: Annotated[RetryPolicy | None, INSTRUCTION] = None


class TypedStep(RetryableStep):
    """A step whose one output can be declared with a JSON Schema."""

    output_schema: Annotated[JsonSchema | None, INSTRUCTION, Safeguard()] = Field(
        None, description="A JSON Schema. The model's answer is checked by it and written to the one context_output."
    )

    @model_validator(mode="after")
    def _has_one_output(self) -> Self:
        if self.output_schema and len(self.context_output) != 1:
            raise ValueError('has "output_schema", so it needs exactly one "context_output", such as "answer.json".')
        return self

    @property
    def output_format(self) -> Schema | None:
        return self.output_schema


class PredefinedRoute(FileModel):
    """A sub-agent that a step may call."""

    route_id: Id
    route_name: str | None = None
    condition: str | None = Field(None, description="When to call it.")
    sub_agent_step: "SubAgentStep | None" = None
    orphan_step_ref: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_inline_step(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(step := data.get("sub_agent_step"), dict) and not step.get("id"):
            return data | {"sub_agent_step": step | {"id": data.get("route_id")}}
        return data

    @model_validator(mode="before")
    @classmethod
    def _refuse_question(cls, data: Any) -> Any:
        step = data.get("sub_agent_step") if isinstance(data, dict) else None
        if isinstance(step, dict) and step.get("type") in ("human_input", "branch"):
            raise ValueError(f"has a {step['type']} step as its sub_agent_step. {SUB_AGENT_RULE}")
        return data

    @model_validator(mode="after")
    def _has_one_step(self) -> Self:
        if (self.sub_agent_step is None) == (self.orphan_step_ref is None):
            raise ValueError('needs exactly one of "sub_agent_step" and "orphan_step_ref".')
        if self.sub_agent_step and self.sub_agent_step.id != self.route_id:
            raise ValueError(f'has a sub_agent_step with the id "{self.sub_agent_step.id}". Use "{self.route_id}".')
        return self


class DelegatingStep(TypedStep):
    """A step that can call sub-agents."""

    predefined_routes: Annotated[list[PredefinedRoute], INSTRUCTION] = []

    @model_validator(mode="after")
    def _has_distinct_routes(self) -> Self:
        refuse_repeats((route.route_id for route in self.predefined_routes), "route_id")
        return self


class RegularStep(DelegatingStep):
    """Runs learnings/<id>/main.py. Without a script, an agent does the description in one turn."""

    misplaced: ClassVar = {"items": 'Make the step a "message_sequence".'}

    type: Annotated[Literal["regular"], INSTRUCTION]


class MessageSequenceStep(TypedStep):
    """One conversation: the description is the first turn, and the items follow."""

    misplaced: ClassVar = {"messages": 'Call it "items".', "predefined_routes": 'Make the step an "orchestrator".'}

    type: Annotated[Literal["message_sequence"], INSTRUCTION]
    description: Annotated[str, INSTRUCTION]
    items: Annotated[list[Item], INSTRUCTION] = []


class OrchestratorStep(DelegatingStep):
    """A conversation that decides at run time what to delegate to sub-agents."""

    misplaced: ClassVar = {"items": 'Call it "messages".', "routes": 'Call it "predefined_routes".'}

    type: Annotated[
        Literal["orchestrator", "todo_task"], Field(description='"todo_task" is read as "orchestrator".'), INSTRUCTION
    ]
    description: Annotated[str, INSTRUCTION]
    messages: Annotated[list[Item], INSTRUCTION] = []

    @model_validator(mode="before")
    @classmethod
    def _read_former_name(cls, data: Any) -> Any:
        return data | {"type": "orchestrator"} if isinstance(data, dict) else data


class Route(FileModel):
    """One choice of a routing or branch step."""

    route_id: Text
    route_name: str | None = None
    condition: str | None = Field(None, description="When to take it, for people and classifiers to read.")
    next_step_id: str = Field(description='A step id or "end".')

    @property
    def label(self) -> str:
        return self.route_name or self.route_id


class SwitchStep(BaseStep):
    """A step that chooses one of several routes: a routing step or a branch."""

    routes: Annotated[list[Route], FLOW] = Field(min_length=2)
    default_route_id: Annotated[Text | None, FLOW] = None
    route_source_file: Annotated[str | None, FLOW] = Field(
        None, description='A file that holds {"select_route": "<route id>"}.'
    )

    @model_validator(mode="after")
    def _is_only_a_switch(self) -> Self:
        refuse_repeats((route.route_id for route in self.routes), "route_id")
        if self.description and self.description.strip():
            raise ValueError(
                "has a description, but a switch calls no model. Move the judgment to an earlier step that writes "
                f'{SELECTION_FILE}, or the text to "title".'
            )
        return self

    def route(self, route_id: str | None) -> Route | None:
        return next((route for route in self.routes if route.route_id == route_id), None)

    def find_route(self, value: str) -> Route | None:
        """The route with this id, or else the only one that leads to this step."""
        leading = [route for route in self.routes if route.next_step_id == value.strip()]
        return self.route(value.strip()) or (leading[0] if len(leading) == 1 else None)

    @property
    def selection_files(self) -> list[str]:
        """The files that may choose the route, in the order in which they are tried."""
        named = [name for name in self.context_dependencies if posixpath.basename(name) == SELECTION_FILE]
        return [self.route_source_file, *named] if self.route_source_file else named


class RoutingStep(SwitchStep):
    """Chooses which of the workflow's jobs this run does."""

    misplaced: ClassVar = {
        "route_source": 'Only a "branch" can ask a person.',
        "branch_question": 'Call it "routing_question".',
    }

    type: Annotated[Literal["routing"], FLOW]
    routing_question: Annotated[str, HARMLESS]

    @property
    def question(self) -> str:
        return self.routing_question


class AskingStep(BaseStep):
    """A step that can put a question to a person."""

    approvers: Annotated[OneOrMore[str], Allowlist("oversight")] = Field(
        [], description="The users who may answer. An admin may too. Without it, any user who may answer questions."
    )
    editable: Annotated[OneOrMore[InnerPath], HARMLESS] = Field(
        [], description="Text dependencies that the person may change. Later steps get the approved version."
    )
    fields: list[FormField] = Field([], max_length=50, description="Typed values to collect with the answer.")
    remind_after_minutes: Annotated[float | None, HARMLESS] = Field(
        None, gt=0, le=525_600, description="Send an open question again after this long, up to three times."
    )

    @model_validator(mode="after")
    def _has_a_usable_form(self) -> Self:
        if not self.asks_person and self.remind_after_minutes:
            raise ValueError('has "remind_after_minutes", but asks nobody. Set "route_source" to "human".')
        if not self.asks_person and (self.approvers or self.editable or self.fields):
            raise ValueError('has "approvers", "editable" or "fields", but asks nobody. Set "route_source" to "human".')
        refuse_repeats((field.name for field in self.fields), "field")
        for name in self.editable:
            if name not in self.context_dependencies:
                raise ValueError(f'has "{name}" in "editable". Add it to "context_dependencies" too.')
            if name in self.outputs:
                raise ValueError(f'would write its answer over the editable "{name}". Change "context_output".')
        return self


class BranchStep(SwitchStep, AskingStep):
    """A choice between fixed routes, made by a file, a default or a person."""

    misplaced: ClassVar = {"routing_question": 'Call it "branch_question".'}

    type: Annotated[Literal["branch"], FLOW]
    branch_question: Annotated[str, FLOW]
    route_source: Annotated[Literal["human"] | None, FLOW] = None
    timeout_minutes: Annotated[Minutes | None, FLOW] = None
    timeout_route_id: Annotated[Text | None, FLOW] = Field(None, description="Taken when nobody answers in time.")

    @property
    def question(self) -> str:
        return self.branch_question

    @property
    def outputs(self) -> list[str]:
        return self.context_output or ([RESPONSE_FILE] if self.asks_person else [])

    @property
    def asks_person(self) -> bool:
        return self.route_source == "human"


class HumanInputStep(SequentialStep, AskingStep):
    """Asks a person for a value."""

    type: Annotated[Literal["human_input"], FLOW]
    question: Annotated[str, FLOW]
    response_type: Annotated[Literal["text", "yesno", "multiple_choice"], FLOW] = "text"
    variable_name: Annotated[UpperName | None, HARMLESS] = None
    options: Annotated[list[Text], FLOW] = []
    if_yes_next_step_id: Annotated[str | None, FLOW] = None
    if_no_next_step_id: Annotated[str | None, FLOW] = None
    option_routes: Annotated[dict[str, str], FLOW] = Field(
        {}, description="From an option's text, or its index from 0, to a step id."
    )
    timeout_minutes: Annotated[Minutes | None, HARMLESS] = None

    @model_validator(mode="after")
    def _fits_its_response_type(self) -> Self:
        if self.response_type != "yesno" and (self.if_yes_next_step_id or self.if_no_next_step_id):
            raise ValueError('routes on yes and no. Set "response_type" to "yesno".')
        if self.response_type != "multiple_choice" and (self.options or self.option_routes):
            raise ValueError('has options. Set "response_type" to "multiple_choice".')
        if self.response_type == "multiple_choice" and not self.options:
            raise ValueError('is a multiple choice with no "options". List them.')
        refuse_repeats(self.options, "option")
        keys = [*self.options, *map(str, range(len(self.options)))]
        for key in self.option_routes.keys() - keys:
            raise ValueError(f'has option_routes for "{key}", which is not one of its options. {suggestion(key, keys)}')
        return self

    @property
    def outputs(self) -> list[str]:
        return self.context_output or [RESPONSE_FILE]

    @property
    def asks_person(self) -> bool:
        return True

    @property
    def jumps(self) -> dict[str, str | None]:
        """Each answer that may be chosen, with the step that it jumps to, if it has one. Empty for free text."""
        if self.response_type == "yesno":
            return {"yes": self.if_yes_next_step_id, "no": self.if_no_next_step_id}
        # Where options are themselves numbers, a key is an option's text before it is an index.
        by_index = {key: target for key, target in self.option_routes.items() if key not in self.options}
        return {text: self.option_routes.get(text, by_index.get(str(i))) for i, text in enumerate(self.options)}


class WaitStep(SequentialStep):
    """Pauses the run for a time, or until one. A wait of more than a minute needs no process."""

    type: Annotated[Literal["wait"], FLOW]
    seconds: Annotated[Text | None, FLOW] = None
    minutes: Annotated[Text | None, FLOW] = None
    hours: Annotated[Text | None, FLOW] = None
    until: Annotated[str | None, FLOW] = Field(None, description='A time of day ("17:00"), or an ISO date and time.')
    timezone: Annotated[str | None, FLOW] = Field(
        None, max_length=100, description="The zone of until. By default the schedule's, or else the machine's."
    )

    @model_validator(mode="after")
    def _has_one_readable_time(self) -> Self:
        if len(self._times) != 1:
            raise ValueError('needs exactly one of "seconds", "minutes", "hours" and "until".')
        if self.context_output:
            raise ValueError('writes no file. Remove "context_output".')
        name, value = self.time
        _verify_unless_filled(name, value, lambda: waits.deadline(name, value, time.time(), None))
        _verify_unless_filled("timezone", self.timezone, lambda: valid_zone(self.timezone or ""))
        return self

    @property
    def time(self) -> tuple[str, str]:
        """The name of the field that says how long to wait, and its value."""
        return self._times[0]

    @property
    def _times(self) -> list[tuple[str, str]]:
        return [(name, value) for name in (*waits.SECONDS_IN, "until") if (value := getattr(self, name)) is not None]


def _verify_unless_filled(name: str, value: str | None, read: Callable[[], object]) -> None:
    """A value with a placeholder can only be read once a run has filled it."""
    try:
        if value is not None and not PLACEHOLDER.search(value):
            read()
    except ValueError as error:
        raise ValueError(f'has a "{name}" that {error}') from None


class ForEachStep(SequentialStep):
    """Runs its own steps once for each item of a file, a folder or a query, each item as a child run."""

    misplaced: ClassVar = {"items": 'Put the items in a file, and name it in "items_file".'}

    type: Annotated[Literal["for_each"], FLOW]
    items_file: Annotated[str | None, INSTRUCTION] = Field(
        None, description="A JSON, JSON Lines or CSV file, named like a dependency."
    )
    items_path: Annotated[str, INSTRUCTION] = Field("$[*]", description="The JSONPath of the items in a JSON file.")
    items_glob: Annotated[str | None, AnyChange("path")] = Field(
        None, description='A pattern such as "inbox/*.pdf". Each item is {path, name, sha256}.'
    )
    items_sql: Annotated[str | None, INSTRUCTION] = Field(None, description="A query of the workflow's database.")
    steps: "InnerSteps" = Field(description='The plan for one item. "end" ends the item.')
    key: Annotated[str | None, INSTRUCTION] = Field(
        None, description='Names an item, such as "{{.id}}". Its position by default.'
    )
    once_per_key: Annotated[bool, Scale("safeguard", (True, False))] = Field(
        False, description="Skip a key that has completed in any run, or is under way in another."
    )
    max_concurrent: Annotated[int, HARMLESS] = Field(8, ge=1, le=1000)
    allowed_failures: Annotated[Annotated[int, Field(ge=0)] | Literal["all"], INSTRUCTION] = Field(
        0, description="Every item is tried. The step then fails if more than this many failed."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.items_file, self.items_glob, self.items_sql)) != 1:
            raise ValueError('needs exactly one of "items_file", "items_glob" and "items_sql".')
        if self.once_per_key and not (self.key and PLACEHOLDER.search(self.key)):
            raise ValueError('has "once_per_key", so it needs a "key" that tells items apart, such as "{{.id}}".')
        return self

    @property
    def outputs(self) -> list[str]:
        return self.context_output or [RESULTS_FILE]

    @property
    def scopes(self) -> dict[str, list["Step"]]:
        """The steps that its child runs execute, by the name that a child knows them by."""
        return {self.id: self.steps}


class ParallelBranch(FileModel):
    """One of the plans that a parallel step runs side by side."""

    id: Annotated[Id, FLOW]
    steps: "InnerSteps"


class ParallelStep(SequentialStep):
    """Runs each branch as a child run, and goes on once all have ended. It fails if one did."""

    type: Annotated[Literal["parallel"], FLOW]
    branches: list[ParallelBranch] = Field(min_length=1, max_length=100)

    @model_validator(mode="after")
    def _has_distinct_branches(self) -> Self:
        refuse_repeats((branch.id for branch in self.branches), "branch id")
        if self.context_output:
            raise ValueError('writes no file of its own. Put "context_output" on the steps of its branches.')
        return self

    @property
    def scopes(self) -> dict[str, list["Step"]]:
        """The steps that its child runs execute, by the name that a child knows them by."""
        return {f"{self.id}/{branch.id}": branch.steps for branch in self.branches}


class WorkflowStep(RetryableStep):
    """Runs another workflow as a child run. Dependencies become its inputs, and its outputs are copied back."""

    type: Annotated[Literal["workflow"], FLOW]
    workflow: Annotated[str, AnyChange("workflow")] = Field(
        description=("The workflow's id, or its path from this folder.")
    )
    variables: Annotated[dict[UpperName, Value], AnyChange("workflow")] = {}
    route_selections: Annotated[dict[str, str], AnyChange("workflow")] = {}


Switch = RoutingStep | BranchStep
Asker = BranchStep | HumanInputStep
NestingStep = ForEachStep | ParallelStep
ParentStep = ForEachStep | ParallelStep | WorkflowStep
WorkStep = RegularStep | MessageSequenceStep | OrchestratorStep
Step = (
    RegularStep
    | MessageSequenceStep
    | RoutingStep
    | BranchStep
    | HumanInputStep
    | OrchestratorStep
    | WaitStep
    | ParentStep
)

SubAgentStep = Annotated[WorkStep, Field(discriminator="type")]
TaggedStep = Annotated[Step, Field(discriminator="type")]
InnerSteps = Annotated[list[TaggedStep], Field(min_length=1, max_length=10_000)]


def items_of(step: WorkStep) -> list[Item]:
    """The turns and gates that follow the first turn of a step's conversation."""
    match step:
        case MessageSequenceStep():
            return step.items
        case OrchestratorStep():
            return step.messages
        case RegularStep():
            return []
        case _:
            assert_never(step)
