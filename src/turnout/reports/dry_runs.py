"""The result of a dry run. It stands apart from `turnout.replay`, which is slow to import."""

from dataclasses import dataclass

from turnout.journal.events import Status


@dataclass(frozen=True)
class DryRun:
    """What a step did in a copy of its workflow."""

    status: Status
    error: str | None
    printed: str
    """A script's output, or an agent's last reply."""
    outputs: dict[str, str]
    """The start of each file that it left in its output folder."""
    would_send: list[str]
    """Its HTTP requests and tool calls, none of which was made."""
    would_change: list[str]
    """The files of the workflow that it wrote or removed in the copy."""
