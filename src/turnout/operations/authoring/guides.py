"""The guides, as an operation."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from turnout import guides
from turnout.operations.context import Context
from turnout.operations.registry import operation


@dataclass
class Guide:
    """A guide to building workflows, in Markdown."""

    topic: str
    text: str


@operation("read")
def read_guide(
    ctx: Context, topic: Annotated[str, Field(description=", ".join(guides.topics()))] = guides.FIRST
) -> Guide:
    """How to design a workflow, with examples that run. Read the overview before you build or change one."""
    return Guide(topic, guides.text(topic))
