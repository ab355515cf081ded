"""Scores over time, and their trend on each route. Only a step that scored counts towards a figure."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from turnout.reports.route_runs import Pair, declared_routes, latest_choosing, latest_on
from turnout.reports.runs import Score, moment
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.workflow.definition import Workflow


@dataclass
class Gate:
    routing_step_id: str
    route_id: str
    taken: bool


@dataclass
class RunScore(Score):
    run_id: str
    at: datetime
    applies_to_routes: list[Gate]
    """The routes that the evaluation plan now gives this step, and whether the run took each."""


@dataclass
class Trend:
    """One evaluation step on one route. Figures are shares of max_score, from 0 to 1."""

    step_id: str
    scored: int
    skipped: int
    failed: int
    latest: float | None
    mean: float | None
    change: float | None
    """The mean of the later half of the scores, less that of the earlier half."""
    scores: list[RunScore]
    """Oldest first."""


@dataclass
class RouteScores:
    routing_step_id: str | None
    route_id: str | None
    steps: list[Trend]


@dataclass
class Evaluations:
    routes: list[RouteScores]


def evaluations(
    db: Database, key: str, workflow: Workflow, route: Pair | None, limit: int, before: datetime | None
) -> Evaluations:
    """Each route is read on its own, so a busy one never crowds out a quiet one."""
    if route:
        runs = latest_choosing(db, key, workflow, route, limit, before)
        return Evaluations([RouteScores(*route, _trends(db, workflow, runs))])
    routes = [
        RouteScores(*pair, _trends(db, workflow, latest_on(db, key, pair, limit, before)))
        for pair in declared_routes(workflow)
    ]
    unrouted = _trends(db, workflow, latest_on(db, key, None, limit, before))
    if not routes or any(trend.scores for trend in unrouted):
        routes.append(RouteScores(None, None, unrouted))
    return Evaluations(routes)


def _trends(db: Database, workflow: Workflow, newest_first: list[Row]) -> list[Trend]:
    gates = {
        step.id: [(gate.routing_step_id, route_id) for gate in step.applies_to_routes for route_id in gate.route_ids]
        for step in workflow.evaluation.steps
    }
    scores = defaultdict[str, list[RunScore]](list, {step_id: [] for step_id in gates})
    for run in reversed(newest_first):
        for row in tables.scores.of_run(db, run["id"]):
            score = RunScore(
                step_id=row["step_id"],
                status=row["status"],
                score=row["score"],
                max_score=row["max_score"],
                reasoning=row["reasoning"] or None,
                run_id=run["id"],
                at=moment(row["at"]),
                applies_to_routes=[
                    Gate(*pair, tables.run_routes.was_taken(db, run, pair)) for pair in gates.get(row["step_id"], ())
                ],
            )
            scores[score.step_id].append(score)
    return [_trend(step_id, found) for step_id, found in scores.items()]


def _trend(step_id: str, scores: list[RunScore]) -> Trend:
    shares = [each.score / each.max_score for each in scores if each.score is not None and each.max_score]
    counts, half = Counter(each.status for each in scores), len(shares) // 2
    return Trend(
        step_id=step_id,
        scored=counts["scored"],
        skipped=counts["skipped"],
        failed=counts["failed"],
        latest=shares[-1] if shares else None,
        mean=fmean(shares) if shares else None,
        change=fmean(shares[-half:]) - fmean(shares[:half]) if half else None,
        scores=scores,
    )
