"""Workflows as people write them. Each takes a day's orders from a shop, and reports their total back to it."""

from dataclasses import dataclass, field

PRELUDE = """\
import csv, json, os, sqlite3, sys, urllib.request, uuid
from datetime import UTC, datetime
from pathlib import Path

RATES = {"USD": 1, "EUR": 1.25}


def api(path, body=None):
    token = os.environ.get("SECRET_SHOP_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(os.environ["VAR_SHOP"] + path, data, headers)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def pages():
    number = 1
    while number:
        page = api(f"/orders?page={number}")
        yield page["orders"]
        number = page["next"]


def save(name, value):
    Path(name).write_text(json.dumps(value))

"""
VALUE = 'round((float(order["amount"]) - order["discount"]) * RATES[order["currency"]], 2)'
VALUES = "values = [value(order) for order in orders]"
PRICE = f"def value(order):\n    return {VALUE}\n\n{VALUES}\n"
FETCH = "orders = [order for page in pages() for order in page]\n"
SEND = 'api("/reports", {"total": total, "at": datetime.now(UTC).isoformat(), "request_id": str(uuid.uuid4())})'
REPORT = f"""\
total = round(sum(values), 2)
{SEND}
save("report.json", {{"total": total, "orders": len(values), "at": datetime.now(UTC).isoformat()}})
"""
INSERT = 'db.executemany("INSERT INTO sales VALUES (?, ?)", [(stamp, each) for each in values])'
STORE = f"""\
db, stamp = sqlite3.connect(os.environ["DB_PATH"]), datetime.now(UTC).isoformat()
db.execute("CREATE TABLE IF NOT EXISTS sales (imported_at TEXT, value REAL)")
{INSERT}
db.commit()
save("stored.json", {{"imported_at": stamp}})
"""
READ_BACK = """\
stamp = json.loads(Path(sys.argv[1]).read_text())["imported_at"]
rows = sqlite3.connect(os.environ["DB_PATH"]).execute("SELECT value FROM sales WHERE imported_at = ?", [stamp])
values = [row[0] for row in rows]
"""
READ_INPUT = "orders = json.loads(Path(sys.argv[1]).read_text())\n"
READ_CSV = """\
with Path(os.environ["DB_PATH"]).with_name("export.csv").open() as file:
    orders = [row | {"discount": float(row["discount"])} for row in csv.DictReader(file)]
"""
TRIM = 'orders = [{key: order.get(key) for key in ("amount", "discount", "currency")} for order in orders]\n'
SAVE_ORDERS = 'save("orders.json", orders)\n'
PROMPT = "Add up the amounts of these orders, and answer with their total."
GATE = {"files": [{"file_name": "report.json", "json_checks": [{"path": "$.total", "value_type": "number"}]}]}


@dataclass(frozen=True)
class Job:
    """A healthy workflow."""

    steps: list[dict]
    scripts: dict[str, str]
    """By step, without the prelude."""
    secret_holders: list[str] = field(default_factory=list)
    orders_per_day: int = 38


def _step(id, output, *inputs, **fields):
    return {"type": "regular", "id": id, "context_output": output, "context_dependencies": inputs} | fields


def _report(*inputs):
    return _step("report", "report.json", *inputs, validation_schema=GATE)


def _batch(**fields):
    batch = {"type": "for_each", "id": "invoices", "items_file": "orders.json", "key": "{{.id}}"} | fields
    scripts = {
        "fetch": FETCH + 'save("orders.json", [{"id": order["id"]} for order in orders])\n',
        "report": "orders = [api(f\"/orders/{os.environ['VAR_ITEM_KEY']}\")]\n" + PRICE + REPORT,
    }
    return Job([_step("fetch", "orders.json"), batch | {"steps": [_report()]}], scripts, orders_per_day=3)


SALES = Job([_report()], {"report": FETCH + PRICE + REPORT}, secret_holders=["report"])
PAGE_BY_PAGE = Job([_report()], {"report": "orders = (order for page in pages() for order in page)\n" + PRICE + REPORT})
UNGATED = Job([_step("report", "report.json")], SALES.scripts)
CSV_IMPORT = Job([_report()], {"report": READ_CSV + PRICE + STORE + REPORT})
LEDGER = Job(
    [_step("fetch", "orders.json"), _step("store", "stored.json", "orders.json"), _report("stored.json")],
    {"fetch": FETCH + TRIM + SAVE_ORDERS, "store": READ_INPUT + PRICE + STORE, "report": READ_BACK + REPORT},
)
INVOICES = _batch()
LENIENT_INVOICES = _batch(allowed_failures="all")
_ADD_UP = {"type": "message_sequence", "description": PROMPT, "output_schema": {"type": "object"}}
AGENT = Job(
    [_step("fetch", "orders.json"), _report("orders.json") | _ADD_UP],
    {"fetch": FETCH + SAVE_ORDERS},
    orders_per_day=6,
)
