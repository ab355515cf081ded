"""Turn the bank's CSV export into payments.json. If your bank names its columns otherwise, add the names here."""

import csv
import io
import json
import re
import sys
import unicodedata
from decimal import Decimal
from pathlib import Path

AMOUNT = r"(transaction )?amount|betrag|montant|importe|bedrag"
MONEY_OUT = r"debit( amount)?|(money|paid) out|withdrawals?"
MONEY_IN = r"credit( amount)?|(money|paid) in|deposits?"
DATE = r".*(date|datum|buchungstag|fecha).*"
CURRENCY = r"currency|währung|devise"
BALANCE = r".*(balance|saldo).*"

FILE = Path(sys.argv[1])
Row = tuple[int, list[str]]


def columns(header: list[str], *patterns: str) -> list[int]:
    """The columns whose name fits, whatever its case and any unit in brackets."""
    names = (" ".join(re.sub(r"\(.*\)|[_:*]", " ", name).casefold().split()) for name in header)
    return [index for index, name in enumerate(names) if re.fullmatch("|".join(patterns), name)]


def read_table() -> tuple[list[str], list[Row]]:
    """The header, and each later row with its line. Banks put a title above the header, and use any delimiter."""
    data = FILE.read_bytes()
    text = unicodedata.normalize("NFKC", data.decode(json.detect_encoding(data), errors="replace"))
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
        for index, (_, header) in enumerate(rows):
            if columns(header, AMOUNT, MONEY_OUT) and columns(header, DATE):
                return header, rows[index + 1 :]
    sys.exit(f"{FILE.name} has no header with a Date and an Amount or Debit. Export it as CSV, or rename the columns.")


def amount_of(cell: str, line: int, decimal_marks: set[str]) -> Decimal:
    """Whether 1.234 is about one or about a thousand follows from the file's other amounts, and is never guessed."""
    if re.fullmatch(r"-?\d([.,]\d+)?E[+-]\d+", cell):
        return Decimal(cell.replace(",", "."))
    found = re.fullmatch(r"([^\d#/]*?)([.,]?\d[\d.,]*)([^\d#/]*)", re.sub(r"[ '\u2019]", "", cell))
    if found and len(decimal_marks) != 1 and re.search(r"[.,]\d{3}$", found[2]):
        sys.exit(f'{FILE.name}, line {line}: "{cell}" could mean two amounts. Write it with two decimals.')
    mark = next(iter(decimal_marks)) if len(decimal_marks) == 1 else (re.findall("[.,]", cell) or ["."])[-1]
    whole, _, fraction = found[2].partition(mark) if found else ("?", "", "")
    if not found or not re.fullmatch(r"\d*|\d{1,3}([.,]\d{2,3})+", whole) or not re.fullmatch(r"\d*", fraction):
        sys.exit(f'{FILE.name}, line {line}: "{cell}" is not an amount. Write it like -1234.50.')
    is_negative = re.search(r"[-(\u2212\u2013]|DR$", found[1] + found[3])
    return Decimal(f"{'-' if is_negative else ''}{re.sub('[.,]', '', whole) or 0}.{fraction or 0}")


def payments(header: list[str], rows: list[Row]) -> list[dict[str, str]]:
    [date, *_], currency = columns(header, DATE), columns(header, CURRENCY)
    money = columns(header, AMOUNT)[:1] or columns(header, MONEY_OUT, MONEY_IN)
    money_out, not_text = columns(header, MONEY_OUT), {*money, *columns(header, DATE, CURRENCY, BALANCE)}
    # A row without a date, or without an amount, is a total or a note.
    rows = [(line, cells + [""] * (len(header) - len(cells))) for line, cells in rows]
    rows = [(line, cells) for line, cells in rows if re.search(r"\d", cells[date]) and any(cells[i] for i in money)]
    marks = {mark for _, cells in rows for i in money for mark in re.findall(r"([.,])\d{1,2}(?![\d.,])", cells[i])}
    found = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            sys.exit(f"{FILE.name}, line {line} has more cells than the header. Put quotes around a cell with a comma.")
        amounts = {index: amount_of(cells[index], line, marks) for index in money if cells[index]}
        total = sum(-abs(amount) if index in money_out else amount for index, amount in amounts.items())
        text = " ".join(cell for index, cell in enumerate(cells) if cell and index not in not_text)
        code = cells[currency[0]].upper().rstrip(".") if currency else ""
        found.append({"date": cells[date], "text": text, "amount": f"{total:.2f}", "currency": code})
    return found


statement = payments(*read_table())
Path("payments.json").write_text(json.dumps(statement, indent=2))
print(f"The statement has {len(statement)} payments.")
