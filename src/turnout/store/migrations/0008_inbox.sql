-- Messages that a run's owner has yet to read. The key is a question's id, 'cancel' or 'wake', so the first answer wins.
CREATE TABLE inbox (run_id TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_id, key));
INSERT INTO inbox (run_id, key, body)
    SELECT id, 'cancel', '{}' FROM runs WHERE cancel_requested = 1 AND status IN ('queued', 'running', 'waiting');
ALTER TABLE runs DROP COLUMN cancel_requested;
