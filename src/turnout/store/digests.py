"""What a notification says: a shared lead, and a typed entry for each route that it speaks of."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.definition import Workflow
from turnout.workflow.steps import BranchStep, RoutingStep

Health = Literal["ok", "attention", "blocked", "waiting", "completed", "failed", "cancelled"]
Title = Annotated[str, Field(min_length=1, max_length=300)]
Message = Annotated[str, Field(max_length=20_000)]

_typed = with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True))


@_typed
@dataclass(frozen=True)
class Fact:
    label: Title
    value: Annotated[str, Field(max_length=2000)]


@_typed
@dataclass(frozen=True)
class Section:
    heading: Title
    body: Message
    links: Annotated[list[str], Field(max_length=50, description="Web addresses or absolute paths.")] = field(
        default_factory=list
    )


@_typed
@dataclass(frozen=True, kw_only=True)
class Content:
    title: Title
    status: Health
    message: Message = ""
    fields: Annotated[list[Fact], Field(max_length=50)] = field(default_factory=list)
    sections: Annotated[list[Section], Field(max_length=50)] = field(default_factory=list)

    @property
    def reports_problem(self) -> bool:
        return self.status in ("attention", "blocked", "failed")


@dataclass(frozen=True, kw_only=True)
class RouteEntry(Content):
    """What there is to say of one route of a routing step."""

    routing_step_id: str
    route_id: str
    label: Annotated[str, Field(max_length=300, description="The route's name by default.")] = ""

    @property
    def route(self) -> tuple[str, str]:
        return self.routing_step_id, self.route_id


@dataclass(frozen=True, kw_only=True)
class Digest(Content):
    routes: list[RouteEntry] = field(default_factory=list)


Facts = Annotated[tuple[Fact, ...], Field(max_length=50)]
Sections = Annotated[tuple[Section, ...], Field(max_length=50)]
SummaryRoutes = Annotated[
    tuple[RouteEntry, ...],
    Field(max_length=200, description="An entry for each route that you have evidence of. None for a branch's choice."),
]


def labelled(workflow: Workflow, entries: tuple[RouteEntry, ...]) -> list[RouteEntry]:
    """The entries, each with a label, or a refusal if one is not about a route of this plan."""
    by_route: dict[tuple[str, str], RouteEntry] = {}
    for entry in entries:
        step_id, route_id = entry.route
        step = workflow.plan.by_id.get(step_id)
        if isinstance(step, BranchStep):
            raise Refusal(
                ErrorCode.NOT_A_ROUTE, f'"{step_id}" is a branch, whose choices get no entry. Say it in the message.'
            )
        if not isinstance(step, RoutingStep):
            routers = (step.id for step in workflow.plan.steps if isinstance(step, RoutingStep))
            raise Refusal(
                ErrorCode.UNKNOWN_STEP, f'The plan has no routing step "{step_id}". {suggestion(step_id, routers)}'
            )
        if not (route := step.route(route_id)):
            remedy = suggestion(route_id, (route.route_id for route in step.routes))
            raise Refusal(ErrorCode.UNKNOWN_ROUTE, f'Step "{step_id}" has no route "{route_id}". {remedy}')
        if entry.route in by_route:
            raise Refusal(
                ErrorCode.INVALID_ARGUMENTS, f'Route "{route_id}" of "{step_id}" has two entries. Merge them.'
            )
        by_route[entry.route] = replace(entry, label=entry.label or route.label)
    return list(by_route.values())
