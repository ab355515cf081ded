"""How a worker comes to own the run that Temporal has given it."""

import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from turnout.engine.lifecycle import control
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.writer import Journal
from turnout.sandbox.files import remove_tree
from turnout.store.database import Row
from turnout.store.home import Home


async def take(home: Home, row: Row, worker: str, confirm: Callable[[], Awaitable[None]]) -> OwnedRun:
    """Own the run whose row was just read. `confirm` raises unless Temporal still means this worker to have it."""
    if displacing := row["worker"] is not None and row["status"] == "running":
        await confirm()  # or a worker that wakes would act on old orders, and displace its successor
    return await control.own(partial(_assign, home, row, worker, displacing=displacing))


def _assign(home: Home, row: Row, worker: str, *, displacing: bool) -> OwnedRun:
    run_id = row["id"]
    if not (claim := home.owners.assign(row, worker)):
        raise Refusal(ErrorCode.RUN_BUSY, f"Run {run_id} is held by another process.")
    with control.owning(Journal.open(home, run_id, claim)) as run:
        if run.cancelling:
            return run
        if run.state.traits.executes_plan and not run.workflow.folder.is_dir():
            raise Refusal(
                ErrorCode.RUN_FOLDER_MISSING, f"This machine lacks {run.workflow.folder}. Mount it, or cancel the run."
            )
        if displacing:
            _separate_outputs(run, row["epoch"])
        return run


def _separate_outputs(run: OwnedRun, epoch: int) -> None:
    """Leave the last owner's output folders to it, and go on in copies.

    Its processes may be alive on another machine. The sandbox ties them to the folders themselves, not to their names.
    A script's next try is a visit of its own, and gets a new folder anyway.
    """
    for visit in run.state.visits:
        if visit.status == "running" and not visit.script_started:
            _replace_with_copy(run.folder_of(visit), run.folder / "attempts", str(epoch))


def _replace_with_copy(folder: Path, attempts: Path, attempt: str) -> None:
    """If this is cut off at any point, calling it for the next attempt makes up for that."""
    copy = attempts / "next" / folder.name
    if folder.exists():
        remove_tree(copy)
        with suppress(shutil.Error):  # raised at the end, for such as a socket, or a file that has just vanished
            shutil.copytree(folder, copy, symlinks=True)
        (attempts / attempt).mkdir(exist_ok=True)
        folder.rename(attempts / attempt / folder.name)
    if copy.exists():
        copy.rename(folder)
