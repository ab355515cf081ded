-- What scripts sent and received. `summary` is JSON, and each body is compressed and then in base64.
CREATE TABLE http_exchanges (
    run_id TEXT NOT NULL,
    visit INTEGER NOT NULL,
    number INTEGER NOT NULL,
    summary TEXT NOT NULL,
    request_body TEXT NOT NULL,
    response_body TEXT NOT NULL,
    PRIMARY KEY (run_id, visit, number)
);

-- The structured fields of a run's error, as JSON. They outlive the journal, as the error's message does.
ALTER TABLE runs ADD COLUMN error_details TEXT;
