"""The finalizer's stages. A stage's row is written before it starts and again when it ends."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from turnout.errors import StorageError, TurnoutError
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.store.locks import is_held
from turnout.store.tables import stages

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
    rows = stages.of_run(home.db, run_id)
    shown: dict[str, Status] = {} if alive else {"running": "interrupted"}
    return [Stage(r["occasion"], r["name"], shown.get(r["status"], r["status"]), r["reason"], r["tries"]) for r in rows]


async def run_once(
    home: Home, run: Row, occasion: str, name: StageName, work: Callable[[], Awaitable[Outcome]]
) -> Outcome:
    """Do a stage, unless it has an outcome already. The caller holds the run's finalizer lock."""
    key = stages.StageKey(run["id"], occasion, name)

    async def save(tries: int, outcome: Outcome) -> None:
        await home.writer.write(
            run["workflow_key"], lambda db: stages.save(db, key, time.time(), tries, outcome.status, outcome.reason)
        )

    row = await asyncio.to_thread(stages.find, home.db, key)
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
