"""A step's `retry`: whether a failed visit gets another attempt, and when."""

import random
import time

from turnout.engine.context import StepContext
from turnout.error_codes import ErrorCode
from turnout.journal.events import FailureHandled, WaitStarted
from turnout.journal.state import VisitState
from turnout.workflow.steps import RetryableStep, RetryPolicy, Step

JITTER = 0.25
_NEVER_RETRIED = frozenset({ErrorCode.BUDGET_EXCEEDED, ErrorCode.NOT_REPLAYABLE})
_PERSON_SAID_NO = frozenset({"fail", "stop"})


def has_attempts_left(ctx: StepContext[Step]) -> bool:
    return (policy := _policy(ctx.step)) is not None and ctx.visit.started.attempt < policy.attempts


def next_attempt(ctx: StepContext[Step]) -> VisitState | None:
    """Begin the next attempt at a visit that has just ended, if it failed and is to have one."""
    visit, policy = ctx.visit, _policy(ctx.step)
    if not (policy and visit.error and has_attempts_left(ctx)) or visit.error.code in _NEVER_RETRIED:
        return None
    if visit.error.details.stopped_by_person:
        return None
    ctx.journal.record(FailureHandled(visit=visit.number, by="retry"))
    attempt = ctx.run.begin_again(visit, attempt=visit.started.attempt + 1)
    ctx.journal.record(WaitStarted(visit=attempt.number, until=time.time() + backoff(policy, visit.started.attempt)))
    return attempt


def was_stopped_by_person(visit: VisitState) -> bool:
    """Whether a person chose to fail the visit or one of its sub-agents, which another attempt would repeat."""
    answers = (question.closed.answer for question in visit.questions.values() if question.closed)
    return not _PERSON_SAID_NO.isdisjoint(answers) or any(was_stopped_by_person(each.latest) for each in visit.children)


def backoff(policy: RetryPolicy, failed_attempts: int) -> float:
    """Seconds to wait. The jitter keeps the items of a batch from all coming back at once."""
    longest = min(policy.backoff_seconds * 2.0 ** (failed_attempts - 1), policy.max_backoff_seconds)
    return longest * random.uniform(1 - JITTER, 1)


def _policy(step: Step) -> RetryPolicy | None:
    return step.retry if isinstance(step, RetryableStep) else None
