"""Files that a run is given: `--file`, and the `files` argument."""

import base64
import shutil
from pathlib import Path

import pytest

from support.cases import keep, replayed
from support.plans import ask
from support.server import Server
from support.site import output, save, script
from turnout.errors import Refusal

COPY = "Path('copy').write_bytes(Path(sys.argv[1]).read_bytes())"
DATA = b"\xff\x00name,total\r\n"


def flow_with_input(site, first=None):
    steps = [first or script("first"), script("copy", code=COPY, context_dependencies="bank.csv")]
    flow = site.workflow(steps)
    plan = flow / "planning/plan.json"
    plan.write_text(plan.read_text().replace("{", '{"inputs": ["bank.csv"],', 1))
    return flow


def copied(run):
    return Path(run.folder, "execution/copy/copy").read_bytes()


def test_a_given_file_stays_with_the_run_its_forks_and_its_case(site):
    flow = flow_with_input(site)
    save(source := site.root / "march.csv", DATA)
    run = site.api.get_run(site.json("run", flow, "--file", "bank.csv=march.csv")["run_id"])
    source.unlink()
    assert copied(run) == copied(site.api.call("fork_run", run_id=run.run_id, from_step_id="copy")) == DATA
    assert (keep(site, flow, run) / "inputs/bank.csv").read_bytes() == DATA
    assert replayed(site, flow) == ("passed", "")


def test_a_waiting_runs_file_is_in_the_backup(site):
    flow = flow_with_input(site, ask("first"))
    run = site.api.run(flow, files={"bank.csv": DATA})
    site.api.call("backup_workflow", workflow=flow)
    shutil.rmtree(flow)
    site.api.call("restore_workflow", workflow="flow", folder=flow)
    assert copied(site.api.answer(run.questions[0].id, "Go on")) == DATA


def test_a_missing_unknown_or_unreadable_file_starts_nothing(site):
    flow = flow_with_input(site)
    for files, said in [
        ({}, "--file bank.csv=PATH"),
        ({"bank.cvs": DATA}, 'Did you mean "bank.csv"'),
        ({"bank.csv": site.root / "absent"}, "absent: No such file"),
        ({"bank.csv": site.root}, "Is a directory"),
        ({"bank.csv": {"base64": "a,b"}}, "not valid base64"),
    ]:
        with pytest.raises(Refusal, match=said):
            site.api.run(flow, files=files)
    assert (site.api.runs().runs, list(flow.glob("runs/*"))) == ([], [])


def test_a_remote_caller_sends_content_and_cannot_name_a_path(site):
    flow_with_input(site)
    save(private := site.root / "private.csv", "private")
    server = Server(site)

    def start(content):
        return server.http.post("/api/ops/run_full_workflow", json={"workflow": "flow", "files": {"bank.csv": content}})

    assert [start(named).status_code for named in (str(private), {"path": str(private)})] == [400, 400]
    for content in ({"text": "é"}, {"base64": base64.b64encode("é".encode()).decode()}):
        run_id = start(content).json()["run_id"]
        server.until(run_id, "completed")
        assert output(site.api.get_run(run_id), "copy/copy") == "é"
