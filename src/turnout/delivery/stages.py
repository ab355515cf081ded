"""The finalizer's stages, and the `stages` table. A stage's row is written before it starts and again when it ends."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from turnout.errors import StorageError, TurnoutError
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.locks import is_held

StageName = Literal["backup", "publish", "notify"]
Status = Literal["running", "interrupted", "completed", "partial", "skipped", "failed"]

MAX_TRIES = 3
MAX_REASON = 2000


@dataclass(frozen=True)
class Outcome:
    """How a stage went, with a sentence that says why."""

    status: Status
    reason: str


@dataclass(frozen=True)
class Stage:
    """One stage that followed a run's ending or one of its questions."""

    occasion: str
    """A question's id, or end-N for the ending that is event N of the run's journal."""
    name: StageName
    status: Status
    reason: str
    tries: int


def combined(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome for a stage that wrote to several destinations."""
    statuses = {outcome.status for outcome in outcomes}
    if len(statuses) > 1:
        statuses = {"partial" if statuses & {"failed", "partial"} else "completed"}
    return Outcome(statuses.pop(), " ".join(outcome.reason for outcome in outcomes))


def lock_name(run_id: str) -> str:
    """The name of the lock that a run's finalizer holds."""
    return f"finalize-{run_id}"


def stages_of(home: Home, run_id: str) -> list[Stage]:
    """A run's stages, oldest first. A running one is shown as interrupted if no finalizer holds the lock."""
    alive = is_held(home.lock_path(lock_name(run_id)))
    rows = home.db.rows("SELECT * FROM stages WHERE run_id = ? ORDER BY started_at", [run_id])
    shown: dict[str, Status] = {} if alive else {"running": "interrupted"}
    return [Stage(r["occasion"], r["name"], shown.get(r["status"], r["status"]), r["reason"], r["tries"]) for r in rows]


async def run_once(
    home: Home, run: Row, occasion: str, name: StageName, work: Callable[[], Awaitable[Outcome]]
) -> Outcome:
    """Do a stage, unless it has an outcome already. The caller holds the run's finalizer lock."""
    key = [run["id"], occasion, name]

    async def save(tries: int, outcome: Outcome) -> None:
        await home.writer.write(run["workflow_key"], lambda db: _save(db, key, tries, outcome))

    row = await asyncio.to_thread(
        home.db.row, "SELECT * FROM stages WHERE run_id = ? AND occasion = ? AND name = ?", key
    )
    if row and row["status"] != "running":
        return Outcome(row["status"], row["reason"])
    tries = row["tries"] if row else 0
    # A stage that keeps killing its process is given up, so that the notification goes out. Sending has its own limit.
    if tries >= MAX_TRIES and name != "notify":
        outcome = Outcome(
            "failed",
            f"It was interrupted {tries} times. Find out what stops Turnout's process, such as a lack of memory.",
        )
    else:
        await save(tries + 1, Outcome("running", ""))
        outcome = await attempt(work)
        if tries:
            outcome = Outcome(outcome.status, f"It was restarted after an interruption. {outcome.reason}")
        tries += 1
    mask = await asyncio.to_thread(lambda: home.secrets.mask())
    outcome = Outcome(outcome.status, mask(outcome.reason)[:MAX_REASON].encode(errors="replace").decode())
    await save(tries, outcome)
    return outcome


def delete_unfinished(db: Database) -> None:
    """Forget every stage that has no outcome yet."""
    db.execute("DELETE FROM stages WHERE status = 'running'")


async def attempt(work: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Do the work, and turn an error into a failed outcome."""
    try:
        return await work()
    except StorageError:
        raise
    except Exception as error:  # whatever stops one stage, the next must still run
        return Outcome("failed", explain(error))


def explain(error: Exception) -> str:
    """An error as a message for a person."""
    return error.message if isinstance(error, TurnoutError) else f"{type(error).__name__}: {error}"


def _save(db: Database, key: Sequence[str], tries: int, outcome: Outcome) -> None:
    db.execute(
        "INSERT INTO stages (run_id, occasion, name, started_at, tries, status, reason) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id, occasion, name) "
        "DO UPDATE SET tries = excluded.tries, status = excluded.status, reason = excluded.reason",
        [*key, time.time(), tries, outcome.status, outcome.reason],
    )
