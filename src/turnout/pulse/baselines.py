"""What is usual for a route, and how a run departs from it."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from turnout.journal.events import Scored
from turnout.reports.route_runs import Pair, latest_on
from turnout.reports.runs import utc_datetime
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.ledger import spent_in_run

SAMPLE = 20
MIN_SAMPLE = 3
SCORE_DROP = 0.2
"""Of the full score."""
FAR = 3
MIN_USD = 0.01
MIN_SECONDS = 60


def route_of(run: Row) -> Pair | None:
    return (run["route_step_id"], run["route_id"]) if run["route_id"] else None


def shares(db: Database, run_id: str) -> dict[str, float]:
    """Each score that the run got, as a share of the full score."""
    rows = tables.scores.of_run(db, run_id, "scored")
    return {row["step_id"]: row["score"] / row["max_score"] for row in rows}


def share_of(scored: Scored) -> float:
    return (scored.score or 0) / (scored.max_score or 1)


@dataclass(frozen=True)
class Baseline:
    """Medians of a route's completed runs. Each is missing where there are too few."""

    scores: dict[str, float]
    usd: float | None
    seconds: float | None

    @classmethod
    def before(cls, db: Database, run: Row) -> "Baseline":
        key, then = run["workflow_key"], utc_datetime(run["created_at"])
        earlier = latest_on(db, key, route_of(run), SAMPLE, then, statuses=["completed"])
        scores = defaultdict(list)
        for step_id, share in (pair for each in earlier for pair in shares(db, each["id"]).items()):
            scores[step_id].append(share)
        enough = len(earlier) >= MIN_SAMPLE
        return cls(
            {step_id: median(values) for step_id, values in scores.items() if len(values) >= MIN_SAMPLE},
            median(spent_in_run(db, each["id"]) for each in earlier) if enough else None,
            median(map(_seconds, earlier)) if enough else None,
        )

    def drops(self, scores: dict[str, float]) -> dict[str, str]:
        """In words, by evaluation step."""
        return {
            step_id: f"{share:.0%}, where {usual:.0%} is usual"
            for step_id, share in scores.items()
            if (usual := self.scores.get(step_id)) is not None and round(usual - share, 6) >= SCORE_DROP
        }

    def overspend(self, db: Database, run: Row) -> str | None:
        usd = spent_in_run(db, run["id"])
        far = self.usd is not None and usd >= max(self.usd * FAR, self.usd + MIN_USD)
        return f"${usd:.3f}, where ${self.usd:.3f} is usual" if far else None

    def odd_duration(self, run: Row) -> str | None:
        if self.seconds is None:
            return None
        short, long = sorted([self.seconds, _seconds(run)])
        far = long >= max(short * FAR, short + MIN_SECONDS)
        return f"{_seconds(run):.0f} seconds, where {self.seconds:.0f} are usual" if far else None


def _seconds(run: Row) -> float:
    return float(run["updated_at"] - run["created_at"])
