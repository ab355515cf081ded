"""Budgets. Each call first reserves the most that it can cost, so calls in flight cannot overshoot together."""

import asyncio
import math
import time
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from turnout.agents.models import ModelEndpoint
from turnout.agents.token_count import MIN_REPLY
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import ledger
from turnout.journal.events import Phase
from turnout.journal.questions import Waiting, ask, spellings
from turnout.journal.reader import live_status
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.store import tables
from turnout.workflow.manifest import DEFAULT_PULSE_USD, Budget

POLL_SECONDS = 0.05
STOP = "stop"

_HELD = """
    SELECT run_id, status, SUM(usd) AS usd
    FROM reservations JOIN runs ON id = run_id AND runs.epoch = reservations.epoch
    WHERE workflow_key = ? GROUP BY run_id, status"""


@dataclass(frozen=True)
class Cap:
    setting: str
    period: str
    limit: float
    spent: float
    held: float
    """For calls in flight."""


def limits(budget: Budget, phase: Phase) -> dict[str, float]:
    """The settings that bind a call in this phase."""
    own = {"execution": ["run_usd"], "evaluation": ["run_usd"], "pulse": ["pulse_usd"], "builder": []}[phase]
    return {name: limit for name in (*own, "day_usd") if (limit := getattr(budget, name)) is not None}


def require_price(model: ModelEndpoint) -> None:
    if not model.pricing:
        raise Refusal(
            ErrorCode.UNPRICED_MODEL,
            f'The workflow has a budget, but no price is known for "{model.name}". Give it in dollars per million '
            f'tokens, under "budget" in workflow.json:\n  "prices": {{"{model.name}": {{"input": 1, "output": 5}}}}',
        )


class BudgetGuard:
    """What one visit may spend."""

    def __init__(self, journal: Journal, visit: VisitState, budget: Budget) -> None:
        self._journal = journal
        self._state = journal.state
        self._db = journal.home.db
        self._visit = visit
        self._chosen = limits(budget, visit.started.phase)
        self._limits = ({"pulse_usd": DEFAULT_PULSE_USD} if visit.started.phase == "pulse" else {}) | self._chosen

    def binds(self, model: ModelEndpoint) -> bool:
        """A limit that the user never asked for binds only the models that have a price."""
        return bool(self._limits if model.pricing else self._chosen)

    @asynccontextmanager
    async def reserved(self, model: ModelEndpoint, input_tokens: int, max_reply: int) -> AsyncIterator[int]:
        """Yields the bound for the reply: `max_reply`, or as much of it as can still be paid for."""
        await self._journal.commit()
        require_price(model)
        while not (max_tokens := self._reserve(model, input_tokens, max_reply)):  # noqa: ASYNC110 (other processes)
            await asyncio.sleep(POLL_SECONDS)
        try:
            yield max_tokens
        finally:
            # The cost goes into the ledger first, so that there is no moment at which it counts nowhere.
            await self._journal.commit()
            mine = [self._state.run_id, self._journal.epoch, self._visit.number]
            self._db.execute("DELETE FROM reservations WHERE run_id = ? AND epoch <= ? AND visit = ?", mine)

    def _reserve(self, model: ModelEndpoint, input_tokens: int, max_reply: int) -> int | None:
        """None while the money is there but other calls hold it. They seldom use all that they hold."""

        def cost(reply_tokens: int) -> float:
            return model.pricing.at_most(input_tokens, reply_tokens)

        with self._db.transaction(self._state.created.workflow_key):
            caps = self._caps()
            tightest = min(caps, key=lambda cap: cap.limit - cap.spent)
            left = max(tightest.limit - tightest.spent, 0)
            if cost(min(MIN_REPLY, max_reply)) > left:
                raise self._at_cap(tightest, cost(max_reply))
            max_tokens = max_reply if cost(max_reply) <= left else bisect_right(range(max_reply), left, key=cost) - 1
            usd = cost(max_tokens)
            if any(cap.held and usd > cap.limit - cap.spent - cap.held for cap in caps):
                return None
            mine = [self._state.run_id, self._journal.epoch, self._visit.number]
            self._db.execute("INSERT INTO reservations VALUES (?, ?, ?, ?)", [*mine, usd])
        return max_tokens

    def _caps(self) -> list[Cap]:
        run_id, workflow_key, day = self._state.run_id, self._state.created.workflow_key, ledger.day_of(time.time())
        held, caps = self._held(), []
        for setting in self._limits:
            if setting == "day_usd":
                period, spent, holds = day, tables.ledger.spent_on_day(self._db, workflow_key, day), sum(held.values())
            else:
                period, spent, holds = "run", tables.ledger.spent_in_run(self._db, run_id), held.get(run_id, 0)
            caps.append(Cap(setting, period, self._limit(setting, period), spent, holds))
        return caps

    def _held(self) -> dict[str, float]:
        """By run. What dead owners held is released here."""
        held = {}
        for row in self._db.rows(_HELD, [self._state.created.workflow_key]):
            if live_status(self._journal.home, row["run_id"], row["status"]) == "running":
                held[row["run_id"]] = row["usd"]
            else:
                self._db.execute("DELETE FROM reservations WHERE run_id = ?", [row["run_id"]])
        return held

    def _limit(self, setting: str, period: str) -> float:
        """The setting, or what a person has raised it to for this run."""
        answers = [
            question.closed.answer
            for question in self._state.questions.values()
            if question.closed and question.asked.key.startswith(f"budget/{setting}/{period}/")
        ]
        return max([self._limits[setting], *(float(answer) for answer in answers if answer and answer != STOP)])

    def _at_cap(self, cap: Cap, next_call: float) -> Failure | Waiting:
        """Parallel sub-agents share one question. A run that is resumed after "stop" asks again."""
        account = (
            f"${cap.spent:.4f} of the ${cap.limit:g} that budget.{cap.setting} allows is spent, "
            "and the rest may not cover the next model call."
        )
        key = f"budget/{cap.setting}/{cap.period}/{cap.limit}/{self._state.endings}"
        asked = [question for question in self._state.questions.values() if question.asked.key == key]
        if not self._state.created.attended or any(question.closed for question in asked):
            later = ", or resume this run on another day (UTC)" if cap.setting == "day_usd" else ""
            return Failure(
                ErrorCode.BUDGET_EXCEEDED, f"{account} Raise it in workflow.json and start a new run{later}."
            )
        if not any(question.asked.id in self._state.open_questions for question in asked):
            raised = math.ceil(100 * (max(cap.limit, cap.spent) + max(self._limits[cap.setting], next_call))) / 100
            options = ["continue", STOP]
            accepts = {typed: STOP if meant == STOP else str(raised) for typed, meant in spellings(options).items()}
            question = f"{account} Continue this run, up to ${raised:.2f}?"
            ask(self._journal, self._visit, key, question, options=options, accepts=accepts)
        return Waiting()
