"""One executor for each type of step. `visits` chooses the executor, and records how the visit ended."""
