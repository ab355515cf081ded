"""Deleting steps from a plan, and relinking the steps that led to them."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.edits.documents import Object, objects, with_inner_steps
from turnout.workflow.edits.draft import Draft
from turnout.workflow.edits.steps import falls_through, forget
from turnout.workflow.model import END

_ON_FAILURE = "on_failure_step_id"
_ANSWER_TARGETS = ("if_yes_next_step_id", "if_no_next_step_id")


def delete(draft: Draft, step_ids: Collection[str], *, relink: bool = False, relink_to: str | None = None) -> None:
    """Remove steps with their settings. With `relink` or `relink_to`, links that name them are redirected too."""
    existing, deleted = dict(draft.walk()), set(step_ids)
    for step_id in deleted - existing.keys():
        draft.step(step_id)
    relink = relink or relink_to is not None
    gone = {inner for step_id in deleted for inner, _ in with_inner_steps(existing[step_id], step_id)}
    owners = [owner for name, owner in draft.flows().items() if name.partition("/")[0] not in gone]
    flows = [Unlinking(draft, owner, deleted, relink_to) for owner in owners]
    for flow in [flow for flow in flows if flow.has_deleted_steps] or flows[:1]:
        flow.verify_relink_to()
        if relink:
            flow.redirect_failure_paths()
            flow.redirect_named_links()
        flow.redirect_fall_throughs()
        flow.remove_steps()
    drop_empty_branches(draft)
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
    forget(draft, gone)


def drop_empty_branches(draft: Draft) -> None:
    """A branch goes with its last step."""
    for step_id, step in draft.walk():
        for branch in (branch for branch in objects(step.get("branches")) if branch.get("steps") == []):
            step["branches"].remove(branch)
            draft.notes.append(f'The branch "{branch.get("id")}" of "{step_id}" has no steps left, and is removed.')


class Unlinking:
    """One list of steps as it was before some are taken out, and where each link to one of those should now lead."""

    def __init__(self, draft: Draft, owner: Object, deleted: set[str], relink_to: str | None) -> None:
        self._draft = draft
        self._owner = owner
        self._steps = {str(step.get("id")): step for step in objects(owner.get("steps"))}
        self._deleted = deleted & self._steps.keys()
        self._following = dict(pairwise([*self._steps, END]))
        self._kept = [step_id for step_id in self._steps if step_id not in deleted]
        self._relink_to = relink_to

    @property
    def has_deleted_steps(self) -> bool:
        return bool(self._deleted)

    def verify_relink_to(self) -> None:
        if self._relink_to is not None and self._relink_to not in (targets := [*self._kept, END]):
            problem = f'relink_to is "{self._relink_to}", which is not a remaining entry of "steps".'
            raise Refusal(ErrorCode.UNKNOWN_STEP, f"{problem} {suggestion(self._relink_to, targets)}")

    def _replacement(self, target: str) -> str:
        """Where a link to this step should lead. It is still a deleted step if that one has no single successor."""
        if self._relink_to and target in self._deleted:
            return self._relink_to
        passed = set()
        while target in self._deleted and target not in passed and not _chooses(self._steps[target]):
            passed.add(target)
            target = str(self._steps[target].get("next_step_id") or self._following[target])
        return target

    def redirect_failure_paths(self) -> None:
        """One that would lead straight to the end is removed, since it would make the failure a success."""
        owners = {f'"{step_id}"': self._steps[step_id] for step_id in self._kept}
        for name, owner in (owners | {"the plan": self._draft.plan}).items():
            if (target := str(owner.get(_ON_FAILURE))) not in self._deleted:
                continue
            if self._replacement(target) == END:
                del owner[_ON_FAILURE]
                self._draft.notes.append(f'A failure of {name} led to "{target}", and is no longer handled.')
            else:
                self._redirect(f"A failure of {name}", owner, _ON_FAILURE)

    def redirect_named_links(self) -> None:
        for step_id in self._kept:
            for owner, key in _named_links(self._steps[step_id]):
                if str(owner[key]) in self._deleted:
                    self._redirect(f'"{step_id}"', owner, key)

    def _redirect(self, source: str, owner: Object, key: str) -> None:
        if (replacement := self._replacement(target := str(owner[key]))) in self._deleted:
            problem = f'{source} leads to "{replacement}", which has no single successor.'
            raise Refusal(ErrorCode.UNKNOWN_TARGET, f"{problem} Say where it should lead with relink_to.")
        owner[key] = replacement
        self._draft.notes.append(f'{source} led to "{target}", and now leads to "{replacement}".')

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
            what = "A run" if self._owner is self._draft.plan else f'"{self._owner.get("id")}"'
            self._draft.notes.append(f'{what} now starts at "{order[0]}".')
        self._owner["steps"] = [self._steps[step_id] for step_id in order]

    def _moved_to_front(self, start: str) -> list[str]:
        for step_id, next_entry in pairwise([*self._kept, END]):
            if start in (step_id, next_entry) and falls_through(self._steps[step_id]):
                self._steps[step_id]["next_step_id"] = next_entry
        return [start, *(step_id for step_id in self._kept if step_id != start)]


def _named_links(step: Object) -> Iterator[tuple[Object, str]]:
    """Each place in a step that names a step to go on to, as an object and a key in it."""
    for owner in (step, *objects(step.get("routes"))):
        yield from ((owner, key) for key in owner if key.endswith("next_step_id"))
    if isinstance(options := step.get("option_routes"), dict):
        yield from ((options, key) for key in options)


def _chooses(step: Object) -> bool:
    return any(step.get(key) for key in ("routes", "option_routes", *_ANSWER_TARGETS))
