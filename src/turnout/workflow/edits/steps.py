"""Adding and converting steps, and what that does to the steps around them."""

from collections.abc import Collection
from typing import Any, Literal

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted, suggestion
from turnout.workflow.edits import rules
from turnout.workflow.edits.documents import Object, list_in, listed, objects
from turnout.workflow.edits.draft import Draft
from turnout.workflow.model import END
from turnout.workflow.snapshot import EVALUATION_PLAN, LEARNINGS, STEP_CONFIG, script_path

_SWITCHES = ("routing", "branch")

Place = Literal["first", "last", "orphan"]


def step_of_type(draft: Draft, step_id: str, *types: str) -> Object:
    """The step with this id. It is refused unless it has one of these types."""
    step = draft.step(step_id)
    actual = "orchestrator" if step.get("type") == "todo_task" else step.get("type")
    if actual not in types:
        message = f'Step "{step_id}" has the type "{actual}", and this edit is for {quoted(types)}.'
        raise Refusal(
            ErrorCode.WRONG_STEP_TYPE, f"{message} Use update_{actual}_step, or delete the step and add another."
        )
    return step


def flow_with(draft: Draft, step_id: str) -> Object | None:
    """The plan, batch or branch whose "steps" has this step. A sub-agent or an orphan is in none."""
    flows = draft.flows().values()
    return next((flow for flow in flows if any(step.get("id") == step_id for step in objects(flow.get("steps")))), None)


def position(draft: Draft, after: str | None, place: Place | None, inside: str | None) -> tuple[list[Any], int]:
    """The list and the index that the arguments of an edit stand for. By default it is the end of the plan."""
    if after and place:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Give insert_after_step_id or place, and not both.")
    if inside and place == "orphan":
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "An orphan is inside no other step. Leave out inside or place.")
    owner = _flow_named(draft, inside) if inside else (after and flow_with(draft, after)) or draft.plan
    steps = list_in(owner, "orphan_steps" if place == "orphan" else "steps")
    ids = _ids(steps)
    if after and after not in ids:
        raise Refusal(
            ErrorCode.UNKNOWN_STEP, f'There is no step "{after}" in "steps" to insert after. {suggestion(after, ids)}'
        )
    return steps, ids.index(after) + 1 if after else 0 if place == "first" else len(steps)


def _ids(steps: list[Any]) -> list[str]:
    return [str(each.get("id")) if isinstance(each, dict) else "" for each in steps]


def _flow_named(draft: Draft, name: str) -> Object:
    """A batch or a branch. A branch that does not exist yet is added to its parallel step."""
    if name in (flows := draft.flows()):
        return flows[name]
    step_id, _, branch_id = name.partition("/")
    if not branch_id or draft.step(step_id).get("type") != "parallel":
        problem = f'inside is "{name}". Give the id of a for_each step, or "<parallel step id>/<branch id>".'
        raise Refusal(ErrorCode.UNKNOWN_STEP, f"{problem} {suggestion(name, filter(None, flows))}")
    branch = {"id": branch_id}
    list_in(draft.step(step_id), "branches").append(branch)
    draft.notes.append(f'"{step_id}" has the new branch "{branch_id}".')
    return branch


def add(draft: Draft, step: Object, after: str | None, place: Place | None, inside: str | None) -> None:
    """Insert a step after another, or at `place` in the plan or `inside` a batch or branch. By default it goes last."""
    steps, index = position(draft, after, place, inside)
    if step["id"] in draft.steps():
        raise Refusal(
            ErrorCode.DUPLICATE_ID, f'There already is a step "{step["id"]}". Update it, or choose another id.'
        )
    if step["type"] == "routing":
        rules.verify_routing(draft, step["id"], step)
    elif step["type"] == "human_input":
        placement = {"insert_after_step_id": after} if after else {"place": place} if place else {}
        placement |= {"inside": inside} if inside else {}
        rules.verify_human_input(step, [*_ids(steps), END][index], placement)
    if place != "orphan":
        _note_new_ending(draft, objects(steps), index, step["id"])
    if step["type"] == "regular" and draft.text(script := script_path(step["id"])) is not None:
        draft.notes.append(f'{script} already exists, so "{step["id"]}" runs it. write_step_script can remove it.')
    steps.insert(index, step)
    draft.added.add(step["id"])


def _note_new_ending(draft: Draft, flow: list[Object], index: int, step_id: str) -> None:
    """Point out that appending a step to a plan with a switch or a failure path extends just one of its paths."""
    if not flow or index < len(flow) or (last := str(flow[-1].get("id"))) in draft.added:
        return
    forks = any(each.get("type") in _SWITCHES or each.get("on_failure_step_id") for each in [*flow, draft.plan])
    if forks and falls_through(flow[-1]):
        draft.notes.append(
            f'"{last}" has no next_step_id, so it now runs on into "{step_id}". Set it to "end" if it should stop.'
        )


def forget(draft: Draft, step_ids: Collection[str]) -> None:
    """Drop the settings of steps that are gone, so that no later step inherits their access with their id."""
    configs = draft.document(STEP_CONFIG)
    if entries := objects(configs.get("steps")):
        configs["steps"] = [entry for entry in entries if str(entry.get("id")) not in step_ids]
    if scripted := sorted(draft.base.code.keys() & set(step_ids)):
        draft.notes.append(f"The code of {quoted(scripted)} stays in {LEARNINGS}/.")


def falls_through(step: Object) -> bool:
    """Whether a run can go on from this step to the next entry of `steps`, because the step names no target."""
    answered = step.get("if_yes_next_step_id") and step.get("if_no_next_step_id")
    return not (step.get("type") in _SWITCHES or step.get("next_step_id") or answered)


def convert(draft: Draft, step_id: str, target_type: str) -> None:
    """Turn a routing step into a branch, or a branch into a routing step."""
    step = step_of_type(draft, step_id, *_SWITCHES)
    if step["type"] == target_type:
        raise Refusal(
            ErrorCode.SAME_TYPE, f'"{step_id}" already is a {target_type} step. Use update_{target_type}_step.'
        )
    if target_type == "routing":
        if step.get("route_source"):
            raise Refusal(
                ErrorCode.HUMAN_ROUTING,
                f'"{step_id}" asks a person, which only a branch can. Keep it a branch, or first clear its '
                "route_source (update_branch_step).",
            )
        rules.verify_routing(draft, step_id, step)
    old, new = f"{step['type']}_question", f"{target_type}_question"
    renamed = {new if key == old else key: value for key, value in step.items() if key != new}
    step.clear()
    step.update(renamed, type=target_type)
    _note_gates(draft, step_id, target_type)


def _note_gates(draft: Draft, step_id: str, target_type: str) -> None:
    effect = "now apply" if target_type == "routing" else "a branch cannot serve. Change it (update_evaluation_plan)"
    for scorer in objects(draft.document(EVALUATION_PLAN).get("steps")):
        for gate in objects(scorer.get("applies_to_routes")):
            if gate.get("routing_step_id") == step_id:
                routes = quoted(map(str, listed(gate.get("route_ids"))))
                draft.notes.append(
                    f'Evaluation step "{scorer.get("id")}" is gated on routes {routes} of "{step_id}", which {effect}.'
                )
