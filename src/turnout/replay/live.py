"""Real model calls within a replay, billed to the run that asked for them."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from turnout.agents.model_selection import models_for_step, options_for_step
from turnout.engine.context import StepContext
from turnout.engine.environment.access import spill_folder
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal import events as e
from turnout.journal.questions import Waiting
from turnout.journal.state import RunState, VisitState
from turnout.workflow.steps import Step

if TYPE_CHECKING:
    from turnout.agents.history import History


@dataclass
class LiveTurns:
    """An allowance of real model calls, and the visit of another run that pays for them."""

    run: OwnedRun
    visit: VisitState
    turns: int
    """The most model calls, over all the replays that are given this object."""
    every_agent: bool = False
    """No recorded reply is used, and agents' shells really run, so costs and times are those of a real run."""
    used: int = field(default=0, init=False)
    replies: list[tuple[e.Phase, e.Replied]] = field(default_factory=list, init=False)
    """Each billed reply, with the phase of the replayed visit that got it."""
    out_of_budget: bool = field(default=False, init=False)


class LiveModel:
    """A real model for a replayed agent. Its replies are recorded under the paying visit, and copied to the replay."""

    def __init__(self, live: LiveTurns, ctx: StepContext[Step]) -> None:
        from turnout.agents.fallback import FallbackChain

        self._live, self._ctx = live, ctx
        journal = live.run.journal
        models = models_for_step(ctx.run.workflow, ctx.config_id)
        options = options_for_step(ctx.run.workflow, ctx.config_id)
        started = e.VisitStarted(
            visit=journal.next_visit,
            step_id=ctx.step.id,
            type=ctx.step.type,
            phase=live.visit.started.phase,
            parent=live.visit.number,
            task_id="replay",
        )
        self._payer = journal.start_visit(started)
        journal.listeners.append(self._copy_to_replay)
        ctx.run.resources.callback(self._end)
        # The budget and the prices are those of the paying run. A draft cannot raise its own.
        manifest = ctx.run.workflow.manifest.model_copy(update={"budget": live.run.workflow.manifest.budget})
        workflow = replace(live.run.workflow, manifest=manifest)
        self._models = FallbackChain(journal, self._payer, workflow, models, options, spill_folder(ctx.run))

    async def reply(self, history: "History") -> None:
        if self._live.used >= self._live.turns:
            raise Failure(ErrorCode.TURN_LIMIT, f"All {self._live.turns} live turns have been used.")
        self._live.used += 1
        try:
            await self._models.reply(history)
        except Waiting:
            raise Failure(ErrorCode.BUDGET_EXCEEDED, "The budget has been spent.") from None
        except Failure as failure:
            self._live.out_of_budget |= failure.code == ErrorCode.BUDGET_EXCEEDED
            raise

    def _copy_to_replay(self, _: RunState, event: e.Event) -> None:
        if isinstance(event, e.Message) and event.visit == self._payer.number:
            if isinstance(event, e.Replied):
                self._live.used += event.set_aside is not None
                self._live.replies.append((self._ctx.visit.started.phase, event))
            passed = copy(event)
            passed.visit = self._ctx.visit.number
            self._ctx.journal.record(passed)

    def _end(self) -> None:
        self._live.run.journal.listeners.remove(self._copy_to_replay)
        self._live.run.journal.record(e.VisitEnded(visit=self._payer.number, status="completed"))
