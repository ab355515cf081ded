"""The words and colours that all drawings of a plan share."""

from turnout.workflow.steps import HumanInputStep, Step, Switch

COLOURS = {"routing": ("#0f766e", "#ccfbf1"), "branch": ("#6d28d9", "#ede9fe")}
"""The line and fill colours: teal for routing, violet for a branch."""


def one_line(text: str, limit: int) -> str:
    """A user's text, cut to length, with nothing in it that a terminal would obey or that XML forbids."""
    shown = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 4]).split())
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def summary(step: Step) -> str:
    """A step's title, or else its question, or else nothing."""
    return step.title or (step.question if isinstance(step, Switch | HumanInputStep) else "")


def choice_labels(step: Step) -> dict[str, str]:
    """What to write on each edge, by its route id or answer."""
    if isinstance(step, Switch):
        notes = {step.default_route_id: " (default)"}
        return {route.route_id: one_line(route.route_id, 60) + notes.get(route.route_id, "") for route in step.routes}
    return {answer: one_line(answer, 60) for answer in step.jumps} if isinstance(step, HumanInputStep) else {}
