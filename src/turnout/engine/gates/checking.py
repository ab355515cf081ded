"""Checks a `validation_schema` against the files, the database and the journal, not against what the agent claims."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import NamedTuple, TypeVar

from turnout.agents.tools.database import WorkflowDatabase
from turnout.engine.context import StepContext
from turnout.engine.environment.workspace import Workspace
from turnout.engine.gates.durability import sync_output
from turnout.engine.gates.json_checks import failed_checks, schema_violations
from turnout.engine.gates.route_files import check_route_files
from turnout.engine.gates.typed_answer import save_answer
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, FailureDetails, Refusal
from turnout.journal.events import GateChecked
from turnout.journal.state import FINAL_GATE
from turnout.sandbox.files import open_beneath
from turnout.workflow.json_schema import Schema
from turnout.workflow.parsing import parse_json
from turnout.workflow.steps import Step, Switch
from turnout.workflow.validation import DatabaseCheck, FileCheck, JsonCheck, ValidationSchema

MAX_JSON_BYTES = 64 * 2**20
MAX_ROWS = 1_000_000
MAX_FAILURES = 30

T = TypeVar("T")

_ACROSS_ROWS = re.compile(r"\$\[[-\d*?:]")


class Problem(NamedTuple):
    """One way in which a gate fails."""

    check: str
    """What the check looks at. It is the same in every run, whatever value was found."""
    message: str


async def pass_final_gate(workspace: Workspace) -> None:
    """Check the final gate of a step that has no agent to correct its work, and raise if it fails."""
    step = workspace.ctx.step
    if failures := await gate(workspace, FINAL_GATE, step.validation_schema, step.outputs):
        raise gate_failure(workspace, failures)


async def gate(
    workspace: Workspace,
    key: str,
    schema: ValidationSchema | None,
    outputs: Sequence[str] = (),
    route_files: Mapping[str, Sequence[Switch]] | None = None,
    answer: str | None = None,
) -> list[str]:
    """Check a gate and return its failures. The final gate also flushes the step's files to disk.

    `answer` is the reply of an agent that has an `output_schema`, which becomes the step's output if it is valid.
    A gate that is in the journal returns its recorded result, because later turns may have changed the files.
    """
    ctx = workspace.ctx
    if key in ctx.visit.gates:
        return ctx.visit.gates[key]
    found, on_routes = await asyncio.to_thread(_check_folder, ctx, key, outputs, route_files or {}, answer)
    if schema is None and answer is None and not outputs and not route_files:
        return []
    if schema and not (answer is not None and found):  # an invalid answer has left no file to check
        found += await _check_schema(workspace, schema)
    found += on_routes
    failures = list(dict.fromkeys(problem.message for problem in found))
    more = [f"and {len(failures) - MAX_FAILURES} more"] if len(failures) > MAX_FAILURES else []
    checked = GateChecked(visit=ctx.visit.number, key=key, failures=failures[:MAX_FAILURES] + more)
    checked.failed_checks = list(dict.fromkeys(problem.check for problem in found))[:MAX_FAILURES] or None
    ctx.journal.record(checked)
    return ctx.visit.gates[key]


def _check_folder(
    ctx: StepContext[Step],
    key: str,
    outputs: Sequence[str],
    route_files: Mapping[str, Sequence[Switch]],
    answer: str | None,
) -> tuple[list[Problem], list[Problem]]:
    """The problems of the declared outputs, and those of the route files. It takes one thread for all of its work."""
    folder, schema = ctx.folder, ctx.step.output_format
    if schema and answer is not None:
        name = ctx.step.outputs[0]
        if violations := save_answer(answer, schema, folder, name):
            return [Problem(f"{name}: {rule}", message) for rule, message in violations], []
        found = []
    else:
        found = [problem for name in outputs for problem in _check_content(folder, name, schema)]
    if key.startswith(FINAL_GATE):
        sync_output(folder)
    return found, list(starmap(Problem, check_route_files(folder, route_files).items()))


def gate_failure(workspace: Workspace, failures: Sequence[str], after: str = "") -> Failure:
    """The failure of the gate that the visit has just been through."""
    details = FailureDetails(failed_checks=workspace.ctx.visit.failed_checks)
    return Failure(ErrorCode.GATE_FAILED, f"These checks failed{after}:\n{as_list(failures)}", details)


def file_failures(folder: Path, schema: ValidationSchema) -> list[str]:
    """What the schema's file checks find wrong in a folder. This blocks."""
    return list(dict.fromkeys(problem.message for check in schema.files for problem in _check_file(folder, check)))


def as_list(failures: Sequence[str]) -> str:
    """The failures as a Markdown list."""
    return "\n".join(f"- {failure}" for failure in failures)


def read_json(folder: Path, name: str) -> object:
    """Parse a JSON file that a step wrote. This blocks."""
    with open_beneath(folder, name) as file:
        if os.fstat(file.fileno()).st_size > MAX_JSON_BYTES:
            raise Failure(
                ErrorCode.TOO_LARGE, f"{name} is larger than the {MAX_JSON_BYTES >> 20} MB that can be checked."
            )
        return parse_json(file.read(), name)


async def _check_schema(workspace: Workspace, schema: ValidationSchema) -> list[Problem]:
    ctx = workspace.ctx
    await ctx.journal.commit()
    failures = await _collect(problem for check in schema.files for problem in _check_file(ctx.folder, check))
    for query in schema.db:
        messages = await database_failures(workspace.database, query)
        failures += [Problem(query.name or query.sql, message) for message in messages]
    for calls in schema.tool_calls:
        if (made := _count_successful_calls(workspace, calls.tool)) < calls.min_calls:
            message = f"{calls.tool} was called successfully {made} times, and {calls.min_calls} are required."
            failures.append(Problem(calls.tool, message))
    return failures


async def _collect(checks: Iterator[T]) -> list[T]:
    """Run lazy checks in a thread, since they may read and search large files."""
    return await asyncio.to_thread(list, checks)


def _count_successful_calls(workspace: Workspace, tool: str) -> int:
    """An agent's calls are recorded under the name that it knows, and a script's as "server:tool"."""
    name, made = workspace.tool_names.get(tool, tool), workspace.ctx.visit.conversation.successes
    return sum(count for called, count in made.items() if name in (called, called.partition(":")[2]))


def _check_output(folder: Path, name: str) -> Iterator[str]:
    try:
        with suppress(IsADirectoryError):
            open_beneath(folder, name).close()
    except (OSError, Failure) as error:
        yield _describe_read_error(name, error)


def _check_file(folder: Path, check: FileCheck) -> Iterator[Problem]:
    if check.must_exist or os.path.lexists(folder / check.file_name):
        yield from _check_content(folder, check.file_name, check.json_schema, check.json_checks)


def _check_content(
    folder: Path, name: str, schema: Schema | None, checks: Sequence[JsonCheck] = ()
) -> Iterator[Problem]:
    if not schema and not checks:
        yield from (Problem(name, message) for message in _check_output(folder, name))
        return
    try:
        document = read_json(folder, name)
    except (OSError, Refusal, Failure) as error:
        yield Problem(name, _describe_read_error(name, error))
        return
    for rule, said in schema_violations(document, schema) if schema else ():
        yield Problem(f"{name}: {rule}", f"{name}: {said}")
    for each in checks:
        yield from (Problem(f"{name}: {each.path}", f"{name}: {said}") for said in failed_checks(document, [each]))


def _describe_read_error(name: str, error: OSError | Refusal | Failure) -> str:
    if isinstance(error, FileNotFoundError):
        return f"{name} does not exist in the output folder."
    return f"{name} cannot be read: {error.strerror}." if isinstance(error, OSError) else error.message


async def database_failures(database: WorkflowDatabase, check: DatabaseCheck) -> list[str]:
    """What one of a schema's database checks finds wrong."""
    try:
        rows = await database.rows(check.sql, limit=MAX_ROWS + 1)
    except Failure as error:
        problems = [error.message]
    else:
        problems = await _collect(_check_rows(rows, check))
    return [f'Database check "{check.name or check.sql}": {problem}' for problem in problems]


def _check_rows(rows: Sequence[object], check: DatabaseCheck) -> Iterator[str]:
    if len(rows) > MAX_ROWS:
        yield f"the query gives more than {MAX_ROWS} rows. Count them in SQL instead."
        return
    if check.min_rows is not None and len(rows) < check.min_rows:
        yield f"the query gives {len(rows)} rows, and at least {check.min_rows} are required."
    if check.max_rows is not None and len(rows) > check.max_rows:
        yield f"the query gives {len(rows)} rows, and at most {check.max_rows} are allowed."
    per_row = [each for each in check.checks if not _ACROSS_ROWS.match(each.path)]
    yield from failed_checks(rows, [each for each in check.checks if each not in per_row])
    if not rows and check.min_rows is None and check.max_rows is None and any(each.must_exist for each in per_row):
        yield "the query gives no row to check."
    for number, row in enumerate(rows if per_row else (), 1):
        yield from (f"row {number}: {problem}" for problem in failed_checks(row, per_row))
