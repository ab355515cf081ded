"""One visit to one step: what every executor is given."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from turnout.engine.run import OwnedRun
from turnout.journal.state import VisitState
from turnout.journal.writer import Journal
from turnout.sandbox.files import open_beneath
from turnout.workflow.config import StepConfig
from turnout.workflow.evaluation import TARGET_RUN_PATH
from turnout.workflow.steps import Step
from turnout.workflow.variables import fill

S = TypeVar("S", bound=Step, covariant=True)

GENERIC_SUFFIX = "~agent"
"""Makes a generic sub-agent's step id from its parent's. No id in a plan can hold a "~"."""


class Skip(Exception):
    """The visit ends without having done its work, and the run goes on."""


class Retry(Exception):
    """The visit was cut off, and a new one is to take its place."""


@dataclass(frozen=True)
class StepContext(Generic[S]):
    run: OwnedRun
    visit: VisitState
    step: S

    @property
    def journal(self) -> Journal:
        return self.run.journal

    @property
    def config_id(self) -> str:
        return self.step.id.removesuffix(GENERIC_SUFFIX)

    @property
    def config(self) -> StepConfig:
        return self.run.workflow.config(self.config_id)

    @property
    def variables(self) -> dict[str, str]:
        evaluating = self.visit.started.phase == "evaluation"
        target = {TARGET_RUN_PATH: str(self.run.outputs)} if evaluating else {}
        return self.run.defined_variables | self.run.state.variables | target

    def fill(self, text: str, row: Mapping[str, str] | None = None) -> str:
        return fill(text, self.variables, row)

    @cached_property
    def folder(self) -> Path:
        """The visit's output folder, made on first use."""
        self.run.move_earlier_output_aside(self.visit)
        folder = self.run.folder_of(self.visit)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write_outputs(self, content: Mapping[str, object]) -> None:
        for name in self.step.outputs:
            with open_beneath(self.folder, name, "wb") as file:
                file.write(json.dumps(content, indent=2, ensure_ascii=False).encode(errors="replace"))
