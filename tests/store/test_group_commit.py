import sqlite3
import threading

import pytest

from support.server import Server
from support.site import eventually, processes_under, script
from turnout.store import tables
from turnout.store.home import Home


def test_a_write_that_fails_takes_none_of_its_group_with_it(site):
    home, queued = Home(site.home), threading.Event()

    def failing(db):
        tables.inbox.insert(db, "run", "half")
        raise ValueError

    home.writer.submit("key", lambda _: queued.wait())
    writes = [lambda db: tables.inbox.insert(db, "run", "a"), failing, lambda db: tables.inbox.insert(db, "run", "b")]
    first, failed, last = (home.writer.submit("key", write) for write in writes)
    queued.set()
    assert (first.result(), type(failed.exception()), last.result()) == (True, ValueError, True)
    assert {row["key"] for row in tables.inbox.of_runs(home.db, ["run"])} == {"a", "b"}


@pytest.mark.sqlite
def test_a_server_answers_while_another_program_holds_the_write_lock(site):
    flow = site.workflow([script("work", code="while not (DB / 'locked').exists(): print('.'); time.sleep(0.01)")])
    server = Server(site)
    run_id = server.call("run_full_workflow", workflow="flow")["run_id"]
    eventually((flow / "db/trail").exists)
    other = sqlite3.connect(site.home / "turnout.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    (flow / "db/locked").touch()
    eventually(lambda: not processes_under(flow))
    assert server.call("get_run", run_id=run_id)["status"] == "running"
    assert server.call("get_overview")["workflows"]
    other.close()
    eventually(lambda: server.call("get_run", run_id=run_id)["status"] == "completed")
