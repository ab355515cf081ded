"""Idempotency keys: a request that is sent twice with the same key starts its work once.

Requests with one key take turns under a file lock in the home folder, which every server of a database shares.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, Self

from pydantic import Field

from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.store.locks import holding

KEPT_SECONDS = 7 * 86_400

IdempotencyKey = Annotated[
    Annotated[str, Field(min_length=1, max_length=255)] | None,
    Field(description="A unique text, such as a UUID. Sending it again returns the first result and starts nothing."),
]


@dataclass(frozen=True)
class KeyedRequest:
    """A request's idempotency key, with a digest of what was asked for."""

    key_digest: str
    request_digest: str

    @classmethod
    def of(cls, key: str | None, *request: object) -> Self | None:
        """`request` is the operation's name and its arguments. Returns None if there is no key."""
        return None if key is None else cls(_digest(key), _digest(request))

    def earlier_result(self, db: Database, group_name: str = "") -> Any:
        """What `save_result` stored for this key, or None. Refuses a key that was used for another request."""
        rows = tables.idempotency_keys.find(db, self.key_digest)
        if any(row["request_digest"] != self.request_digest for row in rows):
            message = "This idempotency_key has already been used for a different request. Send a new key."
            raise Refusal(ErrorCode.KEY_REUSED, message)
        return next((json.loads(row["result"]) for row in rows if row["group_name"] == group_name), None)

    def save_result(self, db: Database, result: object, group_name: str = "") -> None:
        now, keys = time.time(), tables.idempotency_keys
        with db.transaction():
            keys.delete_older_than(db, now - KEPT_SECONDS)
            keys.save(db, self.key_digest, group_name, self.request_digest, json.dumps(result), now)

    async def start_once(
        self,
        home: Home,
        prepare: Callable[[], Awaitable[OwnedRun]],
        submit: Callable[[OwnedRun], Awaitable[object]],
        group_name: str = "",
    ) -> str:
        """Prepare a run and submit it, unless this request has already done so. Returns the run's id.

        The key is stored before the run's next commit, and counts only once that commit has been made. So a request
        that a crash cut off between the two can be sent again, and is neither lost nor repeated.
        """
        db = await asyncio.to_thread(lambda: home.db)  # A new home gets its folder of locks when this is opened.
        async with holding(home.lock_path(f"request-{self.key_digest}")):
            if run_id := await asyncio.to_thread(self._started_run, db, group_name):
                return run_id
            run = await prepare()
            with run.journal.released_on_error():
                await asyncio.to_thread(self._save_run, db, run.id, group_name)
            await submit(run)
            return run.id

    def _save_run(self, db: Database, run_id: str, group_name: str) -> None:
        self.save_result(db, [run_id, _last_commit(db, run_id)], group_name)

    def _started_run(self, db: Database, group_name: str) -> str | None:
        run_id, commit_before = self.earlier_result(db, group_name) or (None, None)
        return run_id if run_id and _last_commit(db, run_id) != commit_before else None


def _last_commit(db: Database, run_id: str) -> float | None:
    """The time of the run's last stored event, or None if the run has not been stored yet."""
    row = tables.runs.find(db, run_id)
    return row["updated_at"] if row else None


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()
