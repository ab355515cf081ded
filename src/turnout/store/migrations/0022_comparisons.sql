-- What each run of the kind 'comparison' compares. `request` is JSON.
CREATE TABLE comparisons (
    run_id TEXT PRIMARY KEY,
    request TEXT NOT NULL
);

-- How every variant did on one input of a comparison. `result` is JSON.
CREATE TABLE comparison_results (
    run_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (run_id, position)
);
