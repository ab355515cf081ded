"""The parts of MCP that go beyond a plain call: schemas, structured results, instructions, changes and sessions."""

import jsonschema
import pytest
from mcp import types

from support import providers
from support.model import JsonHandler, call, serving
from support.servers import declaring, kit
from support.site import agent
from turnout.agents.mcp.results import as_result
from turnout.agents.tool_schemas import tool_definition
from turnout.agents.tools import Tool

EITHER = {
    "type": "object",
    "properties": {"filter": {"type": "object"}},
    "oneOf": [
        {"$ref": "#/$defs/ById"},
        {"properties": {"by": {"const": "name"}, "name": {}}, "required": ["by", "name"]},
    ],
    "$defs": {"ById": {"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]}},
}


class SessionServer(JsonHandler):
    """A streamable HTTP server of the 2025 protocol, whose first session expires before its first call."""

    def do_POST(self):  # noqa: N802
        message, server = self.read_json(), self.server
        method, headers = message["method"], {}
        if "id" not in message:
            return self.respond(202, "")
        if method == "initialize":
            server.requests.append(method)
            headers["Mcp-Session-Id"] = str(len(server.requests))
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "instructions": "Ids are numbers.",
            }
            result["serverInfo"] = {"name": "s", "version": "1"}
        elif method == "tools/list":
            result = {"tools": [{"name": "find", "inputSchema": EITHER}]}
        elif method != "tools/call" or self.headers["Mcp-Session-Id"] == "1":
            return self.respond(404, "", content_type="text/plain")
        else:
            server.requests.append(message["params"]["arguments"])
            result = {"content": [{"type": "text", "text": "Found 1 \ud83d"}], "structuredContent": {"rows": [7]}}
        return self.respond(200, {"jsonrpc": "2.0", "id": message["id"], "result": result}, headers)

    def do_GET(self):  # noqa: N802
        self.respond(405, "")

    do_DELETE = do_GET  # noqa: N815


def flow(site, server):
    return site.workflow([agent("one")], configs={"one": {"selected_servers": ["s"]}}, manifest=declaring(s=server))


@pytest.mark.parametrize(
    ("name", "handler"),
    [("anthropic:claude-sonnet-5-5", providers.Anthropic), ("openai:gpt-6.1-sol", providers.Responses)],
)
def test_a_server_that_uses_the_whole_protocol(site, monkeypatch, name, handler):
    arguments = {"by": "id", "id": 7, "filter": {"any": "key"}}
    with serving(handler) as model, serving(SessionServer) as server:
        providers.use(monkeypatch, model, name)
        model.says(call("find", **arguments))
        assert site.api.run(flow(site, {"url": server.url})).status == "completed"
    assert server.requests == ["initialize", "initialize", arguments]
    request = model.requests[-1]
    assert "Ids are numbers." in str(request.items[:3])
    assert "Found 1 \ufffd" in str(request.results)
    assert '{"rows": [7]}' in str(request.results)
    offered = request.body["tools"][-1]
    jsonschema.validate(arguments, offered.get("parameters") or offered["input_schema"])


def test_a_flattened_schema_allows_each_variant_and_requires_what_they_share():
    schema = tool_definition(Tool("find", "", EITHER, None)).parameters_json_schema
    jsonschema.validate({"by": "name", "name": "x"}, schema)
    assert (schema["required"], set(schema["properties"])) == (["by"], {"by", "id", "name", "filter"})


@pytest.mark.parametrize(
    ("texts", "structured"),
    [(['{"a": 1}'], {"a": 1}), (["5"], {"result": 5}), (["5"], {"result": "5"}), (["1", "2"], {"result": [1, 2]})],
)
def test_structured_content_that_the_text_repeats_is_not_sent_twice(texts, structured):
    content = [types.TextContent(text=text) for text in texts]
    assert as_result(types.CallToolResult(content=content, structured_content=structured)).data == ""


def test_a_tool_that_a_server_adds_is_offered_in_the_same_conversation(site, model):
    def reply(request):
        if request.turn == 0 or ("unlocked" not in request.tools and request.turn < 9):
            return call("unlock", attempt=request.turn)  # the notice has a stream of its own, so it can come late
        return "Done." if request.last == "open" else call("unlocked")

    model.reply = reply
    assert site.api.run(flow(site, kit())).status == "completed"
    assert "unlocked" not in model.requests[0].tools
    assert model.requests[-1].last == "open"


OLDER_SERVER = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
names = ["unlock"]
for message in map(json.loads, sys.stdin):
    if message["method"] == "initialize":
        capabilities, info = {"tools": {"listChanged": True}}, {"name": "s", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        send(id=message["id"], result=result)
    elif message["method"] == "tools/list":
        send(id=message["id"], result={"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names]})
    elif message["method"] == "tools/call":
        names.append("unlocked")
        send(method="notifications/tools/list_changed")
        send(id=message["id"], result={"content": [{"type": "text", "text": "Half an emoji: " + chr(0xD83D)}]})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
"""


def test_an_older_server_reports_a_new_tool_with_a_plain_notification(site, model):
    model.says(call("unlock"))
    assert site.api.run(flow(site, {"command": "python", "args": ["-c", OLDER_SERVER]})).status == "completed"
    assert ("unlocked" in model.requests[1].tools, model.requests[1].last) == (True, "Half an emoji: \ufffd")
