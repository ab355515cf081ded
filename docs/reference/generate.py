"""Writes the pages in this folder from the code. `make reference` runs it, and a test keeps them current."""

import json
import re
from pathlib import Path
from typing import get_args

import typer

from turnout.cli.app import app
from turnout.operations.registry import all_operations
from turnout.workflow.definition import FILE_MODELS
from turnout.workflow.steps import BaseStep, Step

NOTICE = "<!-- Written by `make reference`. Edit the code, not this page. -->"
EFFECTS = {
    "read": "Reading",
    "edit": "Editing",
    "run": "Starting and stopping work",
    "decide": "Reserved for people",
}
STEP_TYPES = [model.__name__ for model in get_args(Step)]
EXPLAINED_IN = {
    "workflows.md#steps": ["RegularStep"],
    "workflows.md#how-a-switch-chooses": ["RoutingStep", "BranchStep", "Route"],
    "workflows.md#step-settings": ["ConfiguredStep", "StepConfig"],
    "workflows.md#variables": ["Variable", "Group"],
    "runs.md#questions": ["HumanInputStep"],
    "runs.md#edits-and-fields": ["FormField"],
    "agents.md#conversations": ["MessageSequenceStep", "UserMessage", "Foreach", "Prevalidation"],
    "agents.md#gates": [
        "ValidationSchema",
        "FileCheck",
        "JsonCheck",
        "ConsistencyCheck",
        "DatabaseCheck",
        "ToolCallCheck",
    ],
    "agents.md#orchestrators": ["OrchestratorStep", "PredefinedRoute", "SharedWith"],
    "batches.md#batches": ["ForEachStep"],
    "batches.md#parallel-branches": ["ParallelStep", "ParallelBranch"],
    "batches.md#calling-another-workflow": ["WorkflowStep"],
    "batches.md#retries": ["RetryPolicy"],
    "batches.md#waits": ["WaitStep"],
    "models.md#tiers-and-fallback-lists": ["Models"],
    "models.md#context": ["ModelLimits"],
    "costs.md#budgets": ["Budget"],
    "costs.md#prices": ["Price"],
    "tools.md#declaring-a-server": ["McpServer"],
    "coding-agents.md#presets": ["CodingAgent"],
    "delivery.md": ["Backup", "Publish", "Notifications"],
    "schedules.md": ["Schedule"],
    "evaluation.md": ["EvaluationStep", "RouteGate"],
}
"""Where the manual explains each object. Descriptions in the code stay short, since they are sent to models."""


def pages():
    made = {"commands.md": commands(), "operations.md": operations(), "files.md": files()}
    return {name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in made.items()}


def commands():
    yield "# Command reference"
    yield "[Commands](../commands.md) covers output, exit status and completion. `--json` prints JSON and nothing else."
    yield _table(["Command", "Does", "Options"], _command_rows(typer.main.get_command(app), []))


def _command_rows(command, words):
    for name, inner in command.commands.items():
        if hasattr(inner, "commands"):
            yield from _command_rows(inner, [*words, name])
            continue
        options = [each for each in inner.params if each.opts[0].startswith("-")]
        arguments = [_argument(each) for each in inner.params if each not in options]
        usage = " ".join([*words, name, *arguments])
        yield [f"`{usage}`", inner.help, "<br>".join(map(_option, options))]


def _argument(parameter):
    name = (parameter.metavar or parameter.name.upper()).strip("[]")
    return name if parameter.required else f"[{name}]"


def _option(parameter):
    value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
    said = "" if parameter.opts[0] == "--json" else f" {parameter.help or ''}"
    return f"`{parameter.opts[0]}{value}`{said}".strip()


def operations():
    yield "# Operation reference"
    yield (
        "Each is one function behind `turnout call`, [HTTP](../server.md), [MCP](../mcp.md) and\n"
        "[Python](../python.md). Required arguments are in bold. `turnout call NAME --schema` gives their types."
    )
    for effect, heading in EFFECTS.items():
        yield f"## {heading}"
        chosen = [each for each in all_operations().values() if each.effect == effect]
        yield _table(["Operation", "Does", "Arguments"], map(_operation_row, chosen))


def _operation_row(operation):
    fields = operation.arguments.model_fields
    names = [f"**{name}**" if field.is_required() else name for name, field in fields.items()]
    return [f"`{operation.name}`", operation.description.partition("\n\n")[0], ", ".join(names)]


def files():
    yield "# File reference"
    yield "Every key of a [workflow's files](../workflows.md). Required keys are in bold."
    for path, model in FILE_MODELS.items():
        schema = model.model_json_schema()
        yield f"## {path}"
        yield _keys(schema)
        objects = {name: part for name, part in schema.get("$defs", {}).items() if "properties" in part}
        if objects.keys() >= set(STEP_TYPES):
            yield from _steps({name: objects.pop(name) for name in STEP_TYPES})
        for name, part in objects.items():
            yield from _object(name, part)


def _steps(types):
    common = BaseStep.model_json_schema()
    yield "### Step"
    yield f"A step is one of {', '.join(map(_link, types))}. Each has these keys, besides its own."
    yield _keys(common)
    for name, part in types.items():
        newly_required = set(part["required"]) - set(common["required"])
        listed_above = common["properties"].keys() - newly_required
        own = {key: field for key, field in part["properties"].items() if key not in listed_above}
        yield from _object(name, part | {"properties": own})


def _object(name, schema):
    yield f"### {name}"
    links = [f"See [the manual](../{page})." for page, names in EXPLAINED_IN.items() if name in names]
    yield _cell(" ".join([schema.get("description", ""), *links]))
    yield _keys(schema)


def _link(name):
    return f"[{name}](#{name.lower()})"


def _keys(schema):
    rows = [
        [f"**`{key}`**" if key in schema.get("required", ()) else f"`{key}`", _type(field), *_notes(field)]
        for key, field in schema["properties"].items()
    ]
    return _table(["Key", "Type", "Default", "Meaning"], rows)


def _notes(field):
    default = field.get("default")
    return ["" if default in (None, [], {}, "") else f"`{json.dumps(default)}`", field.get("description", "")]


def _type(field):
    if name := field.get("$ref", "").rpartition("/")[2]:
        return _link(name)
    if values := field.get("enum") or ("const" in field and [field["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if len(field.get("oneOf", ())) == len(STEP_TYPES):
        return _link("Step")
    if options := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(_type(option) for option in options if option.get("type") != "null")
    if field.get("type") == "array":
        return f"list of {_type(field.get('items', {}))}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"map to {_type(values)}"
    return field.get("type", "any")


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text):
    return re.sub(r"<(?!br>)", r"\\<", " ".join(text.split()).replace("|", "\\|"))


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
