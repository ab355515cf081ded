"""Notifications about schedules themselves.

A notification is stored before the change that it reports is committed, under a name that is the same on every
server. A crash between the two therefore cannot lose it, and two servers store it once.
"""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from zlib import crc32

from turnout.errors import quoted
from turnout.store import notifications, tables
from turnout.store.digests import Digest, Health
from turnout.store.home import Home

MAX_LISTED = 10


def record_refusal(home: Home, key: str, reasons: Mapping[str, str], due_at: int) -> str:
    """Store a notification that these schedules have begun to be refused, and return its id."""
    lines = [f'Schedule "{schedule_id}": {reason}' for schedule_id, reason in list(reasons.items())[:MAX_LISTED]]
    lines.append("Turnout tries again at each due time, and will tell you when a run starts.")
    title = f"{_subject(list(reasons))} cannot start a run"
    return record(home, key, f"refused-{due_at}-{_checksum(reasons)}", "blocked", title, "\n\n".join(lines))


def record_recovery(home: Home, key: str, schedule_ids: list[str], due_at: int) -> str:
    """Store a notification that these schedules start runs again, and return its id."""
    message = f"The problem that kept {quoted(schedule_ids[:MAX_LISTED])} from starting is gone."
    title = f"{_subject(schedule_ids)} started a run again"
    return record(home, key, f"recovered-{due_at}-{_checksum(schedule_ids)}", "ok", title, message)


def record_clock_change(home: Home, key: str, earlier_reading: int, now: int) -> str:
    """Store a notification that the clock went back, and return its id. At most one is stored for each day."""
    before, after = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC" for at in (earlier_reading, now))
    message = (
        f"The clock has shown {before}, and now shows {after}. The schedules continue from the present time. "
        "Check the machine's clock, and any runs that were started while it was wrong."
    )
    return record(home, key, f"clock-{now // 86_400}", "attention", "the clock went back", message)


def record(home: Home, key: str, occasion: str, status: Health, title: str, message: str) -> str:
    """Store a notification about a workflow, once for each occasion, and return its id. A server sends it."""
    workflow = tables.workflows.by_key(home.db, key)
    digest = Digest(title=f"{workflow['id']}: {title}" if workflow else title, status=status, message=message)
    return notifications.record(home, key, "run", digest, name=f"{key}-{occasion}")


def _subject(schedule_ids: list[str]) -> str:
    return f'schedule "{schedule_ids[0]}"' if len(schedule_ids) == 1 else f"{len(schedule_ids)} schedules"


def _checksum(schedule_ids: Iterable[str]) -> int:
    return crc32(" ".join(sorted(schedule_ids)).encode())
