"""Comparisons: what is stored for each input, and the figures of each variant."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import fmean, median
from typing import Literal

from pydantic import TypeAdapter

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.journal.events import Status
from turnout.journal.reader import live_status, run_pruned
from turnout.journal.state import Error
from turnout.reports.costs import Usage, run_usage
from turnout.reports.runs import error_of, utc_datetime
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.tables import comparisons

InputSource = Literal["cases", "runs", "variables"]


@dataclass(frozen=True)
class ComparisonRequest:
    """What a comparison was started with. The first variant is the baseline."""

    variants: list[str]
    source: InputSource
    inputs: list[str]
    """The names of saved cases, the ids of runs, or a name for each row of variables."""
    concurrency: int


@dataclass(frozen=True)
class OutputChange:
    """Something in which a variant's run differs from the baseline's. A long text is cut to where it first differs."""

    subject: str
    baseline: str | None
    variant: str | None
    """None on the side that does not have it."""


@dataclass(frozen=True)
class VariantResult:
    """How one variant did on one input."""

    status: Literal["completed", "failed", "inconclusive"]
    reason: str | None = None
    """Why it or an evaluation step failed, or why the recording cannot tell how it would do."""
    scores: dict[str, float] = field(default_factory=dict)
    """By evaluation step, as a share of its max_score."""
    gates: int = 0
    gates_passed: int = 0
    """At the first try."""
    usd: float | None = 0
    """Without evaluation steps. None if a model had no price."""
    seconds: float = 0
    changes: list[OutputChange] = field(default_factory=list)


@dataclass(frozen=True)
class InputResult:
    """One input, with a result for each variant in their order."""

    name: str
    results: list[VariantResult]


@dataclass(frozen=True)
class MeanScore:
    """What one evaluation step gave a variant, from 0 to 1. A failed run counts as 0 where another variant scored."""

    step_id: str
    mean: float
    cases: int


@dataclass(frozen=True)
class VariantSummary:
    """A variant's figures. They leave out every input that was inconclusive for a variant, so they are comparable."""

    name: str
    cases: int
    completed: int
    inconclusive: int
    scores: list[MeanScore]
    gates: int
    gates_passed: int
    usd_per_case: float | None
    """None if there is no case, or a model had no price."""
    median_seconds: float | None
    changed: list[str]
    """The inputs on which it differs from the baseline."""


@dataclass(frozen=True)
class ComparisonSummary:
    """A comparison and how far it has got."""

    run_id: str
    created_at: datetime
    status: Status
    error: Error | None
    source: InputSource
    input_count: int
    finished_count: int
    usage: Usage
    """All that it has spent, evaluation steps included."""
    variants: list[VariantSummary]
    """The first is the baseline."""


@dataclass(frozen=True)
class Comparison(ComparisonSummary):
    """A comparison with its result for each input that has finished."""

    inputs: list[InputResult]


REQUEST = TypeAdapter(ComparisonRequest)
RESULT = TypeAdapter(InputResult)


def request_of(db: Database, run_id: str) -> ComparisonRequest:
    if not (stored := comparisons.request_of(db, run_id)):
        raise Refusal(
            ErrorCode.NO_COMPARISON, f"{run_id} is not a comparison. List them with: turnout compare WORKFLOW"
        )
    return REQUEST.validate_json(stored)


def comparison_of(home: Home, run: Row) -> Comparison:
    """The stored results of a comparison's run, with each variant's figures."""
    if run["pruned"]:
        raise run_pruned(run["id"])
    request = request_of(home.db, run["id"])
    inputs = [RESULT.validate_json(each) for each in comparisons.results_of(home.db, run["id"]).values()]
    shared = _shared_inputs(inputs)
    return Comparison(
        run_id=run["id"],
        created_at=utc_datetime(run["created_at"]),
        status=live_status(home, run["id"], run["status"]),
        error=error_of(run),
        source=request.source,
        input_count=len(request.inputs),
        finished_count=len(inputs),
        usage=run_usage(home.db, run["id"]),
        variants=[_summary(name, position, inputs, shared) for position, name in enumerate(request.variants)],
        inputs=inputs,
    )


def summary_of(home: Home, run: Row) -> ComparisonSummary:
    return ComparisonSummary(**{key: value for key, value in vars(comparison_of(home, run)).items() if key != "inputs"})


def _shared_inputs(inputs: Sequence[InputResult]) -> list[InputResult]:
    """The inputs that all variants could be judged on. A variant that could be judged on none does not count."""
    judged = [{n for n, result in enumerate(each.results) if result.status != "inconclusive"} for each in inputs]
    everyone = set[int]().union(*judged)
    return [each for each, variants in zip(inputs, judged, strict=True) if variants == everyone]


def _summary(name: str, position: int, inputs: Sequence[InputResult], shared: list[InputResult]) -> VariantSummary:
    counted = [each for each in shared if each.results[position].status != "inconclusive"]
    results = [each.results[position] for each in counted]
    costs = [result.usd for result in results if result.usd is not None]
    return VariantSummary(
        name=name,
        cases=len(results),
        completed=sum(result.status == "completed" for result in results),
        inconclusive=sum(each.results[position].status == "inconclusive" for each in inputs),
        scores=_mean_scores(position, counted),
        gates=sum(result.gates for result in results),
        gates_passed=sum(result.gates_passed for result in results),
        usd_per_case=round(fmean(costs), 9) if costs and len(costs) == len(results) else None,
        median_seconds=median(result.seconds for result in results) if results else None,
        changed=[each.name for each in inputs if each.results[position].changes],
    )


def _mean_scores(position: int, inputs: list[InputResult]) -> list[MeanScore]:
    """A failed run is never evaluated. Leaving it out would favour a variant that fails on the hard inputs."""
    shares: dict[str, list[float]] = {}
    for each in inputs:
        own = each.results[position]
        zeros = {step_id: 0.0 for other in each.results for step_id in other.scores}
        for step_id, share in (zeros if own.status == "failed" else own.scores).items():
            shares.setdefault(step_id, []).append(share)
    return [MeanScore(step_id, fmean(found), len(found)) for step_id, found in shares.items()]
