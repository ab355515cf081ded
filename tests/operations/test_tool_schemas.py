import json

import jsonschema

from support.editing import Editor
from support.plans import work
from turnout.operations.registry import all_operations, find
from turnout.operations.tool_schemas import brief_schema


def test_they_are_valid_small_and_name_every_argument():
    briefs = {name: brief_schema(each) for name, each in all_operations().items()}
    for name, brief in briefs.items():
        jsonschema.Draft202012Validator.check_schema(brief)
        assert brief["properties"].keys() == find(name).arguments.model_fields.keys()
    sizes = [len(json.dumps(brief, separators=(",", ":"))) for brief in briefs.values()]
    assert max(sizes) < 4_500
    assert sum(sizes) / len(sizes) < 800


def test_they_allow_null_and_nested_objects_which_are_still_checked(site):
    gate = {"files": [{"file_name": "a.json", "json_checks": [{"path": "$.n", "min_value": "many"}]}]}
    changes = {"existing_step_id": "a", "title": None, "context_output": "a.json", "validation_schema": gate}
    jsonschema.validate({"workflow": "flow", "reason": "Why"} | changes, brief_schema(find("update_regular_step")))
    editor = Editor(site, site.workflow([work("a")]))
    assert "min_value" in editor.refused("update_regular_step", "invalid-arguments", **changes)
    assert "JsonCheck" in editor.describe_operation(name="update_regular_step").arguments["$defs"]
