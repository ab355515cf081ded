"""The closing turn, in which an agent whose work has passed updates the workflow's notes."""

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
    ctx: StepContext[Step]

    @property
    def wanted(self) -> bool:
        """A generic sub-agent borrows its parent's settings, but what to keep is for the parent to say."""
        config = self.ctx.config
        has_aim = config.learning_objective or config.knowledgebase_contribution
        return bool(has_aim) and not self.ctx.step.id.endswith(GENERIC_SUFFIX)

    def tools(self, for_work: Sequence[Tool]) -> list[Tool]:
        """Every turn lists the same tools, so that providers can cache them. The turn decides which of them work."""
        if not self.wanted:
            return list(for_work)
        config = self.ctx.config
        own = [tool(self.update_learnings)] if config.learning_objective else []
        own += [tool(self.update_knowledge)] if config.knowledgebase_contribution else []
        return [
            *(each if each.name in READERS else self._only(each, closing=False) for each in for_work),
            *(self._only(each, closing=True) for each in own),
        ]

    def request(self) -> str:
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
        Notes(self.ctx.run).edit_learnings(old_text, new_text)
        return "Saved."

    async def update_knowledge(self, file: Topic, new_text: str, old_text: OldText = "") -> str:
        """Edit or start a file of the knowledge base. It works only once you are asked to update the notes."""
        Notes(self.ctx.run).edit_topic(file, old_text, new_text)
        return "Saved."

    def _only(self, offered: Tool, *, closing: bool) -> Tool:
        async def call(arguments: dict[str, Any]) -> Any:
            if (self.ctx.visit.conversation.turn == MEMORY_UPDATE_TURN) == closing:
                return await offered.call(arguments)
            when = "only after the work has passed, when you are asked" if closing else "no more: the work has passed"
            raise Failure(ErrorCode.WRONG_TURN, f"{offered.name} can be used {when}.")

        return replace(offered, call=call)
