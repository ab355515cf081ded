"""The files that a run is given when it starts: the plan's `inputs`, and a webhook's payload."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from turnout.engine.gates.durability import sync_output
from turnout.engine.run import INPUTS
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.files import open_beneath, remove_tree, walk_beneath
from turnout.workflow.steps import ERROR_FILE, ITEM_FILE

GivenFiles = Mapping[str, bytes | Path]
"""By the name on which steps depend, a file's content or the file to copy."""


def given_to(run_folder: Path) -> dict[str, Path]:
    """The files that a run was given, without those that Turnout wrote beside them. This blocks."""
    names = map(str, walk_beneath(run_folder / INPUTS))
    return {name: run_folder / INPUTS / name for name in names if name not in (ERROR_FILE, ITEM_FILE)}


def save_given(run_folder: Path, files: GivenFiles) -> None:
    """Put the files in a new run's folder and flush them to disk. Call it before the run is stored. This blocks."""
    try:
        for name, content in files.items():
            with open_beneath(run_folder / INPUTS, name, "wb") as target:
                if isinstance(content, bytes):
                    target.write(content)
                else:
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, target)
    except OSError as error:
        remove_tree(run_folder)
        problem = f'The input "{name}" cannot be copied: {error.filename or name}: {error.strerror}.'
        raise Refusal(ErrorCode.MISSING_INPUT, f"{problem} Name a file that can be read.") from None
    if files:
        sync_output(run_folder)
