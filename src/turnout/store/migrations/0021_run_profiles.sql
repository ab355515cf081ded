-- The numbers, lengths, keys and statuses of a completed run, as JSON. A row outlives the pruning of its run.
-- `series` is the run's route and variable group. An `unusual` run is left out of later runs' baselines.
CREATE TABLE run_profiles (
    run_id TEXT PRIMARY KEY,
    workflow_key TEXT NOT NULL,
    series TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    revision TEXT NOT NULL,
    unusual INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX run_profiles_by_series ON run_profiles (workflow_key, series, unusual, created_at);
