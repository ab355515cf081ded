"""An invoice matches if the payments that quote its number add up to its total. Anything else is an exception."""

import json
import os
import re
import sqlite3
import sys
from decimal import Decimal
from pathlib import Path

invoice, payments, item = (json.loads(Path(path).read_text(), parse_float=Decimal) for path in sys.argv[1:])


def quoting(number: str) -> list[dict[str, str]]:
    """The payments whose text has the number as a whole. "AP-1042" is found in "ap 1042", and not in "AP-10420"."""
    parts = re.findall(r"[^\W\d_]+|\d+", number)
    pattern = re.compile(r"(?<![^\W_])" + r"[\W_]?".join(parts) + r"(?![^\W_])", re.IGNORECASE)
    return [payment for payment in payments if parts and pattern.search(payment["text"])]


def other_file_settled_by(found: list[dict[str, str]]) -> str | None:
    """A payment settles one invoice, so a second copy of that invoice is an exception."""
    match = f"{re.sub(r'[^A-Z0-9]', '', invoice['number'].upper())} {sum(Decimal(each['amount']) for each in found)}"
    with sqlite3.connect(os.environ["DB_PATH"], timeout=30) as db:
        db.execute("CREATE TABLE IF NOT EXISTS matches (payment TEXT PRIMARY KEY, file TEXT, sha256 TEXT)")
        db.execute("INSERT OR IGNORE INTO matches VALUES (?, ?, ?)", [match, item["name"], item["sha256"]])
        first = db.execute("SELECT file, sha256 FROM matches WHERE payment = ?", [match]).fetchone()
    return None if first == (item["name"], item["sha256"]) else first[0]


def exception(found: list[dict[str, str]]) -> str | None:
    if missing := [field for field, value in invoice.items() if value is None]:
        return f"The file does not give the invoice's {' or '.join(missing)}."
    if not found:
        return f"No payment quotes {invoice['number']}."
    if currencies := {payment["currency"] for payment in found} - {"", invoice["currency"]}:
        return f"The invoice is in {invoice['currency']}, and was paid in {', '.join(sorted(currencies))}."
    if (paid := abs(sum(Decimal(payment["amount"]) for payment in found))) != abs(invoice["total"]):
        return f"The invoice is for {invoice['total']:.2f}, and {paid:.2f} was paid."
    if other := other_file_settled_by(found):
        return f"Its payment has already been matched to {other}, so this may be a second copy."
    return None


related = quoting(invoice["number"] or "")
problem = exception(related)
lines = [f"- {payment['date']}: {payment['amount']} {payment['currency']}, {payment['text']}" for payment in related]
Path("finding.md").write_text("\n".join([problem or "It has been paid in full.", "", *lines]).strip() + "\n")
Path("route_selection.json").write_text(json.dumps({"select_route": "exception" if problem else "matched"}))
print(problem or "Matched.")
