import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import relay
from support.plans import ask
from support.server import Server
from support.site import BLOCK, agent, eventually, release, script, trail
from turnout import Turnout
from turnout.errors import StorageError
from turnout.store.home import Home
from turnout.store.postgres_pool import MAX_CONNECTIONS

URL = "TURNOUT_DATABASE_URL"


def contents(db):
    tables = {name: ", ".join(sorted(columns)) for name, columns in db.tables().items() if name != "home"}
    return {name: sorted(map(repr, map(tuple, db.rows(f"SELECT {of} FROM {name}")))) for name, of in tables.items()}


def test_a_home_moves_whole_and_its_waiting_run_goes_on(site, model, monkeypatch):
    url = os.environ[URL]
    monkeypatch.delenv(URL)
    steps = [agent("draft"), ask("approve"), script("send", code="assert os.environ['SECRET_KEY'] == 'open sesame'")]
    flow = site.workflow(steps, configs={"send": {"selected_secrets": ["KEY"]}})
    site.cli("secrets", "set", "KEY", stdin="open sesame")
    [question] = site.json("run", flow, status=3)["questions"]
    before = contents(old := Home().db)
    old.close()

    monkeypatch.setenv(URL, url)
    assert "turnout move-records" in site.cli("runs", status=2).stderr
    assert "runs: 1" in site.cli("move-records").stdout
    assert contents(Home().db) == before
    assert (site.api.answer(question["id"], "yes").status, len(model.requests)) == ("completed", 1)

    monkeypatch.delenv(URL)
    assert f"Set {URL}" in site.cli("runs", status=2).stderr


def test_nothing_moves_while_a_server_is_up_or_into_a_database_that_has_records(site, monkeypatch):
    taken = Home(site.root / "another").db
    with monkeypatch.context() as single:
        single.delenv(URL)
        server = Server(site)
    assert "Stop every server" in site.cli("move-records", status=2).stderr
    server.process.terminate()
    server.process.wait()
    assert "holds records already" in site.cli("move-records", status=2).stderr
    assert (site.home / "turnout.sqlite").exists()
    assert len(taken.rows("SELECT * FROM home")) == 1


def test_a_home_and_its_database_go_only_with_each_other(site, db, new_database, monkeypatch):
    with monkeypatch.context() as other:
        other.setenv("TURNOUT_HOME", str(site.root / "unshared"))
        assert "the folder that all machines share" in site.cli("runs", status=2).stderr
    monkeypatch.setenv(URL, new_database())
    assert f"Correct {URL}" in site.cli("runs", status=2).stderr


@pytest.mark.parametrize(
    ("ending", "status", "said"), [("_slip", 1, "does not exist"), ("?nonsense", 2, "must look like postgresql://")]
)
def test_a_wrong_url_is_explained_without_its_password(site, monkeypatch, ending, status, said):
    monkeypatch.setenv(URL, os.environ[URL] + ending)
    message = site.cli("runs", status=status).stderr
    assert said in message
    assert "pa55" not in message


def test_values_come_back_as_from_sqlite(db):
    db.execute_many("INSERT INTO secrets VALUES (?, '?')", [["a"], ["B"], ["100%"]])
    assert [dict(row) for row in db.rows("SELECT * FROM secrets WHERE name <> ? ORDER BY name", ["\0"])] == [
        {"name": name, "value": "?"} for name in ("100%", "B", "a")
    ]
    assert repr(tuple(db.row("SELECT SUM(CAST(? AS BIGINT)), 0.5", [True]))) == "(1, 0.5)"


def test_a_run_waits_out_a_restart_of_the_server(site, postgres):
    flow = site.workflow([script("first", code=BLOCK), script("second")])
    process = site.start("run", flow)
    eventually(lambda: trail(flow))
    postgres.stop()
    release(flow)
    postgres.start()
    assert (process.wait(), trail(flow)) == (0, ["first", "second"])


def test_a_commit_that_landed_unacknowledged_is_not_appended_again(site, postgres, model, db, monkeypatch):
    flow = site.workflow([agent("think"), script("act")])
    lost = []

    def cuts(reply):
        if b"COMMIT" in reply and not lost and db.row("SELECT 1 FROM ledger"):
            lost.append(reply)
            return True
        return False

    with relay(postgres.port, cuts=cuts) as port:
        monkeypatch.setenv(URL, os.environ[URL].replace(f":{postgres.port}/", f":{port}/"))
        with Turnout(site.home) as api:
            # If the lost commit was the watcher's periodic one, the run's own next commit repeats it and goes on.
            try:
                run = api.run(flow)
            except StorageError:
                [run] = api.runs().runs
                assert run.status == "interrupted"
                run = api.resume(run.run_id)
            run = api.answer(run.questions[0].id, "retry") if run.questions else run
    assert (run.status, len(model.requests), trail(flow)) == ("completed", 1, ["act"])
    assert (len(lost), db.row("SELECT count(*) FROM ledger")[0]) == (1, 1)


def test_transactions_take_turns(db):
    db.execute("INSERT INTO secrets VALUES ('count', '0')")

    def count(scope):
        for _ in range(25):
            with db.transaction(scope):
                db.execute("UPDATE secrets SET value = ?", [str(int(db.row("SELECT value FROM secrets")[0]) + 1)])

    threads = [threading.Thread(target=count, args=[scope]) for scope in (None, None, "flow", "flow")]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert db.row("SELECT value FROM secrets")[0] == "100"


def test_a_process_that_stalls_in_a_transaction_loses_it(site, db):
    def stall():
        with db.transaction():
            db.execute("INSERT INTO secrets VALUES ('LOST', '')")
            site.cli("runs")  # which needs a transaction too

    with pytest.raises(StorageError):
        stall()
    assert db.rows("SELECT * FROM secrets") == []


def test_a_restart_that_kills_every_pooled_connection_fails_no_write(db, postgres):
    together = threading.Barrier(MAX_CONNECTIONS)

    def hold_a_connection(_):
        with db.read_snapshot():
            together.wait()

    with ThreadPoolExecutor(MAX_CONNECTIONS) as threads:
        list(threads.map(hold_a_connection, range(MAX_CONNECTIONS)))
    postgres.stop()
    postgres.start()
    assert db.execute("INSERT INTO secrets VALUES ('AFTER', '')") == 1
