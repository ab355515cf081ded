"""Budgets. Each call first reserves the most that it can cost, so calls in flight cannot overshoot together."""

import asyncio
import math
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

from turnout.agents.models import ModelEndpoint
from turnout.agents.token_count import MIN_REPLY
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import ledger
from turnout.journal.budget_questions import KEY_PREFIX, STOP, root_id
from turnout.journal.events import Phase
from turnout.journal.lineage import calling_runs, is_within, plan_run_id
from turnout.journal.questions import Waiting, ask, spellings
from turnout.journal.reader import live_status, run_row, workflow_of
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.store import tables
from turnout.store.database import Database, Row
from turnout.store.tables import reservations
from turnout.store.tables.budget_questions import CapKey
from turnout.workflow.manifest import DEFAULT_COMPARISON_USD, DEFAULT_PULSE_USD, Budget

POLL_SECONDS = 0.05
SHARE = 4
"""A call reserves for more than its least bound only out of a quarter of the free money, so that others can run too."""

_SETTINGS = {
    "execution": ["run_usd"],
    "evaluation": ["run_usd"],
    "pulse": ["pulse_usd"],
    "comparison": ["comparison_usd"],
    "builder": [],
}
_DEFAULTS = {"pulse": {"pulse_usd": DEFAULT_PULSE_USD}, "comparison": {"comparison_usd": DEFAULT_COMPARISON_USD}}


@dataclass(frozen=True)
class Cap:
    """One budget setting as it stands, in dollars."""

    setting: str
    period: str
    """The day, or "run"."""
    configured: float
    run_id: str
    workflow_key: str
    """The run of a whole plan whose setting it is, and its workflow. Child runs spend from their parent's budget."""
    spent: float = 0
    reserved: float = 0
    """By calls in flight."""
    raised_to: float = 0
    """What a person has allowed for this run, in place of `configured`."""
    stopped: bool = False
    """Whether a person has refused to raise it."""
    others_ask: bool = False
    """Whether it is reached, and another run under the same top-level run is asking about it."""

    @property
    def limit(self) -> float:
        return max(self.configured, self.raised_to)

    @property
    def left(self) -> float:
        return max(self.limit - self.spent, 0)

    @property
    def free(self) -> float:
        return self.left - self.reserved


def limits(budget: Budget, phase: Phase) -> dict[str, float]:
    """The budget settings that apply to a call in this phase, with their amounts."""
    return {name: limit for name in (*_SETTINGS[phase], "day_usd") if (limit := getattr(budget, name)) is not None}


def _period(setting: str) -> str:
    return ledger.day_of(time.time()) if setting == "day_usd" else "run"


def require_price(model: ModelEndpoint) -> None:
    """Refuse a model whose cost could not be held to a budget."""
    if not model.pricing:
        raise Refusal(
            ErrorCode.UNPRICED_MODEL,
            f'The workflow has a budget, but no price is known for "{model.name}". Give it in dollars per million '
            f'tokens, under "budget" in workflow.json:\n  "prices": {{"{model.name}": {{"input": 1, "output": 5}}}}',
        )


class BudgetGuard:
    """Holds one visit's model calls to the workflow's budget."""

    def __init__(self, journal: Journal, visit: VisitState, budget: Budget) -> None:
        self._journal = journal
        self._state = journal.state
        self._workflow_key = journal.state.created.workflow_key
        self._visit = visit
        self._holder = reservations.Holder(journal.state.run_id, journal.epoch, visit.number)
        self._configured = limits(budget, visit.started.phase)
        self._callers = [each for each in calling_runs(journal.state.created) if each.budget_settings]
        self._limits = _DEFAULTS.get(visit.started.phase, {}) | self._configured

    def applies_to(self, model: ModelEndpoint) -> bool:
        """A default limit, which the user never asked for, applies only to models that have a price."""
        return bool(self._callers or (self._limits if model.pricing else self._configured))

    @property
    def is_set(self) -> bool:
        """Whether this workflow, or one that called it, has a budget."""
        return bool(self._callers or self._configured)

    async def require_funds(self) -> None:
        """Raise if a cap has been reached. This is for a coding agent, whose cost is known only once it is spent."""
        if self.is_set:
            await self._journal.commit()
            if cap := await self._journal.home.writer.write(self._workflow_key, partial(self._reached, self._caps())):
                raise self._at_cap(cap, 0)

    def _reached(self, caps: list[Cap], db: Database) -> Cap | None:
        spent = (self._with_usage(db, cap, []) for cap in (*caps, *self._callers_caps(db)))
        return next((self._claim_question(db, cap) for cap in spent if not cap.left), None)

    @asynccontextmanager
    async def reserve(self, model: ModelEndpoint, input_tokens: int, least: int, most: int) -> AsyncIterator[int]:
        """Reserve the cost of one model call, and yield the bound for its reply.

        The bound is between `least` and `most` tokens, or below that if the budget is nearly spent.
        """
        await self._journal.commit()
        require_price(model)
        cost = cache(partial(model.pricing.at_most, input_tokens))  # which every attempt asks for, in a transaction
        try:
            yield await self._wait_for_money(cost, least, most)
        finally:
            try:
                # The cost goes into the ledger first, so that there is no moment at which it counts nowhere.
                await self._journal.commit()
            finally:
                # Awaited, so that a failure stops this owner. A reservation that stayed would hold the money for good.
                release = partial(reservations.release, holder=self._holder)
                await self._journal.home.writer.write(self._workflow_key, release)

    async def _wait_for_money(self, cost: Callable[[int], float], least: int, most: int) -> int:
        while True:
            caps, answers = self._caps(), self._state.answers
            attempt = partial(self._try_reserve, caps, cost, least, most)
            # With the budgets of several workflows at stake, the transaction names none, and so keeps all others out.
            outcome = await self._journal.home.writer.write("" if self._callers else self._workflow_key, attempt)
            if isinstance(outcome, int):
                return outcome
            if outcome and (caps, answers) == (self._caps(), self._state.answers):  # it may have been raised meanwhile
                raise self._at_cap(outcome, cost(least))
            await self._journal.commit()  # which stores such an answer where the next attempt reads it
            await asyncio.sleep(POLL_SECONDS)  # other processes cannot wake this one

    def _try_reserve(
        self, caps: list[Cap], cost: Callable[[int], float], least: int, most: int, db: Database
    ) -> int | Cap | None:
        """Return the bound that was reserved for, the cap that is reached, or None to wait for other calls to end."""
        reserved = self._reserved_by_run(db)
        caps = [self._with_usage(db, cap, reserved) for cap in (*caps, *self._callers_caps(db))]
        tightest = min(caps, key=lambda cap: cap.left)
        if cost(min(MIN_REPLY, least)) > tightest.left:
            return self._claim_question(db, tightest)

        def affordable(usd: float, up_to: int) -> int:
            return up_to if cost(up_to) <= usd else bisect_right(range(up_to), usd, key=cost) - 1

        max_tokens = max(affordable(tightest.left, least), affordable(min(cap.free for cap in caps) / SHARE, most))
        if any(cap.reserved and cost(max_tokens) > cap.free for cap in caps):
            return None
        reservations.add(db, self._holder, cost(max_tokens))
        return max_tokens

    def _caps(self) -> list[Cap]:
        whose = plan_run_id(self._holder.run_id), self._workflow_key
        return [
            Cap(name, _period(name), limit, *whose, raised_to=self._raised_to(name))
            for name, limit in self._limits.items()
        ]

    def _callers_caps(self, db: Database) -> Iterator[Cap]:
        """Read each time, since a caller that failed at its cap is resumed with a higher one."""
        for caller in self._callers:
            budget = workflow_of(db, run_row(db, caller.run_id)).manifest.budget
            for name, limit in limits(budget, "execution").items():
                yield Cap(name, _period(name), limit, caller.run_id, caller.workflow_key)

    def _with_usage(self, db: Database, cap: Cap, reserved: list[Row]) -> Cap:
        daily = cap.setting == "day_usd"
        spent = (
            tables.ledger.spent_on_day(db, cap.workflow_key, cap.period)
            if daily
            else tables.ledger.spent_in_run(db, cap.run_id)
        )
        counted = (
            row
            for row in reserved
            if is_within(row["run_id"], cap.run_id) or (daily and row["workflow_key"] == cap.workflow_key)
        )
        if decided := tables.budget_questions.find(db, self._key_of(cap)):
            cap = replace(cap, raised_to=max(cap.raised_to, decided["raised_to"]), stopped=bool(decided["stopped"]))
        return replace(cap, spent=spent, reserved=sum(row["usd"] for row in counted))

    def _reserved_by_run(self, db: Database) -> list[Row]:
        """What each running run has reserved. The reservations of owners that have died are released here."""
        keys, reserved = {self._workflow_key, *(caller.workflow_key for caller in self._callers)}, []
        tops = [plan_run_id(self._holder.run_id), *(caller.run_id for caller in self._callers)]
        for row in reservations.by_run(db):
            if row["workflow_key"] not in keys and not any(is_within(row["run_id"], top) for top in tops):
                continue
            if live_status(self._journal.home, row["run_id"], row["status"]) == "running":
                reserved.append(row)
            else:
                reservations.release_run(db, row["run_id"])
        return reserved

    def _raised_to(self, setting: str) -> float:
        """The highest answer in a top-level run's own journal. A child's answer may be about a caller's cap."""
        prefix = f"{KEY_PREFIX}{setting}/{_period(setting)}/"
        questions = () if self._state.created.ancestors else self._state.questions.values()
        answers = (each.closed.answer for each in questions if each.closed and each.asked.key.startswith(prefix))
        return max((float(answer) for answer in answers if answer and answer != STOP), default=0)

    def _key_of(self, cap: Cap) -> CapKey:
        """A daily cap is one for all the calls of a workflow, whereas each call has a `run_usd` of its own."""
        owner = cap.workflow_key if cap.setting == "day_usd" else cap.run_id
        return CapKey(root_id(self._state), f"{cap.setting}/{cap.period}/{owner}")

    def _question_key(self, cap: Cap) -> str:
        """Parallel sub-agents share one question. A run that is resumed after "stop" asks again."""
        key = f"{KEY_PREFIX}{cap.setting}/{cap.period}/{cap.limit}/{self._state.endings}"
        return f"{key}/{cap.run_id}" if self._callers else key

    def _may_ask(self, cap: Cap) -> bool:
        return self._state.created.attended and not (cap.stopped and self._state.created.ancestors)

    def _claim_question(self, db: Database, cap: Cap) -> Cap:
        """Settle which run asks about a cap that is reached, so that a batch does not ask once for each item."""
        key, run_id = self._key_of(cap), self._holder.run_id
        if self._may_ask(cap) and not tables.budget_questions.claim(db, key, run_id, self._question_key(cap)):
            return replace(cap, others_ask=True)
        return cap

    def _at_cap(self, cap: Cap, next_call: float) -> Failure | Waiting:
        """The exception for a cap that is reached: a failure, or a wait for a person's answer."""
        problem = (
            f"${cap.spent:.4f} of the ${cap.limit:g} that budget.{cap.setting} allows is spent, "
            "and the rest may not cover the next model call."
        )
        key = self._question_key(cap)
        asked = [question for question in self._state.questions.values() if question.asked.key == key]
        if not self._may_ask(cap) or any(question.closed for question in asked):
            later = ", or wait for the next day (UTC)," if cap.setting == "day_usd" else ""
            return Failure(ErrorCode.BUDGET_EXCEEDED, f"{problem} Raise it in workflow.json{later} and resume the run.")
        if not (cap.others_ask or any(question.asked.id in self._state.open_questions for question in asked)):
            raised = math.ceil(100 * (max(cap.limit, cap.spent) + max(cap.configured, next_call))) / 100
            options = ["continue", STOP]
            accepts = {typed: STOP if meant == STOP else str(raised) for typed, meant in spellings(options).items()}
            what = "the whole run" if self._state.created.ancestors else "this run"
            question = f"{problem} Continue {what}, up to ${raised:.2f}?"
            ask(self._journal, self._visit, key, question, options=options, accepts=accepts)
        return Waiting()
