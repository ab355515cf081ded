"""Making a case from a finished run's journal, outputs, snapshots and HTTP exchanges."""

import json
import re
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from turnout.engine.context import GENERIC_SUFFIX
from turnout.engine.data.contents import LeftOut, read_whole, why
from turnout.engine.data.snapshots import data_files, extracted, input_names
from turnout.engine.executors.child_runs.for_each import item_keys
from turnout.engine.http.exchanges import Exchange, exchanges_of
from turnout.engine.lifecycle.given_files import given_to
from turnout.engine.run import INPUTS, RunView, run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal import events as e
from turnout.journal.reader import JournalEntry, by_visit, entries, first_event, fold, run_row, workflow_of
from turnout.journal.state import RunState, VisitState
from turnout.replay import case as c
from turnout.replay.data import read_snapshots
from turnout.replay.normalize import Normalizer
from turnout.store import tables
from turnout.store.home import Home
from turnout.store.masking import Mask
from turnout.store.snapshots import AFTER, BEFORE
from turnout.workflow.definition import Workflow
from turnout.workflow.parsing import parse_json
from turnout.workflow.snapshot import Snapshot
from turnout.workflow.steps import ForEachStep, ParallelStep, Step, WorkflowStep, WorkStep

READERS = {"read_file", "list_files", "query_workflow_db"}
LOCAL_TOOLS = READERS | {"write_file", "edit_file", "mutate_workflow_db", "update_learnings", "update_knowledge"}
LOCAL_TOOLS |= {"call_sub_agent", "call_generic_agent", "query_sub_agent", "stop_sub_agent"}
"""These really run in a replay. Every other tool's results come from the recording."""

TimedCall = tuple[float, float, c.RecordedCall]
"""A call that a replay does not make, with the times at which it began and ended."""

CLOCK_TICK = 0.01
"""How far a file's time may lag behind the clock."""

_AGENT_SETTINGS = {"execution_tier", "execution_llm", "selected_servers", "selected_tools", "network", "pass_env"}
_AGENT_SETTINGS |= {"model_settings", "web_search"}
_AGENT_SETTINGS |= {"additional_read_paths", "additional_write_paths", "builtin_tools"}
_AGENT_SETTINGS |= {"coding_agent", "browser", "browser_sessions"}
_HEADING = re.compile(r"^(?=## )", re.MULTILINE)


def capture(home: Home, run_id: str, mask: Mask | None = None) -> c.Case:
    """The case of a completed or failed run, named by its id. `calibrate` then finds its volatile values."""
    row, journal = run_row(home.db, run_id), entries(home.db, run_id)
    state = fold(run_id, journal)
    try:
        return _Capture(home, workflow_of(home.db, row), state, mask or home.secrets.mask()).case(journal)
    except (Failure, OSError) as error:
        raise Refusal(
            ErrorCode.CANNOT_RECORD, f"Run {run_id} cannot be recorded: {why(error)}. Choose another run."
        ) from None


def ending_of(visit: VisitState, normalizer: Normalizer) -> c.Ending:
    ending = c.Ending(status=visit.status, route=visit.selected.route_id if visit.selected else None)
    if visit.error:
        lines = [line for line in visit.error.without_hint.splitlines() if line.strip()]
        ending.code, ending.error = visit.error.code, normalizer.normalize("".join(lines[-1:]))
        ending.failed_checks = normalizer.normalize(visit.error.details.failed_checks)
    return ending


def path_of(state: RunState, normalizer: Normalizer) -> list[str]:
    """The visits of the main flow, in order."""
    return [normalizer.name(visit) for visit in state.flow if not visit.retry]


def files_of(folder: Path, normalizer: Normalizer) -> dict[str, bytes]:
    return {name: normalizer.normalize(data) for name, data in c.read_tree(folder).items()}


def briefing_of(visit: VisitState, normalizer: Normalizer) -> str:
    """The part of the system prompt that comes from the workflow. Turnout's own part may change between versions."""
    if (briefing := visit.conversation.briefing) is None:
        # 0.1.0 stored only the whole prompt, in which the workflow's sections follow one section of Turnout's.
        briefing = "".join(_HEADING.split(visit.conversation.instructions or "", maxsplit=2)[2:])
    return normalizer.normalize(briefing.strip())


def settings_of(workflow: Workflow, step_id: str) -> str:
    """A digest of the settings that affect what the step's agent does."""
    config = workflow.config(step_id.removesuffix(GENERIC_SUFFIX))
    models = getattr(workflow.manifest.capabilities.models, config.execution_tier)
    tuning = workflow.manifest.capabilities.model_settings or ""
    settings = f"{config.model_dump_json(include=_AGENT_SETTINGS, exclude_defaults=True)}{models}{tuning}"
    if (step := workflow.steps.get(step_id)) and step.output_format:
        settings += json.dumps(step.output_format)
    settings += "".join(Snapshot.of(workflow.snapshot.skills.get(name, {})).revision for name in config.selected_skills)
    if agent := workflow.manifest.capabilities.coding_agents.get(config.coding_agent or ""):
        settings += agent.model_dump_json(exclude_defaults=True)
    return sha256(settings.encode()).hexdigest()[:16]


def has_own_outputs(step: Step | None) -> bool:
    """A batch's or a parallel step's folder only gathers what its children did, and those are compared themselves."""
    return not isinstance(step, ForEachStep | ParallelStep)


def call_of(
    step: Step | None, variables: dict[str, str], routes: dict[str, str], normalizer: Normalizer
) -> dict[str, Any]:
    """What a `workflow` step asks of the workflow that it calls."""
    assert isinstance(step, WorkflowStep)
    asked = {"workflow": step.workflow, "variables": variables, "routes": routes, "files": step.context_dependencies}
    return normalizer.normalize(asked)


def attachments_of(result: e.ToolReturned) -> dict[str, str]:
    return {f"spill/{Path(each['path']).name}": each["media_type"] for each in result.attachments or ()}


def _attempt_to_record(state: RunState, last: VisitState) -> VisitState:
    """The last attempt, unless it is a repair that failed. A replay does not repair, so it fails as the first did."""
    tries = (visit for visit in state.visits[last.origin : last.number] if visit.origin == last.origin)
    return next((visit for visit in tries if visit.fault), last) if last.fault else last


class _Capture:
    """Builds the case of one run, with the visits of all its items and branches."""

    def __init__(self, home: Home, workflow: Workflow, state: RunState, mask: Mask) -> None:
        self._home, self._workflow, self._state, self._mask = home, workflow, state, mask
        self._folder = run_folder(workflow.folder, state.run_id)
        self._normalizer = Normalizer(state, mask, workflow.folder)
        self._files: dict[str, bytes] = {}
        self._size = 0
        self._visits: dict[str, c.RecordedVisit] = {}
        self._children: dict[str, c.RecordedChild] = {}
        self._listed_keys: defaultdict[str, set[str]] = defaultdict(set)
        self._started_keys: defaultdict[str, set[str]] = defaultdict(set)
        self._outside_calls: list[TimedCall] = []

    def case(self, journal: list[JournalEntry]) -> c.Case:
        state, normalizer = self._state, self._normalizer
        self._check_recordable()
        self._add_run(state, journal, normalizer)
        given = given_to(self._folder).items()
        self._add_files(f"{INPUTS}/", {name: normalizer.normalize(read_whole(path)) for name, path in given})
        data, changes = self._data()
        self._add_files("", data)
        if any(self._mask(name) != name for name in self._files):
            raise LeftOut("the name of one of its files holds a secret")
        skipped = {step_id: keys - self._started_keys[step_id] for step_id, keys in self._listed_keys.items()}
        recording = c.Recording(
            format=1,
            volatile=c.Volatile(fields=[], files=[], columns=[]),
            request=c.RecordedRequest(
                **normalizer.normalize({name: getattr(state.created, name) for name in c.RecordedRequest.model_fields})
            ),
            path=path_of(state, normalizer),
            visits=self._visits,
            changes=changes,
            children=self._children,
            taken_keys={step_id: normalizer.normalize(sorted(keys)) for step_id, keys in skipped.items() if keys},
        )
        return c.Case(state.run_id, recording, self._files)

    def _add_run(self, state: RunState, journal: list[JournalEntry], normalizer: Normalizer) -> list[str]:
        """Add the visits of the run or of one of its children. Returns the names of its files in spill/."""
        run, db = RunView(workflow_of(self._home.db, run_row(self._home.db, state.run_id)), state), self._home.db
        attempts = {normalizer.name(each): _attempt_to_record(state, each) for each in state.visits if not each.retry}
        for visit in attempts.values():  # first, since the run's own files may name its children
            if visit.origin in state.batches and not isinstance(run.workflow.steps[visit.step_id], WorkflowStep):
                self._add_children(run, visit, normalizer)
        logs = by_visit(journal)
        exchanges = exchanges_of(db, state.run_id)
        for name, visit in attempts.items():
            reader, step = _VisitReader(normalizer), run.workflow.steps.get(visit.step_id)
            recorded = self._visits[name] = reader.read(run.workflow, visit, logs[visit.number])
            recorded.requests = [self._exchange(name, normalizer, each) for each in exchanges.get(visit.number, ())]
            self._outside_calls += reader.outside_calls
            for child in tables.runs.children(db, run.id, visit.origin) if isinstance(step, WorkflowStep) else ():
                created = first_event(db, child["id"])
                recorded.called_with = call_of(step, created.variables, created.route_selections, normalizer)
            outputs = files_of(run.folder_of(visit), normalizer) if has_own_outputs(step) else {}
            self._add_files(f"outputs/{name}/", outputs)
            for inner in outputs:
                changed_at = (run.folder_of(visit) / inner).stat().st_ctime
                _attribute_to_call(f"outputs/{name}/{inner}", changed_at, reader.outside_calls)
        self._add_files("spill/", spilled := files_of(run.folder / "spill", normalizer))
        return sorted(spilled)

    def _add_children(self, run: RunView, visit: VisitState, normalizer: Normalizer) -> None:
        db, step = self._home.db, run.workflow.steps[visit.step_id]
        rows = tables.runs.children(db, run.id, visit.origin)
        if isinstance(step, ForEachStep) and step.once_per_key:
            self._listed_keys[step.id].update(item_keys(run, visit))
            self._started_keys[step.id].update(row["item_key"] for row in rows)
        for name, row in [(normalizer.add_child(row), row) for row in rows]:
            if row["status"] == "cancelled":
                self._children[name] = c.RecordedChild(path=[], cancelled=True)
                continue
            state = fold(row["id"], journal := entries(db, row["id"]))
            spill = self._add_run(state, journal, own := normalizer.for_child(name, state))
            self._children[name] = c.RecordedChild(path=path_of(state, own), spill=spill)

    def _add_files(self, folder: str, files: dict[str, bytes]) -> None:
        self._files |= {folder + name: data for name, data in files.items()}
        self._size += sum(map(len, files.values()))
        c.verify_size(self._size, len(self._files))

    def _check_recordable(self) -> None:
        state = self._state
        if state.created.kind != "run" or state.created.source_run_id:
            raise LeftOut("it is a fork, a trial, a review or a child run, and not a whole run of the plan")
        if state.status not in ("completed", "failed"):
            raise LeftOut(f"it is {state.status}, and neither completed nor failed")
        if not self._folder.is_dir():
            raise LeftOut(f"{self._folder} is gone")

    def _data(self) -> tuple[dict[str, bytes], c.Changes]:
        workflow, state = self._workflow, self._state
        if state.batches or any(isinstance(workflow.steps.get(visit.step_id), WorkStep) for visit in state.visits):
            with extracted(self._home, state.created.workflow_key, state.run_id, self._folder / "kept") as snapshots:
                files, changes = read_snapshots(snapshots, self._normalizer, self._mask)
                for name in (name for name in files if name.startswith(f"{AFTER}/")):
                    _attribute_to_call(name, (snapshots / name).stat().st_mtime, self._outside_calls)
            return files, changes
        # A run that only decides keeps nothing, so its inputs are taken as they are now.
        names = data_files(workflow.folder, input_names(workflow))
        return {
            f"{BEFORE}/{n}": self._normalizer.normalize(read_whole(workflow.folder / n)) for n in names
        }, c.Changes()

    def _exchange(self, visit: str, normalizer: Normalizer, exchange: Exchange) -> Exchange:
        """What a replay needs of an exchange. Its bodies become files of the case."""
        exchange = normalizer.normalize_exchange(exchange)
        bodies = {"request": exchange.request_body, "response": exchange.response_body}
        self._add_files("", {c.body_file(visit, exchange, side): body for side, body in bodies.items() if body})
        headers = [(name, value) for name, value in exchange.request_headers if name.lower() == "content-type"]
        return replace(exchange, started_at=0, seconds=0, request_headers=headers, request_body=b"", response_body=b"")


def _attribute_to_call(file: str, changed_at: float, calls: list[TimedCall]) -> None:
    """If a file was last changed during a call that a replay does not make, the replay must put it back."""
    if call := next((call for began, ended, call in calls if began <= changed_at <= ended), None):
        call.made.append(file)


class _VisitReader:
    """Turns one visit's journal entries into its recording."""

    def __init__(self, normalizer: Normalizer) -> None:
        self._normalizer = normalizer
        self.outside_calls: list[TimedCall] = []

    def read(self, workflow: Workflow, visit: VisitState, log: list[JournalEntry]) -> c.RecordedVisit:
        normalize = self._normalizer.normalize
        recorded = c.RecordedVisit(step_id=visit.step_id, ending=ending_of(visit, self._normalizer))
        for key, question in visit.questions.items():
            if closed := question.closed:
                given = {name: value for name in c.Answer.model_fields if (value := getattr(closed, name))}
                recorded.answers[key] = c.Answer(**normalize({"answer": None} | given))
        if visit.script_started:
            recorded.script_calls = self._script_calls(log)
        elif visit.conversation.messages:
            recorded.settings = settings_of(workflow, visit.step_id)
            recorded.briefing, recorded.conversation = briefing_of(visit, self._normalizer), self._conversation(log)
            recorded.script_calls = self._coding_agent_calls(log) if workflow.coding_agent(visit.step_id) else []
        return recorded

    def _script_calls(self, log: list[JournalEntry]) -> list[c.RecordedCall]:
        calls: dict[int, tuple[float, c.RecordedCall]] = {}
        for entry in log:
            match event := entry.event:
                case e.ScriptCalled() if event.name not in LOCAL_TOOLS:
                    calls[event.call] = entry.at, self._call(event.name, event.arguments)
                case e.ScriptCallReturned() if event.call in calls:
                    self._returned(*calls[event.call], event, entry.at)
        return [call for _, call in calls.values()]

    def _coding_agent_calls(self, log: list[JournalEntry]) -> list[c.RecordedCall]:
        """An agent need not report every call, so one more stands for all that was written during its visit."""
        calls: list[c.RecordedCall] = []
        by_id: dict[str, c.RecordedCall] = {}
        for entry in log:
            match event := entry.event:
                case e.CodingAgentCalled():
                    calls.append(self._call(event.name, event.arguments))
                    by_id[event.call_id] = calls[-1]
                case e.ToolReturned():
                    call = by_id[event.call_id]
                    call.ok, call.result = event.ok, self._normalizer.normalize(event.content)
        whole = c.RecordedCall(name="coding_agent", arguments={}, result="")
        self.outside_calls.append((log[0].at - CLOCK_TICK, log[-1].at, whole))
        return [*calls, whole]

    def _conversation(self, log: list[JournalEntry]) -> list[c.Prompt | c.Reply]:
        conversation: list[c.Prompt | c.Reply] = []
        unanswered: deque[c.RecordedCall] = deque()
        previous = 0.0
        for entry in log:
            match event := entry.event:
                case e.Prompted():
                    conversation.append(c.Prompt(prompt=self._normalizer.normalize(event.text)))
                case e.Replied() if not event.set_aside:
                    unanswered.extend(calls := [self._call(call.name, call.arguments) for call in event.calls])
                    conversation.append(c.Reply(reply=self._normalizer.normalize(event.text), calls=calls))
                case e.ToolReturned() if unanswered:
                    unanswered[0].attachments = attachments_of(event)
                    self._returned(previous - CLOCK_TICK, unanswered.popleft(), event, entry.at)
            previous = entry.at
        return conversation

    def _call(self, name: str, arguments: str | dict[str, Any]) -> c.RecordedCall:
        with suppress(Refusal):
            parsed = parse_json(arguments.encode(errors="replace"), name) if isinstance(arguments, str) else None
            arguments = parsed if isinstance(parsed, dict) else arguments
        return c.RecordedCall(name=name, arguments=self._normalizer.normalize(arguments))

    def _returned(
        self, began: float, call: c.RecordedCall, event: e.ToolReturned | e.ScriptCallReturned, at: float
    ) -> None:
        call.ok, call.result = event.ok, self._normalizer.normalize(event.content)
        if call.name not in LOCAL_TOOLS:
            self.outside_calls.append((began, at, call))
