"""The executor for a `for_each` step: one child run for each item."""

import asyncio
import json
import os
from collections.abc import Iterator, Sequence
from copy import copy
from hashlib import sha256
from pathlib import Path
from typing import Any

from turnout.engine.context import StepContext
from turnout.engine.executors.child_runs.inheritance import inner_child, inner_child_id
from turnout.engine.executors.child_runs.item_times import check_times
from turnout.engine.executors.child_runs.items import read_items
from turnout.engine.executors.child_runs.outcomes import failure_of
from turnout.engine.executors.child_runs.supervisor import run_children
from turnout.engine.run import RunView, run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import children
from turnout.journal.children import NewChild
from turnout.journal.events import RunCreated
from turnout.journal.state import VisitState
from turnout.sandbox.files import flush_to_disk
from turnout.store.database import Row
from turnout.store.writer import Write
from turnout.workflow import lossless_json
from turnout.workflow.steps import ITEM_FILE, ITEM_PATH, ForEachStep
from turnout.workflow.variables import ITEM_KEY, fill, item_fields

MAX_KEY_LENGTH = 500


async def run_for_each(ctx: StepContext[ForEachStep]) -> None:
    step = ctx.step

    async def start() -> tuple[int, Write]:
        items = await read_items(ctx)
        return len(items), await asyncio.to_thread(_queue, ctx, items)

    rows = await run_children(ctx, start, step.max_concurrent)
    await asyncio.to_thread(lambda: ctx.write_outputs(list(_results(ctx, rows))))
    failed = [row for row in rows if row["status"] == "failed"]
    out_of_money = any(row["error_code"] == ErrorCode.BUDGET_EXCEEDED for row in failed)  # which is no item's fault
    if out_of_money or (step.allowed_failures != "all" and len(failed) > step.allowed_failures):
        raise failure_of(failed, f"{len(failed)} of {len(rows)} items failed")


def _queue(ctx: StepContext[ForEachStep], items: Sequence[Any]) -> Write:
    """Check and save the items before any child exists. They stay out of the journal, which is masked."""
    check_times(ctx, items)
    keys, template = _keys(ctx, items), inner_child(ctx, ctx.step.id)
    template.once_per_key = ctx.step.once_per_key
    for name in (ITEM_FILE, ITEM_PATH):  # an outer batch's
        template.inherited.pop(name, None)
    path, new = _items_file(ctx.run, ctx.visit), list[NewChild]()
    path.parent.mkdir(parents=True, exist_ok=True)
    template.item_file = os.path.relpath(path, ctx.run.workflow.folder)
    with path.open("wb") as file:
        for position, (key, item) in enumerate(zip(keys, items, strict=True), 1):
            new.append((inner_child_id(ctx, position), _child(ctx, template, position, key, item, file.tell())))
            file.write(lossless_json.dumps({"key": key, "item": item}).encode(errors="surrogatepass") + b"\n")
        flush_to_disk(file)
    return children.creation(new)


def _child(
    ctx: StepContext[ForEachStep], template: RunCreated, position: int, key: str, item: Any, offset: int
) -> RunCreated:
    child = copy(template)
    child.position, child.item_key, child.item_offset = position, key, offset
    child.variables = template.variables | {ITEM_KEY: key}
    if ctx.step.items_glob:
        child.inherited = template.inherited | {ITEM_PATH: os.path.relpath(item["path"], ctx.run.workflow.folder)}
    if ctx.step.once_per_key or template.idempotency_key:
        within = template.workflow_key if ctx.step.once_per_key else ctx.idempotency_key
        child.idempotency_key = sha256(json.dumps([within, ctx.step.id, key]).encode()).hexdigest()[:32]
    return child


def _keys(ctx: StepContext[ForEachStep], items: Sequence[Any]) -> list[str]:
    if not (template := ctx.step.key):
        return [str(position) for position in range(1, len(items) + 1)]
    variables = {name: value for name, value in ctx.variables.items() if not name.startswith(".")}
    positions: dict[str, int] = {}
    for position, item in enumerate(items, 1):
        try:
            key = ctx.journal.mask(fill(template, variables | item_fields(item))).strip()
        except Failure as error:
            raise Failure(error.code, f"Item {position} has no key. {error.message}") from None
        if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
            problem = f'The key "{template}" of item {position} must be one line of 1 to {MAX_KEY_LENGTH} characters.'
            raise Failure(ErrorCode.BAD_ITEMS, f"{problem} Correct the item, or choose another key.")
        if (first := positions.setdefault(key, position)) != position:
            problem = f'Items {first} and {position} have the same key, "{key}".'
            raise Failure(ErrorCode.DUPLICATE_KEY, f'{problem} Remove one, or make "key" tell them apart.')
    return list(positions)


def item_keys(run: RunView, visit: VisitState) -> list[str]:
    """The keys of all the items that a visit listed, including those that were skipped."""
    with _items_file(run, visit).open("rb") as lines:
        return [json.loads(line)["key"] for line in lines]


def _items_file(run: RunView, visit: VisitState) -> Path:
    return run.folder / "items" / f"{visit.origin}.jsonl"


def _results(ctx: StepContext[ForEachStep], rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """An item that had no child, or whose child a person cancelled, was skipped."""
    by_position = {row["position"]: row for row in rows}
    with _items_file(ctx.run, ctx.visit).open("rb") as lines:
        for position, line in enumerate(lines, 1):
            row = by_position.get(position)
            yield lossless_json.loads(line) | {
                "status": row["status"] if row and row["status"] != "cancelled" else "skipped",
                "run_id": row and row["id"],
                "folder": row and str(run_folder(row["folder"], row["id"]) / "execution"),
                "error": row and row["error_message"],
            }
