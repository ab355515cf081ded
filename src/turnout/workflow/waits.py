"""Reading the length or the end of a `wait` step."""

import math
import re
from datetime import datetime, time, timedelta, tzinfo

MAX_WAIT = timedelta(days=3650)
SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600}

_TIME_OF_DAY = re.compile(r"(\d{1,2})(?::(\d\d))?(?::(\d\d))? *([ap]m)?", re.IGNORECASE)


def deadline(field: str, value: str, now: float, zone: tzinfo | None) -> float:
    """When a wait that starts `now` ends. A time with no offset is in `zone`, or else in this machine's.

    Raises ValueError with the rest of a sentence that begins with the field's name.
    """
    end = _until(value.strip(), now, zone) if field == "until" else now + _amount(value) * SECONDS_IN[field]
    if end - now > MAX_WAIT.total_seconds():
        raise ValueError(f'is "{value}", which is more than {MAX_WAIT.days // 365} years away.')
    return end


def _amount(value: str) -> float:
    try:
        amount = float(value)
    except ValueError:
        amount = math.nan
    if not amount >= 0:
        raise ValueError(f'is "{value}". Give a number that is not negative, such as 30 or 1.5.')
    return amount


def _until(value: str, now: float, zone: tzinfo | None) -> float:
    try:
        if (match := _TIME_OF_DAY.fullmatch(value)) and (match[2] or match[4]):
            return _next(_time_of_day(match), now, zone)
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except ValueError:
        examples = '"17:00", or a date and time such as "2027-03-01T09:00"'
        raise ValueError(
            f'is "{value}", which cannot be read as a time. Give a time of day such as {examples}.'
        ) from None


def _time_of_day(match: re.Match[str]) -> time:
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    if half := match[4]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (half.lower() == "pm")
    return time(hour, minute, second)


def _next(of_day: time, now: float, zone: tzinfo | None) -> float:
    today = datetime.fromtimestamp(now, zone).date()
    occurrences = (datetime.combine(today + timedelta(days), of_day, zone).timestamp() for days in (0, 1))
    return next(at for at in occurrences if at > now)
