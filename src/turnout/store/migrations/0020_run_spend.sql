-- What the child runs below a run have cost so far, so that a budget need not add up a whole batch for each call.
CREATE TABLE descendant_spend (run_id TEXT PRIMARY KEY, usd DOUBLE PRECISION NOT NULL);
