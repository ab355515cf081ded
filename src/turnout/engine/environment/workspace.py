"""Where a step's processes run: their policy, environment, interpreter and private folder."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from turnout.agents.tools.database import WorkflowDatabase
from turnout.engine.context import StepContext
from turnout.sandbox.environment import inherited_environment
from turnout.sandbox.files import remove_tree
from turnout.sandbox.packages import Python, python_with
from turnout.sandbox.process import run_process
from turnout.sandbox.process_tree import end_tagged
from turnout.workflow.evaluation import TARGET_RUN_PATH
from turnout.workflow.snapshot import DATABASE, STEP_CONFIG
from turnout.workflow.steps import Step


class Workspace:
    def __init__(self, ctx: StepContext[Step]) -> None:
        self.ctx = ctx
        self.policy = ctx.runtime.policy(ctx)
        self.database = WorkflowDatabase(ctx.run.workflow.folder / DATABASE, self.policy)
        self.tool_names: dict[str, str] = {}
        """What the agent calls each "server:tool"."""
        self._private: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._private:
            remove_tree(self._private)

    async def python(self, script: str | None = None) -> Python:
        return await python_with(self.ctx.run.workflow.manifest.capabilities.python_packages, script)

    async def run(
        self,
        argv: Sequence[str],
        python: Python,
        on_output: Callable[[str], None],
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> int:
        ctx, environment = self.ctx, self._environment
        path = os.pathsep.join([str(python.executable.parent), environment.get("PATH", os.defpath)])
        read, write = (*self.policy.read, *python.read), (*self.policy.write, Path(environment["HOME"]))
        await ctx.journal.commit()
        return await run_process(
            argv,
            cwd=ctx.folder,
            env={**environment, "PATH": path, **(env or {})},
            policy=replace(self.policy, read=read, write=write),
            tag=ctx.run.id,
            timeout=ctx.config.timeout_seconds,
            on_output=on_output,
            pass_fds=pass_fds,
        )

    def hint(self, output: str) -> str:
        """The setting that would help, if a failed process's last words suggest that the sandbox stopped it."""
        if "Permission denied" not in output[-2000:] and "Operation not permitted" not in output[-2000:]:
            return ""
        settings = "additional_read_paths or additional_write_paths" + ("" if self.policy.network else " or network")
        return f"\nIf the sandbox denied this, the step's {settings} in {STEP_CONFIG} can grant it."

    @cached_property
    def _environment(self) -> dict[str, str]:
        ctx, variables = self.ctx, self.ctx.variables
        private = self._private = private_folder(ctx.run.id)
        fixed = {
            "HOME": str(private),
            "TMPDIR": str(private),
            "PYTHONUNBUFFERED": "1",
            "PYTHONUTF8": "1",
            "STEP_OUTPUT_DIR": str(ctx.folder),
            "DB_PATH": str(self.database.path),
            "RUN_DATE": variables["RUN_DATE"],
            "TURNOUT_IDEMPOTENCY_KEY": f"{ctx.run.id}-{ctx.visit.origin}",
            TARGET_RUN_PATH: variables.get(TARGET_RUN_PATH),
            "TASK_ID": ctx.visit.started.task_id,
            "TASK_INSTRUCTIONS": ctx.visit.started.instructions,
        }
        return (
            inherited_environment(ctx.config.pass_env)
            | {f"VAR_{name}": value for name, value in variables.items()}
            | {name: value for name, value in fixed.items() if value is not None}
            | self._secrets(private)
        )

    def _secrets(self, private: Path) -> dict[str, str]:
        config, reveal = self.ctx.config, self.ctx.journal.reveal
        granted = {f"SECRET_{name}": reveal(name) for name in config.selected_secrets}
        for name in config.secret_files:
            value, file = reveal(name), private / f".secret-{name}"
            file.touch(mode=0o600)
            # ssh refuses a key without the final newline, which storing it from standard input took off.
            file.write_bytes(os.fsencode(value + "\n" * ("\n" in value and not value.endswith("\n"))))
            granted[f"SECRET_FILE_{name}"] = str(file)
        return granted


def private_folder(run_id: str) -> Path:
    return Path(tempfile.mkdtemp(prefix=f"turnout-{run_id}-")).resolve()


def clear_leftovers(run_id: str) -> None:
    """End the processes that a dead owner left, and remove their private folders, which may hold secrets."""
    end_tagged(run_id)
    for folder in Path(tempfile.gettempdir()).glob(f"turnout-{run_id}-*"):
        remove_tree(folder)
