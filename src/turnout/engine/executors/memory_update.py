"""The closing turn, in which an agent whose work has passed updates the workflow's notes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from turnout.agents.prompts import prompt
from turnout.agents.tools import Tool, tool
from turnout.engine.context import GENERIC_SUFFIX, StepContext
from turnout.engine.data.notes import MAX_LEARNINGS, MAX_TOPIC, Notes
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.state import MEMORY_UPDATE_TURN
from turnout.workflow.steps import Step

READERS = ("read_file", "list_files")

Topic = Annotated[str, Field(pattern=r"^(\w[\w .-]*/)*\w[\w .-]*\.md$", max_length=120, description="Like prices.md")]
OldText = Annotated[str, Field(description="The passage to replace. Leave it out to add new_text at the end.")]


@dataclass(frozen=True)
class MemoryUpdate:
    """The prompt and the tools of the closing turn."""

    ctx: StepContext[Step]

    @property
    def is_wanted(self) -> bool:
        """Whether the step has a closing turn. A generic sub-agent has its parent's settings, but leaves it to it."""
        config = self.ctx.config
        has_objective = config.learning_objective or config.knowledgebase_contribution
        return bool(has_objective) and not self.ctx.step.id.endswith(GENERIC_SUFFIX)

    def tools(self, work_tools: Sequence[Tool]) -> list[Tool]:
        """The step's tools and those for the notes, each of which refuses to run outside its own turns.

        Every turn lists them all, so that providers can cache the list.
        """
        if not self.is_wanted:
            return list(work_tools)
        config = self.ctx.config
        own = [tool(self.update_learnings)] if config.learning_objective else []
        own += [tool(self.update_knowledge)] if config.knowledgebase_contribution else []
        return [
            *(each if each.name in READERS else self._restricted(each, closing=False) for each in work_tools),
            *(self._restricted(each, closing=True) for each in own),
        ]

    def request(self) -> str:
        """The closing turn's prompt. It reads the notes, so call it from a thread."""
        ctx, config, notes = self.ctx, self.ctx.config, Notes(self.ctx.run)
        aims = []
        if aim := config.learning_objective:
            aims.append(f"With update_learnings ({MAX_LEARNINGS} characters in all): {ctx.fill(aim)}")
            if config.learnings_access == "read":
                aims.append(f"The learnings are now:\n\n{notes.learnings() or '(empty)'}")
        if aim := config.knowledgebase_contribution:
            aims.append(f"With update_knowledge ({MAX_TOPIC} characters in a file): {ctx.fill(aim)}")
        return prompt("closing", aims="\n\n".join(aims))

    async def update_learnings(self, new_text: str, old_text: OldText = "") -> str:
        """Edit the how-to notes that later runs are given. It works only once you are asked to update the notes."""
        await asyncio.to_thread(Notes(self.ctx.run).edit_learnings, old_text, new_text)
        return "Saved."

    async def update_knowledge(self, file: Topic, new_text: str, old_text: OldText = "") -> str:
        """Edit or start a file of the knowledge base. It works only once you are asked to update the notes."""
        await asyncio.to_thread(Notes(self.ctx.run).edit_topic, file, old_text, new_text)
        return "Saved."

    def _restricted(self, offered: Tool, *, closing: bool) -> Tool:
        """The tool, working only in the closing turn or only before it."""

        async def call(arguments: dict[str, Any]) -> Any:
            if (self.ctx.visit.conversation.turn == MEMORY_UPDATE_TURN) == closing:
                return await offered.call(arguments)
            when = "only after the work has passed, when you are asked" if closing else "no more: the work has passed"
            raise Failure(ErrorCode.WRONG_TURN, f"{offered.name} can be used {when}.")

        return replace(offered, call=call)
