"""Send the invoice to ACCOUNTS_URL, and record it. To use your accounting system's own API, call it here."""

import json
import os
import sqlite3
import sys
import urllib.request
from pathlib import Path

URL = os.environ["VAR_ACCOUNTS_URL"]
invoice, item = (json.loads(Path(path).read_text()) for path in sys.argv[1:])

if URL != "none":
    # The file's digest stays the same when a person has it tried again, so the receiver can ignore a repeat.
    headers = {"Content-Type": "application/json", "Idempotency-Key": item["sha256"]}
    urllib.request.urlopen(urllib.request.Request(URL, json.dumps(invoice).encode(), headers), timeout=30).close()

with sqlite3.connect(os.environ["DB_PATH"], timeout=30) as db:
    db.execute("CREATE TABLE IF NOT EXISTS posted (sha256 PRIMARY KEY, file, supplier, number, date, currency, total)")
    db.execute(
        "INSERT OR REPLACE INTO posted VALUES (:sha256, :name, :supplier, :number, :date, :currency, :total)",
        invoice | item,
    )
print(f"Posted {invoice['number']}.")
