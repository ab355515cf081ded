"""Durable timers: the `wait` step, and the pause before a retry."""

import asyncio
import time
from collections.abc import Mapping
from zoneinfo import ZoneInfo

from turnout.engine.context import StepContext
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import WaitEnded, WaitStarted
from turnout.journal.questions import Waiting
from turnout.workflow import waits
from turnout.workflow.schedules import valid_zone
from turnout.workflow.steps import Step, WaitStep
from turnout.workflow.variables import fill

MAX_SLEEP_SECONDS = 60
"""A longer wait parks the run, so that it holds no process."""


async def run_wait(ctx: StepContext[WaitStep]) -> None:
    if not ctx.visit.waited:
        until = deadline(ctx.step, ctx.variables, ctx.run.timezone)
        ctx.journal.record(WaitStarted(visit=ctx.visit.number, until=until))
    await wait_for_timer(ctx)


async def wait_for_timer(ctx: StepContext[Step]) -> None:
    """Return once the visit's timer, if it has one, has run out. Raises Waiting if the run should park until then."""
    if (wakes_at := ctx.visit.wakes_at) is None:
        return
    if ctx.runtime.waits and (seconds := wakes_at - time.time()) > 0:
        # An item that waits frees its place. A sub-agent never parks, since that would cut off the script above it.
        longest = 0 if ctx.run.state.created.ancestors else MAX_SLEEP_SECONDS
        if seconds > longest and ctx.visit.started.parent is None:
            raise Waiting(wakes_at)
        await ctx.journal.commit()
        await asyncio.sleep(wakes_at - time.time())
    ctx.journal.record(WaitEnded(visit=ctx.visit.number))


def deadline(step: WaitStep, variables: Mapping[str, str], default_zone: str | None) -> float:
    """When the step would end if it started now."""
    field = "timezone"
    try:
        name = fill(step.timezone, variables) if step.timezone else default_zone
        zone = ZoneInfo(valid_zone(name)) if name else None
        field, value = step.time
        return waits.deadline(field, fill(value, variables), time.time(), zone)
    except ValueError as error:
        raise Failure(ErrorCode.BAD_TIME, f'Its "{field}" {error}') from None
