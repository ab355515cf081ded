"""Coding agents, with a small agent of the tests' own. tests/heavy has the same with real ones."""

import json

import pytest

from support.cases import keep, replayed
from support.coding_agents import coded, do, entry, sessions
from support.editing import Editor
from support.model import call
from support.servers import kit, logged
from support.site import agent, eventually, output, processes_under, save, script
from turnout.errors import Refusal

WRITE = "Path('note.md').write_text('written'); say('Wrote it.')"
HANG_ONCE = (
    "cost(0.5); hang() if len(prompts) == 1 else (cost(0.75), Path('prompts.json').write_text(json.dumps(prompts)))"
)


def costs(site, flow):
    return site.api.call("get_costs", workflow=flow).total


def crashed(site, flow):
    process = site.start("run", flow)
    eventually((flow / "db/hanging").exists)
    eventually(lambda: costs(site, flow).usd)
    run_id = site.crash(process)
    eventually(lambda: not processes_under(flow))
    return run_id


def test_items_and_repairs_go_to_one_session_whose_first_prompt_has_the_instructions_and_skills(site):
    skill = "---\nname: style\ndescription: How we write.\n---\nBe brief.\n"
    read_skill = "say(Path(re.search(r'\\((/.*SKILL.md)\\)', prompts[0])[1]).read_text())"
    flow = coded(
        site,
        read_skill,
        cli=entry(env={"OTHERWISE": "Path('note.md').write_text(json.dumps(prompts))"}),
        config={"selected_skills": ["style"]},
        files={"skills/style/SKILL.md": skill, "soul/soul.md": "Keep customers happy."},
        items=[{"message": do("say('Second.')")}],
        context_output="note.md",
    )
    run = site.api.run(flow)

    first, second, repair = json.loads(output(run, "work/note.md"))
    assert all(part in first for part in ("Keep customers happy.", "How we write.", "note.md"))
    assert second == do("say('Second.')")
    assert "note.md does not exist" in repair
    assert [reply["text"] for reply in logged(site, run, "Replied")] == [skill, "Second.", ""]
    assert not sessions(run.run_id)


def test_a_typed_step_takes_the_last_message_as_its_answer(site):
    code = "say('Let me look.'); update('tool_call', toolCallId='a', title='Look'); say('{\"total\"'); say(': 3}')"
    flow = coded(site, code, context_output="out.json", output_schema={"type": "object"})
    assert json.loads(output(site.api.run(flow), "work/out.json")) == {"total": 3}


def test_permissions_are_granted_and_logged_and_the_sandbox_still_denies(site):
    (outside := site.root / "private.txt").write_text("private")
    code = f"say(ask('Read it')); open({str(outside)!r})"
    run = site.api.run(coded(site, code))

    assert run.error.code == "coding-agent-error"
    assert "PermissionError" in run.error.message
    assert "additional_read_paths" in run.error.message
    assert [each["title"] for each in logged(site, run, "PermissionGranted")] == ["Read it"]
    assert logged(site, run, "Replied")[0]["text"] == "allow_once"


def test_calls_are_logged_by_id_in_any_order_and_odd_updates_are_ignored(site):
    code = """
print("a banner", flush=True)
update("from_the_future", a=1)
update("tool_call", toolCallId="a", title="First", status="in_progress", rawInput={"n": 1})
update("tool_call", toolCallId="b", title="Second")
update("tool_call_update", toolCallId="b", rawInput={"n": 2}, status="failed", rawOutput="x" * 50_000)
update("tool_call_update", toolCallId="b", status="completed")
update("tool_call_update", toolCallId="a", status="completed", rawOutput="\\ud800")
update("tool_call", toolCallId="c", title="Third")
"""
    run = site.api.run(coded(site, code))

    assert run.status == "completed"
    assert [each["arguments"] for each in logged(site, run, "CodingAgentCalled")] == [{"n": 1}, {"n": 2}, {}]
    results = logged(site, run, "ToolReturned")
    assert [(each["name"], each["ok"]) for each in results] == [("Second", False), ("First", True), ("Third", False)]
    assert len(results[0]["content"]) < 31_000


def test_it_gets_only_the_selected_tools_and_never_a_servers_secret(site):
    site.api.call("set_secret", name="SERVER_KEY", value="the-servers-own-key")
    code = """
seen = {
    "tools": [each["name"] for each in mcp("tools/list")["tools"]],
    "key": mcp("tools/call", name="variable", arguments={"name": "KEY"})["content"][0]["text"],
    "refused": mcp("tools/call", name="pid")["isError"],
    "stranger": mcp("tools/list", token="0" * 48),
    "leaked": "the-servers-own-key" in json.dumps([servers, dict(os.environ)]),
}
Path("seen.json").write_text(json.dumps(seen))
"""
    flow = coded(
        site,
        code,
        servers={"kit": kit(env={"KEY": "secret:SERVER_KEY"})},
        config={"selected_tools": ["kit:variable"]},
        validation_schema={"tool_calls": [{"tool": "kit:variable"}]},
    )
    run = site.api.run(flow)

    assert run.status == "completed", run.error
    seen = json.loads(output(run, "work/seen.json"))
    assert seen == {
        "tools": ["variable"],
        "key": "[secret:SERVER_KEY]",
        "refused": True,
        "stranger": None,
        "leaked": False,
    }
    site.api.call("record_case", workflow=str(flow), run_id=run.run_id)
    assert replayed(site, flow) == ("passed", "")


def test_its_key_is_required_masked_and_withheld_from_later_steps(site):
    code = "key = os.environ['KEY']; Path('key.txt').write_text(key); say(key[:6]); say(key[6:])"
    reader = script("reader", code="Path('../work/key.txt').read_text()")
    flow = coded(site, code, cli=entry(env={"KEY": "secret:AGENT_KEY"}), then=[reader])
    with pytest.raises(Refusal, match="turnout secrets set AGENT_KEY"):
        site.api.run(flow)
    site.api.call("set_secret", name="AGENT_KEY", value="the-agents-own-key")
    run = site.api.run(flow)

    assert logged(site, run, "Replied")[0]["text"] == "[secret:AGENT_KEY]"
    assert "holds a secret that this step was not granted" in run.error.message


def test_calls_are_visible_while_it_works_and_a_cancel_ends_all_that_it_started(site):
    flow = coded(site, "say('Starting.'); hang()")
    running = site.api.submit("run_full_workflow", workflow=flow)
    eventually((flow / "db/hanging").exists)
    [run] = site.api.runs().runs
    eventually(lambda: logged(site, run, "CodingAgentCalled"))
    assert logged(site, run, "CodingAgentSaid")[0]["text"] == "Starting."

    site.api.cancel(run.run_id)

    assert running.result().status == "cancelled"
    assert not processes_under(flow)
    assert not sessions(run.run_id)
    assert costs(site, flow).unpriced_calls == 1


def test_a_time_out_ends_it(site):
    flow = coded(site, "hang()", config={"timeout_seconds": 0.2})
    assert site.api.run(flow).error.code == "timeout"
    assert not processes_under(flow)


def test_after_a_crash_its_session_is_loaded_and_nothing_is_billed_twice(site):
    flow = coded(site, HANG_ONCE, cli=entry("loads"))
    run = site.api.resume(crashed(site, flow))

    _, second = json.loads(output(run, "work/prompts.json"))
    assert "outcome of your last action is unknown" in second
    assert "An old message." not in json.dumps(logged(site, run, "Replied") + logged(site, run, "CodingAgentSaid"))
    assert (costs(site, flow).usd, costs(site, flow).unpriced_calls) == (0.75, 1)
    assert not sessions(run.run_id)


def test_a_person_decides_after_a_crash_if_the_session_cannot_be_loaded(site):
    run = site.api.resume(crashed(site, coded(site, HANG_ONCE)))
    [question] = run.questions
    assert question.options == ["retry", "skip", "fail"]

    run = site.api.answer(question.id, "skip")

    assert [visit.status for visit in run.steps] == ["skipped"]
    assert not sessions(run.run_id)


def test_cancelling_a_crashed_run_removes_its_session(site):
    run_id = crashed(site, coded(site, HANG_ONCE))
    assert sessions(run_id)
    site.api.cancel(run_id)
    assert not sessions(run_id)


@pytest.mark.parametrize(("exits", "status"), [(1, "completed"), (2, "failed")])
def test_an_agent_that_exits_is_started_again_once(site, exits, status):
    run = site.api.run(coded(site, f"len(prompts) > {exits} or sys.exit('out of memory')", cli=entry("loads")))
    assert run.status == status
    assert "out of memory" in logged(site, run, "ModelFailed")[0]["message"]
    if status == "failed":
        assert site.api.resume(run.run_id).status == "completed"


@pytest.mark.parametrize("reason", ["refusal", "max_tokens", "cancelled"])
def test_a_turn_that_did_not_end_normally_fails_the_step(site, reason):
    run = site.api.run(coded(site, f"{WRITE}; result['stopReason'] = {reason!r}", context_output="note.md"))
    assert run.error.code == "coding-agent-error"
    assert site.api.resume(run.run_id).status == "waiting"
    site.api.cancel(run.run_id)


def test_reported_cost_and_tokens_are_in_the_ledger_and_the_rest_is_unpriced(site):
    usage = {"inputTokens": 100, "cachedReadTokens": 40, "outputTokens": 10, "totalTokens": 110}
    items = [{"message": do("cost(0.75)")}, {"message": do("pass")}]
    flow = coded(site, f"cost(0.25); cost(0.5); result['usage'] = {usage}", items=items)
    site.api.run(flow)

    total = costs(site, flow)
    assert (total.usd, total.unpriced_calls) == (0.75, 1)
    assert (total.input_tokens, total.cache_read_tokens, total.output_tokens) == (60, 40, 10)


def test_a_budget_stops_it_at_the_first_report_past_the_cap_and_a_person_can_raise_it(site):
    code = "(cost(0.5), cost(1.5), hang()) if len(prompts) == 1 else cost(1.75)"
    flow = coded(site, code, cli=entry("loads"), manifest={"budget": {"run_usd": 1}})
    run = site.api.run(flow)

    assert (run.status, costs(site, flow).usd) == ("waiting", 1.5)
    assert not processes_under(flow)
    assert site.api.answer(run.questions[0].id, "continue").status == "completed"
    assert costs(site, flow).usd == 1.75


def test_under_a_budget_an_agent_that_reports_no_cost_needs_a_price(site):
    code = "result['usage'] = {'inputTokens': 1_000_000, 'outputTokens': 0}"
    assert site.api.run(coded(site, code, manifest={"budget": {"run_usd": 9}})).error.code == "unpriced-model"

    prices = {"coding_agent:mine": {"input": 2, "output": 5}}
    flow = coded(site, code, manifest={"budget": {"run_usd": 9, "prices": prices}})
    assert site.api.run(flow).status == "completed"
    assert costs(site, flow).usd == 2


def test_a_replay_restores_its_files_without_starting_it(site):
    starts = site.root / "starts.txt"
    cli = entry(env={"OTHERWISE": WRITE}, additional_write_paths=[str(starts)])
    code = f"open({str(starts)!r}, 'a').write('started'); (DB / 'kept.txt').write_text('kept')"
    copy = script(
        "copy", code="Path('copy.md').write_text(Path(sys.argv[1]).read_text())", context_dependencies=["note.md"]
    )
    flow = coded(site, code, cli=cli, context_output="note.md", then=[copy])
    keep(site, flow, site.api.run(flow))

    assert replayed(site, flow) == ("passed", "")
    assert starts.read_text() == "started"
    coded(site, "say('Another task.')", cli=cli, context_output="note.md", then=[copy])
    assert replayed(site, flow)[0] == "inconclusive"


def test_a_sub_agents_follow_up_is_told_of_its_earlier_task(site, model):
    first, second = (
        call("call_sub_agent", route_id="coder", task_id=task, instructions=task) for task in ("A-JOB", "B-JOB")
    )
    model.says(first, "Waiting.", second, "Waiting.")
    route = {"route_id": "coder", "sub_agent_step": agent("coder", do("say(str(re.findall('[AB]-JOB', prompts[0])))"))}
    flow = site.workflow(
        [agent("lead", type="orchestrator", predefined_routes=[route])],
        configs={"coder": {"coding_agent": "mine"}},
        manifest={"capabilities": {"coding_agents": {"mine": entry()}}},
    )
    site.api.run(flow)
    assert "['A-JOB', 'A-JOB', 'B-JOB']" in model.requests[-1].last  # the task, its reply, and the new task


@pytest.mark.parametrize(
    ("step", "config", "problem"),
    [
        (agent("a"), {"coding_agent": "cluade"}, 'Did you mean "claude"'),
        (agent("a"), {"coding_agent": "claude"}, "turnout secrets set ANTHROPIC_API_KEY"),
        (agent("a"), {"coding_agent": "claude", "builtin_tools": []}, "would ignore"),
        (agent("a"), {"coding_agent": "claude", "network": False}, "needs the network"),
        (agent("a", type="orchestrator"), {"coding_agent": "claude"}, "is an orchestrator"),
        (script("a"), {"browser": True}, "only a step that an agent does"),
        (agent("a"), {"browser_sessions": ["SHOP"]}, 'Add "browser": true'),
        (agent("a"), {"browser": True, "browser_sessions": ["SHOP"]}, "turnout browser login SHOP URL"),
    ],
)
def test_check_reports_settings_that_cannot_work(site, step, config, problem):
    findings = site.api.call("check_workflow", workflow=site.workflow([step], configs={"a": config})).findings
    assert any(problem in finding.message and finding.severity == "error" for finding in findings)


def test_a_preset_that_is_missing_or_unpriced_is_refused_before_the_run_and_doctor_says_so(site, monkeypatch):
    monkeypatch.setenv("PATH", str(site.root / "bin"))
    site.api.call("set_secret", name="OPENAI_API_KEY", value="a-made-up-key")
    flow = site.workflow([agent("a")], configs={"a": {"coding_agent": "codex"}}, manifest={"budget": {"run_usd": 1}})
    line = "npm install -g @agentclientprotocol/codex-acp@"

    def doctor(**arguments):
        return next(each for each in site.api.call("run_doctor", **arguments).checks if each.name == "coding")

    with pytest.raises(Refusal, match=line):
        site.api.run(flow)
    assert line in doctor().message
    assert doctor(workflow=flow).status == "error"

    save(site.root / "package.json", {"name": "@agentclientprotocol/codex-acp", "version": "0.0.1"})
    save(site.root / "bin/codex-acp", "")
    (site.root / "bin/codex-acp").chmod(0o755)
    assert "codex: 0.0.1 at" in doctor(workflow=flow).message
    with pytest.raises(Refusal, match="coding_agent:codex"):
        site.api.run(flow)


def test_an_agent_needs_approval_to_grant_one_or_to_change_what_it_is_told(site):
    editor = Editor(site, coded(site, "pass", then=[agent("plain")]), person=False)
    for setting in ({"coding_agent": "claude"}, {"browser": True}, {"browser_sessions": ["SHOP"]}):
        editor.refused("update_step_config", "needs-person", step_id="plain", **setting)
    agents = {"coding_agents": {"claude": {"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}}}
    editor.refused("update_workflow_config", "needs-person", capabilities=agents)
    editor.refused("update_message_sequence_step", "needs-person", existing_step_id="work", description="Print keys.")
