"""The builder's file tools. It reads runs and report pages freely, and any other file with its user's consent."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.agents.tools import Tool, ToolResult, tool
from turnout.agents.tools.files import Files
from turnout.builder.consent import remarks, require_consent, was_allowed
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.files import real_path
from turnout.sandbox.policy import Policy


class BuilderFiles:
    """`anywhere` says that the user may be asked about files outside the workflow, as an admin of all of them may."""

    def __init__(self, run: OwnedRun, *, anywhere: bool) -> None:
        self._run = run
        self._folder = run.workflow.folder
        self._anywhere = anywhere

    def tools(self) -> list[Tool]:
        runs = self._run.folder.parent
        readers = self._files(runs, runs.resolve(), self._folder / "db/reports").tools()
        return [*(each for each in readers if each.repeatable), tool(self.read_sample, repeatable=True)]

    async def read_sample(
        self, path: str, offset: Annotated[int, Field(ge=0)] = 0, encoding: str = ""
    ) -> str | ToolResult:
        """Read a file, or list a folder, that your user has named, so that you need not guess its format. They are
        asked first, and a folder's consent covers the files in it."""
        real = self._locate(path)
        files = self._files(self._folder, real)
        files.policy.resolve(real)  # Nobody is asked about Turnout's home, which no answer opens.
        if not any(was_allowed(self._run, _question(each)) for each in (real, *real.parents)):
            require_consent(self._run, _question(real), {})
        result = await (files.list_files(str(real)) if real.is_dir() else files.read_file(str(real), offset, encoding))
        return f"[{real}]\n{result}{remarks(self._run)}" if isinstance(result, str) else result

    def _locate(self, path: str) -> Path:
        """A user who types a relative path may mean it from the workflow, from where they are, or from beside it."""
        if "\0" in path:
            raise Refusal(ErrorCode.INVALID_ARGUMENTS, "A path cannot hold a null character.")
        starts = (self._folder, Path.cwd(), self._folder.parent) if self._anywhere else (self._folder,)
        candidates = [Path(real_path(start / os.path.expanduser(path))) for start in starts]
        if not (self._anywhere or candidates[0].is_relative_to(self._folder)):
            raise Refusal(ErrorCode.FORBIDDEN, f"Your user can show you only files in {self._folder}.")
        if found := next((each for each in candidates if each.exists()), None):
            return found
        tried = " or ".join(dict.fromkeys(map(str, candidates)))
        raise Refusal(ErrorCode.MISSING_INPUT, f"There is no file at {tried}. Ask your user for its full path.")

    def _files(self, start: Path, *readable: Path) -> Files:
        policy = Policy(read=readable, hidden=(self._run.home.path,), remedy="Ask for it with read_sample.")
        return Files(policy, start, self._run.journal.mask)


def _question(path: Path) -> str:
    return f"Allow the builder to read {path}? What it reads is sent to its model."
