"""Operations for chatting with the builder."""

import asyncio
from typing import Annotated

from pydantic import Field, StringConstraints

from turnout.builder import chat
from turnout.builder.transcript import Chat, transcript
from turnout.journal.questions import MAX_ANSWER
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation

Message = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ANSWER)]


@operation("run", for_agents=False)
async def send_builder_message(
    ctx: Context,
    workflow: WorkflowName,
    message: Message,
    *,
    new_chat: Annotated[bool, Field(description="Start afresh, instead of going on with the latest chat.")] = False,
) -> Chat:
    """Say something to the builder of a workflow, whose folder need not exist yet. A server returns at once; follow
    the reply with get_builder_chat, and give answer_question whatever it asks."""
    folder, user = await asyncio.to_thread(ctx.folder_to_be, workflow), ctx.principal.user
    run = await chat.receive(ctx.home, folder, message, new_chat=new_chat, user=user.name if user else None)
    await ctx.runner.submit(run)
    return await asyncio.to_thread(transcript, ctx.home, run.id)


@operation("read", for_agents=False)
def get_builder_chat(
    ctx: Context,
    workflow: WorkflowName,
    *,
    after: Annotated[int, Field(description="Leave out the lines up to this seq.")] = -1,
) -> Chat:
    """A workflow's latest chat with the builder, with the reply that is being written."""
    run_id = chat.latest_chat(ctx.home.db, ctx.folder_to_be(workflow))
    return transcript(ctx.home, run_id, after) if run_id else Chat()
