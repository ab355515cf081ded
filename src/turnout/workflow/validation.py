"""`validation_schema`: what a gate asks of a step's files, database and tool calls."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from turnout.workflow.json_schema import JsonSchema
from turnout.workflow.model import FileModel, InnerPath

MAX_REPEATS = 100_000


def _json_path(value: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(value)
    except (jsonpath.JSONPathError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f'is not a JSONPath ({reason}). Write it like "$.items[*].name".') from None
    return value


def _pattern(value: str) -> str:
    import regex

    # Compiling writes out every required repeat. Groups may be nested, so their counts multiply.
    counts = [(mark, int(digits) or 1) for mark, digits in re.findall(r"(\)?)\s*\{([0-9]+)", value)]
    of_groups, others = ([count for mark, count in counts if mark == wanted] for wanted in (")", ""))
    if math.prod(of_groups) * (sum(others) or 1) > MAX_REPEATS:
        raise ValueError(f"requires more than {MAX_REPEATS} repeats. Use + or *, and min_length.")
    try:
        regex.compile(value)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"is not a regular expression ({error}). Correct it, or escape with a backslash.") from None
    return value


JsonPath = Annotated[str, Field(max_length=1000), AfterValidator(_json_path)]
Count = Annotated[int, Field(ge=0)]


class ConsistencyCheck(FileModel):
    """A comparison with another value."""

    type: Literal["equals", "greater_than", "less_than", "array_length", "in_array"]
    compare_with_path: JsonPath


class JsonCheck(FileModel):
    """A check on JSON values."""

    path: JsonPath = Field(description="Every value that this JSONPath matches is checked.")
    must_exist: bool = Field(True, description="With false, a path that matches nothing passes.")
    value_type: Literal["string", "number", "integer", "boolean", "array", "object", "null"] | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    min_value: float | None = None
    max_value: float | None = None
    pattern: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)] | None = None
    consistency_check: ConsistencyCheck | None = None


class FileCheck(FileModel):
    """A check on an output file."""

    file_name: InnerPath = Field(description="A file in the step's output folder.")
    must_exist: bool = Field(True, description="With false, the file is checked only if it is there.")
    json_checks: list[JsonCheck] = []
    json_schema: JsonSchema | None = None


class DatabaseCheck(FileModel):
    """A check on a query's rows."""

    name: str | None = None
    sql: str = Field(description="A read-only query on the workflow's database.")
    min_rows: Count | None = None
    max_rows: Count | None = None
    checks: list[JsonCheck] = Field([], description="Applied to each row, as an object of its columns.")


class ToolCallCheck(FileModel):
    """A tool that must be called."""

    tool: str
    min_calls: Count = 1


class ValidationSchema(FileModel):
    """A gate: the checks that a step's work must pass."""

    files: list[FileCheck] = []
    db: list[DatabaseCheck] = []
    tool_calls: list[ToolCallCheck] = Field([], description="Successful calls, as the journal recorded them.")
