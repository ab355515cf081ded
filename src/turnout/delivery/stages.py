"""The record of each stage of a finalizer. It is written before a stage starts, and again when it is over."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from turnout.errors import StorageError, TurnoutError
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.locks import is_held

Name = Literal["backup", "publish", "notify"]
Status = Literal["running", "interrupted", "completed", "partial", "skipped", "failed"]

MAX_TRIES = 3
MAX_REASON = 2000


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str


@dataclass(frozen=True)
class Stage:
    occasion: str
    """A question's id, or end-N for the ending that is event N of the run's journal."""
    name: Name
    status: Status
    reason: str
    tries: int


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome for a stage that went to several places."""
    statuses = {outcome.status for outcome in outcomes}
    if len(statuses) > 1:
        statuses = {"partial" if statuses & {"failed", "partial"} else "completed"}
    return Outcome(statuses.pop(), " ".join(outcome.reason for outcome in outcomes))


def lock_name(run_id: str) -> str:
    return f"finalize-{run_id}"


def stages_of(home: Home, run_id: str) -> list[Stage]:
    """Oldest first. One that is recorded as running while no finalizer lives was interrupted."""
    alive = is_held(home.lock_path(lock_name(run_id)))
    rows = home.db.rows("SELECT * FROM stages WHERE run_id = ? ORDER BY started_at", [run_id])
    shown: dict[str, Status] = {} if alive else {"running": "interrupted"}
    return [Stage(r["occasion"], r["name"], shown.get(r["status"], r["status"]), r["reason"], r["tries"]) for r in rows]


async def once(home: Home, run_id: str, occasion: str, name: Name, work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Do a stage, unless it has an outcome already. The caller holds the run's finalizer lock."""
    key = [run_id, occasion, name]
    row = home.db.row("SELECT * FROM stages WHERE run_id = ? AND occasion = ? AND name = ?", key)
    if row and row["status"] != "running":
        return Outcome(row["status"], row["reason"])
    tries = row["tries"] if row else 0
    # A stage that keeps killing its process must not keep the notification from going out. That one counts its own.
    if tries >= MAX_TRIES and name != "notify":
        outcome = Outcome("failed", f"It was cut off {tries} times. Find what ends the process.")
    else:
        _save(home.db, key, tries + 1, Outcome("running", ""))
        outcome = await attempt(work)
        if tries:
            outcome = Outcome(outcome.status, f"Taken up again after it was cut off. {outcome.reason}")
        tries += 1
    reason = home.secrets.mask()(outcome.reason)[:MAX_REASON].encode(errors="replace").decode()
    _save(home.db, key, tries, outcome := Outcome(outcome.status, reason))
    return outcome


async def attempt(work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    try:
        return await work()
    except StorageError:
        raise
    except Exception as error:  # whatever stops one stage, the next must still run
        return Outcome("failed", explain(error))


def explain(error: Exception) -> str:
    return error.message if isinstance(error, TurnoutError) else f"{type(error).__name__}: {error}"


def _save(db: Database, key: Sequence[str], tries: int, outcome: Outcome) -> None:
    db.execute(
        "INSERT INTO stages (run_id, occasion, name, started_at, tries, status, reason) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id, occasion, name) "
        "DO UPDATE SET tries = excluded.tries, status = excluded.status, reason = excluded.reason",
        [*key, time.time(), tries, outcome.status, outcome.reason],
    )
