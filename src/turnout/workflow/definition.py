"""A workflow: a folder, and the typed contents of one snapshot of it."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from threading import Lock
from typing import TypeVar, cast

from cachetools import LRUCache, cached

from turnout.workflow.coding_agents import SelectedAgent, select_agent
from turnout.workflow.config import StepConfig, StepConfigs
from turnout.workflow.consistent_reads import read_consistent
from turnout.workflow.evaluation import EvaluationPlan
from turnout.workflow.manifest import Manifest
from turnout.workflow.model import FileModel
from turnout.workflow.parsing import parse_definition, readable_text, validate
from turnout.workflow.plan import Plan
from turnout.workflow.references import verify_references
from turnout.workflow.snapshot import (
    EVALUATION_PLAN,
    MANIFEST,
    PLAN,
    SOUL,
    STEP_CONFIG,
    VARIABLES,
    Snapshot,
    script_path,
)
from turnout.workflow.steps import RegularStep, Step, WorkStep
from turnout.workflow.variables import Variables

F = TypeVar("F", bound=FileModel)

CACHE_BYTES = 128 * 2**20

FILE_MODELS: dict[str, type[FileModel]] = {
    PLAN: Plan,
    MANIFEST: Manifest,
    STEP_CONFIG: StepConfigs,
    VARIABLES: Variables,
    EVALUATION_PLAN: EvaluationPlan,
}


@dataclass(frozen=True, eq=False)
class Workflow:
    """One revision of a workflow, parsed and validated. It is shared, so do not change it."""

    folder: Path
    snapshot: Snapshot
    manifest: Manifest
    plan: Plan
    configs: StepConfigs
    variables: Variables
    evaluation: EvaluationPlan

    @property
    def id(self) -> str:
        return self.manifest.id or self.folder.name

    @cached_property
    def soul(self) -> str:
        return readable_text(self.snapshot.files.get(SOUL, b"")).replace("\r\n", "\n").strip()

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Everything that can be visited, evaluation steps included."""
        return self.plan.by_id | {step.id: step.as_step() for step in self.evaluation.steps}

    @cached_property
    def config_by_id(self) -> dict[str, StepConfig]:
        return {entry.id: entry.agent_configs for entry in self.configs.steps}

    def scoped(self, scope: str | None) -> "Workflow":
        """The workflow as a child run sees it: with one of `plan.scopes` for its plan, and with no evaluation."""
        return self._scoped[scope] if scope else self

    @cached_property
    def _scoped(self) -> dict[str, "Workflow"]:
        inner = self.plan.scopes.items()
        return {name: replace(self, plan=plan, evaluation=_defaults(EvaluationPlan)) for name, plan in inner}

    def config(self, step_id: str) -> StepConfig:
        return self.config_by_id.get(step_id) or _defaults(StepConfig)

    def coding_agent(self, step_id: str) -> SelectedAgent | None:
        """The coding CLI that does the step, if it has one."""
        name = self.config(step_id).coding_agent
        return select_agent(name, self.manifest.capabilities.coding_agents) if name else None

    def secrets_of(self, step_id: str) -> list[str]:
        """The secrets that the step holds, itself or through its coding agent."""
        agent = self.coding_agent(step_id)
        return [*self.config(step_id).secrets, *(agent.settings.secrets if agent else ())]

    def has_script(self, step_id: str) -> bool:
        return script_path(step_id) in self.snapshot.files

    def is_scripted(self, step: Step) -> bool:
        if not isinstance(step, RegularStep):
            return False
        mode = self.config(step.id).declared_execution_mode
        return mode == "scripted" if mode else self.has_script(step.id)

    def is_agent(self, step: Step) -> bool:
        return isinstance(step, WorkStep) and not self.is_scripted(step)


def load(folder: Path) -> Workflow:
    """Read the folder, waiting out any checkout or copy that is under way. `folder` is absolute and resolved."""
    return parse(folder, read_consistent(folder))


def _footprint(workflow: Workflow) -> int:
    """Estimate a workflow's memory. Parsed and checked, it takes about twenty times the size of its JSON."""
    sizes = (len(data) * (20 if name in FILE_MODELS else 1) for name, data in workflow.snapshot.files.items())
    return min(50_000 + sum(sizes), CACHE_BYTES)


_parsed: LRUCache[tuple[Path, str], Workflow] = LRUCache(CACHE_BYTES, _footprint)
_parsed_lock = Lock()


def recently_parsed(folder: Path, revision: str) -> Workflow | None:
    with _parsed_lock:
        return _parsed.get((folder, revision))


@cached(_parsed, key=lambda folder, snapshot: (folder, snapshot.revision), lock=_parsed_lock)
def parse(folder: Path, snapshot: Snapshot) -> Workflow:
    """Validate a snapshot and turn it into a workflow. Recent results are cached."""

    def read(model: type[F], name: str) -> F:
        data = snapshot.files.get(name)
        return _defaults(model) if data is None else validate(model, parse_definition(data, name), name)

    # The manifest goes first: if it is from a newer release, that explains whatever else would not parse.
    manifest = read(Manifest, MANIFEST)
    plan = read(Plan, PLAN)
    configs = read(StepConfigs, STEP_CONFIG)
    evaluation = read(EvaluationPlan, EVALUATION_PLAN)
    verify_references(plan, configs, evaluation)
    return Workflow(folder, snapshot, manifest, plan, configs, read(Variables, VARIABLES), evaluation)


@cache
def _defaults(model: type[F]) -> F:
    return cast(F, model.model_construct())
