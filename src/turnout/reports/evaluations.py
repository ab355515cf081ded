"""Scores over time, and their trend on each route. Only a step that scored counts towards a figure."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise, takewhile
from statistics import fmean
from typing import Literal

from turnout.reports.route_runs import RouteKey, declared_routes, latest_on, latest_with_choice
from turnout.reports.runs import Score, timestamp_before, utc_datetime
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables.runs.searching import RunFilter
from turnout.workflow.definition import Workflow

BASELINE_SCORES = 5

_EVALUATED = ("completed",)


@dataclass
class ApplicableRoute:
    """A route that an evaluation step applies to, and whether a run took it."""

    routing_step_id: str
    route_id: str
    taken: bool


@dataclass
class RunScore(Score):
    """One run's score from one evaluation step."""

    run_id: str
    at: datetime
    applies_to_routes: list[ApplicableRoute]
    """The routes that the evaluation plan now gives this step, and whether the run took each."""
    revision: str
    """Of the workflow's files, as the run had them."""
    models: dict[str, list[str]]
    """By step, the models that the run called."""
    changed: list[Literal["revision", "model"]] = field(default_factory=list)
    """What is new since the runs that this step evaluated before, and so may explain a change in the score."""


@dataclass
class Trend:
    """The scores of one evaluation step on one route. Figures are shares of max_score, from 0 to 1."""

    step_id: str
    scored: int
    skipped: int
    failed: int
    failed_in_a_row: int
    """How many evaluations have failed since the last score."""
    latest: float | None
    """Null if the latest evaluation failed, so that an old score is not taken for a current one."""
    mean: float | None
    change: float | None
    """The latest score minus the mean of the five before it."""
    scores: list[RunScore]
    """Oldest first."""


@dataclass
class RouteScores:
    """The trend of each evaluation step on one route."""

    routing_step_id: str | None
    route_id: str | None
    steps: list[Trend]


@dataclass
class Evaluations:
    """The scores of a workflow, by route."""

    routes: list[RouteScores]


def evaluations(
    db: Database, key: str, workflow: Workflow, route: RouteKey | None, limit: int, before: datetime | None
) -> Evaluations:
    """Report the scores of the latest `limit` completed runs of each route, or of one.

    Each route is read separately, so a busy one never crowds out a quiet one. Runs that did not complete have no
    scores, so they do not count towards the limit.
    """
    if route:
        where = RunFilter(statuses=_EVALUATED, before=timestamp_before(before))
        runs = latest_with_choice(db, key, workflow, route, where, limit)
        return Evaluations([RouteScores(*route, _trends(db, workflow, runs))])
    routes = [
        RouteScores(*pair, _trends(db, workflow, latest_on(db, key, pair, limit, before, _EVALUATED)))
        for pair in declared_routes(workflow)
    ]
    unrouted = _trends(db, workflow, latest_on(db, key, None, limit, before, _EVALUATED))
    if not routes or any(trend.scores for trend in unrouted):
        routes.append(RouteScores(None, None, unrouted))
    return Evaluations(routes)


def _trends(db: Database, workflow: Workflow, newest_first: list[Row]) -> list[Trend]:
    routes_by_step = {
        step.id: [(each.routing_step_id, route_id) for each in step.applies_to_routes for route_id in each.route_ids]
        for step in workflow.evaluation.steps
    }
    scores = defaultdict[str, list[RunScore]](list, {step_id: [] for step_id in routes_by_step})
    for run in reversed(newest_first):
        models = _models_of(db, run["id"])
        for row in tables.scores.of_run(db, run["id"]):
            score = RunScore(
                step_id=row["step_id"],
                status=row["status"],
                score=row["score"],
                max_score=row["max_score"],
                reasoning=row["reasoning"] or None,
                run_id=run["id"],
                at=utc_datetime(row["at"]),
                applies_to_routes=[
                    ApplicableRoute(*pair, tables.run_routes.was_taken(db, run, pair))
                    for pair in routes_by_step.get(row["step_id"], ())
                ],
                revision=run["revision"],
                models=models,
            )
            scores[score.step_id].append(score)
    for found in scores.values():
        _mark_changes([each for each in found if each.status != "skipped"])
    return [_trend(step_id, found) for step_id, found in scores.items()]


def _models_of(db: Database, run_id: str) -> dict[str, list[str]]:
    models: dict[str, list[str]] = {}
    for step_id, model in sorted(map(tuple, tables.ledger.models_of_run(db, run_id))):
        models.setdefault(step_id, []).append(model)
    return models


def _mark_changes(oldest_first: list[RunScore]) -> None:
    """A step's models are compared with those of its latest run, since a run need not reach every agent."""
    known: dict[str, list[str]] = {}
    for previous, score in pairwise(oldest_first):
        known |= previous.models
        if score.revision != previous.revision:
            score.changed.append("revision")
        if any(known.get(step_id, models) != models for step_id, models in score.models.items()):
            score.changed.append("model")


def _trend(step_id: str, scores: list[RunScore]) -> Trend:
    shares = [each.score / each.max_score for each in scores if each.score is not None and each.max_score]
    counts, earlier = Counter(each.status for each in scores), shares[-1 - BASELINE_SCORES : -1]
    attempts = [each.status for each in reversed(scores) if each.status != "skipped"]
    failed_in_a_row = len(list(takewhile(lambda status: status == "failed", attempts)))
    latest = shares[-1] if shares and not failed_in_a_row else None
    return Trend(
        step_id=step_id,
        scored=counts["scored"],
        skipped=counts["skipped"],
        failed=counts["failed"],
        failed_in_a_row=failed_in_a_row,
        latest=latest,
        mean=fmean(shares) if shares else None,
        change=latest - fmean(earlier) if latest is not None and earlier else None,
        scores=scores,
    )
