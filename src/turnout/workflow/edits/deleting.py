"""Deleting steps from a plan, and relinking the steps that led to them."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.edits.documents import Object, objects, with_sub_agents
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.steps import falls_through, forget
from turnout.workflow.model import END

_ANSWER_TARGETS = ("if_yes_next_step_id", "if_no_next_step_id")


def delete(draft: Draft, step_ids: Collection[str], *, relink: bool = False, relink_to: str | None = None) -> None:
    """Remove steps with their settings. With `relink` or `relink_to`, links that name them are redirected too."""
    existing, deleted = dict(draft.walk()), set(step_ids)
    for step_id in deleted - existing.keys():
        draft.step(step_id)
    relink = relink or relink_to is not None
    flow = _Flow(draft, deleted, relink_to)
    if relink:
        flow.redirect_named_links()
    flow.redirect_fall_throughs()
    flow.remove_steps()
    if orphans := objects(draft.plan.get("orphan_steps")):
        draft.plan["orphan_steps"] = [step for step in orphans if str(step.get("id")) not in deleted]
    removed = {id(existing[step_id]) for step_id in deleted}
    for step in existing.values():
        if routes := objects(step.get("predefined_routes")):
            step["predefined_routes"] = [
                route
                for route in routes
                if id(route.get("sub_agent_step")) not in removed
                and not (relink and str(route.get("orphan_step_ref")) in deleted)
            ]
    forget(draft, {inner for step_id in deleted for inner, _ in with_sub_agents(existing[step_id], step_id)})


class _Flow:
    """The plan's `steps` as they were before the deletion, and where each link to a deleted one should now lead."""

    def __init__(self, draft: Draft, deleted: set[str], relink_to: str | None) -> None:
        self._draft = draft
        self._steps = {str(step.get("id")): step for step in objects(draft.plan.get("steps"))}
        self._deleted = deleted & self._steps.keys()
        self._following = dict(pairwise([*self._steps, END]))
        self._kept = [step_id for step_id in self._steps if step_id not in deleted]
        self._relink_to = relink_to
        if relink_to is not None and relink_to not in (targets := [*self._kept, END]):
            problem = f'relink_to is "{relink_to}", which is not a remaining entry of "steps".'
            raise Refusal(ErrorCode.UNKNOWN_STEP, f"{problem} {suggestion(relink_to, targets)}")

    def _replacement(self, target: str) -> str:
        """Where a link to this step should lead. It is still a deleted step if that one has no single successor."""
        if self._relink_to and target in self._deleted:
            return self._relink_to
        passed = set()
        while target in self._deleted and target not in passed and not _chooses(self._steps[target]):
            passed.add(target)
            target = str(self._steps[target].get("next_step_id") or self._following[target])
        return target

    def redirect_named_links(self) -> None:
        for step_id in self._kept:
            for owner, key in _named_links(self._steps[step_id]):
                if (target := str(owner[key])) not in self._deleted:
                    continue
                if (replacement := self._replacement(target)) in self._deleted:
                    problem = f'"{step_id}" leads to "{replacement}", which has no single successor.'
                    raise Refusal(ErrorCode.UNKNOWN_TARGET, f"{problem} Say where it should lead with relink_to.")
                owner[key] = replacement
                self._draft.notes.append(f'"{step_id}" led to "{target}", and now leads to "{replacement}".')

    def redirect_fall_throughs(self) -> None:
        """A step that ran on into a deleted one goes where that one went."""
        for step_id, next_entry in pairwise([*self._kept, END]):
            if self._following[step_id] not in self._deleted or not falls_through(self._steps[step_id]):
                continue
            target = self._replacement(self._following[step_id])
            if target in self._deleted:
                self._draft.notes.append(
                    f'"{step_id}" led to "{target}", which had no single successor, and now runs on into '
                    f'"{next_entry}". Set its next_step_id if it should not.'
                )
            elif target != next_entry or self._relink_to or self._named_by_deleted_step(step_id):
                self._steps[step_id]["next_step_id"] = target
                self._draft.notes.append(f'"{step_id}" now has the next_step_id "{target}".')

    def _named_by_deleted_step(self, step_id: str) -> bool:
        """Whether the deleted entries after this step named their target. That link should stay explicit."""
        while (step_id := self._following[step_id]) in self._deleted:
            if self._steps[step_id].get("next_step_id"):
                return True
        return False

    def remove_steps(self) -> None:
        """If the first step goes, runs start where it led, so that step moves to the front."""
        if not self._deleted:
            return
        order = self._kept
        if order and (first := next(iter(self._steps))) in self._deleted:
            if (start := self._replacement(first)) in order[1:]:
                order = self._moved_to_front(start)
            self._draft.notes.append(f'A run now starts at "{order[0]}".')
        self._draft.plan["steps"] = [self._steps[step_id] for step_id in order]

    def _moved_to_front(self, start: str) -> list[str]:
        for step_id, next_entry in pairwise([*self._kept, END]):
            if start in (step_id, next_entry) and falls_through(self._steps[step_id]):
                self._steps[step_id]["next_step_id"] = next_entry
        return [start, *(step_id for step_id in self._kept if step_id != start)]


def _named_links(step: Object) -> Iterator[tuple[Object, str]]:
    """Each place in a step that names another step of the flow, as an object and a key in it."""
    for owner in (step, *objects(step.get("routes"))):
        yield from ((owner, key) for key in owner if key.endswith("_step_id"))
    if isinstance(options := step.get("option_routes"), dict):
        yield from ((options, key) for key in options)


def _chooses(step: Object) -> bool:
    return any(step.get(key) for key in ("routes", "option_routes", *_ANSWER_TARGETS))
