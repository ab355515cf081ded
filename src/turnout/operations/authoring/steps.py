"""Edits to the plan's steps. Each member of the step union gets its pair of add and update operations."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.operations.authoring.editing import edit
from turnout.operations.authoring.fields import KeysToRemove, changes_to, fields_of
from turnout.signatures import Fields
from turnout.workflow.edits import deleting, moving, steps
from turnout.workflow.edits.documents import Object, assign, list_in, objects, with_inner_steps
from turnout.workflow.edits.draft import Draft
from turnout.workflow.plan import Plan
from turnout.workflow.steps import BaseStep, PredefinedRoute, Step

After = Annotated[str | None, Field(description="That step runs on into this one, unless it names its own target.")]
Place = Annotated[steps.Place | None, Field(description="Last by default. An orphan runs only as a sub-agent.")]
Inside = Annotated[
    str | None, Field(description='A for_each step, or "<parallel step>/<branch>", which is created if need be.')
]
Parent = Annotated[str, Field(description="An orchestrator, or a regular step whose script calls the routes.")]

_RULES = {
    "routing": ' A plan has at most one, and no route of it goes straight to "end".',
    "human_input": ' Free text only: for a fixed choice, add a branch with route_source "human".',
}


_NESTED = {
    "steps": "Steps as in plan.json. Or leave it out, and add each with `inside` in the same apply_edits.",
    "branches": "Each is {id, steps}. Or leave it out, and add each step with `inside` in the same apply_edits.",
}
_CALLED = "called_workflow"
"""The argument for a step's "workflow", since every edit's own `workflow` is the one that is being edited."""


def _as_fields(arguments: Object) -> Object:
    return {"workflow" if name == _CALLED else name: value for name, value in arguments.items()}


def _as_arguments(fields: Callable[[], Fields]) -> Callable[[], Fields]:
    """Inner steps are plain objects here, or a tool's schema would repeat every step type. Loading checks them."""

    def replaced() -> Fields:
        plain = {name: (list[Object] | None, Field(None, description=text)) for name, text in _NESTED.items()}
        return {_CALLED if name == "workflow" else name: plain.get(name, field) for name, field in fields().items()}

    return replaced


def _register_edits(model: type[BaseStep]) -> None:
    kind = get_args(model.model_fields["type"].annotation)[0]

    def add(
        draft: Draft,
        insert_after_step_id: After = None,
        place: Place = None,
        inside: Inside = None,
        **fields: Annotated[Any, _as_arguments(fields_of(model, without=["type"]))],
    ) -> None:
        step = {"type": kind}
        assign(step, _as_fields(fields))
        steps.add(draft, step, insert_after_step_id, place, inside)

    def update(
        draft: Draft,
        existing_step_id: str,
        remove_keys: KeysToRemove = (),
        **changes: Annotated[Any, _as_arguments(changes_to(model, without=["type", "id"]))],
    ) -> None:
        step = steps.step_of_type(draft, existing_step_id, kind)
        before = dict(with_inner_steps(step, existing_step_id))
        assign(step, dict.fromkeys(remove_keys) | _as_fields(changes))
        if dropped := before.keys() - dict(with_inner_steps(step, existing_step_id)):
            steps.forget(draft, dropped - draft.steps().keys())

    add.__name__, update.__name__ = f"add_{kind}_step", f"update_{kind}_step"
    add.__doc__ = f"Add a step of type {kind}. {inspect.getdoc(model)}{_RULES.get(kind, '')}"
    update.__doc__ = (
        f"Change a step of type {kind}, wherever it is defined. A field that is given is replaced whole, null clears "
        "it, and the rest stay."
    )
    edit(add)
    edit(update)


for _model in get_args(Step):
    _register_edits(_model)


@edit
def delete_plan_steps(
    draft: Draft,
    deleted_step_ids: Annotated[list[str], Field(min_length=1)],
    relink: Annotated[bool, Field(description="Links that name a deleted step go where it led.")] = False,
    relink_to: Annotated[str | None, Field(description='They go to this step, or "end", instead.')] = None,
) -> None:
    """Remove steps, orphans or sub-agents with their settings; their scripts stay. A step that ran on into a deleted
    one goes where that one went. Without relink or relink_to, it is refused while another step names one."""
    deleting.delete(draft, deleted_step_ids, relink=relink, relink_to=relink_to)


@edit
def move_step(
    draft: Draft,
    existing_step_id: str,
    insert_after_step_id: Annotated[str | None, Field(description="That step then leads to this one.")] = None,
    place: Literal["first", "last"] | None = None,
    inside: Inside = None,
) -> None:
    """Move a step, with its settings, within the plan or into or out of a batch or branch. The steps around its old
    place are joined."""
    moving.move(draft, existing_step_id, insert_after_step_id, place, inside)


@edit
def update_plan(draft: Draft, **changes: Annotated[Any, changes_to(Plan, without=["steps", "orphan_steps"])]) -> None:
    """Set the plan's input files, or the step that handles any failure. null clears a field."""
    assign(draft.plan, changes)


@edit
def convert_routing_branch_step_type(
    draft: Draft, existing_step_id: str, target_type: Literal["routing", "branch"]
) -> None:
    """Turn a routing step into a branch, or back, keeping its id, routes and history. `notes` names the evaluation
    steps that it affects."""
    steps.convert(draft, existing_step_id, target_type)


@edit
def add_orchestrator_route(
    draft: Draft, existing_step_id: Parent, **fields: Annotated[Any, fields_of(PredefinedRoute)]
) -> None:
    """Give a step a sub-agent: a sub_agent_step whose id is the route_id, or the orphan_step_ref of an orphan that is
    shared with it."""
    route: Object = {}
    assign(route, fields)
    _routes(draft, existing_step_id).append(route)


@edit
def update_orchestrator_route(
    draft: Draft,
    existing_step_id: Parent,
    route_id: str,
    **changes: Annotated[Any, changes_to(PredefinedRoute, without=["route_id"])],
) -> None:
    """Change one of a step's predefined_routes; null clears a field. To change part of its sub-agent, update that
    step by its id."""
    route = _route(draft, existing_step_id, route_id)
    before = _inline_ids(route)
    assign(route, changes)
    steps.forget(draft, before - _inline_ids(route))


@edit
def delete_orchestrator_route(draft: Draft, existing_step_id: Parent, route_id: str) -> None:
    """Remove one of a step's predefined_routes, with the sub-agent defined in it. An orphan that it called stays."""
    route = _route(draft, existing_step_id, route_id)
    _routes(draft, existing_step_id).remove(route)
    steps.forget(draft, _inline_ids(route))


def _routes(draft: Draft, step_id: str) -> list[Any]:
    return list_in(steps.step_of_type(draft, step_id, "orchestrator", "regular"), "predefined_routes")


def _route(draft: Draft, step_id: str, route_id: str) -> Object:
    routes = {str(route.get("route_id")): route for route in objects(_routes(draft, step_id))}
    if route_id not in routes:
        raise Refusal(
            ErrorCode.UNKNOWN_ROUTE, f'Step "{step_id}" has no route "{route_id}". {suggestion(route_id, routes)}'
        )
    return routes[route_id]


def _inline_ids(route: Object) -> set[str]:
    child = route.get("sub_agent_step")
    return set(dict(with_inner_steps(child, route.get("route_id")))) if isinstance(child, dict) else set()


@edit
def migrate_workflow(draft: Draft) -> None:
    """Rewrite the former step type "todo_task" as "orchestrator", and leave every other byte."""
    for _, step in draft.walk():
        if step.get("type") == "todo_task":
            step["type"] = "orchestrator"
