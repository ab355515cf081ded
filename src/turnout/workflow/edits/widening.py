"""Finds the parts of a change that need a person's approval when an agent makes it.

Each field declares its own rules (see `workflow/widening_rules.py`). This module applies them, and judges what takes
the whole workflow to judge: dependencies, variables, and the steps behind a decision or a gate. It reads plain JSON,
so a workflow that does not load is no way around it.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from turnout.errors import Refusal, quoted
from turnout.workflow.checks.inputs import PAYLOAD_FILE
from turnout.workflow.decisions import less_gated, less_guarded
from turnout.workflow.edits.documents import Object, at, listed, objects
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.secret_holders import (
    dependencies_of,
    may_read_variable,
    new_instructions,
    outputs_of,
    secret_holders,
)
from turnout.workflow.edits.settings import WORKFLOW, Location, SettingsSection, sections, step_subject, with_defaults
from turnout.workflow.graph import graph_of
from turnout.workflow.items import Prevalidation
from turnout.workflow.snapshot import PLAN, VARIABLES
from turnout.workflow.steps import ITEM_FILE, ITEM_PATH
from turnout.workflow.variables import names_in
from turnout.workflow.widening_rules import AnyChange, FieldChange, Grant, Rule, Safeguard, Widening, entries, shown

__all__ = ["Widening", "scheduled", "widenings"]

Sections = dict[Location, SettingsSection]
Values = dict[tuple[str | None, str], Any]
"""Each variable's value, by group and name. The group None holds the defaults."""

_ALWAYS_READABLE = ("db", "soul")
_SCRIPT_HEADER = re.compile(rb"# /// script.*(?:\n#.*)*")
"""It takes in all the comments below the header, so that a look-alike of its first or last line hides nothing."""


def widenings(change: Change) -> list[Widening]:
    """Everything in the change that an agent may do only with a person's approval."""
    old, new = change.sides
    before, after = sections(old), sections(new)
    held = set(_indirect_grants(old, before))
    found = [
        *_by_declared_rules(before, after),
        *(grant for grant in _indirect_grants(new, after) if grant not in held),
        *_new_inputs(old, new),
        *new_instructions(old, new),
        *_changed_variables(old, new),
        *_hidden_from_person(old, new),
        *_removed_gates(old, new),
        *_changed_calls(old, new),
        *_unguarded(change),
        *_bypassed_gates(change),
    ]
    return list(dict.fromkeys(found))


def scheduled(change: Change) -> list[Widening]:
    """The schedules that would start work which they did not start before."""
    old, new = (objects(draft.manifest.get("schedules")) for draft in change.sides)
    live = [schedule for schedule in new if schedule not in old and schedule.get("enabled") is not False]
    return [Widening("schedule", WORKFLOW, f"runs on the schedule {shown(schedule)}") for schedule in live]


def _by_declared_rules(before: Sections, after: Sections) -> Iterator[Widening]:
    for location, section in (before | after).items():
        old, new = (side[location].values if location in side else {} for side in (before, after))
        for key, setting in section.settings.items() if old != new else ():
            values = setting.with_defaults(old.get(key)), setting.with_defaults(new.get(key))
            change = FieldChange(location.prefix + key, *values, setting.default)
            for rule in setting.rules if change.old != change.new else ():
                if isinstance(rule, Rule) and _applies(rule, location in before, location in after):
                    yield from (Widening(rule.kind, location.subject, detail) for detail in rule.widenings(change))


def _applies(rule: Rule, existed: bool, exists: bool) -> bool:
    return (existed or rule.applies_to_added) and (exists or rule.applies_to_removed)


def _indirect_grants(draft: Draft, found: Sections) -> list[Widening]:
    """The access that a workflow has through something other than the value of one field."""
    return [*_filled_grants(draft, found), *_folder_inputs(draft), *_script_packages(draft), *_routes_chosen(draft)]


def _filled_grants(draft: Draft, found: Sections) -> Iterator[Widening]:
    """A grant that names a variable, such as the path /data/{{CLIENT}}, is one grant for each of its values."""
    values = _values(draft)
    for location, section in found.items():
        for key in (key for key in section.values if key in section.settings):
            for rule in (rule for rule in section.settings[key].rules if isinstance(rule, Grant | AnyChange)):
                for entry in map(shown, entries(section.get(key))):
                    for name, value in _fillings(entry, values):
                        detail = f"gains {entry} in {location.prefix}{key}, with {name} as {shown(value)}"
                        yield Widening(rule.kind, location.subject, detail)


def _fillings(template: str, values: Values) -> list[tuple[str, Any]]:
    return [(name, value) for used in names_in(template) for (_, name), value in values.items() if name == used]


def _values(draft: Draft) -> Values:
    document = draft.document(VARIABLES)
    defaults = {str(each.get("name")): each.get("value") for each in objects(document.get("variables"))}
    values: Values = {(None, name): value for name, value in defaults.items()}
    for group in objects(document.get("groups")):
        given = own if isinstance(own := group.get("values"), dict) else {}
        filled = defaults | {name: value for name, value in given.items() if value is not None}
        name = str(group.get("name"))
        values |= {(name, variable): value for variable, value in (filled | {"GROUP_NAME": name}).items()}
    return values


def _changed_variables(old: Draft, new: Draft) -> Iterator[Widening]:
    before, after = _values(old), _values(new)
    changed = [
        (group, name, value)
        for (group, name), value in (dict.fromkeys(key for key in before if key[0] is None) | after).items()
        if value != before.get((group, name), before.get((None, name)))
    ]
    users = {name: list(_sensitive_users(old, name)) for name in {name for _, name, _ in changed}}
    for group, name, value in changed:
        # A group that only inherits a changed default adds nothing to what the person is asked.
        if group is None or (None, name, value) not in changed:
            setting = f"{name} becomes {shown(value)}" + (f' in the group "{group}"' if group else "")
            yield from (Widening("variable", subject, f"{use}, and {setting}") for subject, use in users[name])


def _sensitive_users(draft: Draft, name: str) -> Iterator[tuple[str, str]]:
    """The steps that hold secrets or ask a person, and use this variable. Each comes with a phrase that says so."""
    holders, configs = secret_holders(draft), draft.configs()
    for step_id, step in draft.steps().items():
        if step_id in holders and may_read_variable(draft, step_id, step, configs.get(step_id, {}), name):
            yield step_subject(step_id), holders[step_id]
        elif (step.get("route_source") or step.get("type") == "human_input") and name in names_in(shown(step)):
            yield step_subject(step_id), "asks a person"


def _folder_inputs(draft: Draft) -> Iterator[Widening]:
    """Even the name of a declared output means the workflow's own file, until a step has written one."""
    steps = draft.steps()
    for step_id, step in steps.items():
        for name in map(str, dependencies_of(step)):
            top, _, inner = name.partition("/")
            if top not in _ALWAYS_READABLE and not (inner and top in steps) and os.path.lexists(draft.folder / name):
                yield _reads(step_id, name)


def _new_inputs(old: Draft, new: Draft) -> Iterator[Widening]:
    """A new dependency that no step supplies will be looked for in the workflow's folder."""
    before, after = old.steps(), new.steps()
    outputs = {str(name) for step in after.values() for name in outputs_of(step)}
    outputs |= {ITEM_FILE, ITEM_PATH, PAYLOAD_FILE, *map(str, listed(new.plan.get("inputs")))}
    for step_id, step in after.items():
        for name in dependencies_of(step):
            top = str(name).partition("/")[0]
            supplied = str(name) in outputs or top in after or top in _ALWAYS_READABLE
            if (not supplied or ".." in str(name)) and name not in dependencies_of(before.get(step_id)):
                yield _reads(step_id, name)


def _reads(step_id: str, name: Any) -> Widening:
    return Widening("path", step_subject(step_id), f"reads {shown(name)} from the workflow's folder")


def _script_packages(draft: Draft) -> Iterator[Widening]:
    for step_id, code in draft.base.code.items():
        for header in _SCRIPT_HEADER.finditer(code.get("main.py", b"")):
            yield Widening("package", step_subject(step_id), f"installs {shown(header[0].decode(errors='replace'))}")


def _routes_chosen(draft: Draft) -> Iterator[Widening]:
    """A schedule's route selection is an answer in advance if the branch asks a person."""
    for schedule in objects(draft.manifest.get("schedules")):
        for step_id, route in given.items() if isinstance(given := schedule.get("route_selections"), dict) else ():
            if at(draft.steps(), step_id, "route_source"):
                subject = f"schedule {shown(schedule.get('id'))}"
                yield Widening("answer", subject, f'answers step "{step_id}" with {shown(route)}, asking nobody')


def _hidden_from_person(old: Draft, new: Draft) -> Iterator[Widening]:
    """A decision's dependencies are what the person is shown, so dropping one has them approve it unseen."""
    after = new.steps()
    for step_id, step in old.steps().items():
        for name in dependencies_of(step) if _may_decide(step) and step_id in after else ():
            if name not in dependencies_of(after[step_id]):
                yield Widening("decision", step_subject(step_id), f"no longer shows {shown(name)} to the person")


def _removed_gates(old: Draft, new: Draft) -> Iterator[Widening]:
    """A gate in the middle of a conversation is a safeguard, although the messages around it are not."""
    after = new.steps()
    for step_id, step in old.steps().items():
        change = FieldChange("its gates", _gates(step), _gates(after.get(step_id, {})), [])
        yield from (Widening("safeguard", step_subject(step_id), detail) for detail in Safeguard().widenings(change))


def _gates(step: Object) -> list[Object]:
    items = objects(step.get("items")) + objects(step.get("messages"))
    return [with_defaults(Prevalidation, item) for item in items if item.get("type") == "prevalidation"]


def _changed_calls(old: Draft, new: Draft) -> Iterator[Widening]:
    """A called workflow has its own access and secrets, so every part of the step that calls it needs a person."""
    before = old.steps()
    for step_id, step in new.walk():
        if step.get("type") == "workflow" and step != before.get(step_id):
            detail = f"is added or changed, and runs the workflow {shown(step.get('workflow'))}"
            yield Widening("workflow", step_subject(step_id), detail)


def _unguarded(change: Change) -> Iterator[Widening]:
    if PLAN not in change.files or not any(_may_decide(step) for _, step in change.sides[0].walk()):
        return
    before, after = change.original, change.outcome
    if isinstance(before, Refusal) or isinstance(after, Refusal):
        yield Widening(
            "decision",
            "the plan",
            "changes while it does not load, so Turnout cannot tell whether an approval is removed",
        )
    elif freed := less_guarded(graph_of(before), graph_of(after)):
        yield Widening("decision", "the plan", f"no longer keeps {quoted(freed)} behind the same decision of a person")


def _may_decide(step: Object) -> bool:
    return bool(step.get("route_source")) or step.get("response_type") in ("yesno", "multiple_choice")


def _bypassed_gates(change: Change) -> Iterator[Widening]:
    """Leading around a step that has a gate removes that safeguard as surely as deleting the gate does."""
    if PLAN not in change.files:
        return
    old, new = (side.steps() for side in change.sides)
    gated = [name for name, step in old.items() if name in new and (step.get("validation_schema") or _gates(step))]
    if not gated:
        return
    before, after = change.original, change.outcome
    if isinstance(before, Refusal) or isinstance(after, Refusal):
        detail = "changes while it does not load, so Turnout cannot tell whether a gate is bypassed"
        yield Widening("safeguard", "the plan", detail)
    elif freed := less_gated(graph_of(before), graph_of(after), gated):
        yield Widening("safeguard", "the plan", f"no longer keeps {quoted(freed)} behind the same gates")
