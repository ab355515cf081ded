"""Read-only reports on runs, costs, scores and schedules, built from the journal and its summary tables."""
