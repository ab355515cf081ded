"""An agent's shell tool."""

from contextlib import suppress
from dataclasses import dataclass

from turnout.engine.environment.output import BoundedOutput
from turnout.engine.environment.workspace import Workspace
from turnout.error_codes import ErrorCode
from turnout.errors import Failure

MAX_HEAD = 16_000_000
MAX_TAIL = 100_000


@dataclass(frozen=True)
class Shell:
    """Provides the `run_shell` tool."""

    workspace: Workspace

    async def run_shell(self, command: str) -> str:
        """Run a bash command in your output folder, and get its output. Nothing that it starts outlives it."""
        pieces: list[str] = []
        output = BoundedOutput(pieces.append, head=MAX_HEAD, tail=MAX_TAIL)
        exit_code = None
        with suppress(TimeoutError):
            exit_code = await self.workspace.run(["bash", "-c", command], await self.workspace.python(), output.write)
        output.close()
        printed = "".join(pieces)
        if exit_code is None:
            seconds = self.workspace.ctx.config.timeout_seconds
            raise Failure(ErrorCode.TIMEOUT, f"{printed}\n[stopped after {seconds:g} seconds (timeout_seconds)]")
        if exit_code:
            raise Failure(
                ErrorCode.COMMAND_FAILED, f"{printed}\n[exit status {exit_code}]{self.workspace.hint(printed)}"
            )
        return printed or "[no output]"
