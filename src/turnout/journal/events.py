"""Everything that can happen in a run.

Events are stored as JSON under their class name, so names are part of the database format: add a field only with a
default, and rename nothing without a migration.
"""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, ClassVar, Literal, NotRequired, TypedDict, dataclass_transform

from turnout.journal.reply_masking import masked_response
from turnout.store.masking import Mask
from turnout.workflow.form import FieldType, FieldValue

Status = Literal["queued", "running", "waiting", "interrupted", "completed", "failed", "cancelled"]
VisitStatus = Status | Literal["skipped"]
Phase = Literal["execution", "evaluation", "builder", "pulse", "comparison"]
RunKind = Literal["run", "trial", "child", "builder", "pulse", "triage", "approval", "test", "comparison"]
SelectionSource = Literal["caller", "file", "human", "default", "timeout"]
ScoreStatus = Literal["scored", "skipped", "failed"]
SetAside = Literal[
    "truncated", "empty", "filtered", "malformed", "call_as_text", "input_dropped", "lost", "paused", "summary"
]
FileKind = Literal["text", "binary", "folder", "missing"]

KINDS: dict[str, type["Event"]] = {}


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Event:
    """The base of all events. Each subclass becomes a dataclass, and is registered in KINDS under its name."""

    free_text: ClassVar[tuple[str, ...]] = ()
    """The fields that a secret could get into. They are masked before the event is applied or stored."""

    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = dataclass(kw_only=True, eq=False)(cls)

    def hide_secrets(self, mask: Mask) -> None:
        for name in self.free_text:
            setattr(self, name, mask(getattr(self, name)))


class RunCreated(Event):
    """The first event of every run, with all that it was started with."""

    workflow_key: str
    revision: str
    kind: RunKind = "run"
    attended: bool = True
    group_name: str | None = None
    schedule_id: str | None = None
    route_selections: dict[str, str] = field(default_factory=dict)
    human_inputs: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """Only those supplied for this run; the rest are in the revision."""
    run_date: str = ""
    model: str | None = None
    """The default model of this run, in place of TURNOUT_MODEL."""
    source_run_id: str | None = None
    """For a fork or a trial, the run whose results it starts with. For a triage, the run that it is about."""
    finding_id: str | None = None
    """For an approval, the finding whose fix it asks about."""
    actor: str | None = None
    """Who started the run or its root. None if a schedule or a webhook did."""
    restricted: bool | None = None
    """It was not started by an admin or their schedule, so only steps that name `actor` as an approver, or that name
    nobody, may be decided in advance."""
    # The rest describe a child run.
    ancestors: list[str] = field(default_factory=list)
    """The ids of the runs above it, from the root down to its parent."""
    root_kind: RunKind | None = None
    callers: list[dict[str, Any]] = field(default_factory=list)
    """Each `CallingRun` whose `workflow` step led here."""
    parent_visit: int | None = None
    position: int | None = None
    """Its number among that visit's children, from 1."""
    scope: str | None = None
    """Which of `Plan.scopes` it executes. A called workflow's run executes the whole plan."""
    item_key: str | None = None
    """The item's key, the branch's id, or the called workflow's."""
    once_per_key: bool = False
    item_file: str | None = None
    item_offset: int = 0
    """Where the item's line starts in `item_file`. Paths here are relative to the workflow's folder."""
    inherited: dict[str, str] = field(default_factory=dict)
    """The paths of the parent's files that its steps depend on, by name."""
    approved_copies: dict[str, str | None] | None = None
    """The parent's approved copies of the workflow's files. See `FilesApproved`."""
    idempotency_key: str | None = None
    """Takes the place of the run's id in its steps' keys, so that they are the same whenever the item is tried."""
    tag: list[str] | None = None
    branches: dict[str, str] = field(default_factory=dict)
    """With `tag`, the routes that its parent was on."""

    root_schedule_id: str | None = None

    @property
    def started_by(self) -> str | None:
        """The schedule that started the run or its root."""
        return self.schedule_id or self.root_schedule_id

    @property
    def parent_run_id(self) -> str | None:
        return self.ancestors[-1] if self.ancestors else None


class RunQueued(Event):
    """A failed or waiting run was queued to continue."""

    keep_definition: bool | None = None
    """Set by `resume`: whether children that are tried again keep the definition that they had."""


class RunRevised(Event):
    """A failed run was resumed on the workflow's current definition."""

    revision: str
    step_changed: bool = False
    """Whether the step that it stopped at differs, so that its conversation cannot be continued."""


class RunStarted(Event):
    """An owner started or resumed the run."""


class RunParked(Event):
    """The owner left, because nothing can go on until a question is answered or a wait is over."""

    wakes_at: float | None = None


class RunEnded(Event):
    """The run completed, failed or was cancelled. A failed run can be resumed, and so end again."""

    free_text = ("message", "details", "traceback")
    status: Literal["completed", "failed", "cancelled"]
    code: str | None = None
    message: str | None = None
    details: dict[str, Any] | None = None
    """The fields of `FailureDetails`."""
    traceback: str | None = None
    """For an internal error."""
    actor: str | None = None
    """Who cancelled the run, or its parent. None if Turnout did, or an interrupt at a terminal."""


class FailurePathStarted(Event):
    """Nothing handled a failure, so the plan's own failure path runs before the run fails with it."""

    free_text = ("message", "details")

    code: str
    message: str
    details: dict[str, Any] | None = None


class Scored(Event):
    """An evaluation step gave its result."""

    free_text = ("reasoning",)
    step_id: str
    status: ScoreStatus
    score: float | None = None
    max_score: float | None = None
    reasoning: str | None = None

    @property
    def fraction(self) -> float:
        """The score from 0 to 1, which is 0 if there is none."""
        return (self.score or 0) / (self.max_score or 1)


class VisitEvent(Event):
    """The base of the events of one visit, which is one execution of a step."""

    visit: int


class VisitStarted(VisitEvent):
    free_text = ("task_id", "instructions")
    step_id: str
    type: str
    phase: Phase = "execution"
    retry_of: int | None = None
    attempt: int = 1
    """Which attempt of the step's `retry` this is."""
    reused: bool | None = None
    """Its result was copied from the source run."""
    user: str | None = None
    """For a message to the builder, the account that it came from."""
    # The rest describe a sub-agent.
    parent: int | None = None
    task_id: str | None = None
    instructions: str | None = None
    files: list[str] | None = None
    """What a script handed over with the task, as further dependencies."""
    continues: int | None = None
    """The visit whose conversation this one carries on."""


class VisitEnded(VisitEvent):
    free_text = ("message", "details")
    status: VisitStatus
    next_step_id: str | None = None
    code: str | None = None
    message: str | None = None
    details: dict[str, Any] | None = None


class VisitReopened(VisitEvent):
    """A visit that failed for an outside reason, such as a provider's outage, continues where it stopped."""


class FailureHandled(VisitEvent):
    """The visit failed, and the run goes on with another attempt or with the step's failure path."""

    by: Literal["retry", "failure-path"]


class WaitStarted(VisitEvent):
    """The visit does nothing until this time: a `wait` step, or the pause before a retry."""

    until: float


class WaitEnded(VisitEvent):
    """The visit's timer has run out, or a person has cut it short."""


class ChildrenStarted(VisitEvent):
    """The visit has queued its child runs."""

    count: int
    """Items that are skipped count too."""


class ChildrenRetried(ChildrenStarted):
    """This try of the visit has the children of the first, and repeats those that failed."""


class ChildrenCounted(VisitEvent):
    """The progress of the visit's child runs."""

    statuses: dict[str, int]
    """How many children have each status by now."""


class ChildFailed(VisitEvent):
    """One of the visit's child runs has failed. Only the first hundred are recorded."""

    free_text = ("message",)

    run_id: str
    key: str
    code: str
    message: str
    handled: bool | None = None
    """True if only one of its steps failed, and the child went on to complete."""


class ChildrenEnded(VisitEvent):
    """All of the visit's children have ended."""


class RouteSelected(VisitEvent):
    route_id: str
    source: SelectionSource


class InputUsed(VisitEvent):
    """The answer that was given in advance for this step has been used."""


class VariableSet(VisitEvent):
    name: str
    value: str


class KeptFile(TypedDict):
    """A dependency of a question, as the person is shown it."""

    name: str
    sources: list[str]
    """What it is a copy of. See `approved_copies`."""
    path: str | None
    """The copy's place in the run's folder."""
    kind: FileKind
    size: int | None
    whole: bool
    """Whether the question's `context` has all of its text."""
    editable: bool


class AskedField(TypedDict):
    """A value that a question collects, with its default filled in."""

    name: str
    label: str
    type: FieldType
    choices: list[str]
    required: bool
    default: FieldValue | None
    optional_for: NotRequired[list[str]]
    """The options, such as "Reject", with which a required field may be left empty."""


class QuestionAsked(VisitEvent):
    free_text = ("question", "context")
    id: str
    key: str
    """Which of the visit's questions this is."""
    question: str
    options: list[str] = field(default_factory=list)
    accepts: dict[str, str] | None = None
    """From each acceptable answer, in lower case, to what it means. None takes any text."""
    context: dict[str, str] = field(default_factory=dict)
    deadline: float | None = None
    approvers: list[str] | None = None
    """The users who may answer. None if the step names none."""
    files: list[KeptFile] | None = None
    fields: list[AskedField] | None = None


class QuestionClosed(VisitEvent):
    """A question was answered, or its deadline passed."""

    free_text = ("note",)
    id: str
    answer: str | None = None
    """None if time ran out."""
    note: str | None = None
    actor: str | None = None
    fields: dict[str, FieldValue | None] | None = None
    files: dict[str, str] | None = None
    """The new text of each file that was edited."""
    answered_at: float | None = None
    """When the answer was given, which may be long before the run's owner records it."""


class FilesApproved(VisitEvent):
    """From here on, steps get a question's copies of these files."""

    copies: dict[str, str]
    """By source, the copy's path from the run's folder."""


class FileRewritten(VisitEvent):
    """The run itself has written a file that had an approved copy, so steps get the file again."""

    source: str


class ScriptStarted(VisitEvent):
    version: int | None = None
    """The visit in which the script was rewritten. None if it is the one that the run began with."""


class ScriptPrinted(VisitEvent):
    free_text = ("text",)
    text: str


class ScriptExited(VisitEvent):
    exit_code: int


class ScriptFailed(VisitEvent):
    """The script failed in a way that a repair may cure."""

    free_text = ("message", "details")
    code: str
    message: str
    details: dict[str, Any] | None = None


class ScriptRewritten(VisitEvent):
    """A repair produced a new version of the script, with which the visit is tried again."""

    free_text = ("source", "account")
    source: str
    account: str


class ScriptRepaired(VisitEvent):
    """A rewritten script passed its gate, and the step uses it for the rest of the run."""

    free_text = ("note",)
    version: int
    change_id: str | None = None
    note: str


class ScriptCalled(VisitEvent):
    """A script is about to call a tool."""

    free_text = ("arguments",)
    call: int
    name: str
    arguments: dict[str, Any]


class ScriptCallReturned(VisitEvent):
    free_text = ("content",)
    call: int
    name: str
    ok: bool
    content: str


class GateChecked(VisitEvent):
    """A gate was checked. It passed if `failures` is empty."""

    free_text = ("failures", "failed_checks")
    key: str
    failures: list[str]
    failed_checks: list[str] | None = None
    """What the checks that failed look at, without the values that they found."""


class ClosingFailed(VisitEvent):
    """The turn that updates the step's notes did not finish. The visit's own work still counts as passed."""

    free_text = ("message",)
    message: str


class RowsFetched(VisitEvent):
    """The result of a step's database query, recorded so that a resumed visit sees the same rows."""

    free_text = ("rows",)
    key: str
    rows: list[dict[str, str]]


class ConversationOpened(VisitEvent):
    """An agent's conversation began, with this system prompt."""

    free_text = ("instructions", "briefing")
    instructions: str
    briefing: str | None = None
    """For a step's agent, the part of the instructions that comes from the workflow. A replay compares only this."""


class Prompted(VisitEvent):
    """A prompt was sent to the agent, which starts a turn."""

    free_text = ("text", "inputs")
    key: str
    """Names the turn within its visit, so that a resumed visit can tell which turns it has had."""
    text: str
    attachments: list[dict[str, str]] | None = None
    """The `path` and `media_type` of each image or PDF that goes with the text."""
    inputs: str | None = None
    """Small files that are sent before the text. They stand apart because a replay compares only the text."""


class ModelRequested(VisitEvent):
    """A request is about to be sent. If no `Replied` or `ModelFailed` follows, its reply was lost in a crash."""

    model: str


class Replied(VisitEvent):
    """The model replied. The event includes the call's tokens and cost."""

    model: str
    response: dict[str, Any]
    """A pydantic-ai ModelResponse as JSON, which keeps whatever the provider needs to be sent back."""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    """None if the price is unknown."""
    branches: dict[str, str] | None = None
    """The route that the visit lies on, by branch, for the ledger."""
    seconds: float = 0
    set_aside: SetAside | None = None
    """Why this reply, though billed, is no part of the conversation."""

    def hide_secrets(self, mask: Mask) -> None:
        self.response = masked_response(self.response, mask)

    @property
    def text(self) -> str:
        """The reply's text. Adjacent parts run on, since a provider splits a sentence wherever it cites a source."""
        groups = groupby(self.response["parts"], lambda part: part["part_kind"])
        return "\n\n".join("".join(part["content"] for part in parts) for kind, parts in groups if kind == "text")

    @property
    def calls(self) -> list["ToolCall"]:
        return [ToolCall(p["tool_call_id"], p["tool_name"], p.get("args") or {}) for p in self._parts("tool-call")]

    def _parts(self, kind: str) -> list[dict[str, Any]]:
        return [part for part in self.response["parts"] if part["part_kind"] == kind]


@dataclass(frozen=True)
class ToolCall:
    """A model's request to call a tool."""

    id: str
    name: str
    arguments: str | dict[str, Any]


class RunLaunched(VisitEvent):
    """A tool call of the builder has started or continued another run."""

    run_id: str


class Streamed(VisitEvent):
    """A piece of a reply in progress, for display only. `Replied` has the whole reply."""

    free_text = ("text",)
    text: str


class ModelFailed(VisitEvent):
    """A model call failed."""

    free_text = ("message",)
    model: str
    reason: str
    message: str
    retry_in: float | None = None
    """Seconds until this model may be tried again. None if it has been given up on."""
    window: int | None = None
    """What the model's context window is taken to be from here on."""


class Nudged(VisitEvent):
    """The model was told that its reply could not be used, and the turn continues."""

    text: str


class Compacted(VisitEvent):
    """The conversation was summarized, and `text` replaces every earlier message."""

    free_text = ("text",)
    text: str
    window: int


class AttachmentsDropped(VisitEvent):
    """A model refused the conversation, so the images and PDFs in it so far are no longer sent."""


class ToolStarted(VisitEvent):
    """A tool call is about to be made, so from here on it may have had an effect."""

    name: str
    call_id: str | None = None
    """None in older journals, where it is the first of the visit's unanswered calls."""


class ToolReturned(VisitEvent):
    free_text = ("content",)
    call_id: str
    name: str
    ok: bool
    content: str
    attachments: list[dict[str, str]] | None = None
    """The `path` and `media_type` of each image or PDF."""


class CodingSessionOpened(VisitEvent):
    """A coding agent is about to get the first prompt of this session, which a later owner can ask it to load."""

    session_id: str


class CodingSessionLoaded(VisitEvent):
    """A coding agent was started again, and has loaded its session."""

    cost_restarts: bool = False
    """Whether it counts the session's cost from zero again."""


class CodingAgentSaid(VisitEvent):
    """A coding agent's message in mid-turn. The last message of a turn is in `Replied`."""

    free_text = ("text",)
    text: str


class CodingAgentCalled(VisitEvent):
    """A coding agent is calling a tool. A `ToolReturned` follows."""

    free_text = ("name", "arguments")
    call_id: str
    name: str
    arguments: dict[str, Any]


class PermissionGranted(VisitEvent):
    """A coding agent asked whether it may make a tool call, and was allowed to."""

    free_text = ("title",)
    title: str


class CostReported(VisitEvent):
    """A coding agent reported that it has spent `usd` more."""

    model: str
    usd: float
    session_usd: float
    """Its own running total."""
    branches: dict[str, str] | None = None


Message = Prompted | Replied | ToolReturned | Nudged | Compacted | AttachmentsDropped
