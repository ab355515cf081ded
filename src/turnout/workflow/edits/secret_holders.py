"""Finds the steps that can use secrets, and the changes that would put those secrets to a new use."""

import re
from collections.abc import Iterator
from typing import Any

from turnout.workflow.config import StepConfig
from turnout.workflow.decisions import reached_without_decision
from turnout.workflow.definition import Workflow
from turnout.workflow.edits.documents import Object, at, listed, objects, with_inner_steps
from turnout.workflow.edits.draft import Change, Draft
from turnout.workflow.edits.settings import SettingsSection, settings_of, step_settings, step_subject
from turnout.workflow.graph import graph_of
from turnout.workflow.manifest import McpServer, unwrap_servers
from turnout.workflow.model import SECRET_REFERENCE
from turnout.workflow.snapshot import SOUL
from turnout.workflow.steps import ERROR_FILE, RESULTS_FILE
from turnout.workflow.traversal import search
from turnout.workflow.widening_rules import INSTRUCTION, Widening, shown

_COMPUTED_VARIABLE = re.compile(r"\bVAR_(?![A-Z])")
"""As in `os.environ[f"VAR_{name}"]`, which may read any variable."""


def secret_holders(draft: Draft) -> dict[str, str]:
    """The steps that hold secrets or call a sub-agent or a workflow that may, each with a phrase that says which."""
    direct = {step_id for step_id, config in draft.configs().items() if _holds_secrets(draft, config)}
    steps = draft.steps()
    found = {
        step_id: "runs another workflow, with that one's secrets"
        for step_id, step in steps.items()
        if step.get("type") == "workflow"
    }
    for step_id in steps if direct else ():
        called = sorted(direct.intersection(name for name, _ in search([step_id], lambda name: _calls(steps, name))))
        if step_id in direct:
            found[step_id] = "holds secrets"
        elif called:
            found[step_id] = f'gives instructions to "{called[0]}", which holds secrets'
    return found


def new_instructions(old: Draft, new: Draft) -> Iterator[Widening]:
    """Changes to the code or the prompts of a step that can use secrets."""
    old_steps, new_steps, old_configs, new_configs = old.steps(), new.steps(), old.configs(), new.configs()
    for step_id, holds in secret_holders(new).items():
        old_config, config = old_configs.get(step_id, {}), new_configs.get(step_id, {})
        was_agent, is_agent = (_is_agent(new, step_id, each) for each in (old_config, config))
        before, after = _instructions(old_steps.get(step_id, {}), old_config), _instructions(new_steps[step_id], config)
        changes = {
            "its definition changes": before != after,
            "its code changes": old.base.code.get(step_id) != new.base.code.get(step_id),
            "one of its skills changes": any(
                old.base.skills.get(str(name)) != new.base.skills.get(str(name))
                for name in listed(config.get("selected_skills"))
            ),
            "its declared_execution_mode changes": was_agent != is_agent,
            f"is given a changed {SOUL}": is_agent and old.base.files.get(SOUL) != new.base.files.get(SOUL),
        }
        for change in (change for change, made in changes.items() if made):
            yield Widening("secret-holder", step_subject(step_id), f"{holds}, and {change}")


def new_inputs_to_holders(change: Change) -> Iterator[Widening]:
    """Changes to a step whose output a secret holder depends on, with no person's decision between the two.

    If "send" mails draft.md with its token, then whoever changes the step that writes draft.md decides what is sent.
    """
    old, new = change.sides
    if not (holders := secret_holders(old).keys() & secret_holders(new).keys()):
        return
    old_steps, steps = old.steps(), new.steps()
    old_configs, configs = old.configs(), new.configs()
    for step_id, step in steps.items():
        before = _instructions(old_steps.get(step_id, {}), old_configs.get(step_id, {})), old.base.code.get(step_id)
        after = _instructions(step, configs.get(step_id, {})), new.base.code.get(step_id)
        if step_id not in holders and before != after:
            for holder in sorted(holders & _dependents(change, steps, step_id))[:1]:
                detail = f'changes, and "{holder}", which holds secrets, acts on its output with no approval between'
                yield Widening("secret-input", step_subject(step_id), detail)


def _dependents(change: Change, steps: dict[str, Object], start: str) -> set[str]:
    """The steps that depend on this one's files, directly or through others, before a person decides anything."""
    candidates = set(steps)
    if isinstance(workflow := change.outcome, Workflow) and start in graph_of(workflow).flow_of:
        scorers = {scorer.id for scorer in workflow.evaluation.steps}
        candidates &= reached_without_decision(graph_of(workflow), start) | scorers

    batches = {
        step_id: dict(with_inner_steps(step, step_id))
        for step_id, step in steps.items()
        if step.get("type") == "for_each"
    }

    def reading(writer: str, among: set[str]) -> Iterator[str]:
        outputs = outputs_of(steps[writer])
        for reader in among:
            if any(name in outputs or str(name).startswith(f"{writer}/") for name in dependencies_of(steps[reader])):
                yield reader

    def readers(writer: str) -> Iterator[str]:
        yield from reading(writer, candidates)
        # A batch gives its steps their item, and its results lead to whatever they wrote.
        yield from candidates.intersection(batches.get(writer, ()))
        for batch in (batch for batch, inner in batches.items() if writer in inner):
            yield from reading(batch, candidates.difference(batches[batch]))

    return {step_id for step_id, _ in search([start], readers)}


def dependencies_of(step: Object | None) -> list[Any]:
    """The names of the files that a step reads."""
    return [*listed(at(step, "context_dependencies")), *listed(at(step, "items_file"))]


def outputs_of(step: Object) -> list[Any]:
    """The names under which later steps can read what a step wrote, or why it failed."""
    default = [RESULTS_FILE] if step.get("type") == "for_each" else []
    return [*(listed(step.get("context_output")) or default), ERROR_FILE]


def may_read_variable(draft: Draft, step_id: str, step: Object, config: Object, name: str) -> bool:
    """Whether the step's code or prompts name the variable, or compute the names of the variables that they read."""
    texts = [shown(list(_instructions(step, config).values())), *map(_text, draft.base.code.get(step_id, {}).values())]
    if _is_agent(draft, step_id, config):
        texts.append(_text(draft.base.files.get(SOUL, b"")))
    mention = re.compile(rf"\b(VAR_)?{re.escape(name)}\b")
    return any(mention.search(text) or _COMPUTED_VARIABLE.search(text) for text in texts)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _is_agent(draft: Draft, step_id: str, config: Object) -> bool:
    return "main.py" not in draft.base.code.get(step_id, {}) or config.get("declared_execution_mode") == "agentic"


def _instructions(step: Object, config: Object) -> Object:
    parts = (SettingsSection(step_settings(), step), SettingsSection(settings_of(StepConfig), config))
    return {key: part.get(key) for part in parts for key, each in part.settings.items() if INSTRUCTION in each.rules}


def _calls(steps: dict[str, Object], step_id: str) -> list[str]:
    routes = objects(at(steps, step_id, "predefined_routes"))
    return [str(route.get("orphan_step_ref") or route.get("route_id")) for route in routes]


def _holds_secrets(draft: Draft, config: Object) -> bool:
    """Whether the step is granted a secret, or a server that has one."""
    section = SettingsSection(settings_of(StepConfig), config)
    servers = unwrap_servers(at(draft.manifest, "capabilities", "mcp_servers"))
    called = [at(servers, str(tool).partition(":")[0]) for _, rule, tool in section.grants() if rule.kind == "tool"]
    return _has_secret(section) or any(
        _has_secret(SettingsSection(settings_of(McpServer), server)) or SECRET_REFERENCE.search(shown(server))
        for server in objects(called)
    )


def _has_secret(section: SettingsSection) -> bool:
    return any(rule.kind in ("secret", "environment") for _, rule, _ in section.grants())
