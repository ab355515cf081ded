"""Judging a replay while it runs: what differs from the recording, and where the recording cannot tell."""

from collections.abc import Iterable
from dataclasses import replace

from turnout.engine.data.contents import why
from turnout.engine.data.snapshots import extracted
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import Event, VisitEnded
from turnout.journal.state import RunState, VisitState
from turnout.replay import comparing
from turnout.replay.capturing import ending_of, files_of, path_of
from turnout.replay.case import Case, Changes, RecordedVisit
from turnout.replay.data import read_snapshots
from turnout.replay.normalize import Normalizer
from turnout.replay.volatile import Learning, VolatileValues
from turnout.reports.cases import CaseStatus
from turnout.store.snapshots import AFTER

MAX_REASONS = 20
STOPPED = ErrorCode.NOT_REPLAYABLE
"""The code with which the replay itself stops a step. The reason is already a doubt, so it is not a difference too."""


class Verdict:
    """Collects a replay's differences and doubts. A doubt is a reason why the recording cannot judge a step."""

    def __init__(self, case: Case, run: OwnedRun, normalizer: Normalizer, learning: Learning | None = None) -> None:
        self.volatile = VolatileValues(case.recording.volatile, learning)
        self.case, self.run, self.normalizer = case, run, normalizer
        self.doubts: dict[str, str] = {}
        self.changed: set[str] = set()
        """The steps whose outputs are not the recorded ones."""
        self.went_live = False
        self.excuses: dict[str, str] = {}
        """By step, something that a replay cannot repeat. It becomes a doubt if anything differs afterwards."""
        self.excuses_for_failure: dict[str, str] = {}
        """The same, for what could only make that step fail."""
        self.borrowed: dict[str, str] = {}
        """By method and path, the good case that answered a write which this one never reached."""
        self.data: tuple[dict[str, bytes], Changes] | None = None
        """The files that the replay wrote in the workflow and its other changes, if it got as far as comparing them."""
        self._differences: list[str] = []
        self._failed = False
        self._outputs: dict[str, dict[str, bytes]] = {}
        for name, data in case.under("outputs").items():
            visit, _, inner = name.partition("/")
            self._outputs.setdefault(visit, {})[inner] = data

    @property
    def status(self) -> CaseStatus:
        return "failed" if self._failed else "inconclusive" if self.doubts else "passed"

    @property
    def reasons(self) -> list[str]:
        doubts = [f'Step "{step_id}" {reason}.' for step_id, reason in self.doubts.items()]
        reasons = self._differences + doubts if self._failed else doubts + self._differences
        return reasons[:MAX_REASONS] + [f"And {len(reasons) - MAX_REASONS} more."] * (len(reasons) > MAX_REASONS)

    def recorded(self, visit: VisitState) -> RecordedVisit | None:
        return self.case.recording.visits.get(self.normalizer.name(visit))

    def doubt(self, visit: VisitState, reason: str) -> Failure:
        """Record a doubt. Returns the failure to raise if the visit cannot go on."""
        self._learn_less()
        self.doubts.setdefault(visit.step_id, reason)
        return Failure(STOPPED, f"The step {reason}.")

    def differ(self, differences: Iterable[str], excuses: dict[str, str] | None = None) -> None:
        """A difference fails the case only if nothing was in doubt before it."""
        if found := list(differences):
            self._learn_less()
            self.doubts = self.excuses | (excuses or {}) | self.doubts
            self._differences += found
            self._failed |= not self.doubts

    def _learn_less(self) -> None:
        """From here on a value may differ because of what went wrong, so that alone does not make it volatile."""
        if learning := self.volatile.learning:
            self.volatile.learning = replace(learning, only_generated=True)

    def listen(self, state: RunState, event: Event) -> None:
        if isinstance(event, VisitEnded):
            self._judge(state.visits[event.visit])

    def _judge(self, visit: VisitState) -> None:
        name, recorded, now = self.normalizer.name(visit), self.recorded(visit), ending_of(visit, self.normalizer)
        outputs = self._in_outputs(visit, name)
        if outputs:
            self.changed.add(visit.step_id)
        if now.code == STOPPED:
            return None
        if now.code == ErrorCode.OS_ERROR:  # such as a full disk
            self.doubt(visit, "met a fault of this machine")
        if recorded is None:
            # A live agent chooses its own sub-agents, and a new evaluator changes nothing that the run does.
            free = self.went_live if visit.started.parent is not None else visit.started.phase == "evaluation"
            return self.differ([] if free else [f'Step "{name}" ran, and is not in the recording. It is {now.status}.'])
        if self.went_live:
            outputs, now.error = [], recorded.ending.error if now.code == recorded.ending.code else now.error
        excuses = self.secrets_used_by([visit])
        if now.code and visit.step_id in self.excuses_for_failure:
            excuses[visit.step_id] = self.excuses_for_failure[visit.step_id]
        return self.differ(list(comparing.in_ending(name, recorded.ending, now, self.volatile)) or outputs, excuses)

    def _in_outputs(self, visit: VisitState, name: str) -> list[str]:
        try:
            files = files_of(self.run.folder_of(visit), self.normalizer)
        except (Failure, OSError) as error:
            return [f'The output of step "{name}" cannot be compared: {why(error)}.']
        return list(comparing.in_files(self._outputs.get(name, {}), files, self.volatile, f"{name}/"))

    def conclude(self) -> None:
        """Compare the path and the data, once the run has ended."""
        recording, state = self.case.recording, self.run.state
        if state.error and state.error.code == STOPPED:
            return
        self.differ(comparing.in_path(recording.path, path_of(state, self.normalizer)))
        if self._differences or self.went_live:
            return
        visited = set(map(self.normalizer.name, state.visits))
        self.differ(
            f'Step "{name}" is in the recording, and did not run.' for name in recording.visits if name not in visited
        )
        if self.run.kept.exists():
            self.differ(self._in_data(), self.secrets_used_by(state.visits))

    def _in_data(self) -> list[str]:
        recording, run = self.case.recording, self.run
        try:
            with extracted(run.home, run.state.created.workflow_key, run.id, run.kept) as snapshots:
                files, changes = read_snapshots(snapshots, self.normalizer, run.journal.mask)
        except (Failure, OSError) as error:
            self.doubt(self.run.state.visits[-1], f"ends a run whose data cannot be compared: {why(error)}")
            return []
        written = Case(self.case.name, recording, files).under(AFTER)
        self.data = written, changes
        return [
            *comparing.in_changes(recording.changes, changes, self.volatile),
            *comparing.in_files(self.case.under(AFTER), written, self.volatile, ""),
        ]

    def secrets_used_by(self, visits: Iterable[VisitState]) -> dict[str, str]:
        """Excuses for scripts that hold a secret. They get a placeholder, which may be why they behave otherwise."""
        held = {
            visit.step_id: self.run.workflow.config(visit.step_id).secrets for visit in visits if visit.script_started
        }
        return {
            step_id: f"uses the secret {names[0]}, which a replay does not have"
            for step_id, names in held.items()
            if names
        }
