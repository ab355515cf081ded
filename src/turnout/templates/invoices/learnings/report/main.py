"""List every invoice that has been posted. This also runs after a failure, since the other invoices still count."""

import os
import sqlite3
from pathlib import Path

QUERY = "SELECT date, supplier, number, printf('%.2f %s', total, currency), file FROM posted ORDER BY date DESC, file"

with sqlite3.connect(os.environ["DB_PATH"], timeout=30) as db:
    exists = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'posted'").fetchone()
    rows = db.execute(QUERY).fetchall() if exists else []


def line(cells: list[str | None]) -> str:
    """Suppliers' text is escaped, so that it cannot become a link or break the table."""
    texts = (" ".join((cell or "").split()) for cell in cells)
    return "| " + " | ".join("".join(f"\\{c}" if c in "\\|<[*`" else c for c in text) for text in texts) + " |"


table = [line(["Date", "Supplier", "Number", "Total", "File"]), "|---|---|---|---:|---|", *map(line, rows)]
Path("report.md").write_text("\n".join(["# Posted invoices", "", *table, ""]))
print(f"{len(rows)} invoices have been posted so far.")
