"""The result of replaying a recorded case."""

from dataclasses import dataclass
from typing import Literal

CaseStatus = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class CaseResult:
    """How one case did."""

    name: str
    status: CaseStatus
    reasons: list[str]
    seconds: float
    live: bool = False
    """An agent got real model turns, so the case was judged by its gates, routes and evaluations."""
    updated: bool = False
