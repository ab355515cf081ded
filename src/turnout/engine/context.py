"""What every executor is given: one visit to one step, and the runtime through which it reaches the world."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from turnout.agents.tools import Tool, ToolResult
from turnout.engine.run import OwnedRun
from turnout.journal.events import RunCreated
from turnout.journal.state import Error, VisitState
from turnout.journal.writer import Journal
from turnout.sandbox.files import open_beneath
from turnout.sandbox.policy import Policy
from turnout.workflow import lossless_json
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow
from turnout.workflow.evaluation import TARGET_RUN_PATH
from turnout.workflow.steps import Step, WorkflowStep
from turnout.workflow.variables import fill

if TYPE_CHECKING:
    from turnout.agents.backend import AgentBackend
    from turnout.agents.conversation import ReplyFunction

S = TypeVar("S", bound=Step, covariant=True)

ToolFunction = Callable[[dict[str, Any]], Awaitable[str | ToolResult]]

GENERIC_SUFFIX = "~agent"
"""Makes a generic sub-agent's step id from its parent's. No id in a plan can hold a "~"."""


class Skip(Exception):
    """The visit ends without having done its work, and the run goes on."""


class Retry(Exception):
    """The visit was cut off, and a new one is to take its place."""


@dataclass(frozen=True)
class StepContext(Generic[S]):
    """One visit to one step, with its run, its settings and its variables."""

    run: OwnedRun
    visit: VisitState
    step: S
    runtime: "Runtime"

    @property
    def journal(self) -> Journal:
        return self.run.journal

    @property
    def config_id(self) -> str:
        """The id under which the step's settings are stored. A generic sub-agent uses its parent's."""
        return self.step.id.removesuffix(GENERIC_SUFFIX)

    @property
    def config(self) -> StepConfig:
        return self.run.workflow.config(self.config_id)

    @property
    def variables(self) -> dict[str, str]:
        evaluating = self.visit.started.phase == "evaluation"
        target = {TARGET_RUN_PATH: str(self.run.outputs)} if evaluating else {}
        return self.run.defined_variables | self.run.supplied_variables | target

    @property
    def idempotency_key(self) -> str:
        """A key that is the same for every try of this visit, and in a `once_per_key` item for every run too."""
        state, origin = self.run.state, self.visit.origin
        if not (shared := state.created.idempotency_key):
            return f"{self.run.id}-{origin}"
        earlier = sum(v.step_id == self.step.id and v.origin == v.number for v in state.visits[:origin])
        return f"{shared}-{sha256(self.step.id.encode()).hexdigest()[:8]}-{earlier}"

    def fill(self, text: str, row: Mapping[str, str] | None = None) -> str:
        return fill(text, self.variables, row)

    @cached_property
    def folder(self) -> Path:
        """The visit's output folder, made on first use."""
        folder = self.run.folder_of(self.visit)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write_outputs(self, content: object) -> None:
        """Write `content` as JSON to each of the step's output files."""
        for name in self.step.outputs:
            with open_beneath(self.folder, name, "wb") as file:
                file.write(lossless_json.dumps(content, indent=2).encode(errors="replace"))


@dataclass(frozen=True)
class ProcessExtras:
    """What one process is given beyond its step's own environment and access."""

    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()
    read: Sequence[Path] = ()


class ChildRunner(Protocol):
    """Where a run's children are executed."""

    def admit(self, ctx: StepContext[WorkflowStep], files: Collection[str]) -> tuple[Workflow, RunCreated]:
        """The workflow that a step calls and the first event of its run, or a refusal. This blocks."""

    async def execute(self, run_id: str, workflow_key: str) -> Error | None:
        """See a queued child to its end or its next wait, and return its error if it failed."""

    def slot_released(self, parent: OwnedRun) -> AbstractAsyncContextManager[None]:
        """Within the block the parent takes up none of the room for runs, which its children may need."""


class Runtime(Protocol):
    """How steps reach the world outside their run: for real, or from a recording."""

    @property
    def repairs_scripts(self) -> bool:
        """Whether a script that fails may be rewritten. A replay or a trial shows what the saved one does."""

    @property
    def waits(self) -> bool:
        """Whether timers take any time."""

    @property
    def children(self) -> ChildRunner | None: ...

    def answers_call(self, ctx: StepContext[WorkflowStep]) -> bool:
        """Write a `workflow` step's outputs in place of the workflow that it calls, and say so. This blocks."""

    def response(self, ctx: StepContext[Step], content: dict[str, object]) -> dict[str, object]:
        """What a step that asks a person writes to response.json."""

    def policy(self, ctx: StepContext[Step]) -> Policy:
        """What the step may touch."""

    def script_http(self, ctx: StepContext[Step]) -> AbstractAsyncContextManager[ProcessExtras]:
        """Records the HTTP requests of the script that runs in this block, or answers them."""

    async def script_tool(self, ctx: StepContext[Step], name: str) -> tuple[str, ToolFunction]:
        """The "server:tool" address of the tool that a script means by `name`, and the function that calls it."""

    async def agent_tools(
        self, ctx: StepContext[Step], built_in: Sequence[Tool], reserved: Collection[str]
    ) -> tuple[list[Tool], dict[str, str]]:
        """All of an agent's tools, and its name for each "server:tool". No added tool takes a `reserved` name."""

    def browser(self, ctx: StepContext[Step], policy: Policy) -> AbstractAsyncContextManager[Sequence[Tool]]:
        """The tools of the visit's own browser, which ends with the block."""

    def coding_agent(self, ctx: StepContext[Step], briefing: str) -> "AgentBackend | None":
        """What takes the place of the step's coding agent, if anything does."""

    def model(self, ctx: StepContext[Step]) -> "ReplyFunction | None":
        """What replies in place of the step's own models, if anything does."""
