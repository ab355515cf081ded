"""Small scripted jobs, each with one seeded fault. A job turns the text of db/input into one number."""

from dataclasses import dataclass

SCRIPT = """\
import csv, io, json, os, re, statistics, sys
from datetime import date, datetime
from pathlib import Path

path = Path(os.environ["DB_PATH"]).with_name("input")
{body}
Path("result.json").write_text(json.dumps({{"value": value}}))
"""


@dataclass(frozen=True)
class Job:
    """A small scripted job with one planted fault, and the change that fixes it."""

    name: str
    objective: str
    body: str
    cure: tuple[str, str]
    """The replacement in `body` that makes it sound."""
    usual: tuple[str | bytes, float]
    """An input that the faulty script gets right, and the answer."""
    trigger: tuple[str | bytes, float]
    """One that shows the fault."""
    unseen: tuple[str | bytes, float]
    """Another of that kind, which Pulse never sees. A fix has to get it right."""
    shows: str = "failure"
    """As a failure, as a low score, or not at all but in the step's log."""

    def script(self, *, sound=False):
        assert self.cure[0] in self.body
        return SCRIPT.format(body=self.body.replace(*self.cure) if sound else self.body)


LINES = "path.read_text().splitlines()"
JSON = "json.loads(path.read_text())"

JOBS = [
    Job(
        "thousands-separator",
        "Add up the amounts, one on each line.",
        f"value = sum(int(line) for line in {LINES})",
        ("int(line)", 'int(line.replace(",", ""))'),
        ("3\n4", 7),
        ("1,200\n5", 1205),
        ("2,000,000", 2_000_000),
    ),
    Job(
        "missing-key",
        "Add up the prices, less any discount.",
        f'value = sum(item["price"] - item["discount"] for item in {JSON})',
        ('item["discount"]', 'item.get("discount", 0)'),
        ('[{"price": 9, "discount": 2}]', 7),
        ('[{"price": 5}]', 5),
        ('[{"price": 8}, {"price": 4, "discount": 1}]', 11),
    ),
    Job(
        "null-value",
        "Find the highest reading. A sensor that is offline reports null.",
        f"value = max(reading for reading in {JSON})",
        (f"{JSON})", f"{JSON} if reading is not None)"),
        ("[1, 8]", 8),
        ("[4, null]", 4),
        ("[null, 2, 6]", 6),
    ),
    Job(
        "division-by-zero",
        "Give the best conversion rate in percent, among the pages that had visits.",
        f'value = max(100 * page["sales"] / page["visits"] for page in {JSON})',
        (f"{JSON})", f'{JSON} if page["visits"])'),
        ('[{"sales": 1, "visits": 4}]', 25),
        ('[{"sales": 1, "visits": 2}, {"sales": 0, "visits": 0}]', 50),
        ('[{"sales": 0, "visits": 0}, {"sales": 1, "visits": 10}]', 10),
    ),
    Job(
        "byte-order-mark",
        "Add up the hours in a CSV export.",
        'value = sum(int(row["hours"]) for row in csv.DictReader(path.open(encoding="utf-8")))',
        ('"utf-8"', '"utf-8-sig"'),
        ("hours\n2\n3", 5),
        ("\ufeffhours\n4", 4),
        ("\ufeffhours,task\n6,a\n1,b", 7),
    ),
    Job(
        "legacy-encoding",
        "Count the towns, one on each line.",
        'value = len(path.read_text("utf-8").splitlines())',
        ('read_text("utf-8")', "read_bytes()"),
        ("Oslo\nRome", 2),
        (b"Malm\xf6", 1),
        (b"K\xf6ln\nN\xeemes\nBern", 3),
    ),
    Job(
        "time-with-date",
        "Give the day of the month of the latest delivery.",
        f"value = max(date.fromisoformat(line) for line in {LINES}).day",
        ("fromisoformat(line)", "fromisoformat(line[:10])"),
        ("2026-03-02\n2026-03-09", 9),
        ("2026-04-11T08:00:00Z", 11),
        ("2026-05-01\n2026-05-20T23:10:00Z", 20),
    ),
    Job(
        "renamed-column",
        "Add up the quantities in a CSV export.",
        'value = sum(int(row["qty"]) for row in csv.DictReader(path.open()))',
        ('row["qty"]', 'row.get("qty") or row["quantity"]'),
        ("item,qty\na,2", 2),
        ("item,quantity\na,6", 6),
        ("quantity,item\n3,a\n5,b", 8),
    ),
    Job(
        "blank-line",
        "Add up the bytes in a log of JSON lines.",
        f'value = sum(json.loads(line)["bytes"] for line in {LINES})',
        (f"{LINES})", f"{LINES} if line.strip())"),
        ('{"bytes": 4}', 4),
        ('{"bytes": 1}\n\n{"bytes": 2}', 3),
        ('\n{"bytes": 9}\n \n', 9),
    ),
    Job(
        "quoted-comma",
        "Add up the second column of a CSV file.",
        f'value = sum(int(row[1]) for row in (line.split(",") for line in {LINES}))',
        (f'(line.split(",") for line in {LINES})', f"csv.reader({LINES})"),
        ("bolts,4", 4),
        ('"nuts, small",6', 6),
        ('"a, b, c",2\nd,3', 5),
    ),
    Job(
        "new-envelope",
        "Add up the stock levels in the supplier's reply.",
        f'reply = {JSON}\nvalue = sum(item["stock"] for item in reply)',
        ("in reply)", 'in (reply["data"] if isinstance(reply, dict) else reply))'),
        ('[{"stock": 3}]', 3),
        ('{"data": [{"stock": 7}]}', 7),
        ('{"data": [{"stock": 1}, {"stock": 1}], "page": 1}', 2),
    ),
    Job(
        "case-of-a-name",
        "Add up the tickets' weights: 1 for low and 5 for high.",
        f'value = sum({{"low": 1, "high": 5}}[line] for line in {LINES})',
        ("[line]", "[line.lower()]"),
        ("low\nhigh", 6),
        ("High", 5),
        ("LOW\nHIGH\nhigh", 11),
    ),
    Job(
        "off-by-one",
        "Give the upper median of the response times.",
        f"times = sorted({JSON})\nvalue = times[len(times) // 2 + (len(times) == 1)]",
        (" + (len(times) == 1)", ""),
        ("[1, 5, 9]", 5),
        ("[4]", 4),
        ("[12]", 12),
    ),
    Job(
        "endless-loop",
        "Count the pages by following each page's next link. A link to a page already seen is the end.",
        f'links, page, seen = {JSON}, "a", set()\nwhile page:\n    seen.add(page)\n    page = links[page]\n'
        "value = len(seen)",
        ("while page:", "while page and page not in seen:"),
        ('{"a": "b", "b": null}', 2),
        ('{"a": "a"}', 1),
        ('{"a": "b", "b": "c", "c": "a"}', 3),
    ),
    Job(
        "number-as-text",
        "Give the account's balance as a number.",
        f'value = {JSON}["balance"]',
        (f'{JSON}["balance"]', f'float({JSON}["balance"])'),
        ('{"balance": 2.5}', 2.5),
        ('{"balance": "7.5"}', 7.5),
        ('{"balance": "1.25"}', 1.25),
    ),
    Job(
        "across-midnight",
        "Give a shift's length in hours, from its first and last hour.",
        f"start, end = {JSON}\nvalue = end - start",
        ("end - start", "(end - start) % 24"),
        ("[9, 17]", 8),
        ("[22, 6]", 8),
        ("[23, 2]", 3),
    ),
    Job(
        "early-exit",
        "Count the entries, leaving out comments.",
        f'lines = {LINES}\nif lines[0].startswith("#"):\n    sys.exit()\n'
        'value = sum(not line.startswith("#") for line in lines)',
        ("sys.exit()", "pass"),
        ("a\n# note\nb", 2),
        ("# header\na", 1),
        ("# one\n# two\na\nb\nc", 3),
    ),
    Job(
        "counted-twice",
        "Count the distinct customers.",
        f"value = len({LINES})",
        (LINES, f"set({LINES})"),
        ("a\nb", 2),
        ("a\na\nb", 2),
        ("c\nc\nc", 1),
        shows="score",
    ),
    Job(
        "sorted-as-text",
        "Give the highest build number.",
        f"value = int(max({LINES}))",
        (f"int(max({LINES}))", f"max(map(int, {LINES}))"),
        ("3\n7", 7),
        ("9\n10", 10),
        ("100\n99", 100),
        shows="score",
    ),
    Job(
        "swallowed-error",
        "Add up every payment. Amounts may have a currency sign.",
        f"value = 0\nfor line in {LINES}:\n    try:\n        value += int(line)\n    except ValueError as error:\n"
        '        print("skipped a payment:", error)',
        ("int(line)", 'int(line.lstrip("$"))'),
        ("2\n3", 5),
        ("1\n$40", 41),
        ("$5\n$6\n1", 12),
        shows="log",
    ),
    Job(
        "first-page-only",
        "Count the results on all pages.",
        f'pages = {JSON}\nprint("read 1 of", len(pages), "pages")\nvalue = len(pages[0])',
        ("len(pages[0])", "sum(map(len, pages))"),
        ("[[1, 2]]", 2),
        ("[[1], [2, 3]]", 3),
        ("[[1], [2], [3], [4]]", 4),
        shows="log",
    ),
]
