"""What sets the kinds of run apart. Code asks for a trait, and `turnout.handlers` has the one handler of each kind."""

from dataclasses import dataclass

from turnout.journal.events import RunKind


@dataclass(frozen=True)
class Traits:
    """What is true of every run of one kind."""

    executes_plan: bool = False
    single_step: bool = False
    """It ends after the step that it starts at."""
    reported: bool = False
    """It is a run of the workflow as users mean it: listed, counted by route, recordable and reviewed by Pulse."""
    decides_fix: bool = False
    """It asks about one of Pulse's fixes, so cancelling it turns the fix down."""


TRAITS: dict[RunKind, Traits] = {
    "run": Traits(executes_plan=True, reported=True),
    "trial": Traits(executes_plan=True, single_step=True),
    "child": Traits(executes_plan=True),
    "builder": Traits(),
    "pulse": Traits(),
    "triage": Traits(),
    "test": Traits(),
    "comparison": Traits(),
    "approval": Traits(decides_fix=True),
}
