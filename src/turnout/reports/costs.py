"""What model calls have cost, from the ledger."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

from turnout.journal.events import Phase
from turnout.store.database import Database
from turnout.store.tables import ledger

LedgerLine = Mapping[str, Any]


@dataclass(kw_only=True)
class Usage:
    """The calls, tokens and cost of some model calls.

    No token is counted in two fields. `usd` leaves out the `unpriced_calls`, which are not free.
    """

    calls: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    usd: float
    unpriced_calls: int

    @property
    def cost(self) -> str:
        """The cost as text. It says how many calls had no price, so that they do not look free."""
        if not self.unpriced_calls:
            return f"${self.usd:.4f}"
        return "unpriced" if self.unpriced_calls == self.calls else f"${self.usd:.4f} + {self.unpriced_calls} unpriced"


@dataclass
class RouteUsage(Usage):
    route_step_id: str | None
    route_id: str | None


@dataclass
class StepUsage(Usage):
    step_id: str


@dataclass
class ModelUsage(Usage):
    model: str


@dataclass
class PhaseUsage(Usage):
    phase: Phase


@dataclass
class DayUsage(Usage):
    day: str
    """In UTC, as YYYY-MM-DD."""


@dataclass
class Costs:
    """Usage in total, and broken down in five ways. Each list adds up to `total`."""

    total: Usage
    by_route: list[RouteUsage]
    by_step: list[StepUsage]
    by_model: list[ModelUsage]
    by_phase: list[PhaseUsage]
    by_day: list[DayUsage]


U = TypeVar("U", bound=Usage)


def workflow_costs(db: Database, workflow_key: str, route: tuple[str, str] | None = None) -> Costs:
    """The costs of all of a workflow's runs, or of one route."""
    lines = [dict(row) for row in ledger.totals(db, workflow_key, route)]
    return _costs([line for line in lines if not line["day"]], [line for line in lines if line["day"]])


def usage_since(db: Database, workflow_key: str, day: date) -> Usage:
    """A workflow's usage from this UTC day on."""
    return Usage(**_sums([dict(row) for row in ledger.daily_totals_since(db, workflow_key, day.isoformat())]))


def run_costs(db: Database, run_id: str, route: tuple[str, str] | None = None) -> Costs:
    """The costs of one run, or of its visits on one route."""
    calls = [
        dict(row) | {"calls": 1, "usd": row["usd"] or 0.0, "unpriced_calls": int(row["usd"] is None)}
        for row in ledger.calls_of_run(db, run_id)
        if route is None or route in json.loads(row["routes"]).items()
    ]
    return _costs(calls, calls)


def run_usage(db: Database, run_id: str) -> Usage:
    """The total usage of one run, including its sub-agents and evaluators."""
    return run_costs(db, run_id).total


def _costs(lines: Sequence[LedgerLine], dated: Sequence[LedgerLine]) -> Costs:
    return Costs(
        total=Usage(**_sums(lines)),
        by_route=_grouped(RouteUsage, lines, "route_step_id", "route_id"),
        by_step=_grouped(StepUsage, lines, "step_id"),
        by_model=_grouped(ModelUsage, lines, "model"),
        by_phase=_grouped(PhaseUsage, lines, "phase"),
        by_day=_grouped(DayUsage, dated, "day"),
    )


def _grouped(kind: type[U], lines: Iterable[LedgerLine], *columns: str) -> list[U]:
    groups = defaultdict(list)
    for line in lines:
        groups[tuple(line[column] for column in columns)].append(line)
    return [kind(**_sums(group), **_names(group[0], columns)) for _, group in sorted(groups.items())]


def _names(line: LedgerLine, columns: Iterable[str]) -> dict[str, Any]:
    return {column: line[column] or None for column in columns}


def _sums(lines: Sequence[LedgerLine]) -> dict[str, Any]:
    sums = {name: sum(line[name] for line in lines) for name in ledger.MEASURES}
    return sums | {"usd": round(float(sums["usd"]), 9)}
