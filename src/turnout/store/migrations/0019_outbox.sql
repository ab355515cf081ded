-- What runs have yet to tell people. A row is written in the transaction of the event that it is about.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    -- One `question`, all that the child runs of one step ask (`batch`), or a `failure`.
    kind TEXT NOT NULL,
    -- The top-level run, and the workflow of the run that asked or failed.
    run_id TEXT NOT NULL,
    workflow_key TEXT NOT NULL,
    -- The question's id, the step's id, or the number of the run's last event.
    topic TEXT NOT NULL,
    -- When the oldest news that has not been announced came. NULL if only a reminder is left.
    queued_at DOUBLE PRECISION,
    due_at DOUBLE PRECISION,
    -- It grows with each piece of news, so that news which comes during sending is not marked as sent.
    version BIGINT NOT NULL DEFAULT 0,
    announcements BIGINT NOT NULL DEFAULT 0,
    reminders BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX outbox_due ON outbox (due_at);
CREATE INDEX outbox_by_run ON outbox (run_id);

-- As JSON, the questions or the failure that a notification is about, which decides who else gets it.
ALTER TABLE notifications ADD COLUMN subject TEXT;
ALTER TABLE notifications ADD COLUMN retry_at DOUBLE PRECISION;
CREATE INDEX notifications_to_retry ON notifications (retry_at) WHERE retry_at IS NOT NULL;

-- The Slack messages that still have buttons. For a batch, `question_id` is any one of its questions.
CREATE TABLE slack_messages (
    channel TEXT NOT NULL,
    ts TEXT NOT NULL,
    question_id TEXT NOT NULL,
    is_batch INTEGER NOT NULL,
    PRIMARY KEY (channel, ts)
);

-- The digests of the phone buttons' tokens that have been used.
CREATE TABLE used_buttons (digest TEXT PRIMARY KEY, used_at DOUBLE PRECISION NOT NULL);
CREATE INDEX used_buttons_by_age ON used_buttons (used_at);
