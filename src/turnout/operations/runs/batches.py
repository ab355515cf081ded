"""Operations on child runs and on the keys of `once_per_key`."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from turnout.engine.lifecycle.child_resume import retry_children
from turnout.engine.lifecycle.control import topmost
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.inbox import read_state
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.reports.runs import RunSummary, summaries, utc_datetime
from turnout.runners.base import ServingRunner
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.tables.item_keys import ItemKey
from turnout.workflow.steps import ForEachStep

Limit = Annotated[int, Field(ge=1, le=10_000)]
Visit = Annotated[int | None, Field(description="The number of a visit that has children. The last by default.")]


@dataclass
class ChildRunList:
    runs: list[RunSummary]
    statuses: dict[str, int]
    """How many children the visit has in all, by status."""
    next_after: int | None
    """What to give as `after` for the next page, if there is one."""


@dataclass
class RetriedChildRuns:
    retried: int
    """How many were tried again. An item whose key another run has taken or finished since is left out."""


@dataclass
class TakenKey:
    key: str
    run_id: str
    done_at: datetime | None
    """Null while it is under way."""


@dataclass
class TakenKeys:
    keys: list[TakenKey]


@operation("read")
def list_child_runs(
    ctx: Context,
    run_id: str,
    *,
    visit: Visit = None,
    status: Literal["queued", "running", "waiting", "completed", "failed", "cancelled"] | None = None,
    after: Annotated[int, Field(ge=0, le=2**31)] = 0,
    limit: Limit = 100,
) -> ChildRunList:
    """The items, branches or called workflow of one of a run's steps, in order."""
    db = ctx.home.db
    if (origin := _origin_of(ctx, run_id, visit)) is None:
        return ChildRunList([], {}, None)
    rows = tables.runs.children(db, run_id, origin, status=status, after=after, limit=limit + 1)
    reachable = set(ctx.workflow_keys())  # A called workflow may be beyond the caller's reach.
    run_ids = [row["id"] for row in rows[:limit] if row["workflow_key"] in reachable]
    found = {run.run_id: run for run in summaries(ctx.home, run_ids)}
    next_after = rows[limit - 1]["position"] if len(rows) > limit else None
    return ChildRunList([found[each] for each in run_ids], tables.runs.count_children(db, run_id, origin), next_after)


def _origin_of(ctx: Context, run_id: str, visit: int | None) -> int | None:
    """The number under which a visit's children are stored, or None if it has none."""
    state = read_state(ctx.home.db, ctx.run(run_id)["id"])
    origins = {each.number: each.origin for each in state.visits if each.origin in state.batches}
    return origins.get(max(origins, default=0) if visit is None else visit)


@operation("run", Permission.OPERATE)
async def retry_child_runs(ctx: Context, run_id: str, *, visit: Visit = None) -> RetriedChildRuns:
    """Try every failed item or branch of one step again, on the workflow as it is now. Steps that the run has already
    done are not repeated. If the step failed the run, resume_run retries them and carries on."""

    def queue() -> tuple[list[Row], int]:
        db, origin = ctx.home.db, _origin_of(ctx, run_id, visit)
        failed = [] if origin is None else tables.runs.children(db, run_id, origin, status="failed", limit=1)
        if not failed:
            raise Refusal(ErrorCode.NOT_FOUND, f"That step of run {run_id} has no failed child runs.")
        return retry_children(ctx.home, ctx.run(failed[0]["id"]))

    async def carry_on(child: Row) -> None:
        async with places:
            await ctx.runner.continue_run(await asyncio.to_thread(topmost, ctx.home.db, child))

    queued, limit = await asyncio.to_thread(queue)
    if not isinstance(ctx.runner, ServingRunner):  # A server picks them up by itself, no faster than the limit allows.
        places = asyncio.Semaphore(limit)
        await asyncio.gather(*map(carry_on, queued[:1] if queued and queued[0]["awaited"] else queued))
    return RetriedChildRuns(len(queued))


@operation("read")
def list_item_keys(ctx: Context, workflow: WorkflowName, step_id: str, *, limit: Limit = 1000) -> TakenKeys:
    """The keys that a once_per_key step would skip, because they are done or under way."""
    if not (rows := tables.item_keys.taken(ctx.home.db, ctx.workflow_key(workflow), step_id, limit)):
        batches = [step.id for step in ctx.workflow(workflow).plan.walk() if isinstance(step, ForEachStep)]
        if step_id not in batches:
            raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no for_each "{step_id}". {suggestion(step_id, batches)}')
    return TakenKeys(
        [TakenKey(row["item_key"], row["claimed_by"], row["done_at"] and utc_datetime(row["done_at"])) for row in rows]
    )


@operation("decide", Permission.ADMINISTER, destructive=True)
def forget_item_key(ctx: Context, workflow: WorkflowName, step_id: str, key: str) -> TakenKeys:
    """Let a once_per_key step do an item again, repeating its effects. Returns the keys that it still skips."""
    if not tables.item_keys.forget(ctx.home.db, ItemKey(ctx.workflow_key(workflow), step_id, key)):
        done = [each.key for each in list_item_keys(ctx, workflow, step_id).keys if each.done_at]
        raise Refusal(ErrorCode.NOT_FOUND, f'Step "{step_id}" has not done "{key}". {suggestion(key, done)}')
    return list_item_keys(ctx, workflow, step_id)
