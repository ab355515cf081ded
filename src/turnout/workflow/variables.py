"""variables/variables.json, and the placeholders that it fills."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from turnout.error_codes import ErrorCode
from turnout.errors import Failure, suggestion
from turnout.workflow import lossless_json
from turnout.workflow.model import FileModel, Text, UpperName, refuse_repeats
from turnout.workflow.widening_rules import HARMLESS, VARIABLE

ITEM_KEY = "ITEM_KEY"
BUILT_IN = frozenset({"RUN_DATE", "GROUP_NAME"})
PLACEHOLDER = re.compile(r"\{\{ *(?:([A-Z][A-Z0-9_]*)|\.([^\s{}][^{}\n]{0,200}?|)) *\}\}")
MAX_VALUE_BYTES = 100_000  # Linux allows one environment variable 128 KB.
VALUE_RULE = "must be text of up to 100 KB. Pass more in a file in db/."


def fits_environment(value: str) -> bool:
    """Whether a value can be passed to a process as an environment variable."""
    return "\0" not in value and len(value.encode(errors="replace")) <= MAX_VALUE_BYTES


def _value(value: str) -> str:
    if not fits_environment(value):
        raise ValueError(VALUE_RULE)
    return value


Value = Annotated[Text, AfterValidator(_value)]


class Variable(FileModel):
    """A variable and its default value."""

    name: Annotated[UpperName, VARIABLE]
    value: Annotated[Value, VARIABLE] = ""
    description: Annotated[str | None, HARMLESS] = None


def _without_blanks(values: Any) -> Any:
    return {k: v for k, v in values.items() if v is not None} if isinstance(values, dict) else values


class Group(FileModel):
    """A set of values that gets a run of its own."""

    name: Annotated[Text, VARIABLE]
    values: Annotated[
        dict[UpperName, Value],
        BeforeValidator(_without_blanks, json_schema_input_type=dict[str, Text | None]),
        VARIABLE,
    ] = Field({})
    enabled: Annotated[bool, HARMLESS] = True


class Variables(FileModel):
    """The contents of variables/variables.json."""

    variables: list[Variable] = []
    groups: list[Group] = []

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        refuse_repeats((variable.name for variable in self.variables), "variable")
        refuse_repeats((group.name for group in self.groups), "group")
        return self

    def group(self, name: str | None) -> Group | None:
        return next((group for group in self.groups if group.name == name), None)

    def values(self, group: Group | None) -> dict[str, str]:
        return {variable.name: variable.value for variable in self.variables} | (group.values if group else {})


def names_in(text: str) -> list[str]:
    """The names of the variables that a text uses as `{{NAME}}`."""
    return [name for name, _ in PLACEHOLDER.findall(text) if name]


def item_fields(item: object, prefix: str = ".") -> dict[str, str]:
    """An item as values for `fill`, by what stands between the braces: "." is the whole, and ".a.b" a nested field."""
    text = item if isinstance(item, str) else "" if item is None else lossless_json.dumps(item)
    fields = {prefix: text}
    for name, value in item.items() if isinstance(item, dict) else ():
        fields |= item_fields(value, f"{prefix.removesuffix('.')}.{name}")
    return fields


def fill(text: str, variables: Mapping[str, str], row: Mapping[str, str] | None = None) -> str:
    """Fill `{{NAME}}`, and `{{.name}}` from a row or an item, in one pass so that no value is expanded again."""

    def value(match: re.Match[str]) -> str:
        name, column = match.groups()
        if name:
            if name not in variables:
                raise Failure(
                    ErrorCode.UNKNOWN_VARIABLE, f"{match[0]} has no value in this run. Pass --var {name}=VALUE."
                )
            return variables[name]
        if row is not None and column in row:
            return row[column]
        if f".{column}" in variables:
            return variables[f".{column}"]
        if row is not None:
            message = f"{match[0]} is not a column of source_sql, which gives {', '.join(row)}."
            raise Failure(ErrorCode.UNKNOWN_COLUMN, message)
        if "." in variables:
            fields = (name[1:] for name in variables if name.startswith(".") and name != ".")
            raise Failure(
                ErrorCode.UNKNOWN_COLUMN, f"{match[0]} is not a field of this item. {suggestion(column, fields)}"
            )
        return match[0]

    return PLACEHOLDER.sub(value, text)
