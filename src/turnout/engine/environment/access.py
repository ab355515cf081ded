"""What a step may touch: the one policy behind its file tools, shell commands, script and prompt."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from turnout.engine.context import StepContext
from turnout.engine.environment.approved_files import questions_folder
from turnout.engine.environment.inputs import resolve
from turnout.engine.environment.skills import copy_skills
from turnout.engine.run import CHILDREN, OwnedRun
from turnout.sandbox.files import Denied, real_path, within
from turnout.sandbox.packages import packages_folder
from turnout.sandbox.policy import Policy
from turnout.store.workflows import folders
from turnout.workflow.coding_agents import CodingAgent
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.memo import memoized
from turnout.workflow.snapshot import GLOBAL_LEARNINGS, KNOWLEDGEBASE, LEARNINGS, MANIFEST, SKILLS
from turnout.workflow.steps import ITEM_PATH, ForEachStep, Step
from turnout.workflow.variables import PLACEHOLDER, fill

DEFINITION = (MANIFEST, "planning", "variables", "evaluation", "soul", LEARNINGS, SKILLS, "tests")


def code_folder(run: OwnedRun) -> Path:
    """Where the run keeps its own copies of the scripts."""
    return run.folder / "code"


def spill_folder(run: OwnedRun) -> Path:
    """Where tool results that are too long for a prompt are saved."""
    return run.folder / "spill"


def policy_for(ctx: StepContext[Step], config: StepConfig) -> Policy:
    """The step's policy under `config`. This blocks: it queries the database, and creates what it grants."""
    run, root = ctx.run, ctx.run.workflow.folder
    (root / "db").mkdir(exist_ok=True)
    grants: list[StepConfig | CodingAgent] = [config]
    if config.network and (agent := run.workflow.coding_agent(ctx.config_id)):  # it cannot run without the network
        grants.append(agent.settings)
    read = [run.outputs, run.folder / CHILDREN, spill_folder(run), code_folder(run) / ctx.config_id, root / "soul"]
    read += copy_skills(run, config)
    read += [root / GLOBAL_LEARNINGS] if config.learnings_access == "read" else []
    read += [root / KNOWLEDGEBASE] if config.knowledgebase_access == "read" else []
    item_folders = chain.from_iterable(inherited_item_folders(ctx).values())
    return build_policy(
        run,
        read=[*map(_real, read), *dependency_paths(ctx), *item_folders],
        write=[_real(ctx.folder), _real(root / "db")],
        additional_read=[path for each in grants for path in each.additional_read_paths],
        additional_write=[path for each in grants for path in each.additional_write_paths],
        network=config.network,
    )


def build_policy(
    run: OwnedRun,
    *,
    read: Sequence[Path],
    write: Sequence[Path],
    additional_read: Sequence[str],
    additional_write: Sequence[str],
    network: bool,
) -> Policy:
    """Build a policy. `read` and `write` are resolved paths; the additional ones are templates from the settings."""
    writable = [granted_path(run, template) for template in additional_write]
    policy = Policy(
        read=(*read, *(granted_path(run, template) for template in additional_read)),
        write=(*write, *(path for path in writable if not path.is_socket())),
        hidden=(run.home.path,),
        protected=tuple(_protected_paths(run)) if writable else (),
        network=network,
        sockets=tuple(path for path in writable if path.is_socket()),
    )
    for path in (path for path in writable if not path.exists()):
        _create_grant(policy, path)
    return policy


def _create_grant(policy: Policy, path: Path) -> None:
    """Create a missing path, as the kernel can grant only what exists: a file if it has an extension, else a folder."""
    if path.suffix == ".sock":
        return
    if path.suffix:
        policy.open(path, "wb").close()
    else:
        policy.resolve(path, write=True).mkdir(parents=True, exist_ok=True)


def dependency_paths(ctx: StepContext[Step]) -> Iterable[Path]:
    """The files in the step's `context_dependencies`. Links are left out, since another step may have made them."""
    found = (resolve(ctx.run, name) for name in ctx.step.context_dependencies)
    paths = [Path(os.path.normpath(each.path)) for each in found if each]
    inside = [path for path in paths if _real(path) == path and path.is_relative_to(ctx.run.workflow.folder)]
    # No step makes a link among a question's copies, but runs/ may itself be one.
    inside += [_real(path) for path in paths if path.is_relative_to(questions_folder(ctx.run.folder))]
    own_item = resolve(ctx.run, ITEM_PATH) if ITEM_PATH in ctx.run.state.created.inherited else None
    return [*inside, own_item.path] if own_item else inside


def inherited_item_folders(ctx: StepContext[Step]) -> dict[Path, tuple[Path, ...]]:
    """For each results file of an earlier batch above this child that the step depends on, its items' folders."""
    run = ctx.run
    if not run.state.created.scope:
        return {}
    endings = _results_files(run.workflow)
    inherited = (path for path in dependency_paths(ctx) if not path.is_relative_to(run.folder))
    return {path: _folders_in(path, run) for path in inherited if str(path).endswith(endings)}


def _folders_in(results: Path, run: OwnedRun) -> tuple[Path, ...]:
    children = real_path(Path(os.path.commonpath([results, run.folder]), CHILDREN))
    folders = (real_path(Path(entry["folder"])) for entry in json.loads(results.read_bytes()) if entry["folder"])
    return tuple(Path(folder) for folder in folders if within(folder, children))


@memoized
def _results_files(scoped: Workflow) -> tuple[str, ...]:
    """How the path of each batch's results ends, in the whole plan and not only a child's part of it."""
    batches = (step for step in parse(scoped.folder, scoped.snapshot).plan.walk() if isinstance(step, ForEachStep))
    return tuple(f"/{step.id}/{name}" for step in batches for name in step.outputs)


def _protected_paths(run: OwnedRun) -> Iterable[Path]:
    yield from (packages_folder(), *map(_real, (code_folder(run), spill_folder(run), questions_folder(run.folder))))
    for folder in map(_real, folders(run.home.db)):
        paths = (folder / name for name in DEFINITION)
        yield from (_real(path) if os.path.islink(path) else path for path in paths)


def granted_path(run: OwnedRun, template: str) -> Path:
    """Fill in and resolve a granted path. Raises Denied if a caller's variable or a step's link would redirect it."""
    workflow, supplied = run.workflow, run.supplied_variables
    path = os.path.normpath(_absolute_path(workflow, template, fill(template, run.defined_variables | supplied)))
    first = next((match for match in PLACEHOLDER.finditer(template) if _name_in(match) in supplied), None)
    real = real_path(Path(path))
    if first:
        prefix = _absolute_path(workflow, template, fill(template[: first.start()], run.defined_variables))
        folder, start = os.path.split(prefix)
        if not f"{real}/".startswith(os.path.join(real_path(Path(folder)), start)):
            raise Denied(
                f'The value of {_name_in(first)} moves the granted path "{template}" to {real}, outside "{prefix}". '
                "Give a value that stays inside, or widen the path in planning/step_config.json."
            )
    for root in writable_roots(workflow):
        if path != root and within(path, root) and not within(real, real_path(Path(root))):
            raise Denied(
                f'The granted path "{template}" is a symbolic link that leads out of {root}, where steps can write. '
                "Grant the path that it points to instead."
            )
    return Path(real)


def _name_in(placeholder: re.Match[str]) -> str:
    return placeholder[1] or f".{placeholder[2]}"


def _absolute_path(workflow: Workflow, template: str, filled: str) -> str:
    """Resolve against the workflow's folder. "~" is expanded only if the template, not a variable, supplied it."""
    path = os.path.join(workflow.folder, os.path.expanduser(filled) if template.startswith("~") else filled)
    return "/" + path.lstrip("/")


@memoized
def writable_roots(workflow: Workflow) -> set[str]:
    """Every path in which some step or server of the workflow can write, and so could put a link."""
    grants = [entry.agent_configs.additional_write_paths for entry in workflow.configs.steps]
    grants += [server.additional_write_paths for server in workflow.manifest.capabilities.mcp_servers.values()]
    grants += [agent.additional_write_paths for agent in workflow.manifest.capabilities.coding_agents.values()]
    literals = [
        os.path.dirname(path.partition("{{")[0]) if "{{" in path else path for paths in grants for path in paths
    ]
    return {os.path.normpath(_absolute_path(workflow, literal, literal)) for literal in ("db", "runs", *literals)}


def _real(path: Path) -> Path:
    return Path(real_path(path))
