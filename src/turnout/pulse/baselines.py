"""Baselines: a route's usual scores, cost and duration, and how far a run is from them."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from turnout.reports.route_runs import RouteKey, latest_on
from turnout.reports.runs import utc_datetime
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.ledger import spent_in_run

SAMPLE = 20
MIN_SAMPLE = 3
SCORE_DROP = 0.2
"""A fraction of the full score."""
OUTLIER_FACTOR = 3
MIN_USD = 0.01
MIN_SECONDS = 60


def route_of(run: Row) -> RouteKey | None:
    """The routing step and the route that a run took, if it took one."""
    return (run["route_step_id"], run["route_id"]) if run["route_id"] else None


def score_fractions(db: Database, run_id: str) -> dict[str, float]:
    """The run's scores from 0 to 1, by evaluation step."""
    rows = tables.scores.of_run(db, run_id, "scored")
    return {row["step_id"]: row["score"] / row["max_score"] for row in rows}


@dataclass(frozen=True)
class Baseline:
    """The medians of a route's completed runs. Each is missing if there are too few runs."""

    scores: dict[str, float]
    usd: float | None
    seconds: float | None

    @classmethod
    def before(cls, db: Database, run: Row) -> "Baseline":
        """The baseline of the run's route, from the runs that began before it."""
        key, then = run["workflow_key"], utc_datetime(run["created_at"])
        earlier = latest_on(db, key, route_of(run), SAMPLE, then, statuses=["completed"])
        scores = defaultdict(list)
        for step_id, fraction in (pair for each in earlier for pair in score_fractions(db, each["id"]).items()):
            scores[step_id].append(fraction)
        enough = len(earlier) >= MIN_SAMPLE
        return cls(
            {step_id: median(values) for step_id, values in scores.items() if len(values) >= MIN_SAMPLE},
            median(spent_in_run(db, each["id"]) for each in earlier) if enough else None,
            median(map(_seconds, earlier)) if enough else None,
        )

    def drops(self, scores: dict[str, float]) -> dict[str, str]:
        """A description of each score that has regressed, by evaluation step."""
        return {
            step_id: f"{fraction:.0%}, where {usual:.0%} is usual"
            for step_id, fraction in scores.items()
            if (usual := self.scores.get(step_id)) is not None and round(usual - fraction, 6) >= SCORE_DROP
        }

    def overspend(self, db: Database, run: Row) -> str | None:
        """A description of the run's cost, if that is far above the baseline."""
        usd = spent_in_run(db, run["id"])
        is_outlier = self.usd is not None and usd >= max(self.usd * OUTLIER_FACTOR, self.usd + MIN_USD)
        return f"${usd:.3f}, where ${self.usd:.3f} is usual" if is_outlier else None

    def odd_duration(self, run: Row) -> str | None:
        """A description of the run's duration, if that is far from the baseline in either direction."""
        if self.seconds is None:
            return None
        short, long = sorted([self.seconds, _seconds(run)])
        is_outlier = long >= max(short * OUTLIER_FACTOR, short + MIN_SECONDS)
        return f"{_seconds(run):.0f} seconds, where {self.seconds:.0f} are usual" if is_outlier else None


def _seconds(run: Row) -> float:
    return float(run["updated_at"] - run["created_at"])
