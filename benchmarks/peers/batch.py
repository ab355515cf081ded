"""One typed answer for each item of a list, as a whole program: `python -m benchmarks.peers.batch PEER FOLDER`.

Each peer imports only what it uses, reads items.json, and prints its answers in order.
"""

import asyncio
import json
import operator
import sys
from pathlib import Path
from typing import Annotated, TypedDict

from benchmarks.peers.common import MODEL, durable

AT_ONCE = 50
PROMPT = "Classify this ticket: "
SCHEMA = {
    "title": "Ticket",
    "type": "object",
    "properties": {"kind": {"type": "string", "enum": ["bug", "billing"]}},
    "required": ["kind"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "Ticket", "schema": SCHEMA, "strict": True}}


async def ask(client, item):
    messages = [{"role": "user", "content": PROMPT + item}]
    reply = await client.chat.completions.create(model=MODEL, messages=messages, response_format=FORMAT)
    return json.loads(reply.choices[0].message.content)


async def bare(folder, items):
    """The floor: it keeps nothing."""
    from openai import AsyncOpenAI

    client, room = AsyncOpenAI(), asyncio.Semaphore(AT_ONCE)

    async def classify(item):
        async with room:
            return await ask(client, item)

    return await asyncio.gather(*map(classify, items))


async def bare_pydantic_ai(folder, items):
    """The same loop on the library through which Turnout calls models. It keeps nothing either."""
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest
    from pydantic_ai.models import ModelRequestParameters, infer_model
    from pydantic_ai.output import OutputObjectDefinition

    model, room = infer_model(f"openai-chat:{MODEL}"), asyncio.Semaphore(AT_ONCE)
    typed = ModelRequestParameters(output_mode="native", output_object=OutputObjectDefinition(SCHEMA, name="Ticket"))

    async def classify(item):
        async with room:
            prompt = ModelRequest.user_text_prompt(PROMPT + item)
            return json.loads((await model_request(model, [prompt], model_request_parameters=typed)).text)

    return await asyncio.gather(*map(classify, items))


class Answers(TypedDict):
    answers: Annotated[list, operator.add]


async def langgraph(folder, items):
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    model = ChatOpenAI(model=MODEL, use_responses_api=False).with_structured_output(SCHEMA, strict=True)
    builder = StateGraph(Answers).add_node("classify", lambda item: {"answers": [model.invoke(PROMPT + item)]})
    builder.add_conditional_edges(START, lambda _: [Send("classify", item) for item in items])
    graph = builder.compile(checkpointer=SqliteSaver(durable(folder / "langgraph.db")))
    config = {"configurable": {"thread_id": "batch"}, "max_concurrency": AT_ONCE}
    return graph.invoke({"answers": []}, config, durability="sync")["answers"]


async def dbos(folder, items):
    from dbos import DBOS
    from openai import AsyncOpenAI

    client = AsyncOpenAI()

    @DBOS.step()
    async def classify(item):
        return await ask(client, item)

    @DBOS.workflow()
    async def batch():
        handles = [await queue.enqueue_async(classify, item) for item in items]
        return [await handle.get_result(polling_interval_sec=0.02) for handle in handles]

    durable(folder / "dbos.db").close()  # WAL is a property of the file, and DBOS does not choose it
    url = f"sqlite:///{folder}/dbos.db"
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    queue = await DBOS.register_queue_async("tickets", worker_concurrency=AT_ONCE, polling_interval_sec=0.02)
    answers = await batch()
    DBOS.destroy()
    return answers


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (bare, bare_pydantic_ai, langgraph, dbos)}
    peer, folder = peers[sys.argv[1]], Path(sys.argv[2])
    print(json.dumps(asyncio.run(peer(folder, json.loads((folder / "items.json").read_text())))))
