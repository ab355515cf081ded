"""Turn one row of refunds.csv into a refund in cents, and decide whether a person must approve it."""

import json
import os
import sys
from pathlib import Path

row = json.loads(Path(sys.argv[1]).read_text())
amount = float(row["amount"])
if not amount > 0:
    sys.exit(f"The amount of order {row['order']} is {row['amount']}. Correct it in refunds.csv.")
cents = round(amount * 100)
size = "large" if amount > float(os.environ["VAR_APPROVAL_LIMIT"]) else "small"

Path("refund.json").write_text(json.dumps({"order": row["order"], "cents": cents}))
Path("route_selection.json").write_text(json.dumps({"select_route": size}))
