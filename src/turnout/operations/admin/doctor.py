"""`turnout doctor`: reports what is configured and what is missing. To add a check, add a function to CHECKS."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import isawaitable
from typing import Literal

from turnout.agents.model_selection import ModelOptions, default_models, models_for_step, models_or_default
from turnout.errors import Refusal, TurnoutError, quoted
from turnout.operations.admin.cluster_checks import file_systems, known_folders, workers
from turnout.operations.admin.program_checks import check_browser, check_coding_agents
from turnout.operations.authoring.checking import check_workflow
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.sandbox.confine import require_sandbox, sandbox_status
from turnout.store import tables
from turnout.workflow.definition import Workflow
from turnout.workflow.manifest import Manifest

CheckStatus = Literal["ok", "warning", "error"]
CheckResult = tuple[CheckStatus, str]

_ABOUT_ALL_WORKFLOWS = ("home", "secrets")
"""These checks count what the whole home holds, so a confined user is not shown them."""


@dataclass
class Check:
    """The result of one check."""

    name: str
    status: CheckStatus
    """A warning is something that only some workflows need."""
    message: str
    """What was found and, unless all is well, the remedy."""


@dataclass
class Diagnosis:
    """The results of all checks."""

    checks: list[Check]


@operation("read")
async def run_doctor(ctx: Context, workflow: WorkflowName | None = None) -> Diagnosis:
    """What this installation has and lacks, for one workflow if it is named. Nothing is sent to any model."""
    checks = []
    for name, check in CHECKS.items():
        if ctx.principal.is_confined and name in _ABOUT_ALL_WORKFLOWS:
            continue
        try:
            found = await asyncio.to_thread(check, ctx, workflow)
            verdict = await found if isawaitable(found) else found
        except TurnoutError as error:
            verdict = "error", error.message
        if verdict:
            checks.append(Check(name, *verdict))
    return Diagnosis(checks)


@operation("run", Permission.ADMINISTER, for_agents=False)
async def probe_models(ctx: Context, workflow: WorkflowName | None = None) -> Diagnosis:
    """Send each configured model one tiny request with a tool, and say what it cost. The provider bills it."""
    loaded = await asyncio.to_thread(ctx.workflow, workflow) if workflow else None
    manifest, names = (loaded.manifest, _models_of(loaded)) if loaded else (Manifest(), [])
    # The builder and Pulse have models of their own, or else the default.
    names += [*manifest.capabilities.models.builder, *manifest.capabilities.models.pulse]
    if not (names := names or default_models()):
        return Diagnosis([Check("live", "error", "No model is configured, so there is nothing to try.")])
    return Diagnosis(list(await asyncio.gather(*(_probe(manifest, name) for name in dict.fromkeys(names)))))


async def _probe(manifest: Manifest, name: str) -> Check:
    from turnout.agents.models import open_model
    from turnout.agents.probe import probe

    try:
        result = await probe(await open_model(manifest, name, ModelOptions()))
    except TurnoutError as error:
        return Check("live", "error", f"{name}: {error.message}")
    cost = "an unknown price" if result.usd is None else f"${result.usd:.5f}"
    message = f"{name} called a tool in {result.seconds:.1f} s ({result.tokens} tokens, for {cost}). {result.warning}"
    return Check("live", "warning" if result.warning else "ok", message.strip())


def _models_of(workflow: Workflow) -> list[str]:
    agents = (
        step for step in workflow.steps.values() if workflow.is_agent(step) and not workflow.coding_agent(step.id)
    )
    return [name for step in agents for name in models_for_step(workflow, step.id)]


def _home(ctx: Context, _: WorkflowName | None) -> CheckResult:
    with ctx.home.db.transaction():  # which only a writable database grants
        runs = tables.runs.count(ctx.home.db)
    database = ctx.home.db.name if ctx.home.database_url else "its database"
    return "ok", f"{ctx.home.path} (runs in {database}: {runs})"


async def _temporal(ctx: Context, _: WorkflowName | None) -> CheckResult | None:
    if not ctx.home.temporal_address:
        return None
    if seen := await workers(ctx.home):
        return "ok", f"{ctx.home.temporal_address} (workers seen in the last few minutes: {len(seen)})"
    return "warning", "No worker is asking for runs, so they stay queued. Start one with: turnout worker"


def _volume(ctx: Context, workflow: WorkflowName | None) -> CheckResult | None:
    if not ctx.home.database_url:
        return None
    present, missing = ([ctx.folder(workflow)], []) if workflow else known_folders(ctx)
    kinds = ", ".join(file_systems(ctx.home, present))
    if missing:
        return (
            "warning",
            f"This machine lacks {quoted(map(str, missing))}. Mount each folder at that path, unless you have "
            "deleted the workflow.",
        )
    return "ok", f"The home and the workflows ({len(present)}) are on {kinds}, with file locks and no WAL."


def _sandbox(*_: object) -> CheckResult:
    require_sandbox()
    if (status := sandbox_status()).available:
        return "ok", status.detail
    return "warning", f"The sandbox is {status.detail}, so steps have all of your access. Unset that variable."


def _model(ctx: Context, workflow: WorkflowName | None) -> CheckResult:
    if workflow is None:
        try:
            names = models_or_default([], "An agent step")
        except Refusal as refusal:
            return "warning", refusal.message
    elif not (names := _models_of(ctx.workflow(workflow))):
        return "ok", "This workflow needs none."
    from turnout.agents.providers import inspect_client

    for name in names:
        inspect_client(name)
    return "ok", f"{', '.join(dict.fromkeys(names))} (configured; `turnout doctor --live` sends a request)"


def _secrets(ctx: Context, _: WorkflowName | None) -> CheckResult:
    secrets = ctx.home.secrets
    if not (names := secrets.names()):
        return "ok", "None are stored."
    secrets.mask()  # which opens every one
    return "ok", f"The key decrypts all stored secrets ({len(names)})."


def _git(*_: object) -> CheckResult:
    if path := shutil.which("git"):
        return "ok", path
    return "warning", "It is not on the PATH, so no step can read a repository's history. Install git."


def _uv(*_: object) -> CheckResult:
    try:
        from uv import find_uv_bin

        return "ok", find_uv_bin()
    except (ImportError, FileNotFoundError):
        return "warning", "It is missing, so a script's packages cannot be installed. Install Turnout again."


def _workflow(ctx: Context, workflow: WorkflowName | None) -> CheckResult | None:
    if workflow is None:
        return None
    if not (findings := check_workflow(ctx, workflow).findings):
        return "ok", "No problems found."
    more = f"\n`turnout check` lists {len(findings) - 1} more." if len(findings) > 1 else ""
    return findings[0].severity, findings[0].message + more


CHECKS: dict[str, Callable[[Context, WorkflowName | None], CheckResult | Awaitable[CheckResult | None] | None]] = {
    "home": _home,
    "temporal": _temporal,
    "volume": _volume,
    "sandbox": _sandbox,
    "model": _model,
    "secrets": _secrets,
    "git": _git,
    "uv": _uv,
    "coding": check_coding_agents,
    "browser": check_browser,
    "workflow": _workflow,
}
