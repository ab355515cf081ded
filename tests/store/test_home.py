import re

import psutil
import pytest

from support.plans import ask
from support.server import Server
from support.site import agent, script
from turnout import Refusal, Turnout
from turnout.store.home import Home


def test_commands_can_open_a_new_home_together(site):
    commands = [site.start("runs") for _ in range(4)]
    assert [command.wait() for command in commands] == [0] * 4


@pytest.mark.sqlite
def test_the_database_file_is_private(site):
    site.cli("runs")
    assert (site.home / "turnout.sqlite").stat().st_mode & 0o077 == 0


def test_a_database_from_a_newer_release_is_refused(site):
    Home().db.execute("insert into migrations values ('9999_future')")
    assert "Upgrade Turnout" in site.cli("runs", status=2).stderr


@pytest.mark.sqlite
def test_a_damaged_database_is_named_and_left_alone(site):
    site.home.mkdir()
    (path := site.home / "turnout.sqlite").write_text("not a database" * 100)
    assert str(path) in site.cli("runs", status=1).stderr
    assert path.read_text() == "not a database" * 100


def test_folders_with_one_name_keep_their_runs_apart(site):
    first, second = site.workflow([ask("q")], "a/flow"), site.workflow([ask("q")], "b/flow")
    run = site.api.run(first)
    assert site.api.runs("flow").runs[0].run_id == run.run_id
    site.api.check(second)
    assert site.api.runs(second).runs == []
    with pytest.raises(Refusal, match="Several workflows"):
        site.api.runs("flow")


def test_a_moved_workflow_keeps_its_history_and_its_waiting_run(site):
    flow = site.workflow([ask("first"), ask("second"), ask("q")])
    [question] = site.api.run(flow, human_inputs={"first": "x"}).questions
    renamed = flow.rename(site.flows / "renamed")
    [question] = site.api.answer(question.id, "yes").questions
    moved = renamed.rename(site.root / "moved")  # out of sight, since only the folders beside it are searched
    with pytest.raises(Refusal, match="is gone"):
        site.api.answer(question.id, "yes")
    site.api.check(moved)
    assert site.api.answer(question.id, "yes").folder.startswith(str(moved))


@pytest.mark.sqlite
def test_a_single_machine_never_imports_the_clusters_packages(site, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    flow, server = site.workflow([script("only")]), Server(site)
    server.until(server.run(), "completed")
    server.call("run_doctor")
    imported = set(re.findall(r"\| +(\w+)\n", server.log + site.cli("run", flow).stderr))
    assert imported & {"sqlite3", "psycopg", "temporalio"} == {"sqlite3"}


@pytest.mark.sqlite
def test_a_closed_client_has_no_file_of_the_database_open(site):
    def open_files():
        return [file.path for file in psutil.Process().open_files() if file.path.startswith(f"{home}/turnout.sqlite")]

    home = site.root / "another"
    with Turnout(home) as client:
        client.run(site.workflow([script("only")]))
        assert open_files()
    assert open_files() == []


def test_a_closed_client_has_no_connection_to_a_model(site, model):
    def connections():
        return [each for each in psutil.Process().net_connections() if each.raddr == model.server_address]

    assert site.api.run(site.workflow([agent("work")])).status == "completed"
    assert connections()
    site.api.close()
    assert connections() == []
