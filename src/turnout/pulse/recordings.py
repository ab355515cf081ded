"""The recorded runs that a finding's fixes are replayed on. Each is captured and calibrated only once."""

import asyncio
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from turnout.errors import Refusal
from turnout.journal.reader import run_row
from turnout.pulse.findings import StoredFinding
from turnout.replay import Case, ReplayOutcome, calibrate, capture, replay, saved_cases
from turnout.reports.route_runs import latest_on
from turnout.store import tables
from turnout.store.database import Row
from turnout.store.home import Home
from turnout.workflow.definition import Workflow

GOOD_RUNS = 3
RUNS_SEARCHED = 40


@dataclass
class GoodCase:
    """A saved case, or the case of a completed run."""

    case: Case
    run_id: str | None = None
    unchanged: ReplayOutcome | None = None
    """How the workflow does on it without any fix, once that has been tried."""


class Recordings:
    """The latest bad run of one finding, and the good runs and saved cases of its workflow."""

    def __init__(self, home: Home, workflow_key: str, workflow: Workflow, finding: StoredFinding) -> None:
        self.home, self.workflow, self.finding, self._key = home, workflow, finding, workflow_key
        self._captured: dict[str, GoodCase | Refusal] = {}
        self._bad: tuple[Case, ReplayOutcome] | None = None

    @cached_property
    def bad_run(self) -> Row:
        return run_row(self.home.db, self.finding.evidence[-1].run_id)

    @cached_property
    def bad_case(self) -> Case:
        """The bad run as it was captured. This blocks, and is refused if the run cannot be recorded."""
        return capture(self.home, self.bad_run["id"])

    async def calibrated_bad_case(self) -> tuple[Case, ReplayOutcome]:
        """The bad run with its volatile values, and how the workflow does on it without any fix."""
        if self._bad is None:
            self._bad = await self._calibrate(await asyncio.to_thread(lambda: self.bad_case), self.bad_run["id"])
        return self._bad

    async def unchanged(self, good: GoodCase) -> ReplayOutcome:
        """How the workflow does on a good case without any fix. This also finds a run's volatile values."""
        if good.unchanged is None and good.run_id:
            good.case, good.unchanged = await self._calibrate(good.case, good.run_id)
        good.unchanged = good.unchanged or await replay(self.home, good.case, self.workflow)
        return good.unchanged

    def good_cases(self, step_ids: Collection[str], unusable: list[str]) -> Iterator[GoodCase]:
        """The saved cases and the latest completed runs that reach one of these steps. This blocks.

        The reason why a run could not be used is added to `unusable`.
        """

        def reaches(good: GoodCase) -> bool:
            return not step_ids or not good.case.step_ids.isdisjoint(step_ids)

        yield from filter(reaches, self._saved)
        found = 0
        for run in self.good_runs:
            if isinstance(good := self._capture(run["id"]), Refusal):
                unusable.append(good.message)
            elif reaches(good):
                yield good
                if (found := found + 1) == GOOD_RUNS:
                    return

    @cached_property
    def good_runs(self) -> list[Row]:
        """Completed runs, with those of the finding's route first so that a busier route cannot crowd them out."""
        db, key, evidence = self.home.db, self._key, self.finding.evidence
        bad = {each.run_id for each in evidence}
        own = [latest_on(db, key, each.route, GOOD_RUNS + len(bad), statuses=["completed"]) for each in evidence[-1:]]
        others = tables.runs.newest(db, key, "run", RUNS_SEARCHED, statuses=["completed"], unpruned=True)
        return list({run["id"]: run for run in chain(*own, others) if run["id"] not in bad}.values())

    @cached_property
    def _saved(self) -> list[GoodCase]:
        return [GoodCase(case) for case in saved_cases(self.workflow.folder)]

    def _capture(self, run_id: str) -> GoodCase | Refusal:
        if run_id not in self._captured:
            try:
                self._captured[run_id] = GoodCase(capture(self.home, run_id), run_id)
            except Refusal as refusal:
                self._captured[run_id] = refusal
        return self._captured[run_id]

    async def _calibrate(self, case: Case, run_id: str) -> tuple[Case, ReplayOutcome]:
        case, outcome = await calibrate(self.home, run_id, case)
        run = await asyncio.to_thread(run_row, self.home.db, run_id)
        if run["revision"] != self.workflow.snapshot.revision:
            outcome = await replay(self.home, case, self.workflow)
        return case, outcome
