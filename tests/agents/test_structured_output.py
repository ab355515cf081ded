"""Typed answers in each provider's wire format, and in a replay."""

import base64
import json

import pytest

from support import providers
from support.cases import record, replayed
from support.model import ChatCompletions, Status, serving
from support.site import agent, output

SERVERS = {
    "openai-chat:gpt-4o": (ChatCompletions, "response_format"),
    "openai:gpt-6.1-sol": (providers.Responses, "json_schema"),
    "anthropic:claude-sonnet-5-5": (providers.Anthropic, "output_config"),
    "google:gemini-3.8-flash": (providers.Google, "responseJsonSchema"),
}
PDF = b"%PDF-1.4\n" + bytes(range(65, 92)) * 4
LINE = {"properties": {"sum": {"type": "number", "minimum": 0}}, "required": ["sum"]}
CLOSED = {
    "properties": {
        "kind": {"enum": ["invoice", "credit"]},
        "due": {"type": ["string", "null"], "format": "date"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "minItems": 2},
    },
    "required": ["kind", "due", "lines"],
    "$defs": {"line": LINE},
}
ANSWER = {"kind": "invoice", "due": None, "lines": [{"sum": 1}, {"sum": 2.5}]}
OPEN = {"type": "object", "properties": {"totals": {"type": "object", "additionalProperties": {"type": "number"}}}}


def typed(id, schema, **fields):
    return agent(id, context_output="out.json", output_schema=schema, **fields)


@pytest.mark.parametrize("name", SERVERS)
def test_structured_output_is_used_for_the_schemas_that_it_can_express(site, monkeypatch, name):
    handler, marker = SERVERS[name]
    steps = [
        typed("closed", CLOSED, context_dependencies="a.pdf"),
        typed("optional", CLOSED | {"required": ["kind"]}),
        typed("open", OPEN),
        typed("list", {"type": "array", "items": LINE}),
    ]
    answers = [ANSWER, {"kind": "credit"}, {"totals": {"EUR": 3}}, [{"sum": 1}]]
    with serving(handler) as server:
        providers.use(monkeypatch, server, name)
        server.reply = lambda request: json.dumps(answers[len(server.requests) - 1])
        run = site.api.run(site.workflow(steps, files={"a.pdf": PDF}))
    assert [json.loads(output(run, f"{step['id']}/out.json")) for step in steps] == answers
    bodies = [json.dumps(request.body) for request in server.requests]
    assert [marker in body for body in bodies] == [True, True, False, False]
    assert ["matches this JSON Schema" in body for body in bodies] == [False, False, True, True]
    assert base64.b64encode(PDF).decode()[:12] in bodies[0]
    assert "cache_control" not in bodies[0]


def test_a_server_that_only_constrains_tokens_is_also_told_what_the_fields_mean(site, model):
    model.says('{"net": 1}')
    site.api.run(site.workflow([typed("read", {"properties": {"net": {"type": "number", "description": "Less tax"}}})]))
    [request] = model.requests
    assert "response_format" in request.body
    assert "Less tax" in request.text


@pytest.mark.parametrize("name", ["a.pdf", "a.txt"])
def test_a_refused_request_that_held_a_pdf_says_what_to_do_about_it(site, model, name):
    model.says(Status(400, "unsupported content[].type"))
    flow = site.workflow([typed("read", CLOSED, context_dependencies=name)], files={"a.pdf": PDF, "a.txt": "Net: 1"})
    message = site.api.run(flow).error.message
    assert "unsupported content[].type" in message
    assert ("turn the file into text" in message) == (name == "a.pdf")


def test_a_typed_answer_replays_until_its_schema_changes(site, model):
    model.says("No.", json.dumps(ANSWER))
    flow = site.workflow([typed("read", CLOSED, context_dependencies="a.pdf")], files={"a.pdf": PDF})
    record(site, flow)
    assert replayed(site, flow) == ("passed", "")
    site.workflow([typed("read", CLOSED | {"required": ["kind"]}, context_dependencies="a.pdf")])
    assert (replayed(site, flow)[0], len(model.requests)) == ("inconclusive", 2)
