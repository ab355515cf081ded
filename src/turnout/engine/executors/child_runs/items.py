"""Reading the items of a `for_each` step from a file, a folder or the workflow's database."""

import asyncio
import hashlib
import os
from dataclasses import replace
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Any, cast

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import resolve
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors.child_runs.item_files import MAX_FILE_BYTES, parse_items
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import real_path
from turnout.sandbox.policy import Policy
from turnout.workflow.globs import matching_names
from turnout.workflow.steps import ForEachStep

MAX_ITEMS = 100_000


async def read_items(ctx: StepContext[ForEachStep]) -> list[Any]:
    step = ctx.step
    if step.items_file:
        items = await asyncio.to_thread(_from_file, ctx, step.items_file)
    else:
        async with Workspace.open(ctx) as workspace:
            if step.items_sql:
                items = await workspace.database.rows(step.items_sql, limit=MAX_ITEMS + 1)
            else:
                items = await asyncio.to_thread(_from_folder, ctx, workspace.policy, step.items_glob or "")
    if len(items) > MAX_ITEMS:
        raise Failure(ErrorCode.BAD_ITEMS, f"There are more than {MAX_ITEMS:,} items. Split them over several runs.")
    return items


def _from_file(ctx: StepContext[ForEachStep], name: str) -> list[Any]:
    if not (file := resolve(ctx.run, name)):
        remedy = "Have an earlier step write it, or put it in the workflow's folder."
        raise Failure(ErrorCode.BAD_ITEMS, f'The items_file "{name}" does not exist. {remedy}')
    return parse_items(file.read(MAX_FILE_BYTES + 1), name, ctx.step.items_path)


def _from_folder(ctx: StepContext[ForEachStep], policy: Policy, template: str) -> list[Any]:
    """Like a dependency, a pattern grants its own folder within the workflow's. Any other needs a grant."""
    home, pattern = ctx.run.workflow.folder, ctx.fill(template)
    own = Path(os.path.normpath(home / fixed_part(template)))
    if own.is_relative_to(home) and real_path(own) == str(own):
        policy = replace(policy, read=(*policy.read, own))
    if not (folder := home / os.path.expanduser(fixed_part(pattern))).is_dir():
        raise Failure(
            ErrorCode.BAD_ITEMS,
            f'The folder {folder} of items_glob does not exist. Create it, or correct "{template}".',
        )
    matches = (home / name for name in matching_names(pattern, home))
    paths = sorted(islice(filter(_is_document, matches), MAX_ITEMS + 1))
    return [_describe(policy, path) for path in paths]


def fixed_part(pattern: str) -> str:
    """The folders before the first wildcard or placeholder."""
    return os.path.dirname(min((pattern.partition(mark)[0] for mark in ("*", "?", "[", "{{")), key=len))


def _is_document(path: Path) -> bool:
    """Office and Windows leave files of their own beside people's. `glob` already leaves out hidden ones."""
    return path.is_file() and not path.name.startswith("~$") and path.name.lower() not in ("thumbs.db", "desktop.ini")


def _describe(policy: Policy, path: Path) -> dict[str, str]:
    with policy.open(path, "rb") as file:
        digest = hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
    return {"path": str(policy.resolve(path)), "name": path.name, "sha256": digest}
