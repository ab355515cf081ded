"""Each feature on a small input and on one ten times larger, through the command, HTTP and the console.

The command and the server are measured in processor time, their scripts included, so that waits do not count.
"""

import csv
import json
import resource
import sqlite3
from contextlib import closing
from statistics import median

from benchmarks import model, workflows
from benchmarks.harness import timed, wait_for
from benchmarks.results import Result
from benchmarks.rows import recording
from benchmarks.rows.console import browsing
from benchmarks.server import serving

SMALL = 50
LARGE = 10 * SMALL
TENTH = "a tenth of N"
READS = 5
"""A read is repeated over HTTP, since a process's time is counted in ticks of 10 ms."""

TYPED = {"type": "object", "properties": {"kind": {"type": "string"}}, "required": ["kind"]}


def wait(id, seconds=0):
    return {"type": "wait", "id": id, "seconds": seconds}


def batch(step, **fields):
    source = {} if fields.keys() & {"items_glob", "items_sql"} else {"items_file": "items.csv"}
    return {"type": "for_each", "id": "each", "max_concurrent": 50, "steps": [step]} | source | fields


def classify(text):
    return workflows.work("sort", description=f"Classify {text}.", context_output="kind.json", output_schema=TYPED)


def write_workflows(flows, size, url):
    """One workflow for each feature. The steps inside do next to nothing, so that the feature is what is measured."""
    fetch = recording.FETCH.format(url=url, count=size // 2)
    branches = [{"id": f"b{n}", "steps": [wait(f"w{n}")]} for n in range(size // 10)]
    rows = "".join(f"{n},Customer {n},{n}.50\n" for n in range(size))
    items = {"items.csv": f"number,customer,amount\n{rows}"}
    few = {"items.json": list(range(size // 5))}
    call = {"type": "workflow", "id": "call", "workflow": "../called"}
    ask = {"type": "human_input", "id": "ask", "question": "Pay {{.amount}}?", "response_type": "yesno"}
    plans = {
        "csv": (batch(wait("w"), key="{{.number}}"), items),
        "folder": (batch(wait("w"), items_glob="inbox/*.txt"), {f"inbox/{n}.txt": str(n) for n in range(size)}),
        "sql": (batch(wait("w"), items_sql="SELECT * FROM orders"), {}),
        "parallel": ({"type": "parallel", "id": "all", "branches": branches}, {}),
        "calls": (batch(call, items_file="items.json"), few),
        "called": (wait("w"), {}),
        "waits": (batch(wait("w", 0.5), items_file="items.json"), few),
        "questions": (batch(ask), items),
        "mended": (batch(wait("w", "{{.no_such_column}}")), items),
        "http": ({"type": "regular", "id": "fetch"}, {"learnings/fetch/main.py": fetch}),
        "typed": (batch(classify("{{.}}"), items_file="items.json"), few),
        "compared": (classify("{{TEXT}}"), {"rows.csv": "TEXT\n" + "".join(f"t{n}\n" for n in range(size // 25))}),
    }
    for name, (step, files) in plans.items():
        workflows.write(flows / name, [step], files)
    (flows / "sql/db").mkdir()
    with closing(sqlite3.connect(flows / "sql/db/db.sqlite")) as db, db:
        db.execute("CREATE TABLE orders (number, customer)")
        db.executemany("INSERT INTO orders VALUES (?, 'Ann')", ([n] for n in range(size)))


class Interface:
    """Does each job, and keeps the milliseconds of processor time that it took, by title."""

    def __init__(self, folder):
        self.folder, self.flows, self.ms = folder, folder / "flows", {}

    def value(self, sql, *values):
        with workflows.records(self.folder) as db:
            return db.execute(sql, values).fetchone()[0]

    def children(self, run_id, status):
        return self.value("SELECT count(*) FROM runs WHERE parent_run_id = ? AND status = ?", run_id, status)

    def latest_run(self):
        return self.value("SELECT id FROM runs WHERE kind IN ('run', 'comparison') ORDER BY created_at DESC")

    def job(self, title, words, operation, until=None, **arguments):
        """`until` is the status that the latest run must come to. That run's id is returned."""
        before = self.seconds()
        self.call(words, operation, arguments)
        if until:
            run_id = self.latest_run()
            wait_for(lambda: self.value("SELECT status FROM runs WHERE id = ?", run_id) == until, seconds=300)
        self.ms[title] = (self.seconds() - before) * 1000
        return run_id if until else None

    def read(self, title, words, operation, **arguments):
        self.job(title, words, operation, **arguments)

    def run(self, title, name, until="completed"):
        return self.job(title, ["run", self.flows / name], "run_full_workflow", until, workflow=name)


class Command(Interface):
    def seconds(self):
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def call(self, words, operation, arguments):
        # `run` exits with 1 for a run that fails and 3 for one that waits. `job` checks which it was.
        workflows.command(self.folder, *words, statuses=(0, 1, 3) if words[0] in ("run", "answer") else (0,))


class Http(Interface):
    def __init__(self, folder, server):
        super().__init__(folder)
        self.server = server

    def seconds(self):
        return sum(self.server.process.cpu_times()[:4])

    def call(self, words, operation, arguments):
        result = self.server.call(operation, **arguments)
        assert all(case["status"] == "passed" for case in result.get("cases", ())), result

    def read(self, title, words, operation, **arguments):
        before = self.seconds()
        for _ in range(READS):
            self.server.call(operation, **arguments)
        self.ms[title] = (self.seconds() - before) * 1000 / READS


def record_and_replay(via, title, name, run_id):
    flow = via.flows / name
    via.job(f"{title}: record", ["test", flow, "--record", run_id], "record_case", workflow=name, run_id=run_id)
    via.job(f"{title}: replay", ["test", flow], "test_workflow", workflow=name)


def batches(via, size):
    run_id = via.run("A batch of N rows of a CSV file", "csv")
    assert via.children(run_id, "completed") == size
    via.read("Its items", ["items", run_id], "list_child_runs", run_id=run_id)
    via.read("Its log", ["logs", run_id], "get_logs", run_id=run_id)
    via.read("Its graph", ["graph", via.flows / "csv"], "get_canvas", run_id=run_id)
    via.job("Its backup", ["backup", via.flows / "csv"], "backup_workflow", workflow="csv")
    assert via.children(via.run("A batch of N files", "folder"), "completed") == size
    assert via.children(via.run("A batch of N rows of a query", "sql"), "completed") == size
    assert via.children(via.run("N/10 parallel branches", "parallel"), "completed") == size // 10
    assert via.children(via.run("N/5 calls of a workflow", "calls"), "completed") == size // 5
    failed = via.run("A batch of N items that fail", "mended", "failed")
    workflows.write(via.flows / "mended", [batch(wait("w"))])
    via.job("Resuming it, once mended", ["resume", failed], "resume_run", "completed", run_id=failed)
    waited = via.run("N/5 items that wait", "waits")
    record_and_replay(via, "That batch as a case", "waits", waited)
    return run_id


def models_and_requests(via, size):
    run_id = via.run("N/5 typed answers", "typed")
    via.read(
        "Their costs", ["costs", via.flows / "typed", "--run", run_id], "get_costs", workflow="typed", run_id=run_id
    )
    flow, variant = via.flows / "compared", {"settings": {"temperature": 0}}
    rows = list(csv.DictReader((flow / "rows.csv").read_text().splitlines()))
    words = ["compare", flow, "--variant", json.dumps(variant), "--variables", flow / "rows.csv", "--concurrency", 16]
    arguments = {"workflow": "compared", "variants": [variant], "variables": rows, "concurrency": 16}
    via.job("Comparing two variants on N/25 rows", words, "compare_workflow", "completed", **arguments)
    run_id = via.run("A script with N/2 recorded requests", "http")
    via.read("That script's log", ["logs", run_id], "get_logs", run_id=run_id)
    record_and_replay(via, "That script as a case", "http", run_id)
    return run_id


def ask_people(via, size):
    with workflows.client(via.folder) as api:
        for n in range(size // 10):
            api.call("add_user", name=f"user{n}", role="approver")
    via.read("Listing N/10 users", ["users", "list"], "list_users")
    run_id = via.run("A batch that asks N questions", "questions", "waiting")
    assert via.children(run_id, "waiting") == size
    via.read("Listing the questions", ["questions"], "list_questions")
    via.read("Listing the runs", ["runs"], "list_runs")
    question = via.value("SELECT id FROM questions")
    via.job(
        "Answering one", ["answer", question, "yes"], "answer_question", "waiting", question_id=question, value="yes"
    )
    return run_id


def cancel(via, run_id):
    via.job("Cancelling the rest", ["cancel", run_id], "cancel_run", "cancelled", run_id=run_id)


def open_pages(server, batch_id, script_id):
    """Milliseconds on the clock, from a fresh page load until each page shows the text."""
    pages = {
        "home": ("/", "Pay "),
        "the runs": ("/runs", "waiting"),
        "the inbox": ("/inbox", "Pay "),
        "a batch's table": (f"/runs/{batch_id}/items", "completed"),
        "a script's log": (f"/runs/{script_id}/logs", "fetch"),
        "the users": ("/users", "user1"),
    }
    with browsing(server) as page:

        def show(path, text):
            page.goto(path)
            page.get_by_role("main").get_by_text(text).filter(visible=True).first.wait_for()

        return {name: median(timed(show, *each)[0] for _ in range(3)) * 1000 for name, each in pages.items()}


def through_command(folder, size, url):
    write_workflows(folder / "flows", size, url)
    via = Command(folder)
    batches(via, size)
    models_and_requests(via, size)
    cancel(via, ask_people(via, size))
    return via.ms


def through_server(folder, size, url):
    write_workflows(folder / "flows", size, url)
    with serving(folder) as server:
        via = Http(folder, server)
        batch_id, script_id, asking_id = batches(via, size), models_and_requests(via, size), ask_people(via, size)
        pages = open_pages(server, batch_id, script_id)
        cancel(via, asking_id)
    return via.ms, pages


def measure(folder):
    with model.serving(), recording.serving() as url:
        command_small, command = (through_command(folder / f"command-{n}", n, url) for n in (SMALL, LARGE))
        served = [through_server(folder / f"server-{n}", n, url) for n in (SMALL, LARGE)]
    (http_small, pages_small), (http, pages) = served
    for title, ms in http.items():
        others = {
            TENTH: max(http_small[title], 10 / READS),
            "the command": command[title],
            "the command on a tenth": command_small[title],
        }
        yield Result(f"{title}, over HTTP (N = {LARGE})", ms, "ms of processor", others, against=TENTH, at_most=12)
    for name, ms in pages.items():
        others = {TENTH: pages_small[name]}
        yield Result(f"The console opens {name} (N = {LARGE})", ms, "ms", others, against=TENTH, at_most=12)
