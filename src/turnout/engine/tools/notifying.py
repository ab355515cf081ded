"""The `notify_user` tool. It stores a digest, and leaves the sending to the runtime."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from turnout.agents.tools import Tool, tool
from turnout.engine.context import StepContext
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import notifications
from turnout.store.digests import Digest, Facts, Health, Message, Sections, SummaryRoutes, Title, labelled
from turnout.workflow.delivery import NOTIFY_TOOL
from turnout.workflow.steps import Step

MAX_PER_RUN = 20


Send = Callable[[str], Awaitable[str]]
"""Sends the stored notification with this id, and says how that went."""


def notify_tool(ctx: StepContext[Step], send: Send | None) -> Tool:
    """With no `send`, as in a trial, the tool checks its arguments and does nothing else."""
    return tool(_Notifier(ctx, send).notify_user)


class _Notifier:
    def __init__(self, ctx: StepContext[Step], send: Send | None) -> None:
        self._run = ctx.run
        self._send = send

    async def notify_user(
        self,
        title: Title,
        message: Message = "",
        status: Health = "ok",
        fields: Facts = (),
        sections: Sections = (),
        summary_routes: SummaryRoutes = (),
    ) -> str:
        """Send the workflow's owner one digest, in plain text. Nobody can reply to it.

        Put shared work in `message`, and what concerns one route of a routing step in its entry of `summary_routes`.
        """
        run, created = self._run, self._run.state.created
        routes = labelled(run.workflow, summary_routes)
        digest = Digest(
            title=title, status=status, message=message, fields=list(fields), sections=list(sections), routes=routes
        )
        if self._send is None:
            return "Nothing was sent or stored, because this is not an ordinary run."
        if sum(visit.conversation.successes[NOTIFY_TOOL] for visit in run.state.visits) >= MAX_PER_RUN:
            raise Refusal(
                ErrorCode.TOO_MANY, f"A run may send {MAX_PER_RUN} notifications. Put the rest in your reply."
            )
        await run.journal.commit()
        store = partial(notifications.record, run.home, created.workflow_key, "run", digest, run_id=run.id)
        return await self._send(await asyncio.to_thread(store))
