"""How runs are related. A child's id starts with its parent's, so its id says which runs it belongs to.

An item or a branch is `<parent>.<visit>-<position>`. A called workflow's run is `<parent>-<visit>`, with each "."
of the parent's id turned into "-". So the part before the first "." is always a run of a whole plan.
"""

from typing import NamedTuple

from turnout.journal.events import RunCreated

SEPARATOR = "."


class CallingRun(NamedTuple):
    """A run whose `workflow` step led to this one. It pays for it, within its own budget."""

    run_id: str
    workflow_key: str
    step_id: str
    tag: list[str] | None
    branches: dict[str, str]
    budget_settings: list[str]


def inner_id(parent_id: str, visit: int, position: int) -> str:
    return f"{parent_id}{SEPARATOR}{visit}-{position}"


def called_id(parent_id: str, visit: int) -> str:
    return f"{parent_id.replace(SEPARATOR, '-')}-{visit}"


def plan_run_id(run_id: str) -> str:
    """The run of the whole plan that an item or a branch belongs to. Any other run is its own."""
    return run_id.partition(SEPARATOR)[0]


def is_within(run_id: str, top_id: str) -> bool:
    """Whether a run is the plan run `top_id`, or below it."""
    return run_id == top_id or run_id.startswith((f"{top_id}{SEPARATOR}", f"{top_id}-"))


def calling_runs(created: RunCreated) -> list[CallingRun]:
    return [CallingRun(**stored) for stored in created.callers]
