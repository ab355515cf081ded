"""The words and colours that all drawings of a plan share."""

from turnout.workflow.steps import (
    ForEachStep,
    HumanInputStep,
    NestingStep,
    ParallelStep,
    RetryableStep,
    Step,
    Switch,
    WaitStep,
    WorkflowStep,
)

COLOURS = {"routing": ("#0f766e", "#ccfbf1"), "branch": ("#6d28d9", "#ede9fe")}
"""The line and fill colours: teal for routing, violet for a branch."""
FAILURE_COLOUR = "#b91c1c"
ON_FAILURE, ON_ANY_FAILURE = "on failure", "on any failure"


def one_line(text: str, limit: int) -> str:
    """A user's text, cut to length, with nothing in it that a terminal would obey or that XML forbids."""
    shown = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def summary(step: Step) -> str:
    """A step's title, or else what `purpose` says of it."""
    return step.title or purpose(step)


def purpose(step: Step) -> str:
    """What a step asks, waits for, goes through or calls. Empty for a script or an agent."""
    match step:
        case WaitStep():
            unit, value = step.time
            return f"Wait until {value}" if unit == "until" else f"Wait {value} {unit[:-1] if value == '1' else unit}"
        case ForEachStep():
            return f"For each of {step.items_file or step.items_glob or step.items_sql}"
        case ParallelStep():
            return "Side by side"
        case WorkflowStep():
            return f"Run {step.workflow}"
    return step.question if isinstance(step, Switch | HumanInputStep) else ""


def attempts(step: Step) -> int:
    """How often a step is tried at most."""
    return step.retry.attempts if isinstance(step, RetryableStep) and step.retry else 1


def flow_labels(step: NestingStep) -> list[str]:
    """What to write above each of a step's inner flows."""
    return ["each item"] if isinstance(step, ForEachStep) else [branch.id for branch in step.branches]


def choice_labels(step: Step) -> dict[str, str]:
    """What to write on each edge, by its route id or answer."""
    if isinstance(step, Switch):
        notes = {step.default_route_id: " (default)"}
        return {route.route_id: one_line(route.route_id, 60) + notes.get(route.route_id, "") for route in step.routes}
    return {answer: one_line(answer, 60) for answer in step.jumps} if isinstance(step, HumanInputStep) else {}
