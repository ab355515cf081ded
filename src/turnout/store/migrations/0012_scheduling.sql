-- Ticks gain `manual_id`, which is part of the key: '' for a due instant, and the first run's id for "Run now".
CREATE TABLE new_ticks (
    workflow_key TEXT NOT NULL,
    schedule_id TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    -- Set if the row stands for every due instant up to this one.
    through BIGINT,
    outcome TEXT NOT NULL,
    reason TEXT,
    run_ids TEXT NOT NULL,
    manual_id TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (workflow_key, schedule_id, due_at, manual_id)
);
INSERT INTO new_ticks (workflow_key, schedule_id, due_at, through, outcome, reason, run_ids)
SELECT workflow_key, schedule_id, due_at, through, outcome, reason, run_ids FROM ticks;
DROP TABLE ticks;
ALTER TABLE new_ticks RENAME TO ticks;
CREATE INDEX ticks_by_time ON ticks (workflow_key, due_at);

-- Set once the clock has gone back: where the cursor stood, and the time that it was moved to.
ALTER TABLE schedules ADD COLUMN rewound_from BIGINT;
ALTER TABLE schedules ADD COLUMN rewound_to BIGINT;

-- The schedules that were refused when they were last due, and whose refusal has been notified.
CREATE TABLE refused_schedules (
    workflow_key TEXT NOT NULL,
    schedule_id TEXT NOT NULL,
    PRIMARY KEY (workflow_key, schedule_id)
);

-- Whether the scheduler has queued a pass for the request.
ALTER TABLE pulse_requests ADD COLUMN pass_queued INTEGER NOT NULL DEFAULT 0;

-- The disk space of an ended run's folder, journal and new snapshot data, as of the `updated_at` in `measured_at`.
ALTER TABLE runs ADD COLUMN disk_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN measured_at DOUBLE PRECISION NOT NULL DEFAULT 0;
CREATE INDEX runs_to_measure ON runs (workflow_key)
    WHERE pruned = 0 AND status IN ('completed', 'failed', 'cancelled') AND measured_at <> updated_at;
CREATE INDEX runs_by_revision ON runs (revision) WHERE pruned = 0;

-- Running totals of `runs.disk_bytes`: for the kept runs, and for those pruned since snapshots were last collected.
CREATE TABLE disk_usage (workflow_key TEXT PRIMARY KEY, kept_bytes BIGINT NOT NULL, pruned_bytes BIGINT NOT NULL);
