import json
from datetime import date
from pathlib import Path

import pytest

from support.plans import ask, branch
from support.site import output, processes_under, save, script, writes
from turnout import Refusal

REPORT = "json.dump({'argv': sys.argv[1:], 'env': dict(os.environ), 'cwd': os.getcwd()}, open('seen', 'w'))"


def seen(run):
    return json.loads(output(run, "look/seen"))


def attempt(site, code, config=None, steps=(), **options):
    """The error message of a script that tries something, or None."""
    flow = site.workflow([*steps, script("try", code=code)], configs={"try": config or {}})
    run = site.api.run(flow, **options)
    return run.error and run.error.message


def test_dependencies_arrive_in_order_and_one_that_this_path_skipped_is_empty(site):
    steps = [
        script("early", code=writes("x.json", 1), context_output="x.json"),
        script("late", code=writes("x.json", 2), context_output="x.json"),
        branch("b", ["other", "look"], default_route_id="look"),
        script("other", "look", context_output="y.json"),
        script("look", code=REPORT, context_dependencies=["x.json", "y.json", "early/x.json", "data/z.csv"]),
    ]
    flow = site.workflow(steps, files={"data/z.csv": ""})
    run = site.api.run(flow)
    outputs = f"{run.folder}/execution"
    assert seen(run)["argv"] == [f"{outputs}/late/x.json", "", f"{outputs}/early/x.json", f"{flow}/data/z.csv"]
    assert seen(run)["cwd"] == seen(run)["env"]["STEP_OUTPUT_DIR"] == f"{outputs}/look"


def test_a_script_gets_its_groups_variables_and_only_the_named_part_of_the_environment(site, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "provider-key-canary")
    monkeypatch.setenv("REGION", "north")
    variables = {
        "variables": [{"name": "A", "value": 1}, {"name": "B", "value": "b"}, {"name": "C", "value": True}],
        "groups": [{"name": "eu", "values": {"A": "group", "B": "group"}}, {"name": "off", "enabled": False}],
    }
    files, configs = {"variables/variables.json": variables}, {"look": {"pass_env": ["REGION"]}}
    began = date.today()  # noqa: DTZ011
    env = seen(
        site.api.run(site.workflow([script("look", code=REPORT)], files=files, configs=configs), variables={"B": "run"})
    )["env"]
    assert [env[f"VAR_{name}"] for name in ("A", "B", "C", "GROUP_NAME")] == ["group", "run", "true", "eu"]
    assert env["REGION"] == "north"
    assert env["RUN_DATE"] in (str(began), str(date.today()))  # noqa: DTZ011
    assert not {"OPENAI_API_KEY", "TURNOUT_HOME"} & env.keys()
    assert not Path(env["HOME"]).exists()


@pytest.mark.parametrize("variables", [{"limit": "1"}, {"LIMITS": "1"}, {"RUN_DATE": "x"}, {"LIMIT": "x" * 200_000}])
def test_a_mistaken_variable_refuses_the_run(site, variables):
    flow = site.workflow([script("look")], files={"variables/variables.json": {"variables": [{"name": "LIMIT"}]}})
    with pytest.raises(Refusal, match=next(iter(variables))):
        site.api.run(flow, variables=variables)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_runs_however_it_was_saved(site, encoding):
    source = "open('out', 'w').write('é')\r\n".encode(encoding)
    run = site.api.run(site.workflow([{"type": "regular", "id": "a"}], files={"learnings/a/main.py": source}))
    assert output(run, "a/out") == "é"


def test_a_time_out_ends_the_script_and_what_it_started(site):
    message = attempt(site, "os.system('sleep 300 & sleep 300')", {"timeout_seconds": 0.5})
    assert "timeout_seconds" in message
    assert processes_under(site.flows) == []


def test_endless_output_is_kept_as_its_start_and_its_end(site):
    run = site.api.run(site.workflow([script("loud", code="os.system('seq 3000000')")]))
    text = "".join(entry.details.get("text", "") for entry in site.api.logs(run.run_id).steps[0].log)
    assert (text[:2], text[-8:], "characters left out" in text) == ("1\n", "3000000\n", True)
    assert len(text) < 1_300_000


def test_a_path_outside_needs_a_grant_and_the_denial_names_it(site):
    save(note := site.root / "data/note", "hello")
    read, write = f"Path({str(note)!r}).read_text()", f"Path({str(note)!r}).write_text('changed')"
    assert "additional_read_paths" in attempt(site, read)
    assert attempt(site, read, {"additional_read_paths": [str(note.parent)]}) is None
    assert "additional_write_paths" in attempt(site, write, {"additional_read_paths": [str(note.parent)]})
    assert attempt(site, write, {"additional_write_paths": ["../../data"]}) is None
    assert note.read_text() == "changed"


def test_a_write_grant_to_a_folder_that_does_not_exist_yet_works(site):
    assert attempt(site, "(DB.parent / 'exports/a').write_text('')", {"additional_write_paths": ["exports/"]}) is None


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("home/turnout.sqlite", marks=pytest.mark.sqlite),
        "flows/flow/planning/plan.json",
        "flows/flow/learnings/try/main.py",
        "flows/other/workflow.json",
    ],
)
def test_no_grant_reaches_the_home_or_any_workflows_definition(site, target):
    site.api.check(site.workflow([script("a")], "other"))
    config = {"additional_write_paths": [str(site.root)]}
    assert "Permission denied" in attempt(site, f"open({str(site.root / target)!r}, 'a')", config)


@pytest.mark.parametrize("value", ["../private", "x/../../private", "link"])
def test_a_value_given_at_run_time_cannot_move_a_grant(site, value):
    save(site.root / "clients/acme/note", "")
    save(site.root / "private/note", "")
    (site.root / "clients/link").symlink_to(site.root / "private")
    code = f"Path({str(site.root)!r}, 'clients', os.environ['VAR_WHO'], 'note').read_text()"
    options = {
        "config": {"additional_read_paths": [f"{site.root}/clients/{{{{WHO}}}}"]},
        "steps": [ask("q", variable_name="WHO")],
    }
    assert attempt(site, code, **options, human_inputs={"q": "acme"}) is None
    assert "moves the granted path" in attempt(site, code, **options, human_inputs={"q": value})


def test_a_step_cannot_widen_a_later_ones_access_with_a_link(site):
    save(secret := site.root / "private/note", "")
    plant = script("plant", code=f"os.symlink({str(secret)!r}, DB / 'input')")
    assert "link that leads out of" in attempt(site, "", {"additional_read_paths": ["db/input"]}, [plant])
    reader = script("read", code="Path(sys.argv[1]).read_text()", context_dependencies=["db/input"])
    assert "Permission denied" in site.api.run(site.workflow([reader])).error.message


def test_the_network_can_be_switched_off(site):
    code = "import socket; socket.create_server(('127.0.0.1', 0))"
    assert attempt(site, code) is None
    assert "network" in attempt(site, code, {"network": False})
