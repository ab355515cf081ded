"""A recorded HTTP request with its response, and reading those of a run."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import dataclass, field

from turnout.store.database import Database, Row
from turnout.store.tables import http_exchanges

Headers = list[tuple[str, str]]

READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
CONNECT = "CONNECT"
"""The method of an exchange in which the connection failed before the client had begun a request."""


@dataclass(kw_only=True)
class Exchange:
    """One request and what came of it. A redirect or a retry is another exchange. Bodies are decompressed."""

    method: str
    url: str
    number: int = 0
    """Its place among the requests of its visit, from 1."""
    started_at: float = 0
    seconds: float = 0
    request_headers: Headers = field(default_factory=list)
    request_body: bytes = b""
    status: int | None = None
    """None if no response came."""
    reason: str = ""
    response_headers: Headers = field(default_factory=list)
    response_body: bytes = b""
    complete: bool = True
    """False if the response was cut off, or the script did not read it to its end."""
    error_type: str | None = None
    """The exception that the client raised, such as ConnectionRefusedError."""
    error: str | None = None
    gap: str | None = None
    """Why this exchange was not recorded whole, such as a body that is too large. It cannot be replayed."""

    @property
    def is_write(self) -> bool:
        return self.method not in READ_METHODS and self.method != CONNECT

    @property
    def is_outage(self) -> bool:
        """Whether the service could not be reached, failed on its own side, or limited the rate of requests."""
        return self.gap is None if self.status is None else self.status in (408, 429) or self.status >= 500


def header(headers: Headers, name: str) -> str:
    """The value of the first header with this lower-case name, or "" if there is none."""
    return next((value for key, value in headers if key.lower() == name), "")


def exchanges_of(db: Database, run_id: str, *, bodies: bool = True) -> dict[int, list[Exchange]]:
    """A run's exchanges by the number of their visit. A run that has been pruned has none."""
    by_visit = defaultdict(list)
    for row in http_exchanges.of_run(db, run_id, bodies=bodies):
        by_visit[row["visit"]].append(_from_row(row, bodies))
    return dict(by_visit)


def find_exchange(db: Database, run_id: str, visit: int, number: int) -> Exchange | None:
    row = http_exchanges.find(db, run_id, visit, number)
    return _from_row(row, bodies=True) if row else None


def to_row(run_id: str, visit: int, exchange: Exchange) -> http_exchanges.ExchangeRow:
    summary = dict(vars(exchange))
    bodies = [b64encode(zlib.compress(summary.pop(name))).decode() for name in ("request_body", "response_body")]
    return http_exchanges.ExchangeRow(run_id, visit, exchange.number, json.dumps(summary), *bodies)


def _from_row(row: Row, bodies: bool) -> Exchange:
    stored = {name: value for name, value in json.loads(row["summary"]).items() if name in Exchange.__annotations__}
    for side in ("request", "response"):
        stored[f"{side}_headers"] = [tuple(pair) for pair in stored[f"{side}_headers"]]
        stored[f"{side}_body"] = zlib.decompress(b64decode(row[f"{side}_body"])) if bodies else b""
    return Exchange(**stored)
