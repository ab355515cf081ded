"""The rows of a CSV file as items, whichever spreadsheet saved it. Cells stay text, exactly as they are spelt."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from turnout.error_codes import ErrorCode
from turnout.errors import Failure

DELIMITERS = ",;\t|"
SAMPLE_CHARACTERS, SAMPLE_ROWS = 200_000, 50
_DELIMITER_LINE = re.compile(r'"?sep=(.)"?(?=[\r\n])')
"""The first line with which a file can tell Excel its delimiter."""
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum):?", re.IGNORECASE)
_UNIT = re.compile(r"[$€£¥%]|\(.*\)|\[.*\]")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def csv_items(text: str, name: str) -> list[dict[str, str]]:
    """One object for each row under the header, by column name."""
    declared = _DELIMITER_LINE.match(text)
    text = text[declared.end() if declared else 0 :].removesuffix("\x1a")
    rows = list(_rows(text, declared[1] if declared else _delimiter(text, name), name))
    if not rows:
        raise _bad(
            f"{name} is empty, which may mean that an export failed. If there are no items, give it just a header row."
        )
    header, *body = rows[_header_index(rows) :]
    columns = _columns(header, body, name)
    _refuse_other_rows(body, name)
    # Exports that were joined end to end repeat their header.
    records = (row.cells + [""] * len(header.cells) for row in body if row.cells != header.cells)
    return [{column: cells[index] for index, column in columns.items()} for cells in records]


def _rows(text: str, delimiter: str, name: str) -> Iterator[_Row]:
    """The rows that are not blank, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip().removeprefix("\ufeff") for cell in row]):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = f"Close each quote, double any quote inside a cell, and keep cells under {csv.field_size_limit():,}"
        raise _bad(f"{name}, line {line} cannot be read as CSV ({error}). {remedy} characters.") from None


def _delimiter(text: str, name: str) -> str:
    """The one that splits the most rows into the same number of cells. A file of one column has none."""

    def fit(delimiter: str) -> tuple[int, int]:
        widths: list[int] = []
        with suppress(Failure):  # The sample may end inside a quote, and a wrong delimiter may not parse at all.
            widths += (len(row.cells) for row in islice(_rows(text[:SAMPLE_CHARACTERS], delimiter, name), SAMPLE_ROWS))
        fits = max(((rows, width) for width, rows in Counter(widths).items() if width > 1), default=(0, 0))
        return fits if widths[:1] != [1] or fits[0] > max(1, len(widths) // 2) else (0, 0)

    return max(DELIMITERS, key=fit)


def _header_index(rows: list[_Row]) -> int:
    """A spreadsheet saves a title above the table as one cell, followed by empty ones."""
    for index, (_, cells) in enumerate(rows):
        if len(cells) == 1 or not cells[0] or any(cells[1:]):
            return index
    return 0


def _columns(header: _Row, body: list[_Row], name: str) -> dict[int, str]:
    """The name of each column that is used, by index. Row labels often have none, and are called "column_1"."""
    columns = {index: column for index, column in enumerate(header.cells) if column}
    if not header.cells[0] and any(row.cells[0] for row in body):
        columns = {0: "column_1"} | columns
    for column in (column for column, count in Counter(columns.values()).items() if count > 1):
        raise _bad(f'{name}, line {header.line} names two columns "{column}". Rename one.')
    for row in body:
        for index in (index for index, cell in enumerate(row.cells) if cell and index not in columns):
            raise _bad(
                f"{name}, line {row.line} has a value in column {index + 1}, which the header in line {header.line} "
                "does not name. Remove any title above the header, name the column, or put quotes around a cell that "
                "holds the delimiter."
            )
    return columns


def _refuse_other_rows(body: list[_Row], name: str) -> None:
    """A row of units or of totals would be processed as an item, and a total might be paid as an invoice."""
    if len(body) < 2:
        return
    first, last = ([cell for cell in row.cells if cell] for row in (body[0], body[-1]))
    if all(map(_UNIT.fullmatch, first)):
        raise _bad(
            f"{name}, line {body[0].line} looks like a row of units. Remove it, or if it is an item, move it down."
        )
    if _TOTAL.fullmatch(last[0]) and len(last) > 1:
        raise _bad(
            f"{name}, line {body[-1].line} looks like a row of totals. Remove it, or if it is an item, move it up."
        )


def _bad(message: str) -> Failure:
    return Failure(ErrorCode.BAD_ITEMS, message)
