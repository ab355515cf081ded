"""Terminal output. Text from plans, scripts and models is never interpreted as markup or control codes."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from turnout.control_codes import CONTROL_CODES

if TYPE_CHECKING:
    from turnout.workflow.checks import Finding

COLOURS = {
    "completed": "green",
    "scored": "green",
    "ok": "green",
    "failed": "red",
    "error": "red",
    "waiting": "yellow",
    "warning": "yellow",
    "interrupted": "yellow",
    "running": "cyan",
}
MAX_ID_WIDTH = 40


def plain(text: str) -> str:
    """The text with its control codes replaced, so that it is safe to print."""
    return CONTROL_CODES.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def styled(text: str, like: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Safe text in the colour of the status that `like` names."""
    return typer.style(plain(text), fg=COLOURS.get(like or ""), bold=bold or None, dim=dim or None)


def say(text: str = "", like: str | None = None, *, err: bool = False, bold: bool = False, dim: bool = False) -> None:
    """Print one line of safe text. See `styled`."""
    typer.echo(styled(text, like, bold=bold, dim=dim), err=err)


def print_finding(finding: "Finding", *, err: bool = False) -> None:
    typer.echo(f"{styled(f'{finding.severity} {finding.code}', finding.severity)}: {plain(finding.message)}", err=err)


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    sys.stdout.write(json.dumps(to_jsonable_python(value)) + "\n")
    sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    lines = [["" if cell is None else plain(str(cell)) for cell in row] for row in rows]
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    # The first column holds ids, which cannot be copied once they are folded.
    table.columns[0].no_wrap = all(len(cells[0]) <= MAX_ID_WIDTH for cells in lines)
    for cells in lines:
        table.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in cells))
    # Piped output is for programs, which want one row on one line.
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def local_time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def duration(seconds: float) -> str:
    """A length of time for people, such as `3.2s` or `1h 5m`."""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}m {seconds}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60}m"
