"""Turnout's own storage: the home folder, the database and its tables, run ownership and secrets."""
