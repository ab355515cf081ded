"""Where a step's processes run: their policy, environment, interpreter and private folder."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from turnout.agents.tools.database import WorkflowDatabase
from turnout.engine.context import ProcessExtras, StepContext
from turnout.engine.environment.approved_files import guard_of
from turnout.engine.environment.secret_outputs import results_folder, withheld_outputs
from turnout.engine.environment.secrets import mask_passed_variables, reveal
from turnout.sandbox.environment import inherited_environment
from turnout.sandbox.files import remove_tree
from turnout.sandbox.packages import Python, python_with
from turnout.sandbox.policy import Policy, withheld_reason
from turnout.sandbox.process import run_process
from turnout.sandbox.process_tree import end_tagged
from turnout.workflow.evaluation import TARGET_RUN_PATH
from turnout.workflow.snapshot import DATABASE, STEP_CONFIG
from turnout.workflow.steps import Step


class Workspace:
    """Everything that one visit can reach: files under its policy, the database, and sandboxed processes."""

    def __init__(self, ctx: StepContext[Step], policy: Policy) -> None:
        self.ctx = ctx
        self.policy = policy
        self.database = WorkflowDatabase(ctx.run.workflow.folder / DATABASE, policy)
        self.tool_names: dict[str, str] = {}
        """The agent's name for each "server:tool"."""
        self._private_folder: Path | None = None
        self._environment: dict[str, str] | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, ctx: StepContext[Step]) -> AsyncIterator[Self]:
        """The visit's workspace. Leaving the block removes its private folder, which may hold secrets."""
        if guard := guard_of(ctx.run):  # the parent of a sub-agent may have rewritten an approved file
            await guard.record_writes(ctx.visit, finished=False)
        policy = await asyncio.to_thread(ctx.runtime.policy, ctx)
        workspace = cls(ctx, replace(policy, withheld=await withheld_outputs(ctx), guard=guard))
        try:
            yield workspace
        finally:
            if workspace._private_folder:
                await _remove_private_folder(workspace._private_folder)
            if guard:
                await guard.record_writes(ctx.visit, finished=ctx.visit.started.parent is None)

    async def python(self, script: str | None = None) -> Python:
        """An interpreter with the workflow's packages, and those in the header of `script`."""
        run = self.ctx.run
        return await python_with(run.workflow.manifest.capabilities.python_packages, script, hidden=[run.home.path])

    async def process_settings(self, python: Python) -> tuple[dict[str, str], Policy]:
        """The environment and the policy for a process that starts now."""
        ctx = self.ctx
        environment = self._environment = self._environment or await self._build_environment()
        path = os.pathsep.join([str(python.executable.parent), environment.get("PATH", os.defpath)])
        read, write = [*self.policy.read, *python.read], (*self.policy.write, Path(environment["HOME"]))
        withheld = await withheld_outputs(ctx)  # again, because a sub-agent may have written one since
        if withheld and ctx.visit.script_started and getattr(ctx.step, "predefined_routes", None):
            results_folder(ctx).mkdir(parents=True, exist_ok=True)
            read.append(results_folder(ctx))
        return {**environment, "PATH": path}, replace(self.policy, read=tuple(read), write=write, withheld=withheld)

    async def run(
        self,
        argv: Sequence[str],
        python: Python,
        on_output: Callable[[str], None],
        *extras: ProcessExtras,
    ) -> int:
        """Run a program in the visit's folder and return its exit status, or raise TimeoutError."""
        ctx = self.ctx
        environment, policy = await self.process_settings(python)
        await ctx.journal.commit()
        return await run_process(
            argv,
            cwd=ctx.folder,
            env=environment | {name: value for each in extras for name, value in each.env.items()},
            policy=replace(policy, read=(*policy.read, *(path for each in extras for path in each.read))),
            tag=ctx.run.id,
            timeout=ctx.config.timeout_seconds,
            on_output=on_output,
            pass_fds=[descriptor for each in extras for descriptor in each.pass_fds],
        )

    def hint(self, output: str) -> str:
        """The setting that would help, if the end of a failed process's output suggests that the sandbox stopped it."""
        ending = output[-2000:]
        if "Permission denied" not in ending and "Operation not permitted" not in ending:
            return ""
        if (guard := guard_of(self.ctx.run)) and (reason := guard.hint()):
            return f"\n{reason}"
        if withheld := [path for path in self.policy.withheld if path.name in ending]:
            return f"\n{withheld_reason(withheld[0])}"
        settings = "additional_read_paths or additional_write_paths" + ("" if self.policy.network else " or network")
        return f"\nIf the sandbox denied this, the step's {settings} in {STEP_CONFIG} can grant it."

    async def _build_environment(self) -> dict[str, str]:
        ctx, config, variables = self.ctx, self.ctx.config, self.ctx.variables
        await mask_passed_variables(ctx.run, config.pass_env)
        secrets = await reveal(ctx.run, [*config.selected_secrets, *config.secret_files])
        private = self._private_folder = self._private_folder or _make_private_folder(ctx.run.id)
        fixed = {
            "HOME": str(private),
            "TMPDIR": str(private),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            "STEP_OUTPUT_DIR": str(ctx.folder),
            "DB_PATH": str(self.database.path),
            "RUN_DATE": variables["RUN_DATE"],
            "TURNOUT_IDEMPOTENCY_KEY": ctx.idempotency_key,
            TARGET_RUN_PATH: variables.get(TARGET_RUN_PATH),
            "TASK_ID": ctx.visit.started.task_id,
            "TASK_INSTRUCTIONS": ctx.visit.started.instructions,
        }
        return (
            inherited_environment(config.pass_env, network=config.network)
            | {f"VAR_{name}": value for name, value in variables.items() if not name.startswith(".")}
            | {name: value for name, value in fixed.items() if value is not None}
            | {f"SECRET_{name}": secrets[name] for name in config.selected_secrets}
            | {f"SECRET_FILE_{name}": _write_secret(private, name, secrets[name]) for name in config.secret_files}
        )


def _write_secret(folder: Path, name: str, value: str) -> str:
    file = folder / f".secret-{name}"
    file.touch(mode=0o600)
    # ssh refuses a key without its final newline, which is stripped when a secret is read from standard input.
    file.write_bytes(os.fsencode(value + "\n" * ("\n" in value and not value.endswith("\n"))))
    return str(file)


def _make_private_folder(run_id: str) -> Path:
    """Make a folder for a process's HOME and TMPDIR, named so that `clear_leftovers` can find it after a crash."""
    return Path(tempfile.mkdtemp(prefix=_private_prefix(run_id))).resolve()


@asynccontextmanager
async def temporary_home(run_id: str) -> AsyncIterator[Path]:
    """A private folder that is removed when the block is left."""
    folder = _make_private_folder(run_id)
    try:
        yield folder
    finally:
        await _remove_private_folder(folder)


async def _remove_private_folder(folder: Path) -> None:
    try:
        os.rmdir(folder)  # most are empty, and need no thread
    except OSError:
        await asyncio.shield(asyncio.to_thread(remove_tree, folder))


def clear_leftovers(run_id: str) -> None:
    """End the processes that a dead owner left, and remove their private folders, which may hold secrets."""
    end_tagged(run_id)
    for folder in Path(tempfile.gettempdir()).glob(f"{_private_prefix(run_id)}*"):
        remove_tree(folder)


def _private_prefix(run_id: str) -> str:
    """It ends in a character that no id has, because a child run's id begins with its parent's."""
    return f"turnout-{run_id}_"
