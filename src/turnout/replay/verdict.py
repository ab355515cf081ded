"""Judging a replay while it runs: what differs from the recording, and where the recording cannot tell."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, replace

from turnout.engine.data.contents import why
from turnout.engine.data.snapshots import extracted
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import Event, FailureHandled, VisitEnded
from turnout.journal.state import RunState, VisitState
from turnout.replay.capturing import ending_of, files_of, has_own_outputs, path_of
from turnout.replay.case import Case, Changes, RecordedVisit
from turnout.replay.data import read_snapshots
from turnout.replay.differences import in_changes, in_ending, in_files, in_path
from turnout.replay.normalize import Normalizer
from turnout.replay.volatile import Learning, VolatileValues
from turnout.reports.cases import CaseStatus
from turnout.store.snapshots import AFTER
from turnout.workflow.steps import RetryableStep

MAX_REASONS = 20
STOPPED = ErrorCode.NOT_REPLAYABLE
"""The code with which the replay itself stops a step. The reason is already a doubt, so it is not a difference too."""


@dataclass
class _Tally:
    """What a replay and all of its child runs have found so far."""

    differences: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)
    visited: set[str] = field(default_factory=set)
    secret_holders: dict[str, str] = field(default_factory=dict)
    failed: bool = False
    went_live: bool = False


class Verdict:
    """Collects a replay's differences and doubts. A doubt is a reason why the recording cannot judge a step."""

    def __init__(self, case: Case, run: OwnedRun, normalizer: Normalizer, learning: Learning | None = None) -> None:
        self.volatile = VolatileValues(case.recording.volatile, learning)
        self.case, self.run, self.normalizer = case, run, normalizer
        self.changed: set[str] = set()
        """The steps of this run whose outputs are not the recorded ones."""
        self.unsent: dict[int, list[str]] = {}
        """By visit, the HTTP writes that its script left out. They count unless the visit is tried again."""
        self.excuses: dict[str, str] = {}
        """By step, something that a replay cannot repeat. It becomes a doubt if anything differs afterwards."""
        self.excuses_for_failure: dict[str, str] = {}
        """The same, for what could only make that step fail."""
        self.borrowed: dict[str, str] = {}
        """By method and path, the good case that answered a write which this one never reached."""
        self.children: dict[str, RunState] = {}
        """The replay's child runs, by their name in the case."""
        self.data: tuple[dict[str, bytes], Changes] | None = None
        """The files that the replay wrote in the workflow and its other changes, if it got as far as comparing them."""
        self._tally = _Tally()
        self._unjudged: VisitState | None = None
        self._outputs = case.outputs_by_visit()

    def for_child(self, name: str, run: OwnedRun) -> "Verdict":
        """The verdict on an item or a branch. What it finds counts for the whole replay."""
        child = copy(self)
        child.run, child.normalizer = run, self.normalizer.for_child(name, run.state)
        child.changed, child.unsent, child._unjudged = set(self.changed), {}, None
        self.children[name] = run.state
        return child

    @property
    def doubts(self) -> dict[str, str]:
        return self._tally.doubts

    @property
    def went_live(self) -> bool:
        return self._tally.went_live

    @went_live.setter
    def went_live(self, value: bool) -> None:
        self._tally.went_live = value

    @property
    def status(self) -> CaseStatus:
        return "failed" if self._tally.failed else "inconclusive" if self.doubts else "passed"

    @property
    def reasons(self) -> list[str]:
        doubts, differences = [f'Step "{name}" {why}.' for name, why in self.doubts.items()], self._tally.differences
        reasons = list(dict.fromkeys(differences + doubts if self._tally.failed else doubts + differences))
        shown = [self.normalizer.with_item_keys(reason) for reason in reasons[:MAX_REASONS]]
        return shown + [f"And {len(reasons) - MAX_REASONS} more."] * (len(reasons) > MAX_REASONS)

    def outputs_of(self, visit: VisitState) -> dict[str, bytes]:
        """The files that the visit wrote in the recording."""
        return self._outputs.get(self.normalizer.name(visit), {})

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
            self._tally.doubts = self.excuses | (excuses or {}) | self.doubts
            self._tally.differences += found
            self._tally.failed |= not self.doubts

    def _learn_less(self) -> None:
        """From here on a value may differ because of what went wrong, so that alone does not make it volatile."""
        if learning := self.volatile.learning:
            self.volatile.learning = replace(learning, only_generated=True)

    def listen(self, state: RunState, event: Event) -> None:
        """Judge each visit as it ends. A failed one is judged at the next event, unless that begins a retry."""
        failed, self._unjudged = self._unjudged, None
        if failed and not (isinstance(event, FailureHandled) and event.by == "retry"):
            self._judge(failed)
        if (
            isinstance(event, VisitEnded)
            and event.status == "failed"
            and _has_retry(self.run, state.visits[event.visit])
        ):
            self._unjudged = state.visits[event.visit]
        elif isinstance(event, VisitEnded):
            self._judge(state.visits[event.visit])

    def _judge(self, visit: VisitState) -> None:
        name, recorded, now = self.normalizer.name(visit), self.recorded(visit), ending_of(visit, self.normalizer)
        self._tally.secret_holders |= (excuses := self._secrets_used_by(visit))
        outputs = self._in_outputs(visit, name) if has_own_outputs(self.run.workflow.steps.get(visit.step_id)) else []
        if outputs:
            self.changed.add(visit.step_id)
        if now.code == STOPPED:
            return None
        if now.code == ErrorCode.OS_ERROR:  # such as a full disk
            self.doubt(visit, "failed because of a problem with this machine")
        if recorded is None:
            # A live agent chooses its own sub-agents, and a new evaluator changes nothing that the run does.
            free = self.went_live if visit.started.parent is not None else visit.started.phase == "evaluation"
            return self.differ([] if free else [f'Step "{name}" ran, and is not in the recording. It is {now.status}.'])
        if self.went_live:
            outputs, now.error = [], recorded.ending.error if now.code == recorded.ending.code else now.error
        if now.code and visit.step_id in self.excuses_for_failure:
            excuses[visit.step_id] = self.excuses_for_failure[visit.step_id]
        ending = list(in_ending(name, recorded.ending, now, self.volatile))
        return self.differ(ending or [*self.unsent.pop(visit.number, ()), *outputs], excuses)

    def _in_outputs(self, visit: VisitState, name: str) -> list[str]:
        try:
            files = files_of(self.run.folder_of(visit), self.normalizer)
        except (Failure, OSError) as error:
            return [f'The output of step "{name}" cannot be compared: {why(error)}.']
        return list(in_files(self.outputs_of(visit), files, self.volatile, f"{name}/"))

    def compare_path(self, recorded: list[str]) -> bool:
        """Compare the way that the run took, once it has ended. Returns False if the replay itself stopped it."""
        state = self.run.state
        if state.error and state.error.code == STOPPED:
            return False
        if state.error and state.error.code == ErrorCode.INTERNAL_ERROR:
            self.differ([state.error.message])
        self._tally.visited.update(map(self.normalizer.name, state.visits))
        self.differ(in_path(recorded, path_of(state, self.normalizer)))
        return True

    def conclude(self) -> None:
        """Compare the path and the data, once the run has ended."""
        recording = self.case.recording
        if not self.compare_path(recording.path) or self._tally.differences or self.went_live:
            return
        visited = self._tally.visited
        self.differ(
            f'Step "{name}" is in the recording, and did not run.' for name in recording.visits if name not in visited
        )
        if self.run.kept.exists():
            self.differ(self._in_data(), self._tally.secret_holders)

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
            *in_changes(recording.changes, changes, self.volatile),
            *in_files(self.case.under(AFTER), written, self.volatile, ""),
        ]

    def _secrets_used_by(self, visit: VisitState) -> dict[str, str]:
        """The excuse of a script that holds a secret. It gets a stand-in, which may be why it behaves otherwise."""
        in_question = visit.script_started and not self.case.recording.stand_ins_suffice
        names = self.run.workflow.config(visit.step_id).secrets if in_question else []
        return {visit.step_id: f"uses the secret {names[0]}, which a replay does not have"} if names else {}


def _has_retry(run: OwnedRun, visit: VisitState) -> bool:
    step = run.workflow.steps.get(visit.step_id)
    return isinstance(step, RetryableStep) and step.retry is not None
