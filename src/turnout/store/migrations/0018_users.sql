CREATE TABLE users (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    -- As JSON, the keys of the workflows that the user is confined to. NULL stands for all.
    workflow_keys TEXT,
    notify TEXT,
    slack_id TEXT UNIQUE,
    email TEXT UNIQUE,
    token_digest TEXT NOT NULL UNIQUE
);

-- Browsers that are signed in. A session lasts only while the token that opened it is valid.
CREATE TABLE sessions (
    digest TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL
);

-- For lists, the lowest role that may answer. An answer is checked against the question's event.
ALTER TABLE questions ADD COLUMN least_role TEXT NOT NULL DEFAULT 'approver';
UPDATE questions SET least_role = 'admin' WHERE run_id IN (SELECT id FROM runs WHERE kind NOT IN ('run', 'trial'));
