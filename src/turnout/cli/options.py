"""Arguments and options that several commands share."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal


def _complete_run_id(incomplete: str) -> list[str]:
    from turnout.store import tables
    from turnout.store.home import Home

    return tables.runs.ids_starting_with(Home().db, incomplete, 20)


def _complete_question_id(incomplete: str) -> list[str]:
    from turnout.store import tables
    from turnout.store.home import Home

    return tables.questions.open_ids_starting_with(Home().db, incomplete, 50)


Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
WorkflowArg = Annotated[str, typer.Argument(metavar="WORKFLOW", help="A workflow's folder, or its id.")]
AnyWorkflowArg = Annotated[str | None, typer.Argument(metavar="[WORKFLOW]", help="Only this workflow.")]
RunArg = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.", autocompletion=_complete_run_id)]
QuestionArg = Annotated[
    str, typer.Argument(metavar="QUESTION_ID", help="From: turnout questions", autocompletion=_complete_question_id)
]
RouteFilter = Annotated[list[str] | None, typer.Option("--route", metavar="STEP=ROUTE", help="Only this route.")]


def file_pairs(values: Sequence[str] | None) -> dict[str, str]:
    """Parse the values of --file. A path by itself stands for the file of the same name."""
    return pairs("--file", [text if "=" in text else f"{os.path.basename(text)}={text}" for text in values or ()])


def pairs(option: str, values: Sequence[str] | None) -> dict[str, str]:
    """Parse the values of a repeated NAME=VALUE option."""
    result: dict[str, str] = {}
    for text in values or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise Refusal(ErrorCode.USAGE, f'{option} takes NAME=VALUE, and "{text}" has no "=".')
        if result.setdefault(name.strip(), value) != value:
            raise Refusal(ErrorCode.USAGE, f'{option} gives "{name}" two values. Keep one.')
    return result
