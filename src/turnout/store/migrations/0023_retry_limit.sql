-- For an item that is retried after its batch has ended: how many of that batch's items may run at once.
ALTER TABLE runs ADD COLUMN retry_limit BIGINT;
