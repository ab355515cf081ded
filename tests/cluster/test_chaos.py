"""Two servers, three workers and 200 runs. Each fault strikes while runs stand in a script and in a model call."""

import signal
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from support.cluster import start_workers
from support.plans import branch
from support.server import Server
from support.site import agent, eventually, save, script

RUNS_A_FAULT = 50
NOTE = 'with open(DB / "effects", "a") as file: print(Path.cwd().parents[1].name, Path.cwd().name, file=file)\n'
WAIT = 'while not (DB / "open").exists(): time.sleep(0.2)\n'
PLAN = [
    script("first", code=NOTE),
    branch("where", {"model": "think", "script": "wait"}),
    script("wait", "think", NOTE + WAIT),
    agent("think"),
    script("last", code=NOTE),
]


class Cluster:
    def __init__(self, site, model, db):
        self.site, self.db, self.gate = site, db, threading.Event()
        self.flow = site.workflow(PLAN, manifest={"run_retention_count": 1000})
        model.reply = lambda _: self.gate.wait(300) and "Done."
        self.workers = start_workers(site, 3, "--max-runs", 10)
        self.servers = [Server(site), Server(site)]

    @contextmanager
    def under_way(self):
        """Yields a worker that has runs which stand at the gate. Afterwards, waits until every run is at rest."""
        self.gate.clear()
        (self.flow / "db/open").unlink(missing_ok=True)
        for n in range(RUNS_A_FAULT):
            self.servers[n % 2].run(route_selections={"where": "model" if n % 5 else "script"})
        yield eventually(self._worker_at_the_gate, 120)
        self.open()
        self.settle()

    def open(self):
        self.gate.set()
        save(self.flow / "db/open", "")

    def settle(self):
        eventually(lambda: not self.db.row("SELECT 1 FROM runs WHERE status IN ('queued', 'running')"), 240)

    def runs_of(self, worker):
        sql = "SELECT id FROM runs WHERE status = 'running' AND worker LIKE ?"
        return [row["id"] for row in self.db.rows(sql, [f"%:{worker.pid}"])]

    def effects(self):
        path = self.flow / "db/effects"
        return Counter(path.read_text().splitlines() if path.exists() else [])

    def _worker_at_the_gate(self):
        effects = self.effects()
        for worker in self.workers:
            runs = self.runs_of(worker)
            if len(runs) > 5 and any(effects[f"{run} wait"] for run in runs):
                return worker
        return None


@pytest.mark.timeout(900)
def test_no_fault_loses_a_run_repeats_a_step_or_counts_a_call_twice(site, model, db, postgres, temporal):
    cluster = Cluster(site, model, db)
    with cluster.under_way() as worker:
        worker.kill()
        cluster.workers += start_workers(site, 1, "--max-runs", 10)
    with cluster.under_way() as worker:
        worker.send_signal(signal.SIGSTOP)
        cluster.open()
        eventually(lambda: not cluster.runs_of(worker), 240)
        worker.send_signal(signal.SIGCONT)
    with cluster.under_way():
        postgres.stop()
        cluster.open()
        postgres.start()
    with cluster.under_way():
        temporal.stop()
        cluster.open()
        temporal.start()

    runs = site.api.runs(limit=500).runs
    questions = site.api.questions().questions
    assert Counter(run.status for run in runs) == {"completed": 200 - len(questions), "waiting": len(questions)}
    assert all("was cut off" in question.question for question in questions)
    for question in questions:
        cluster.servers[0].call("answer_question", question_id=question.id, value="skip")
    cluster.settle()

    effects = cluster.effects()
    assert set(effects.values()) == {1}
    for run in (site.api.get_run(run.run_id) for run in runs):
        steps = [visit.step_id for visit in run.steps if visit.step_id != "wait"]
        assert (run.status, steps) == ("completed", ["first", "where", "think", "last"])
        done = (visit for visit in run.steps if visit.type == "regular" and visit.status == "completed")
        assert all(effects[f"{run.run_id} {visit.step_id}"] for visit in done)

    replies = db.rows("SELECT run_id, seq FROM events WHERE kind = 'Replied' ORDER BY run_id, seq")
    assert db.rows("SELECT run_id, seq FROM ledger ORDER BY run_id, seq") == replies
    answered = db.rows("SELECT run_id FROM ledger WHERE usd IS NOT NULL ORDER BY run_id")  # the rest were cut off
    assert [row["run_id"] for row in answered] == sorted(run.run_id for run in runs)
    assert cluster.servers[1].call("get_costs", workflow="flow")["total"]["calls"] == len(replies)
    survivors = [*cluster.workers, *(server.process for server in cluster.servers)]
    assert sum(process.poll() is None for process in survivors) == 5
