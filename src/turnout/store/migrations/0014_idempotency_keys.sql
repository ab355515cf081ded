-- What each request with an idempotency key has started. `result` is JSON.
CREATE TABLE idempotency_keys (
    key_digest TEXT NOT NULL,
    -- A request that starts a run for each group has a row for each. Otherwise it is ''.
    group_name TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    result TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (key_digest, group_name)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);
