"""What a check reports, and what decides whether it matters to a run."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from turnout.error_codes import ErrorCode
from turnout.workflow.snapshot import PLAN

MAX_PATH_STEPS = 8

Detail = str | list[str]


@dataclass(frozen=True)
class Finding:
    """An error or a warning about a workflow."""

    code: str
    severity: Literal["error", "warning"]
    step_id: str | None
    message: str
    routing_step_id: str | None = None
    """Where the fault is in how a routing step's routes are laid out, and `step_id` is a step on them."""
    details: dict[str, Detail] = field(default_factory=dict, hash=False)
    """The names that the message is about, so that a form can say it in its own words. Where a code has several
    causes, "cause" says which."""


@dataclass(frozen=True)
class ConditionalFinding:
    """A finding that holds unless a secret, variable, file or route selection is supplied.

    It depends only on the definition, so it can be cached. `applies` then tests its conditions.
    """

    finding: Finding
    blocks_steps: Collection[str] = ()
    """A run is refused if it can reach one of these steps. Warnings have none."""
    unless_secret: str | None = None
    unless_variable: str | None = None
    unless_file: str | None = None
    unless_selected: str | None = None

    def applies(
        self, folder: Path, secrets: Collection[str], variables: Collection[str], selections: Mapping[str, str]
    ) -> bool:
        return not (
            (self.unless_secret and self.unless_secret in secrets)
            or (self.unless_variable and self.unless_variable in variables)
            or (self.unless_selected and self.unless_selected in selections)
            or (self.unless_file and os.path.exists(f"{folder}/{self.unless_file}"))
        )


def error(code: ErrorCode, step_id: str, problem: str, file: str = PLAN, /, **details: Detail) -> Finding:
    """An error about a step. `problem` continues a sentence that begins with the step."""
    return Finding(code, "error", step_id, f'{file}: step "{step_id}" {problem}', details=details)


def warning(code: str, step_id: str, problem: str, file: str = PLAN, /, **details: Detail) -> Finding:
    """A warning about a step. `problem` continues a sentence that begins with the step."""
    return Finding(code, "warning", step_id, f'{file}: step "{step_id}" {problem}', details=details)


def path_text(last_first: Iterable[str]) -> str:
    """A path, given from its last step back. Only the end of a long one is read or shown."""
    steps = list(islice(last_first, MAX_PATH_STEPS + 1))
    steps[MAX_PATH_STEPS:] = ["..."] if len(steps) > MAX_PATH_STEPS else []
    return " -> ".join(reversed(steps))
