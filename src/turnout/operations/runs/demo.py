"""A first run that needs no model, no key and no workflow of one's own."""

import asyncio
import json
import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from turnout import templates
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.operations.runs.running import run_full_workflow
from turnout.reports.runs import Run

REPORT = "execution/report/report.md"


@operation("decide", Permission.MANAGE_HOME, for_agents=False)  # the caller chooses what the steps may read
async def run_demo(ctx: Context, folder: str = ".") -> Run:
    """Audit a folder with the repo-audit template, changing nothing in it. The report is execution/report/report.md."""
    if ctx.root:
        raise Refusal(
            ErrorCode.OUTSIDE_ROOT, f"The demo keeps its workflow outside {ctx.root}. Run it with: turnout demo"
        )
    workflow, variables = await asyncio.to_thread(_prepare, ctx, folder)
    return await run_full_workflow(
        ctx, workflow, route_selections={"mode": "audit"}, variables=variables, unattended=True
    )


def _prepare(ctx: Context, folder: str) -> tuple[Path, dict[str, str]]:
    """Make a workflow for auditing the folder, and return it with the variables of its run."""
    target = Path(folder).expanduser().resolve()
    if not target.is_dir():
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"{target} is not a folder. Name the folder to audit.")
    if target.is_relative_to(ctx.home.path):
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f"No step can read Turnout's records in {target}. Try another folder."
        )
    workflow = _folder_outside(target, ctx.home.path)
    templates.copy("repo-audit", workflow)
    (workflow / "db").mkdir()
    (workflow / "db/listings.json").write_text(json.dumps(_listings(target, ctx.home.path)))
    return workflow, {"TARGET": str(target), **_git_folders(target)}


def _folder_outside(target: Path, home: Path) -> Path:
    places = [Path(tempfile.gettempdir()).resolve(), user_cache_path("turnout").resolve()]
    place = min(places, key=lambda place: (place.is_relative_to(home), place.is_relative_to(target)))
    place.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="demo-", dir=place))


def _listings(target: Path, home: Path) -> dict[str, list[str]]:
    """The entries of the folders on the way down to the home folder, which no sandboxed process can list."""
    listings = {}
    for inner in (home, *home.parents):
        if inner != target and inner.is_relative_to(target):
            with suppress(OSError):
                listings[str(inner.parent)] = [name for name in os.listdir(inner.parent) if inner.parent / name != home]
    return listings


def _git_folders(target: Path) -> dict[str, str]:
    """A subfolder's or a worktree's history lies outside it, and has to be granted too."""
    command = ["git", "rev-parse", "--show-toplevel", "--git-common-dir"]
    try:
        output = subprocess.run(command, cwd=target, capture_output=True, check=True).stdout
        top, history = (str((target / os.fsdecode(line)).resolve()) for line in output.splitlines())
    except (OSError, ValueError, subprocess.CalledProcessError):
        return {}
    return {"REPOSITORY": top, "GIT_FOLDER": history}
