"""The schedules of workflow.json, and the instants at which they are due."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field

from turnout.errors import closest
from turnout.workflow.model import FileModel, Id, OneOrMore, Text, refuse_repeats
from turnout.workflow.widening_rules import FLOW, SCHEDULE, Grant, Scale

MAX_SCHEDULES = 1000
PULSE = "pulse"

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * SUN",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def due_times(cron_expression: str, zone: tzinfo, after: float) -> Iterator[int]:
    """Every due instant later than `after`, in order, as seconds since the epoch."""
    # cronsim runs a fixed time of day once on clock-change days only for five fields, so seconds are added here.
    seconds, minutes = _split(cron_expression)
    minute = _next_minute(minutes, zone, int(after // 60 * 60) - 1)
    while minute is not None:
        yield from (minute + second for second in seconds if minute + second > after)
        minute = _next_minute(minutes, zone, minute)


def in_words(cron_expression: str) -> str:
    """What an expression means, such as "At 09:30 on Monday through Friday"."""
    return CronSim(" ".join(_standard_fields(cron_expression)), datetime.fromtimestamp(0, UTC)).explain()


@lru_cache(maxsize=4096)
def _split(cron_expression: str) -> tuple[list[int], str]:
    fields = _standard_fields(cron_expression)
    parsed = CronSim(" ".join(fields), datetime.fromtimestamp(0, UTC))
    return sorted(parsed.seconds), " ".join(fields[-5:])


def _standard_fields(cron_expression: str) -> list[str]:
    """The five or six fields that a macro, or an expression in the style of Quartz or EventBridge, stands for."""
    text = cron_expression.strip().lower()
    if text.startswith("@") and text not in _MACROS:
        raise ValueError(f"the names that stand for a time are {', '.join(_MACROS)}")
    fields = _MACROS.get(text, text).split()
    # Those two put "?" for the day or the weekday, and end with a year, which is optional in Quartz.
    is_quartz_style = len(fields) > 5 and "?" in fields
    has_year = len(fields) == 7 or (len(fields) == 6 and "?" in (fields[2], fields[4]))
    if has_year and fields.pop() != "*":
        raise ValueError("a schedule cannot be limited to a year")
    if is_quartz_style and re.search(r"(^|[,-])\d", fields[-1]):
        raise ValueError('with "?", weekday 1 is Sunday in some programs and Monday in others, so use a name like MON')
    return ["*" if field == "?" else field for field in fields]


@lru_cache(maxsize=4096)
def _next_minute(five_fields: str, zone: tzinfo, after: int) -> int | None:
    """Cached, since schedules that come due together ask the same question."""
    # During a repeated hour, cronsim may offer a time from the hour's first pass.
    minutes = (int(at.timestamp()) for at in CronSim(five_fields, datetime.fromtimestamp(after, zone)))
    return next((minute for minute in minutes if minute > after), None)


def _cron(expression: str) -> str:
    try:
        if next(due_times(expression, UTC, 0), None) is not None:
            return expression
        problem = "that date does not exist"
    except CronSimError as error:
        problem = str(error).lower()
    except ValueError as error:
        problem = str(error)
    raise ValueError(
        f'is "{expression}": {problem}. Write minute, hour, day, month and weekday, such as "30 9 * * MON-FRI", '
        "or six fields with seconds first."
    )


def valid_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        example = closest(name, available_timezones()) or "Europe/Paris"
        raise ValueError(f'is "{name}", which is not a time zone. Use an IANA name, such as "{example}".') from None
    return name


CronExpression = Annotated[
    str,
    Field(max_length=500, description="Five fields, six with seconds first, or @daily and the like."),
    AfterValidator(_cron),
]
ZoneName = Annotated[str, Field(max_length=100), AfterValidator(valid_zone)]


class Schedule(FileModel):
    """When to run the workflow, and with which choices."""

    id: Annotated[Id, SCHEDULE]
    cron_expression: Annotated[CronExpression, SCHEDULE]
    timezone: Annotated[ZoneName, SCHEDULE] = "UTC"
    enabled: Annotated[bool, SCHEDULE] = True
    group_names: Annotated[OneOrMore[str], SCHEDULE] = Field(
        [], description="The groups to run. All enabled groups by default."
    )
    route_selections: Annotated[dict[str, str], FLOW] = Field(
        {}, description="The route to take, by the id of its switch."
    )
    human_inputs: Annotated[dict[str, Text], Grant("answer")] = Field(
        {}, description="Answers given in advance, by step id."
    )
    wait_for_human: Annotated[bool, Scale("oversight", (True, False))] = Field(
        False, description="Ask a person and wait, in place of taking a default or failing."
    )
    collision_policy: Annotated[Literal["skip", "queue_latest"], SCHEDULE] = Field(
        "skip", description="What to do when this schedule's last run is still going. A waiting run does not count."
    )
    pulse_review_only: Annotated[bool, SCHEDULE] = Field(False, description="Start a Pulse pass instead of a run.")

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone)

    def times(self, after: float) -> Iterator[int]:
        return due_times(self.cron_expression, self.zone, after)

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self.zone)


def _distinct(schedules: list[Schedule]) -> list[Schedule]:
    refuse_repeats((schedule.id for schedule in schedules), "schedule id")
    return schedules


Schedules = Annotated[list[Schedule], Field(max_length=MAX_SCHEDULES), AfterValidator(_distinct)]
