"""The rules for adding or converting a step. A plan that already breaks them can still be run and edited."""

import json

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted
from turnout.workflow.edits.documents import Object, objects
from turnout.workflow.edits.draft import Draft
from turnout.workflow.model import END

_KEPT_BY_A_BRANCH = (
    "id",
    "title",
    "context_dependencies",
    "context_output",
    "timeout_minutes",
    "approvers",
    "editable",
    "fields",
)


def verify_routing(draft: Draft, step_id: str, step: Object) -> None:
    """Refuse a second routing step, or one with a route that goes straight to the end."""
    for other_id, other in draft.walk():
        if other.get("type") == "routing" and other_id != step_id:
            raise Refusal(
                ErrorCode.SECOND_ROUTING,
                f'The plan already has the routing step "{other_id}", and can have only one. Make '
                f'"{step_id}" a branch (add_branch_step), add a route to "{other_id}" (update_routing_step), or first '
                f'convert "{other_id}" to a branch (convert_routing_branch_step_type).',
            )
    if empty := [
        str(route.get("route_id")) for route in objects(step.get("routes")) if route.get("next_step_id") == END
    ]:
        raise Refusal(
            ErrorCode.ROUTING_TO_END,
            f'Route {quoted(empty)} of "{step_id}" goes straight to "end", but a routing step chooses between '
            f'sub-workflows. Give the route a step of its own, or make "{step_id}" a branch (add_branch_step).',
        )


def verify_human_input(step: Object, following: str, placement: Object) -> None:
    """Refuse a new human_input with fixed answers, and spell out the branch to add. `following` is the next entry."""
    if (step.get("response_type") or "text") == "text":
        return
    if step["response_type"] == "yesno":
        jumps = {answer: step.get(f"if_{answer}_next_step_id") for answer in ("yes", "no")}
    else:
        targets = step.get("option_routes", {})
        jumps = {str(o): targets.get(str(o), targets.get(str(i))) for i, o in enumerate(step.get("options", []))}
    onward = step.get("next_step_id") or following
    call = {key: step[key] for key in _KEPT_BY_A_BRANCH if key in step} | {
        "branch_question": step["question"],
        "route_source": "human",
        "routes": [{"route_id": answer, "next_step_id": target or onward} for answer, target in jumps.items()],
    }
    raise Refusal(
        ErrorCode.USE_HUMAN_BRANCH,
        f'A new human_input step takes free text only, and "{step["id"]}" offers a fixed choice. Leave out '
        f"response_type, or call add_branch_step with {json.dumps(call | placement, ensure_ascii=False)}",
    )
