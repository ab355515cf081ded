"""Turn one row of refunds.csv into a refund in cents, and decide whether a person must approve it."""

import json
import os
import re
import sys
from pathlib import Path

row = json.loads(Path(sys.argv[1]).read_text())
# "1.250" is refused, because it means 1250 in much of the world.
if not re.fullmatch(r"\d+([.,]\d\d?)?", written := row["amount"].strip()):
    sys.exit(f'The amount of order {row["order"]} is "{written}". In refunds.csv, write it like 1250.00.')
amount = float(written.replace(",", "."))
cents = round(amount * 100)
size = "large" if amount > float(os.environ["VAR_APPROVAL_LIMIT"]) else "small"

Path("refund.json").write_text(json.dumps({"order": row["order"], "cents": cents}))
Path("route_selection.json").write_text(json.dumps({"select_route": size}))
