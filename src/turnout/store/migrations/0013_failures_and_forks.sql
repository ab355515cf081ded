-- Which run each fork was made from. It outlives both journals.
CREATE TABLE forks (run_id TEXT PRIMARY KEY, source_run_id TEXT NOT NULL);
CREATE INDEX forks_by_source ON forks (source_run_id);

-- So far, the source's id of 26 characters has been the last value in a fork's first event.
INSERT INTO forks (run_id, source_run_id)
SELECT fork.id, source.id FROM runs AS fork
JOIN events ON events.run_id = fork.id AND seq = 0
JOIN runs AS source ON source.id = substr(body, length(body) - 27, 26)
WHERE fork.kind = 'run' AND replace(body, '"source_run_id":"' || source.id || '"}', '') <> body;

-- The failed runs that still need attention. See store/tables/failures.py.
CREATE TABLE unresolved_failures (
    run_id TEXT PRIMARY KEY,
    workflow_key TEXT NOT NULL,
    -- Null unless a schedule started the run.
    schedule_id TEXT,
    -- '' for a run with no group.
    group_name TEXT NOT NULL,
    failed_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX unresolved_failures_by_schedule ON unresolved_failures (workflow_key, schedule_id, group_name);

INSERT INTO unresolved_failures (run_id, workflow_key, schedule_id, group_name, failed_at)
SELECT id, workflow_key, CASE WHEN substr(schedule_id, 1, 8) <> 'webhook:' THEN schedule_id END,
    COALESCE(group_name, ''), updated_at
FROM runs WHERE kind = 'run' AND status = 'failed' AND pruned = 0 AND id NOT IN (SELECT source_run_id FROM forks);

DELETE FROM unresolved_failures WHERE schedule_id IS NOT NULL AND EXISTS (
    SELECT 1 FROM runs
    WHERE runs.workflow_key = unresolved_failures.workflow_key AND kind = 'run' AND status = 'completed'
        AND runs.schedule_id = unresolved_failures.schedule_id
        AND COALESCE(runs.group_name, '') = unresolved_failures.group_name AND created_at >= failed_at
);
