"""Judging a replay as it goes: what differs from the recording, and from where on that cannot be trusted."""

from collections.abc import Iterable
from typing import Literal

from turnout.engine.data.contents import why
from turnout.engine.data.snapshots import extracted
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import Event, VisitEnded
from turnout.journal.state import RunState, VisitState
from turnout.replay import comparing
from turnout.replay.capturing import ending_of, files_of, path_of
from turnout.replay.case import Case, RecordedVisit
from turnout.replay.data import kept_data
from turnout.replay.normalize import Normalizer
from turnout.store.snapshots import AFTER

Status = Literal["passed", "failed", "inconclusive"]

MAX_REASONS = 20
STOPPED = ErrorCode.NOT_REPLAYABLE
"""The code of a failure that is the replay's own. Its reason has been given, and what follows from it is no news."""


class Verdict:
    def __init__(self, case: Case, run: OwnedRun, portable: Normalizer) -> None:
        self.case, self.run, self.portable = case, run, portable
        self.doubts: dict[str, str] = {}
        self.changed: set[str] = set()
        """The steps whose outputs are not the recorded ones."""
        self.went_live = False
        self.unseen_changes: dict[str, str] = {}
        """By step, what it may have done in the recording that a replay cannot. A later difference may be due to it."""
        self._differences: list[str] = []
        self._failed = False
        self._outputs: dict[str, dict[str, bytes]] = {}
        for name, data in case.under("outputs").items():
            visit, _, inner = name.partition("/")
            self._outputs.setdefault(visit, {})[inner] = data

    @property
    def status(self) -> Status:
        return "failed" if self._failed else "inconclusive" if self.doubts else "passed"

    @property
    def reasons(self) -> list[str]:
        doubts = [f'Step "{step_id}" {reason}.' for step_id, reason in self.doubts.items()]
        reasons = self._differences + doubts if self._failed else doubts + self._differences
        return reasons[:MAX_REASONS] + [f"And {len(reasons) - MAX_REASONS} more."] * (len(reasons) > MAX_REASONS)

    def recorded(self, visit: VisitState) -> RecordedVisit | None:
        return self.case.recording.visits.get(self.portable.name(visit))

    def doubt(self, visit: VisitState, reason: str) -> Failure:
        """Returns the failure to raise if the visit cannot go on."""
        self.doubts.setdefault(visit.step_id, reason)
        return Failure(STOPPED, f"The step {reason}.")

    def differ(self, differences: Iterable[str], excuses: dict[str, str] | None = None) -> None:
        """A difference fails the case only if nothing was in doubt before it."""
        if found := list(differences):
            self.doubts = self.unseen_changes | (excuses or {}) | self.doubts
            self._differences += found
            self._failed |= not self.doubts

    def listen(self, state: RunState, event: Event) -> None:
        if isinstance(event, VisitEnded):
            self._judge(state.visits[event.visit])

    def _judge(self, visit: VisitState) -> None:
        name, recorded, now = self.portable.name(visit), self.recorded(visit), ending_of(visit, self.portable)
        outputs = self._in_outputs(visit, name)
        if outputs:
            self.changed.add(visit.step_id)
        if now.code == STOPPED:
            return None
        if now.code == ErrorCode.OS_ERROR:  # such as a full disk, which says nothing about the plan
            self.doubt(visit, "met a fault of this machine")
        if recorded is None:
            # A live agent chooses its own sub-agents, and a new evaluator changes nothing that the run does.
            free = self.went_live if visit.started.parent is not None else visit.started.phase == "evaluation"
            return self.differ([] if free else [f'Step "{name}" ran, and is not in the recording. It is {now.status}.'])
        if self.went_live:
            outputs, now.error = [], recorded.ending.error if now.code == recorded.ending.code else now.error
        return self.differ(list(comparing.in_ending(name, recorded.ending, now)) or outputs, self._secrets([visit]))

    def _in_outputs(self, visit: VisitState, name: str) -> list[str]:
        try:
            files = files_of(self.run.folder_of(visit), self.portable)
        except (Failure, OSError) as error:
            return [f'The output of step "{name}" cannot be compared: {why(error)}.']
        return list(comparing.in_files(self._outputs.get(name, {}), files, self.case.recording.volatile, f"{name}/"))

    def conclude(self) -> None:
        recording, state = self.case.recording, self.run.state
        if state.error and state.error.code == STOPPED:
            return
        self.differ(comparing.in_path(recording.path, path_of(state, self.portable)))
        if self._differences or self.went_live:
            return
        visited = set(map(self.portable.name, state.visits))
        self.differ(
            f'Step "{name}" is in the recording, and did not run.' for name in recording.visits if name not in visited
        )
        if self.run.kept.exists():
            self.differ(self._in_data(), self._secrets(state.visits))

    def _in_data(self) -> list[str]:
        recording, run = self.case.recording, self.run
        try:
            with extracted(run.home, run.state.created.workflow_key, run.id, run.kept) as snapshots:
                files, changes = kept_data(snapshots, self.portable, run.journal.mask)
        except (Failure, OSError) as error:
            self.doubt(self.run.state.visits[-1], f"ends a run whose data cannot be compared: {why(error)}")
            return []
        written = Case(self.case.name, recording, files).under(AFTER)
        return [
            *comparing.in_changes(recording.changes, changes, recording.volatile),
            *comparing.in_files(self.case.under(AFTER), written, recording.volatile, ""),
        ]

    def _secrets(self, visits: Iterable[VisitState]) -> dict[str, str]:
        """A script that was given a placeholder for a secret is trusted only while it does what it did before."""
        held = {
            visit.step_id: self.run.workflow.config(visit.step_id).secrets for visit in visits if visit.script_started
        }
        return {
            step_id: f"uses the secret {names[0]}, which a replay does not have"
            for step_id, names in held.items()
            if names
        }
