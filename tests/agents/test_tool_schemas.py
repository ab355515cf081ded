"""Tools' schemas as a server sees them that turns them into a grammar, as llama.cpp does."""

import pytest

from support.site import agent
from turnout.agents.tool_schemas import tool_definition
from turnout.agents.tools import Tool


def test_the_built_in_tools_have_no_rule_that_breaks_a_grammar(site, model):
    model.says("Done.", "Nothing to note.")
    lead = agent("lead") | {"type": "orchestrator"}
    run = site.api.run(site.workflow([lead], configs={"lead": {"knowledgebase_contribution": "Note prices."}}))
    assert run.status == "completed", run.error
    tools = {each["function"]["name"]: each["function"]["parameters"] for each in model.requests[0].body["tools"]}
    instructions = tools["call_generic_agent"]["properties"]["instructions"]
    assert (instructions.get("maxLength"), instructions["description"]) == (None, "(maxLength: 100000)")
    file = tools["update_knowledge"]["properties"]["file"]
    assert ("pattern" in file, file["maxLength"]) == (False, 120)


@pytest.mark.parametrize(
    ("pattern", "is_kept"),
    [(r"^[a-z]+(-[0-9]+)?\.md$", True), (r"^\d+$", False), ("[a-z]+", False), ("^(?!x).*$", False)],
)
def test_only_a_pattern_that_a_grammar_can_hold_stays_a_rule(pattern, is_kept):
    schema = {"type": "object", "properties": {"pattern": {"type": "string", "pattern": pattern}}}
    sent = tool_definition(Tool("find", "", schema, call=None)).parameters_json_schema
    moved = {"type": "string", "description": f"(pattern: {pattern})"}
    assert sent["properties"]["pattern"] == (schema["properties"]["pattern"] if is_kept else moved)
    assert schema["properties"]["pattern"]["pattern"] == pattern
