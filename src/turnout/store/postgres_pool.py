"""A `psycopg_pool` pool, set up so that callers wait out a restart of the server."""

import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from turnout.store.database import Row
from turnout.store.postgres_values import named_rows, register_adapters

MAX_CONNECTIONS = 8
RESTART_TIMEOUT = 30
STALL_TIMEOUT = 5
RETRY_SECONDS = 1

# The URL can override these. Without them, a client would wait many minutes for a server that has vanished.
_DEFAULTS = {"application_name": "turnout", "connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
# A process that freezes inside a transaction loses it, and so cannot hold up the others for long.
_SETTINGS = f"SET idle_in_transaction_session_timeout = '{STALL_TIMEOUT}s'; SET lock_timeout = '30s'"

Connection = psycopg.Connection[Row]
Pool = ConnectionPool[Connection]


def open_pool(url: str) -> Pool:
    """Open a pool. A wrong address or password raises `psycopg.Error` at once."""
    options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
    psycopg.connect(**options).close()  # The pool itself would only log the error and try again.
    return Pool(
        kwargs=options | {"autocommit": True, "row_factory": named_rows, "cursor_factory": psycopg.RawCursor},
        configure=_configure,
        min_size=1,
        max_size=MAX_CONNECTIONS,
        reconnect_timeout=RETRY_SECONDS,
        open=True,
    )


@contextmanager
def borrow(pool: Pool) -> Iterator[Connection]:
    """A live connection. If the server is down, this waits up to `RESTART_TIMEOUT` seconds for it."""
    connection = _live_connection(pool)
    try:
        yield connection
    finally:
        pool.putconn(connection)


def _live_connection(pool: Pool) -> Connection:
    """The pool's own `check` backs off after each dead connection, and after a restart every one of them is dead."""
    deadline = time.monotonic() + RESTART_TIMEOUT
    while time.monotonic() < deadline:
        try:
            connection = pool.getconn(timeout=RETRY_SECONDS)
        except PoolTimeout:
            continue
        if not _was_dropped(connection):
            return connection
        connection.close()
        pool.putconn(connection)
    raise PoolTimeout(f"no connection could be made in {RESTART_TIMEOUT} seconds")


def _was_dropped(connection: Connection) -> bool:
    """A server writes to an idle connection only to close it, so this check needs no round trip."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))


def _configure(connection: Connection) -> None:
    register_adapters(connection)
    connection.execute(_SETTINGS)
