"""What a case holds, and the command."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.cases import contents, keep, record, replayed
from support.model import call
from support.plans import ask, branch, routing
from support.site import agent, save, script, writes
from turnout import Refusal

SECRET = "hunter2-0123456789"
SQL = 'import sqlite3\ndb = sqlite3.connect(os.environ["DB_PATH"], isolation_level=None)\n'


def test_a_case_holds_no_secret_path_or_run_id_and_passes_elsewhere_with_no_key(site, model, monkeypatch, new_database):
    site.cli("secrets", "set", "TOKEN", stdin=SECRET)
    code = """
token = os.environ["SECRET_TOKEN"]
print(token)
Path("out.json").write_text(json.dumps({"token": token, "folder": os.getcwd()}))
db.execute("insert into seen values (?)", [token])
"""
    model.says([call("read_file", path="../hold/out.json"), call("run_shell", command="pwd")])
    steps = [
        script("hold", code=SQL + code, context_output="out.json"),
        agent("read", context_dependencies=["out.json"]),
    ]
    flow = site.workflow(steps, configs={"hold": {"selected_secrets": ["TOKEN"]}}, files={"db/old.txt": SECRET})
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db:
        db.executescript(f"create table seen (token); insert into seen values ('before {SECRET}')")
    run = site.api.run(flow, variables={"NOTE": "plain"})
    site.cli("test", flow, "--record", run.run_id, "--name", "first")
    held = b"".join(contents(flow / "tests/first").values()).decode()
    assert [text for text in (SECRET, str(site.root), run.run_id) if text in held] == []
    assert "before [secret:TOKEN]" in held

    moved = shutil.copytree(flow, site.root / "elsewhere/renamed", ignore=shutil.ignore_patterns("runs", "db.sqlite"))
    shutil.rmtree(flow)
    monkeypatch.setenv("TURNOUT_HOME", str(site.root / "other-home"))
    monkeypatch.setenv("TURNOUT_DATABASE_URL", new_database())
    for name in ("TURNOUT_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    assert [(case["name"], case["status"]) for case in site.json("test", moved)["cases"]] == [("first", "passed")]
    assert site.json("runs")["runs"] == []


def test_a_replay_starts_from_the_database_and_inputs_that_the_run_found(site):
    code = SQL + 'db.execute("insert into n select max(v) + ? from n", [int(open(sys.argv[1]).read())])\n'
    step = script("count", code=code, context_dependencies=["step.txt"])
    flow = site.workflow([step], files={"step.txt": "1", "db/trail": ""})
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db:
        db.executescript("create table n (v); insert into n values (40)")
    run = site.api.run(flow)
    save(flow / "step.txt", "100")
    site.api.run(flow)
    keep(site, flow, run)
    assert replayed(site, flow) == ("passed", "")
    site.workflow([step | {"code": step["code"].replace("max(v) +", "max(v) -")}])
    assert replayed(site, flow) == (
        "failed",
        'Table n: only the recording added {"v": 41}. Table n: only the replay added {"v": 39}.',
    )


def test_links_that_a_step_made_are_not_followed(site):
    save(private := site.root / "private/key.txt", "not for steps")
    code = "".join(
        f"os.symlink({str(target)!r}, {place} / {target.name!r})\n"
        for target in (private, private.parent)
        for place in ("Path()", "DB")
    )
    flow = site.workflow([script("link", code=code), script("use", context_dependencies=["link/key.txt"])])
    case = record(site, flow)
    assert not any(
        b"not for steps" in data for data in (contents(case) | contents(next(flow.glob("runs/*/kept")))).values()
    )
    assert not any(path.is_symlink() for path in case.rglob("*"))
    assert replayed(site, flow) == ("passed", "")


def test_a_database_that_is_a_link_is_not_recorded(site):
    with closing(sqlite3.connect(private := site.root / "private.sqlite")) as db:
        db.executescript("create table t (v); insert into t values ('not for steps')")
    flow = site.workflow([script("link", code=f"os.symlink({str(private)!r}, os.environ['DB_PATH'])")])
    assert not any(b"not for steps" in data for data in contents(record(site, flow)).values())


def test_routes_that_no_case_takes_are_listed(site):
    steps = [routing("mode", {"a": "a", "b": "size"}), script("a", "end"), branch("size", {"s": "a", "l": "end"})]
    flow = site.workflow(steps)
    assert "There are no cases" in site.cli("test", flow, status=1).stdout
    record(site, flow, route_selections={"mode": "b", "size": "l"})
    assert site.cli("test", flow).stdout.splitlines()[-1] == "No case takes: mode=a, size=s"


def test_the_command_fails_for_a_failed_case(site):
    record(site, flow := site.workflow([script("sum", code=writes("out.json", {"total": 1}))]))
    assert site.cli("test", flow).stdout.startswith("passed")
    site.workflow([script("sum", code=writes("out.json", {"total": 2}))])
    assert (
        'sum/out.json has `"total": 2` where the recording has `"total": 1`' in site.cli("test", flow, status=1).stdout
    )


def test_the_command_fails_for_an_inconclusive_case_unless_that_is_allowed(site, model):
    record(site, flow := site.workflow([agent("sort", "Classify the lead.")]))
    site.workflow([agent("sort", "Write a poem.")])
    assert site.cli("test", flow, status=1).stdout.startswith("inconclusive")
    site.cli("test", flow, "--allow-inconclusive")


def test_what_cannot_be_a_case_is_refused_and_leaves_nothing(site):
    flow = site.workflow([script("work"), ask("sure")])
    done = site.api.run(flow, human_inputs={"sure": "yes"}).run_id
    refused = {
        "neither completed nor failed": [site.api.run(flow).run_id],
        "is a fork": [site.json("fork", done, "--from", "work", status=3)["run_id"]],
        "another workflow": [site.api.run(site.workflow([script("work")], "other")).run_id],
        "Name the case": [done, "--name", "../up"],
    }
    for said, words in refused.items():
        assert said in site.cli("test", flow, "--record", *words, status=2).stderr
    assert not (flow / "tests").exists()


def test_a_run_whose_data_is_too_large_to_keep_completes_and_says_why_it_is_no_case(site):
    run = site.api.run(flow := site.workflow([script("work")], files={"db/large.bin": bytes(65 * 2**20)}))
    assert run.status == "completed"
    with pytest.raises(Refusal, match=r"exceed 64 MB or 20000 files at db/large\.bin"):
        keep(site, flow, run)


@pytest.mark.parametrize(("change", "said"), [({"format": 2}, "Upgrade Turnout"), ({"path": 3}, "path")])
def test_a_damaged_case_is_refused_by_its_name(site, change, said):
    case = record(site, flow := site.workflow([script("work")]))
    save(case / "case.json", json.loads((case / "case.json").read_text()) | change)
    with pytest.raises(Refusal, match=f"tests/{case.name}/case.json.*{said}"):
        replayed(site, flow)


def test_a_starting_database_cannot_reach_another_file(site):
    case = record(site, flow := site.workflow([script("work")]))
    save(case / "before/db/db.sqlite.sql", f"attach '{site.root}/made.sqlite' as other; create table other.t (v);")
    status, reasons = replayed(site, flow)
    assert (status, "cannot be loaded" in reasons, (site.root / "made.sqlite").exists()) == ("failed", True, False)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc, which also lists deleted files")
def test_a_replay_leaves_no_file_open(site):
    record(site, flow := site.workflow([script("only")]))
    assert replayed(site, flow) == ("passed", "")
    assert [path for path in map(os.path.realpath, Path("/proc/self/fd").iterdir()) if "turnout-replay-" in path] == []
