"""A real server fires schedules every second. What it holds after many runs is what it held after the first few."""

import os
from dataclasses import dataclass

import psutil

from support.model import call
from support.plans import for_each, routing
from support.schedules import schedule
from support.server import Server
from support.site import agent, eventually, script
from turnout.store.home import Home

RUNS = int(os.environ.get("SOAK_RUNS", "200"))
WORKFLOWS = 5
ITEMS = 8
MAX_THREADS = 64
POST = "from urllib.request import urlopen\nurlopen({url!r}, b'{{}}')"
ROUTES = ["script", "agent", "batch", "wait", *["quiet"] * 4]


def steps(url):
    """A top-level wait sleeps in its run. An item's wait parks the batch, which the server must wake."""
    return [
        routing("mode", {"quiet": "end", "script": "work", "agent": "think", "batch": "each", "wait": "pause"}),
        script("work", "end", POST.format(url=url)),
        agent("think", to="end"),
        for_each("each", [{"type": "wait", "id": "park", "seconds": 1}], items_file="items.json", next_step_id="end"),
        {"type": "wait", "id": "pause", "seconds": 1},
    ]


@dataclass
class Held:
    runs: int
    child_runs: int
    megabytes: int
    database_descriptors: int
    other_descriptors: int
    threads: int
    children: int
    locks: int


def test_a_server_holds_no_more_after_many_scheduled_runs(site, model, hook):
    model.says(call("write_file", path="note.txt", content="Noted"))
    server, db = Server(site, fork=False), Home(site.home).db
    plan = steps(f"http://127.0.0.1:{hook.server_port}/api")
    process = psutil.Process(server.process.pid)

    def count(condition):
        return db.rows(f"SELECT COUNT(*) AS runs FROM runs WHERE kind = 'run' AND {condition}")[0]["runs"]

    def completed():
        """The numbers of runs and of child runs."""
        return count("status = 'completed'"), ITEMS * count("status = 'completed' AND route_id = 'batch'")

    def set_schedules(enabled):
        schedules = [
            schedule(f"s{number}", "* * * * * *", route_selections={"mode": route}, enabled=enabled)
            for number, route in enumerate(ROUTES)
        ]
        manifest = {"schedules": schedules, "notifications": {"urls": hook.url}, "run_retention_count": 2}
        for number in range(WORKFLOWS):
            site.workflow(plan, f"flow{number}", manifest=manifest, files={"items.json": list(range(ITEMS))})

    def at_rest_after(runs):
        set_schedules(True)
        eventually(lambda: db.rows("SELECT 1 FROM http_exchanges"), seconds=60 + RUNS / 20)
        eventually(lambda: sum(completed()) >= runs, seconds=60 + RUNS / 2, pause=0.5)
        set_schedules(False)
        eventually(lambda: not db.rows("SELECT 1 FROM schedules WHERE id <> 'pulse'"))
        eventually(lambda: not count("(status <> 'completed' OR finalized_at <> updated_at)"), seconds=120 + RUNS / 20)
        of_database = sum("turnout.sqlite" in file.path for file in process.open_files())
        held = Held(
            *completed(),
            megabytes=process.memory_info().rss >> 20,
            database_descriptors=of_database,
            other_descriptors=process.num_fds() - of_database,
            threads=process.num_threads(),
            children=len(process.children(recursive=True)),
            locks=len(list((site.home / "locks").iterdir())),
        )
        print(held, flush=True)
        return held

    warm, *_, last = [at_rest_after(RUNS * part // 4) for part in range(1, 5)]
    requests = sum(post["path"] == "/api" for post in hook.posts)
    assert last.runs + last.child_runs >= RUNS
    assert last.child_runs
    assert len(hook.posts) - requests >= last.runs
    assert requests == count("route_id = 'script'")
    assert last.children == 1  # the watchdog
    assert last.locks <= warm.locks + WORKFLOWS
    assert last.megabytes <= warm.megabytes + 40
    # Pools of threads and of connections to the model may still be filling up.
    assert last.other_descriptors <= warm.other_descriptors + 2 * WORKFLOWS
    assert last.threads <= MAX_THREADS
    assert last.database_descriptors <= 2 * MAX_THREADS  # a thread opens the file and its log when it first needs them
