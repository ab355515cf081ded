-- For each budget cap that a run or its children have reached: who is asking about it, and what people have decided.
CREATE TABLE budget_questions (
    run_id TEXT NOT NULL, -- the top-level run
    cap TEXT NOT NULL,
    asked_by TEXT, -- the run whose question is open
    question_key TEXT NOT NULL,
    raised_to DOUBLE PRECISION NOT NULL DEFAULT 0,
    stopped INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, cap)
);
