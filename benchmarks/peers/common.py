"""The database connection and the tool that all peers use."""

import sqlite3

MODEL = "gpt-4o"
MAX_TURNS = 10_000


def durable(path, **options):
    """A connection with Turnout's own guarantee: what has been committed survives a power cut."""
    connection = sqlite3.connect(path, check_same_thread=False, **options)
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
    return connection


def read_file(path: str) -> str:
    """Read a text file."""
    with open(path) as file:
        return file.read()


async def read_file_async(path: str) -> str:
    """Read a text file."""
    # An asynchronous loop would hand a plain function to a thread, which costs more than the read.
    return read_file(path)
