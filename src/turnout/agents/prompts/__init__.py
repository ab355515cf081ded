"""Prompts, kept as Markdown files with $placeholders."""

import json
from functools import cache
from pathlib import Path
from string import Template


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values).strip()


def schema_request(schema: object) -> str:
    """The sentence that asks for a typed answer."""
    compact = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return f"Reply with only a JSON value that matches this JSON Schema: {compact}"


@cache
def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.md").read_text("utf-8"))
