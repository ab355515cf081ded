"""Parts of statements that several queries of `runs` share.

SQLite uses a partial index only if the query repeats the index's condition word for word. That is why some queries test
the status twice: once for the index, and once for what they want.
"""

WITH_WORKFLOW = "SELECT runs.*, workflows.id AS workflow, folder FROM runs JOIN workflows ON key = workflow_key"

UNFINISHED = "status IN ('queued', 'running', 'waiting')"
"""The condition of the index `runs_unfinished`."""

UNPRUNED = "pruned = 0 AND status IN ('completed', 'failed', 'cancelled')"
"""The condition of the index `runs_kept`."""

SCHEDULED_AND_ACTIVE = "schedule_id IS NOT NULL AND status IN ('queued', 'running')"
"""The condition of the index `runs_going`."""

UNFINALIZED = "schedule_id IS NOT NULL AND finalized_at <> updated_at"
"""The condition of the index `runs_to_finalize`."""

UNREVIEWED = "status IN ('completed', 'failed', 'cancelled') AND reviewed_at <> updated_at"
"""The condition of the index `runs_to_review`."""

ON_WORKER = "worker IS NOT NULL AND status = 'running'"
