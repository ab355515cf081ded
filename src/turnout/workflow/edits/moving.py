"""Moving a step to another place in the plan, in a batch or in a branch, with its settings and its script."""

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.edits.deleting import Unlinking, drop_empty_branches
from turnout.workflow.edits.documents import Object, assign, with_inner_steps
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.steps import Place, flow_with, position


def move(draft: Draft, step_id: str, after: str | None, place: Place | None, inside: str | None) -> None:
    """Close the gap that the step leaves, and splice it in at its new place. Failure paths still lead to it."""
    step = draft.step(step_id)
    if (owner := flow_with(draft, step_id)) is None or place == "orphan":
        problem = (
            "A sub-agent or an orphan cannot be moved, and a step cannot become one. Delete the step, and add it again."
        )
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, problem)
    if (after or (inside or "").partition("/")[0]) in dict(with_inner_steps(step, step_id)):
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f'"{step_id}" cannot go after or inside itself. Name another step.')
    gap = Unlinking(draft, owner, {step_id}, None)
    if not step.get("routes"):  # Links to a switch stay, since it has no single successor to take its place.
        gap.redirect_named_links()
    gap.redirect_fall_throughs()
    gap.remove_steps()
    steps, index = position(draft, after, place, inside)
    _splice(step, steps[index - 1] if index else {})
    steps.insert(index, step)
    drop_empty_branches(draft)


def _splice(step: Object, previous: Object) -> None:
    """The step goes where the one before it went, and that one now leads to it."""
    if previous.get("routes"):
        return
    target = previous.get("next_step_id")
    if not step.get("routes"):
        assign(step, {"next_step_id": target})
    if target:
        previous["next_step_id"] = step["id"]
