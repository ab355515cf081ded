"""Event sourcing for runs: the append-only journal of events, and the state that is rebuilt from it."""
