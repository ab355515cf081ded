"""Helpers for writing statements that both SQLite and PostgreSQL accept."""

from collections.abc import Iterable, Sized


def placeholders(values: Sized) -> str:
    """A `?` for each value. With no values it gives NULL, so that `IN (...)` is valid and matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"


def insert_into(table: str, columns: Iterable[str]) -> str:
    """An INSERT statement that names its columns and has a placeholder for each."""
    names = list(columns)
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({placeholders(names)})"
