"""An Excel workbook as text that a model can read."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any
from zipfile import ZipFile

from turnout.error_codes import ErrorCode
from turnout.errors import Failure

SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_CELLS = 2_000_000

_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$£€¥₹])")


def workbook_text(data: bytes, name: str) -> str:
    """Each sheet's name, followed by its rows as CSV. This blocks."""
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(name, f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(_rows(data, name))
    except Failure:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        remedy = "Save it again as .xlsx, without a password."
        raise Failure(ErrorCode.NOT_TEXT, f"{name} cannot be read as an Excel workbook ({error}). {remedy}") from None
    return text.getvalue()


def _rows(data: bytes, name: str) -> Iterator[list[str]]:
    from openpyxl import load_workbook

    # A workbook that a program wrote has formulas without their results, so both are read.
    results, formulas = (load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False))
    count = 0
    sheets: Iterator[Any] = zip(results.worksheets, formulas.worksheets, strict=True)
    for sheet, as_written in sheets:
        yield [f"[Sheet: {sheet.title}]"]
        for each in (sheet, as_written):
            each.reset_dimensions()  # which some programs state wrongly, so that rows would be missed
        for row, written in zip(sheet.iter_rows(), as_written.iter_rows(values_only=True), strict=True):
            if (count := count + len(row) + 1) > MAX_CELLS:
                raise _too_large(name, f"has more than {MAX_CELLS:,} cells")
            cells = [_cell_text(cell, formula) for cell, formula in zip(row, written, strict=True)]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield cells


def _cell_text(cell: Any, formula: object) -> str:
    """The value, with what only its number format says: a currency or a percent sign."""
    value = cell.value
    if value is None:
        return formula if isinstance(formula, str) else ""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if type(value) not in (int, float):
        return str(value)
    if "%" in cell.number_format:
        return f"{value * 100:.15g}%"
    currency = _CURRENCY.search(cell.number_format)
    return f"{currency[1] or currency[2] if currency else ''}{value:.15g}"


def _too_large(name: str, problem: str) -> Failure:
    return Failure(ErrorCode.TOO_LARGE, f"{name} {problem}, which is too much for a model. Read it with a script.")
