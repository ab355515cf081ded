"""The step types. `Step` is the one tagged union that every dispatch matches on."""

import posixpath
from typing import Annotated, Any, ClassVar, Literal, Self, assert_never

from pydantic import Field, model_validator

from turnout.errors import suggestion
from turnout.workflow.items import Item
from turnout.workflow.model import FileModel, Id, InnerPath, OneOrMore, Text, UpperName, refuse_repeats
from turnout.workflow.validation import ValidationSchema
from turnout.workflow.widening_rules import FLOW, HARMLESS, INSTRUCTION, Safeguard

SELECTION_FILE = "route_selection.json"
RESPONSE_FILE = "response.json"

Minutes = Annotated[float, Field(gt=0, le=10_000_000)]


class SharedWith(FileModel):
    """The steps that may call an orphan."""

    orchestrator_ids: list[str] = []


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

    @property
    def outputs(self) -> list[str]:
        return self.context_output

    @property
    def asks_person(self) -> bool:
        return False


class SequentialStep(BaseStep):
    """A step that goes on to one next step."""

    next_step_id: Annotated[str | None, FLOW] = Field(
        None, description='A step id or "end". Without it, the next entry of steps.'
    )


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

    @model_validator(mode="after")
    def _has_one_step(self) -> Self:
        if (self.sub_agent_step is None) == (self.orphan_step_ref is None):
            raise ValueError('needs exactly one of "sub_agent_step" and "orphan_step_ref".')
        if self.sub_agent_step and self.sub_agent_step.id != self.route_id:
            raise ValueError(f'has a sub_agent_step with the id "{self.sub_agent_step.id}". Use "{self.route_id}".')
        return self


class DelegatingStep(SequentialStep):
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


class MessageSequenceStep(SequentialStep):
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
    """One way out of a switch."""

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
    """The mode selector: picks the sub-workflow that this run is about."""

    misplaced: ClassVar = {
        "route_source": 'Only a "branch" can ask a person.',
        "branch_question": 'Call it "routing_question".',
    }

    type: Annotated[Literal["routing"], FLOW]
    routing_question: Annotated[str, HARMLESS]

    @property
    def question(self) -> str:
        return self.routing_question


class BranchStep(SwitchStep):
    """A small fixed choice inside a flow, made by a file, a default or a person."""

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


class HumanInputStep(SequentialStep):
    """Takes a value from a person."""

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
            raise ValueError(f'has option_routes for "{key}", which is no option. {suggestion(key, keys)}')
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


Switch = RoutingStep | BranchStep
WorkStep = RegularStep | MessageSequenceStep | OrchestratorStep
Step = RegularStep | MessageSequenceStep | RoutingStep | BranchStep | HumanInputStep | OrchestratorStep

SubAgentStep = Annotated[WorkStep, Field(discriminator="type")]
TaggedStep = Annotated[Step, Field(discriminator="type")]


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
