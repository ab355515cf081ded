"""The `item_keys` table: which keys of a `once_per_key` step are done or under way. It outlives retention."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.runs.fragments import UNFINISHED
from turnout.store.tables.sql import insert_into


class ItemKey(NamedTuple):
    workflow_key: str
    step_id: str
    item_key: str


_IS_KEY = "workflow_key = ? AND step_id = ? AND item_key = ?"
# A claim lapses by itself when its run ends, so no crash can leave a key claimed.
_TAKEN = f"""(item_keys.done_at IS NOT NULL
    OR EXISTS (SELECT 1 FROM runs WHERE runs.id = item_keys.claimed_by AND {UNFINISHED}))"""
_CLAIM = f"""{insert_into("item_keys", (*ItemKey._fields, "claimed_by"))}
    ON CONFLICT (workflow_key, step_id, item_key) DO UPDATE SET claimed_by = excluded.claimed_by WHERE NOT {_TAKEN}"""


def claim(db: Database, key: ItemKey, run_id: str) -> bool:
    """Claim a key for a run that is queued in the same transaction. Returns False if the key is taken."""
    return db.execute(_CLAIM, [*key, run_id]) == 1


def mark_done(db: Database, key: ItemKey, at: float) -> None:
    db.execute(f"UPDATE item_keys SET done_at = ? WHERE {_IS_KEY}", [at, *key])


def taken(db: Database, workflow_key: str, step_id: str, limit: int) -> list[Row]:
    """The keys that a run would skip, in order."""
    sql = f"SELECT * FROM item_keys WHERE workflow_key = ? AND step_id = ? AND {_TAKEN} ORDER BY item_key LIMIT ?"
    return db.rows(sql, [workflow_key, step_id, limit])


def forget(db: Database, key: ItemKey) -> bool:
    """Let a key that is done be done again. Returns False if it is not done."""
    return db.execute(f"DELETE FROM item_keys WHERE {_IS_KEY} AND done_at IS NOT NULL", key) == 1
