import asyncio
import json

import pytest

from support.cases import keep, record, replayed
from support.model import Status, call
from support.servers import declaring, kit
from support.site import agent, save, script, writes
from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.driver import drive
from turnout.journal.events import RunCreated, VisitEnded, VisitStarted
from turnout.replay import LiveTurns, replay, saved_cases
from turnout.store import workflows
from turnout.store.home import Home
from turnout.workflow.definition import load

PASSED = ("passed", "")
NOTE = call("write_file", path="note.md", content="Hello")


def test_an_agents_replies_come_from_the_recording_and_its_own_tools_really_run(site, model):
    model.says([NOTE, call("mutate_workflow_db", sql="create table t as select 1 as v")], call("no_such_tool"))
    gate = {"db": [{"sql": "select * from t", "min_rows": 1}]}
    step = agent("write", validation_schema=gate, context_output="note.md", items=[{"message": "Sure?"}])
    record(site, flow := site.workflow([step]))
    model.requests.clear()
    assert (replayed(site, flow), model.requests) == (PASSED, [])


@pytest.mark.parametrize(
    "changed",
    [
        {"steps": [agent("write", "Do it better.")]},
        {"steps": [agent("write", items=[{"message": "Again."}])]},
        {"files": {"soul/soul.md": "Be kind."}},
        {"configs": {"write": {"execution_llm": "openai-chat:gpt-4o-mini"}}},
    ],
)
def test_a_changed_prompt_or_model_is_inconclusive(site, model, changed):
    model.says(NOTE)
    record(site, flow := site.workflow([agent("write")]))
    site.workflow(**{"steps": [agent("write")]} | changed)
    status, reasons = replayed(site, flow)
    assert (status, "has a changed prompt" in reasons, len(model.requests)) == ("inconclusive", True, 2)


def test_a_new_agent_is_inconclusive(site, model):
    record(site, flow := site.workflow([script("work")]))
    site.workflow([script("work"), agent("write")])
    assert (replayed(site, flow)[0], model.requests) == ("inconclusive", [])


def test_a_script_that_changes_what_an_agent_reads_fails_the_case(site, model):
    model.says(call("read_file", path="../sum/out.json"))
    record(site, flow := site.workflow([script("sum", code=writes("out.json", 1)), agent("read")]))
    site.workflow([script("sum", code=writes("out.json", 2)), agent("read")])
    status, reasons = replayed(site, flow)
    assert (status, "from read_file that differs" in reasons) == ("failed", True)


def test_a_shell_command_is_not_run_again_and_the_files_that_it_made_are_put_back(site, model):
    (outside := site.root / "outside").mkdir()
    model.says(call("run_shell", command=f"date +%N > made.txt; touch {outside}/sent"))
    copy = script(
        "copy", code='Path("copy.txt").write_text(open(sys.argv[1]).read())', context_dependencies=["made.txt"]
    )
    settings = {"shell": {"additional_write_paths": [str(outside)]}}
    record(site, flow := site.workflow([agent("shell", context_output="made.txt"), copy], configs=settings))
    (outside / "sent").unlink()
    assert (replayed(site, flow), list(outside.iterdir())) == (PASSED, [])


def test_a_database_change_by_a_shell_command_is_inconclusive(site, model):
    model.says(
        call(
            "run_shell",
            command="""python -c "import sqlite3; sqlite3.connect('$DB_PATH').execute('create table t (v)')" """,
        )
    )
    record(site, flow := site.workflow([agent("shell")]))
    status, reasons = replayed(site, flow)
    assert (status, "may have changed the database" in reasons) == ("inconclusive", True)


def test_a_large_result_is_read_from_where_it_was_spilled(site, model):
    def reply(request):
        if request.turn == 1:
            return call("read_file", path=request.last.split("All of it is in ")[1].split("]")[0], offset=20_000)
        return "Done." if request.turn else call("run_shell", command="seq 20000")

    model.reply = reply
    record(site, flow := site.workflow([agent("shell")]))
    assert replayed(site, flow) == PASSED


def test_an_orchestrator_and_its_sub_agents_each_get_their_own_replies(site, model):
    def reply(request):
        if "call_sub_agent" not in request.tools:
            return "Done." if request.turn else call("write_file", path="said.txt", content=request.prompts[0])
        tasks = [call("call_sub_agent", route_id="helper", task_id=name, instructions=name) for name in "ab"]
        tasks.append(call("call_generic_agent", task_id="c", instructions="c"))
        again = call("call_sub_agent", route_id="helper", task_id="d", instructions="d")
        return {0: tasks, 2: again}.get(request.turn, "Done.")

    def lead(description):
        return [
            agent(
                "lead",
                type="orchestrator",
                predefined_routes=[{"route_id": "helper", "sub_agent_step": agent("helper", description)}],
            )
        ]

    model.reply = reply
    case = record(site, flow := site.workflow(lead("Help.")))
    assert len(json.loads((case / "case.json").read_text())["visits"]) == 5
    assert replayed(site, flow) == PASSED
    site.workflow(lead("Help more."))
    assert replayed(site, flow)[0] == "inconclusive"


def test_a_run_that_the_provider_failed_replays_as_it_was_and_so_does_its_resumption(site, model):
    model.says(NOTE, Status(400))
    run = site.api.run(flow := site.workflow([agent("write")]))
    case = keep(site, flow, run)
    assert (run.status, replayed(site, flow)) == ("failed", PASSED)
    case.rename(site.root / "moved")
    model.says(NOTE)
    keep(site, flow, site.api.resume(run.run_id))
    assert replayed(site, flow) == PASSED


@pytest.fixture
def served(site, model):
    """A recorded agent that read a file through a server. Neither the file nor the server is there any more."""
    save(notes := site.root / "notes.txt", "from the server")
    model.says(call("kit__read_file", path=str(notes)), NOTE)
    settings = {"configs": {"write": {"selected_servers": ["kit"]}}, "manifest": declaring(kit=kit(str(notes)))}
    record(site, flow := site.workflow([agent("write", context_output="note.md")], **settings))
    assert model.requests[-1].results[0] == "from the server"
    notes.unlink()
    site.workflow([agent("write", context_output="note.md")], manifest=declaring(kit={"command": "gone"}))
    model.requests.clear()
    return flow


def test_a_servers_results_come_from_the_recording(site, served):
    assert replayed(site, served) == PASSED


def replay_live(site, flow, turns=5):
    """Replay the case from within a review, which pays for the live turns."""
    home, workflow, outcomes = Home(site.home), load(flow), []

    async def review(run):
        visit = run.journal.start_visit(VisitStarted(visit=0, step_id="review", type="regular", phase="pulse"))
        [case] = saved_cases(flow)
        outcomes.append(await replay(home, case, workflow, live=LiveTurns(run, visit, turns)))
        run.journal.record(VisitEnded(visit=0, status="completed"))

    key = workflows.register(home.db, workflow)
    created = RunCreated(workflow_key=key, revision=workflow.snapshot.revision, kind="pulse", attended=False)
    asyncio.run(drive(launch.create(home, workflow, created), review))
    return outcomes[0]


def test_a_changed_prompt_gets_live_turns_against_the_recorded_results(site, model, served):
    assert (replay_live(site, served).status, model.requests) == ("passed", [])
    site.workflow([agent("write", "Do it better.", context_output="note.md")])
    model.says(
        call("kit__read_file", path=str(site.root / "notes.txt")), call("write_file", path="note.md", content="Hi")
    )
    assert replay_live(site, served).status == "passed"
    assert (model.requests[0].last, model.requests[1].last) == ("Do it better.", "from the server")
    assert {row["phase"]: row["calls"] for row in site.json("costs", served)["by_phase"]} == {
        "execution": 3,
        "pulse": 3,
    }


def test_live_turns_that_miss_the_gate_fail(site, model, served):
    site.workflow([agent("write", "Do nothing.", context_output="note.md")])
    model.says()
    assert replay_live(site, served).status == "failed"


def test_live_turns_that_leave_the_recording_or_run_out_are_inconclusive(site, model, served):
    site.workflow([agent("write", "Do it better.", context_output="note.md")])
    model.says(call("run_shell", command=f"touch {site.root}/sent"), NOTE)
    outcome = replay_live(site, served)
    assert (outcome.status, "has no recording" in outcome.doubts["write"]) == ("inconclusive", True)
    model.requests.clear()
    model.says(NOTE)
    outcome = replay_live(site, served, turns=1)
    assert (outcome.status, "live turns have been used" in outcome.doubts["write"]) == ("inconclusive", True)
    assert len(model.requests) == 1
