"""evaluation/evaluation_plan.json."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from turnout.workflow.model import FileModel, Id, OneOrMore, Text
from turnout.workflow.steps import RegularStep
from turnout.workflow.widening_rules import HARMLESS, INSTRUCTION, Safeguard

SCORE_FILE = "context_output.json"
TARGET_RUN_PATH = "TARGET_RUN_PATH"


class RouteGate(FileModel):
    """Some routes of a routing step."""

    routing_step_id: str
    route_ids: OneOrMore[Text] = Field(min_length=1, json_schema_extra={"minItems": 1})


class EvaluationStep(FileModel):
    """Scores a completed run: with learnings/<id>/main.py if that exists, otherwise with an agent."""

    id: Annotated[Id, Safeguard()]
    title: Annotated[str | None, HARMLESS] = None
    description: Annotated[str | None, INSTRUCTION] = None
    applies_to_routes: Annotated[list[RouteGate], HARMLESS] = Field(
        [], description="Score only runs on these routes. If empty, all runs."
    )

    def applies_to(self, taken: Collection[tuple[str, str]]) -> bool:
        gates = [(gate.routing_step_id, route_id) for gate in self.applies_to_routes for route_id in gate.route_ids]
        return not gates or any(pair in taken for pair in gates)

    def as_step(self) -> RegularStep:
        return RegularStep(
            type="regular", id=self.id, title=self.title, description=self.description, context_output=[SCORE_FILE]
        )


class EvaluationPlan(FileModel):
    """The contents of evaluation/evaluation_plan.json."""

    steps: list[EvaluationStep] = []
