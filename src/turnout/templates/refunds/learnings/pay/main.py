"""Enter the refund in the workflow's database. A call to your payment provider would go here."""

import json
import os
import sqlite3
import sys
from pathlib import Path

refund = json.loads(Path(sys.argv[1]).read_text())
with sqlite3.connect(os.environ["DB_PATH"], timeout=60) as db:
    db.execute("CREATE TABLE IF NOT EXISTS payments (order_id TEXT, cents INTEGER)")
    db.execute("INSERT INTO payments (order_id, cents) VALUES (:order, :cents)", refund)
