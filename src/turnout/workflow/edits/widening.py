"""Whether a change lets a step or a server reach more, or a run ask less. That is for a person to decide."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from turnout.errors import Refusal, quoted
from turnout.workflow import snapshot as layout
from turnout.workflow.decisions import less_guarded
from turnout.workflow.delivery import Publish
from turnout.workflow.edits.documents import Object, at, listed, objects
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.graph import graph_of
from turnout.workflow.manifest import DEFAULT_PULSE_USD, unwrapped
from turnout.workflow.traversal import search
from turnout.workflow.variables import names_in

Kind = Literal[
    "path",
    "network",
    "secret",
    "environment",
    "tool",
    "server",
    "package",
    "destination",
    "oversight",
    "secret-holder",
    "answer",
    "decision",
    "schedule",
]


@dataclass(frozen=True)
class Widening:
    kind: Kind
    """A "secret-holder" gains nothing, but has new code or prompts with which to use the secrets that it holds."""
    subject: str
    detail: str

    def __str__(self) -> str:
        return f"{self.subject} {self.detail}"


_GRANTS: dict[str, Kind] = {
    "additional_read_paths": "path",
    "additional_write_paths": "path",
    "selected_secrets": "secret",
    "secret_files": "secret",
    "pass_env": "environment",
    "selected_servers": "tool",
    "selected_tools": "tool",
}
_LIMITS: dict[str, tuple[Kind, object]] = {
    "network": ("network", False),
    "learnings_access": ("path", "none"),
    "knowledgebase_access": ("path", "none"),
    "lock_code": ("oversight", True),
}
_CONNECTION = ("command", "args", "env", "url", "headers")
_OVERSIGHT = ("manual", "supervised", "autonomous")
_ALWAYS_READABLE = ("db", "soul")
_SCRIPT_HEADER = re.compile(rb"# /// script.*(?:\n#.*)*")
"""With all the comments under it, so that a look-alike of its first or last line hides nothing."""


def widenings(change: Change) -> list[Widening]:
    """It reads the plain JSON, so that a workflow which does not load is no way around it."""
    old, new = change.sides
    held = set(_grants(old))
    gained = [grant for grant in _grants(new) if grant not in held]
    changed = [each for find in (_lifted, _loosened, _new_inputs, _secrets_put_to_new_use) for each in find(old, new)]
    return list(dict.fromkeys([*gained, *changed, *_unguarded(change)]))


def scheduled(change: Change) -> list[Widening]:
    """The schedules that would start work which they did not start before."""
    old, new = (objects(draft.manifest.get("schedules")) for draft in change.sides)
    live = [schedule for schedule in new if schedule not in old and schedule.get("enabled") is not False]
    return [Widening("schedule", "the workflow", f"runs on the schedule {_shown(schedule)}") for schedule in live]


def _servers(draft: Draft) -> Object:
    servers = unwrapped(at(draft.manifest, "capabilities", "mcp_servers"))
    return servers if isinstance(servers, dict) else {}


def _settings(draft: Draft) -> Object:
    configs = draft.configs()
    steps = {f'step "{step_id}"': configs.get(step_id) for step_id in draft.steps()}
    return steps | {f'server "{name}"': server for name, server in _servers(draft).items()}


def _grants(draft: Draft) -> list[Widening]:
    sources = (_granted_in_settings, _granted_as_inputs, _granted_to_workflow, _answered_in_advance)
    return [grant for source in sources for grant in source(draft)]


def _granted_in_settings(draft: Draft) -> Iterator[Widening]:
    for subject, settings in _settings(draft).items():
        for key, kind in _GRANTS.items() if settings else ():
            for value in listed(at(settings, key)):
                yield Widening(kind, subject, f"gains {_shown(value)} in {key}")
                for name, filling in _fillings(draft, str(value)):
                    yield Widening(kind, subject, f"gains {_shown(value)} in {key}, with {name} as {_shown(filling)}")


def _granted_as_inputs(draft: Draft) -> Iterator[Widening]:
    """Even a declared output's name means the workflow's own file, until a step has written one."""
    steps = draft.steps()
    for step_id, step in steps.items():
        for name in map(str, listed(step.get("context_dependencies"))):
            top, _, inner = name.partition("/")
            if top not in _ALWAYS_READABLE and not (inner and top in steps) and os.path.lexists(draft.folder / name):
                yield _reads(step_id, name)


def _reads(step_id: str, name: Any) -> Widening:
    return Widening("path", f'step "{step_id}"', f"reads {_shown(name)} from the workflow's folder")


def _granted_to_workflow(draft: Draft) -> Iterator[Widening]:
    for name, server in _servers(draft).items():
        connection = {key: at(server, key) for key in _CONNECTION if at(server, key)}
        yield Widening("server", f'server "{name}"', f"is reached with {_shown(connection)}")
    for package in listed(at(draft.manifest, "capabilities", "python_packages")):
        yield Widening("package", "the workflow", f"installs {_shown(package)}")
    for step_id, code in draft.base.code.items():
        for header in _SCRIPT_HEADER.finditer(code.get("main.py", b"")):
            yield Widening("package", f'step "{step_id}"', f"installs {_shown(header[0].decode(errors='replace'))}")
    for section, key in (("notifications", "urls"), ("backup", "destinations"), ("publish", "destinations")):
        for destination in listed(at(draft.manifest, section, key)):
            yield Widening("destination", "the workflow", f"gains {_shown(destination)} in {section}.{key}")
    if at(draft.manifest, "publish", "destinations"):
        for target in listed(at(draft.manifest, "publish", "targets")) or Publish().targets:
            yield Widening("destination", "the workflow", f"publishes {_shown(target)}")


def _answered_in_advance(draft: Draft) -> Iterator[Widening]:
    for schedule in objects(draft.manifest.get("schedules")):
        for key in ("human_inputs", "route_selections"):
            for step_id, answer in given.items() if isinstance(given := schedule.get(key), dict) else ():
                if key == "human_inputs" or at(draft.steps(), step_id, "route_source"):
                    subject = f"schedule {_shown(schedule.get('id'))}"
                    yield Widening("answer", subject, f'answers step "{step_id}" with {_shown(answer)}, asking nobody')


def _fillings(draft: Draft, template: str) -> Iterator[tuple[str, Any]]:
    """The values that the workflow gives to the variables in a granted path."""
    for name in names_in(template):
        variables = draft.document(layout.VARIABLES)
        yield from ((name, v.get("value")) for v in objects(variables.get("variables")) if v.get("name") == name)
        for group in objects(variables.get("groups")):
            if (value := group.get("name") if name == "GROUP_NAME" else at(group, "values", name)) is not None:
                yield name, value


def _lifted(old: Draft, new: Draft) -> Iterator[Widening]:
    after = _settings(new)
    for subject, settings in _settings(old).items():
        for key, (kind, limit) in _LIMITS.items() if settings and subject in after else ():
            if at(settings, key) == limit != at(after[subject], key):
                yield Widening(kind, subject, f"loses the limit {key}: {_shown(limit)}")


def _loosened(old: Draft, new: Draft) -> Iterator[Widening]:
    was, mode = (draft.manifest.get("oversight_mode") or "supervised" for draft in (old, new))
    if mode != was and not (was in _OVERSIGHT and mode in _OVERSIGHT[: _OVERSIGHT.index(was)]):
        yield Widening("oversight", "the workflow", f"gets the oversight_mode {_shown(mode)}")
    for key, default in {"run_usd": None, "day_usd": None, "pulse_usd": DEFAULT_PULSE_USD}.items():
        cap, now = (default if (usd := at(draft.manifest, "budget", key)) is None else usd for draft in (old, new))
        if isinstance(cap, int | float) and not (isinstance(now, int | float) and now <= cap):
            yield Widening("oversight", "the workflow", f"has budget.{key} raised from {cap} to {_shown(now)}")
    if (prices := at(new.manifest, "budget", "prices") or {}) != (at(old.manifest, "budget", "prices") or {}):
        yield Widening("oversight", "the workflow", f"has its budget counted at the prices {_shown(prices)}")


def _unguarded(change: Change) -> Iterator[Widening]:
    if layout.PLAN not in change.files or not any(_may_decide(step) for _, step in change.sides[0].walk()):
        return
    before, after = change.original, change.outcome
    if isinstance(before, Refusal) or isinstance(after, Refusal):
        yield Widening("decision", "the plan", "changes while it does not load, and so may lose a person's decision")
    elif freed := less_guarded(graph_of(before), graph_of(after)):
        yield Widening("decision", "the plan", f"no longer keeps {quoted(freed)} behind the same decision of a person")


def _may_decide(step: Object) -> bool:
    return bool(step.get("route_source")) or step.get("response_type") in ("yesno", "multiple_choice")


def _new_inputs(old: Draft, new: Draft) -> Iterator[Widening]:
    before, after = old.steps(), new.steps()
    outputs = {str(name) for step in after.values() for name in listed(step.get("context_output"))}
    for step_id, step in after.items():
        for name in listed(step.get("context_dependencies")):
            top = str(name).partition("/")[0]
            supplied = str(name) in outputs or top in after or top in _ALWAYS_READABLE
            if (not supplied or ".." in str(name)) and name not in listed(at(before, step_id, "context_dependencies")):
                yield _reads(step_id, name)


def _secrets_put_to_new_use(old: Draft, new: Draft) -> Iterator[Widening]:
    before, old_configs, configs = old.steps(), old.configs(), new.configs()
    holders = {step_id for step_id, config in configs.items() if _holds_secrets(new, config)}
    steps = new.steps() if holders else {}
    for step_id, step in steps.items():
        called = sorted(holders.intersection(name for name, _ in search([step_id], lambda name: _calls(steps, name))))
        if not called:
            continue
        holds = "holds secrets" if step_id in holders else f'gives instructions to "{called[0]}", which holds secrets'
        was, mode = (at(each, step_id, "declared_execution_mode") for each in (old_configs, configs))
        prompted = step_id not in new.base.code or mode == "agentic"
        changes = {
            "its definition changes": _conduct(before.get(step_id, {})) != _conduct(step),
            "its code changes": old.base.code.get(step_id) != new.base.code.get(step_id),
            "its declared_execution_mode changes": step_id in new.base.code and (was == "agentic") != prompted,
            f"is given a changed {layout.SOUL}": prompted and _soul(old) != _soul(new),
        }
        for change in (change for change, made in changes.items() if made):
            yield Widening("secret-holder", f'step "{step_id}"', f"{holds}, and {change}")


def _calls(steps: dict[str, Object], step_id: str) -> list[str]:
    routes = objects(at(steps, step_id, "predefined_routes"))
    return [str(route.get("orphan_step_ref") or route.get("route_id")) for route in routes]


def _soul(draft: Draft) -> bytes | None:
    return draft.base.files.get(layout.SOUL)


def _holds_secrets(draft: Draft, config: Object) -> bool:
    """Itself, or through a server that it may call."""
    names = listed(config.get("selected_servers")) + listed(config.get("selected_tools"))
    servers = [_servers(draft).get(str(name).partition(":")[0]) for name in names]
    return any(config.get(key) for key in ("selected_secrets", "secret_files", "pass_env")) or any(
        at(server, "selected_secrets") or "secret:" in _shown(server) for server in servers
    )


def _conduct(step: Object) -> Object:
    return {key: value for key, value in step.items() if key not in ("title", "next_step_id")}


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
