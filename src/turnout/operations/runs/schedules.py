"""Operations that list and preview schedules, show their history, and fire one by hand."""

import asyncio
import time
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime, Field

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import RunCreated
from turnout.operations.context import Context, WorkflowName
from turnout.operations.idempotency import IdempotencyKey, KeyedRequest
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.operations.runs.approval_guards import from_caller, refuse_schedule
from turnout.operations.runs.running import submit_each
from turnout.reports.runs import Run
from turnout.reports.ticks import Tick, recent_ticks
from turnout.scheduling.firing import admit_runs, find_schedule, schedules_of
from turnout.store.identity import pause_reason, register
from turnout.store.tables import ticks
from turnout.workflow.definition import Workflow
from turnout.workflow.schedules import CronExpression, Schedule, ZoneName, due_times, in_words

Count = Annotated[int, Field(ge=1, le=10_000)]

EXPLAINED_TIMES = 3


@dataclass
class ScheduleStatus:
    """A schedule, when it is next due, and its latest tick."""

    id: str
    settings: dict[str, Any]
    words: str
    """What its cron expression means."""
    next_at: datetime | None
    last: Tick | None
    built_in: bool
    """Turnout added this schedule for Pulse, so it is not in workflow.json."""


@dataclass
class ScheduleList:
    schedules: list[ScheduleStatus]


@dataclass
class Preview:
    """The next times at which a schedule is due."""

    times: list[str]
    """In ISO 8601, with the offset of the schedule's zone."""


@dataclass
class CronExplanation(Preview):
    """What a cron expression means, and its next instants."""

    words: str


@dataclass
class TickList:
    ticks: list[Tick]


@dataclass
class Fired(Run):
    """The first run that firing a schedule started."""

    further_runs: list[Run]
    """One for each of the schedule's groups after the first."""


@operation("read")
def list_schedules(ctx: Context, workflow: WorkflowName) -> ScheduleList:
    """A workflow's schedules, when each is next due, and its last outcome."""
    key = register(ctx.home.db, loaded := ctx.workflow(workflow))
    own = {schedule.id for schedule in loaded.manifest.schedules}
    listed = _schedules(ctx, loaded).values()
    return ScheduleList([_status(ctx, key, each, built_in=each.id not in own) for each in listed])


@operation("read")
def preview_schedule(
    ctx: Context,
    workflow: WorkflowName,
    id: str,
    *,
    after: Annotated[
        datetime | None, Field(description="Now by default. With no offset, in the schedule's zone.")
    ] = None,
    count: Count = 5,
) -> Preview:
    """The next times at which a schedule is due."""
    schedule = find_schedule(_schedules(ctx, ctx.workflow(workflow)), id)
    if after and not 1970 <= after.year <= 9000:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "Preview from a year between 1970 and 9000.")
    start = after.replace(tzinfo=after.tzinfo or schedule.zone).timestamp() if after else time.time()
    try:
        return Preview([schedule.local(at).isoformat() for at in islice(schedule.times(start), count)])
    except (OverflowError, ValueError):
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "That reaches past the year 9999. Ask for fewer.") from None


@operation("read", for_agents=False)
def explain_cron(ctx: Context, cron_expression: CronExpression, timezone: ZoneName = "UTC") -> CronExplanation:
    """A cron expression in words, and when it would next be due. It saves nothing."""
    zone = ZoneInfo(timezone)
    times = islice(due_times(cron_expression, zone, time.time()), EXPLAINED_TIMES)
    return CronExplanation([datetime.fromtimestamp(at, zone).isoformat() for at in times], in_words(cron_expression))


@operation("read")
def get_schedule_history(
    ctx: Context,
    workflow: WorkflowName,
    *,
    id: Annotated[str | None, Field(description="Only this schedule.")] = None,
    limit: Count = 100,
    before: Annotated[AwareDatetime | None, Field(description="Only due times before this one.")] = None,
    older_than: Annotated[str | None, Field(description="The last entry's position, for the next page.")] = None,
) -> TickList:
    """Each time that a schedule was due or run by hand, with the outcome, newest first."""
    history = recent_ticks(ctx.home.db, ctx.workflow_key(workflow), limit, id, before, older_than)
    if id and not history:
        find_schedule(_schedules(ctx, ctx.workflow(workflow)), id)
    return TickList(history)


@operation("run", Permission.OPERATE)
async def trigger_schedule(
    ctx: Context, workflow: WorkflowName, id: str, *, idempotency_key: IdempotencyKey = None
) -> Fired:
    """Run a schedule now, even a paused one, with its backup, publishing and notification."""
    loaded, admitted = await asyncio.to_thread(_admit, ctx, workflow, id, time.time())
    keyed = KeyedRequest.of(idempotency_key, "trigger_schedule", str(workflow), id)
    runs = await submit_each(ctx, keyed, loaded, admitted)
    fired_at, run_ids = runs[0].created_at.timestamp(), [run.run_id for run in runs]
    await asyncio.to_thread(ticks.add_manual, ctx.home.db, admitted[0].workflow_key, id, fired_at, run_ids)
    return Fired(**vars(runs[0]), further_runs=runs[1:])


def _admit(ctx: Context, workflow: WorkflowName, schedule_id: str, now: float) -> tuple[Workflow, list[RunCreated]]:
    loaded = ctx.workflow(workflow)
    schedule = find_schedule(_schedules(ctx, loaded), schedule_id)
    refuse_schedule(ctx, loaded, schedule)
    return loaded, admit_runs(ctx.home, loaded, schedule, now, partial(from_caller, ctx))


def _schedules(ctx: Context, loaded: Workflow) -> dict[str, Schedule]:
    return {each.id: each for each in schedules_of(ctx.home.db, register(ctx.home.db, loaded), loaded.manifest)}


def _status(ctx: Context, key: str, schedule: Schedule, *, built_in: bool) -> ScheduleStatus:
    can_fire = schedule.enabled and not pause_reason(ctx.home.db, key)
    next_at = next(schedule.times(time.time()), None) if can_fire else None
    last = next(iter(recent_ticks(ctx.home.db, key, 1, schedule.id)), None)
    due = schedule.local(next_at) if next_at else None
    return ScheduleStatus(schedule.id, schedule.model_dump(), in_words(schedule.cron_expression), due, last, built_in)
