"""The state of a run, rebuilt by applying its events in order. A resumed run continues from this state."""

from collections import Counter, deque
from dataclasses import dataclass, field

from turnout.errors import NO_DETAILS, FailureDetails, error_summary
from turnout.journal import approved_copies
from turnout.journal import events as e
from turnout.journal.kinds import TRAITS

FINISHED = frozenset({"completed", "failed", "cancelled"})
KEPT_OUTPUT = 4000
FINAL_GATE = "final"
MEMORY_UPDATE_TURN = "closing"
"""The turn that updates the notes. Its reply is not the visit's result."""


@dataclass(frozen=True)
class Error:
    """Why a run or a visit failed."""

    code: str
    message: str
    details: FailureDetails = NO_DETAILS

    @property
    def without_hint(self) -> str:
        return self.message.removesuffix(self.details.hint).rstrip()

    @property
    def summary(self) -> str:
        """What went wrong, in one line."""
        return error_summary(self.without_hint, self.details.last_output)


@dataclass(eq=False)
class QuestionState:
    """A question that the run has asked, with its answer once it is closed."""

    asked: e.QuestionAsked
    step_id: str
    asked_at: float
    closed: e.QuestionClosed | None = None
    closed_at: float = 0


@dataclass(eq=False)
class ConversationState:
    """The part of an agent's conversation that belongs to one visit."""

    instructions: str | None = None
    briefing: str | None = None
    messages: list[e.Message] = field(default_factory=list)
    turn: str = ""
    """The key of the latest prompt."""
    replies: dict[str, str] = field(default_factory=dict)
    """The last reply of each finished turn, by key."""
    model_calls: int = 0
    unanswered: deque[e.ToolCall] = field(default_factory=deque)
    """The tool calls that have no result yet."""
    started_calls: set[str] = field(default_factory=set)
    """The ids of those that may have had an effect."""
    awaited_model: str | None = None
    """The model that has been sent a request and has not answered it."""
    windows: dict[str, int] = field(default_factory=dict)
    """By model, what overflows have shown of its context window."""
    successes: Counter[str] = field(default_factory=Counter)
    rows: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    # The rest describe a coding agent's session.
    session_id: str | None = None
    session_usd: float = 0
    """The total cost that it last reported."""
    requested_turn: str | None = None
    """The key of the latest prompt that it has been sent."""


@dataclass(eq=False)
class Batch:
    """How far the child runs of one visit have got."""

    count: int
    statuses: dict[str, int] = field(default_factory=dict)
    failures: list[e.ChildFailed] = field(default_factory=list)


@dataclass(frozen=True)
class UnhandledFailure:
    """What a run will fail with once the plan's failure path has ended."""

    error: Error
    visit: "VisitState | None"


@dataclass(eq=False)
class VisitState:
    """The state of one visit, which is one execution of a step."""

    started: e.VisitStarted
    started_at: float
    tag: tuple[str, str] | None
    """The routing step and route that this visit belongs to."""
    origin: int
    """The first try at this visit: itself, unless it is a retry."""
    status: e.VisitStatus = "running"
    ended_at: float | None = None
    next_step_id: str | None = None
    error: Error | None = None
    selected: e.RouteSelected | None = None
    variable: e.VariableSet | None = None
    retry: "VisitState | None" = None
    displaced: "VisitState | None" = None
    """The earlier visit whose output folder must be moved aside for this one."""
    launched_in: str = ""
    """For a sub-agent, the parent's turn."""
    children: list["VisitState"] = field(default_factory=list)
    questions: dict[str, QuestionState] = field(default_factory=dict)
    approval_events: list[e.FilesApproved | e.FileRewritten] = field(default_factory=list)
    gates: dict[str, list[str]] = field(default_factory=dict)
    failed_checks: list[str] = field(default_factory=list)
    """Those of the latest gate."""
    handled_by: str | None = None
    """What the run went on with after this visit failed."""
    wakes_at: float | None = None
    waited: bool = False
    """Whether it has had a timer."""
    batch: Batch | None = None
    script_started: bool = False
    version: int | None = None
    """The visit whose rewritten script this one ran."""
    exit_code: int | None = None
    fault: Error | None = None
    """How the script failed, if it is to be repaired."""
    rewrite: e.ScriptRewritten | None = None
    output: str = ""
    """The visit's result as text: the agent's last reply, or the end of what the script printed."""
    _conversation: ConversationState | None = None

    @property
    def number(self) -> int:
        return self.started.visit

    @property
    def step_id(self) -> str:
        return self.started.step_id

    @property
    def conversation(self) -> ConversationState:
        self._conversation = self._conversation or ConversationState()
        return self._conversation

    @property
    def latest(self) -> "VisitState":
        """This visit's last try."""
        return self.retry.latest if self.retry else self


class RunState:
    """The state of one run. Only `apply` changes it."""

    def __init__(self, run_id: str, created: e.RunCreated, at: float) -> None:
        self.run_id = run_id
        self.created = created
        self.traits = TRAITS[created.kind]
        self.revision = created.revision
        self.revised: e.RunRevised | None = None
        """Set from a move to another revision until the next visit starts."""
        self.traceback: str | None = None
        """Of the internal error that the run last ended with."""
        self.cancelled_by: str | None = None
        self.answers = 0
        """How many questions have been answered or have timed out."""
        self.created_at = self.updated_at = at
        self.status: e.Status = "queued"
        self.error: Error | None = None
        self.visits: list[VisitState] = []
        self.flow: list[VisitState] = []
        """The visits of the main flow, without sub-agents or evaluators."""
        self.current: VisitState | None = None
        """The latest visit of the main flow."""
        self.tag = (created.tag[0], created.tag[1]) if created.tag else None
        self.wakes_at: float | None = None
        self.batches: dict[int, Batch] = {}
        """The latest batch of each visit that has started child runs, by the number of its first try."""
        self.awaits_children = False
        self.keeps_definition = False
        self.failing: UnhandledFailure | None = None
        self.failure_to_handle: tuple[str | None, Error] | None = None
        """The step and the error that `error.json` describes."""
        self.entries: Counter[str] = Counter()
        """How often the flow has come to each step. Retries do not count."""
        self.last_done: dict[str, VisitState] = {}
        self.folder_holders: dict[str, VisitState] = {}
        self.variables = dict(created.variables)
        """Those supplied at run time."""
        self.used_inputs: dict[str, VisitState] = {}
        """By step, the visit that took the answer given in advance."""
        self.questions: dict[str, QuestionState] = {}
        self.open_questions: dict[str, QuestionState] = {}
        self.approved_copies = approved_copies.inherited(created)
        self.scores: dict[str, e.Scored] = {}
        self.repaired: dict[str, e.ScriptRewritten | None] = {}
        """By step, the version of its script that passed a repair."""
        self.endings = 0
        """How often the run has ended. A failed one can be resumed."""
        self.recoveries = 0
        """Owners that have died since the run last made progress."""

    @property
    def due_at(self) -> float | None:
        """When a waiting run goes on by itself. A child's includes its questions' deadlines, for its parent to see."""
        if self.status != "waiting":
            return None
        deadlines = [each.asked.deadline for each in self.open_questions.values() if self.created.ancestors]
        return min(filter(None, [self.wakes_at, *deadlines]), default=None)

    def folder_name(self, visit: VisitState) -> str:
        """The name of a visit's output folder: the step's id for its latest visit, and numbered for the others."""
        holds = self.folder_holders.get(visit.step_id) is visit
        return visit.step_id if holds else f"{visit.step_id}~{visit.number}"

    def apply(self, event: e.Event, at: float) -> None:
        self.updated_at = at
        match event:
            case e.VisitStarted():
                self._start_visit(event, at)
            case e.ChildrenStarted() | e.ChildrenCounted() | e.ChildFailed() | e.ChildrenEnded():
                self._apply_to_batch(self.visits[event.visit], event)
            case e.WaitStarted() | e.WaitEnded():
                visit = self.visits[event.visit]
                visit.wakes_at, visit.waited = event.until if isinstance(event, e.WaitStarted) else None, True
            case e.VisitEvent():
                self._apply_to_visit(self.visits[event.visit], event, at)
            case _:
                self._apply_to_run(event, at)

    def _apply_to_run(self, event: e.Event, at: float) -> None:
        match event:
            case e.RunStarted():
                self.recoveries = self.recoveries + 1 if self.status == "running" else 0
                self.status, self.error = "running", None
            case e.RunRevised():
                self.revision, self.revised = event.revision, event
                self.repaired.clear()
            case e.RunQueued():
                self.status, self.error = "queued", None
                if event.keep_definition is not None:
                    self.keeps_definition = event.keep_definition
            case e.FailurePathStarted():
                self._start_failure_path(event)
            case e.RunParked():
                self.status, self.wakes_at = "waiting", event.wakes_at
            case e.RunEnded():
                self._end(event, at)
            case e.Scored():
                self.scores[event.step_id] = event

    def _start_failure_path(self, event: e.FailurePathStarted) -> None:
        error, visit = Error(event.code, event.message, FailureDetails.from_stored(event.details)), self.current
        self.failing = UnhandledFailure(error, visit)
        self.failure_to_handle = (visit.step_id, visit.error or error) if visit else (None, error)

    def _end(self, event: e.RunEnded, at: float) -> None:
        self.endings += 1
        self.status, self.error, self.traceback = event.status, _error(event), event.traceback
        self.awaits_children, self.cancelled_by = False, event.actor
        self._abandon(self.visits, at, "failed" if event.status == "failed" else "cancelled")
        if self.failing:  # Resuming goes back to the step that failed, and not to the failure path.
            self.current, self.failing = self.failing.visit, None

    def _start_visit(self, event: e.VisitStarted, at: float) -> None:
        visit = VisitState(event, at, self.tag, event.visit)
        self.visits.append(visit)
        self.revised = None
        if event.retry_of is not None:
            earlier = self.visits[event.retry_of]
            earlier.retry, visit.origin = visit, earlier.origin
        elif event.parent is not None:
            parent = self.visits[event.parent]
            parent.children.append(visit)
            visit.launched_in = parent.conversation.turn
        else:
            self.entries[event.step_id] += 1
        if event.parent is None and event.phase != "evaluation":
            self.flow.append(visit)
            self.current = visit
        holder = self.folder_holders.get(event.step_id)
        # A script keeps the paths that it is given, so its sub-agents' folders are numbered and never move.
        for_script = event.parent is not None and self.visits[event.parent].script_started
        if not for_script and (holder is None or holder.status != "running"):
            self.folder_holders[event.step_id], visit.displaced = visit, holder

    def _apply_to_visit(self, visit: VisitState, event: e.VisitEvent, at: float) -> None:
        match event:
            case e.VisitEnded():
                self._end_visit(visit, event, at)
            case e.RouteSelected():
                visit.selected = event
                if visit.started.type == "routing":
                    self.tag = (visit.step_id, event.route_id)
            case e.VisitReopened():
                visit.status, visit.error, visit.ended_at, visit.batch = "running", None, None, None
                visit.questions = {key: each for key, each in visit.questions.items() if each.closed}  # ask again
            case e.FailureHandled():
                self._handle_failure(visit, event)
            case e.ScriptRepaired():
                self.repaired[visit.step_id] = self.visits[event.version].rewrite
            case e.InputUsed():
                self.used_inputs[visit.step_id] = visit
            case e.VariableSet():
                self.variables[event.name], visit.variable = event.value, event
            case e.QuestionAsked() | e.QuestionClosed() | e.FilesApproved() | e.FileRewritten():
                self._apply_to_questions(visit, event, at)
            case _:
                _apply_work(visit, event)
                if isinstance(event, e.Replied) and event.set_aside != "lost":
                    self.recoveries = 0

    def _handle_failure(self, visit: VisitState, event: e.FailureHandled) -> None:
        visit.handled_by = event.by
        if event.by == "failure-path" and visit.error:
            self.failure_to_handle = visit.step_id, visit.error

    def _apply_to_batch(self, visit: VisitState, event: e.VisitEvent) -> None:
        match event:
            case e.ChildrenStarted():
                visit.batch = self.batches[visit.origin] = Batch(event.count)
                self.awaits_children = True
            case e.ChildrenCounted():
                self.batches[visit.origin].statuses, self.recoveries = event.statuses, 0
            case e.ChildFailed():
                self.batches[visit.origin].failures.append(event)
            case e.ChildrenEnded():
                self.awaits_children = False

    def _apply_to_questions(self, visit: VisitState, event: e.VisitEvent, at: float) -> None:
        match event:
            case e.QuestionAsked():
                question = visit.questions[event.key] = QuestionState(event, visit.step_id, at)
                self.questions[event.id] = self.open_questions[event.id] = question
                # A tool asks before it acts, and is called again with the answer.
                visit.conversation.started_calls.clear()
            case e.QuestionClosed():
                question = self.open_questions.pop(event.id)
                question.closed, question.closed_at = event, event.answered_at or at
                self.answers += 1
                self.status = "queued" if self.status == "waiting" else self.status
            case e.FilesApproved() | e.FileRewritten():
                self.approved_copies = approved_copies.applied(self.approved_copies, event)
                visit.approval_events.append(event)

    def _end_visit(self, visit: VisitState, event: e.VisitEnded, at: float) -> None:
        visit.status, visit.ended_at = event.status, at
        visit.next_step_id, visit.error = event.next_step_id, _error(event)
        if event.status in ("completed", "skipped"):
            self.last_done[visit.step_id] = visit
            self.approved_copies = approved_copies.without_output_of(self.approved_copies, visit.step_id)
            self.recoveries = 0
        if visit.children or visit.questions:
            self._withdraw_questions(visit)
            self._abandon(visit.children, at, "cancelled")

    def _abandon(self, visits: list[VisitState], at: float, status: e.VisitStatus) -> None:
        for visit in (visit.latest for visit in visits if visit.retry or visit.status == "running"):
            if visit.status == "running":
                self._end_visit(visit, e.VisitEnded(visit=visit.number, status=status), at)

    def _withdraw_questions(self, visit: VisitState) -> None:
        for question in visit.questions.values():
            self.open_questions.pop(question.asked.id, None)


def _apply_work(visit: VisitState, event: e.VisitEvent) -> None:
    match event:
        case e.ScriptStarted():
            visit.script_started, visit.version = True, event.version
        case e.ScriptFailed():
            visit.fault = _error(event)
        case e.ScriptRewritten():
            visit.rewrite = event
        case e.ScriptPrinted():
            visit.output = (visit.output + event.text)[-KEPT_OUTPUT:]
        case e.ScriptExited():
            visit.exit_code = event.exit_code
        case e.ScriptCallReturned():
            visit.conversation.successes[event.name] += event.ok
        case e.GateChecked():
            visit.gates[event.key], visit.failed_checks = event.failures, event.failed_checks or []
        case e.ModelRequested():
            visit.conversation.awaited_model, visit.conversation.requested_turn = event.model, visit.conversation.turn
        case e.ModelFailed():
            visit.conversation.awaited_model = None
            if event.window is not None:
                visit.conversation.windows[event.model] = event.window
        case e.Replied() if event.set_aside:
            visit.conversation.awaited_model = None
        case _:
            _apply_to_conversation(visit, visit.conversation, event)


def _apply_to_conversation(visit: VisitState, conversation: ConversationState, event: e.VisitEvent) -> None:
    if isinstance(event, e.Message):
        conversation.messages.append(event)
    match event:
        case e.ConversationOpened():
            conversation.instructions, conversation.briefing = event.instructions, event.briefing
        case e.Prompted():
            conversation.turn = event.key
        case e.Replied():
            conversation.awaited_model = None
            conversation.model_calls += 1
            conversation.unanswered.extend(event.calls)
            if not conversation.unanswered:
                conversation.replies[conversation.turn] = event.text
                visit.output = visit.output if conversation.turn == MEMORY_UPDATE_TURN or visit.fault else event.text
        case e.ToolStarted():
            conversation.started_calls.add(conversation.unanswered[0].id if event.call_id is None else event.call_id)
        case e.ToolReturned():
            conversation.unanswered.remove(next(call for call in conversation.unanswered if call.id == event.call_id))
            conversation.started_calls.discard(event.call_id)
            conversation.successes[event.name] += event.ok
        case e.RowsFetched():
            conversation.rows[event.key] = event.rows
        case _:
            _apply_to_session(conversation, event)


def _apply_to_session(conversation: ConversationState, event: e.VisitEvent) -> None:
    match event:
        case e.CodingSessionOpened():
            conversation.session_id = event.session_id
        case e.CodingSessionLoaded(cost_restarts=True):
            conversation.session_usd = 0
        case e.CostReported():
            conversation.session_usd = event.session_usd
        case e.CodingAgentCalled():
            conversation.unanswered.append(e.ToolCall(event.call_id, event.name, event.arguments))


def _error(event: e.RunEnded | e.VisitEnded | e.ScriptFailed) -> Error | None:
    return Error(event.code, event.message or "", FailureDetails.from_stored(event.details)) if event.code else None
