-- When a waiting run has something to do with nobody's help: a wait's end, or a child's.
ALTER TABLE runs ADD COLUMN wakes_at DOUBLE PRECISION;
CREATE INDEX runs_sleeping ON runs (wakes_at) WHERE status = 'waiting' AND wakes_at IS NOT NULL;

-- A child run belongs to one visit of its parent, and has a position among that visit's children.
ALTER TABLE runs ADD COLUMN parent_run_id TEXT;
ALTER TABLE runs ADD COLUMN root_run_id TEXT;
ALTER TABLE runs ADD COLUMN parent_visit BIGINT;
ALTER TABLE runs ADD COLUMN position BIGINT;
ALTER TABLE runs ADD COLUMN item_key TEXT;
-- 1 while the parent waits for it. Then only the parent starts it, so that max_concurrent holds.
ALTER TABLE runs ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_parent ON runs (parent_run_id, parent_visit, position) WHERE parent_run_id IS NOT NULL;
CREATE INDEX runs_by_root ON runs (root_run_id) WHERE root_run_id IS NOT NULL;
CREATE INDEX runs_awaited ON runs (parent_run_id, status, position) WHERE awaited = 1;
CREATE INDEX runs_due ON runs (created_at) WHERE awaited = 0 AND status IN ('queued', 'running');

-- The keys of once_per_key. One is taken if it is done, or while the run that claimed it is unfinished.
CREATE TABLE item_keys (
    workflow_key TEXT NOT NULL,
    step_id TEXT NOT NULL,
    item_key TEXT NOT NULL,
    claimed_by TEXT NOT NULL,
    done_at DOUBLE PRECISION,
    PRIMARY KEY (workflow_key, step_id, item_key)
);
