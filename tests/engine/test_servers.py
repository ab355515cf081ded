import json
import shutil
import subprocess
import sys
from base64 import b64encode

import pytest
from uv import find_uv_bin

from support.model import KEY, call
from support.registries import AS_OF_CUTOFF, CUTOFF
from support.servers import PROGRAM, declaring, kit, kit_over_http, logged
from support.site import agent, eventually, processes_under, save
from turnout.errors import Refusal

TOKEN = "hunter2-very-secret"
TIME_SERVER, GIT_SERVER = "mcp-server-time@2026.10.19", "mcp-server-git==2026.10.19"
FILE_SERVER = "@modelcontextprotocol/server-filesystem@2026.8.31"
SILENT = "import os, sys, time; print('waiting with', os.environ['T'], file=sys.stderr, flush=True); time.sleep(600)"


@pytest.fixture(autouse=True)
def downloads_go_with_the_test(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def flow(site, server, *, gate=(), config=None, **options):
    step = agent("work", validation_schema={"tool_calls": [{"tool": name} for name in gate]})
    configs = {"work": config or {"selected_servers": ["s"]}}
    return site.workflow([step], configs=configs, manifest=declaring(s=server), **options)


def run(site, folder, status="completed"):
    done = site.api.run(str(folder))
    assert done.status == status, done.error
    assert processes_under(folder) == []
    return done


def store_token(site):
    site.api.call("set_secret", name="TOKEN", value=TOKEN)


def test_a_pasted_uvx_entry_works_in_the_sandbox(site, model):
    entry = {"command": "uvx", "args": [TIME_SERVER], "env": AS_OF_CUTOFF, "timeout_seconds": 150}
    pasted = {"mcpServers": {"time": entry}}
    gate = {"tool_calls": [{"tool": "convert_time"}, {"tool": "time:convert_time"}]}
    folder = site.workflow(
        [agent("work", validation_schema=gate)],
        configs={"work": {"selected_tools": ["time:convert_time"]}},
        manifest={"capabilities": {"mcp_servers": pasted}},
    )
    model.says(call("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"))
    run(site, folder)
    assert "T21:00" in model.requests[-1].results[0]
    assert "get_current_time" not in model.requests[0].tools


def test_a_program_in_the_users_own_environment_works_on_the_folder_that_it_is_granted(site, model):
    venv, repo = site.root / "venv", site.root / "repo"
    for command in (
        [find_uv_bin(), "venv", "-q", "--python", sys.executable, venv],
        [find_uv_bin(), "pip", "install", "-q", "--python", venv, "--exclude-newer", CUTOFF, GIT_SERVER],
        ["git", "init", "-q", repo],
    ):
        subprocess.run(command, check=True, cwd=site.root)
    save(repo / "untracked.txt", "")
    server = {"command": str(venv / "bin/mcp-server-git"), "additional_read_paths": str(repo)}
    model.says(call("git_status", repo_path=str(repo)))
    run(site, flow(site, server, gate=["git_status"]))
    assert "untracked.txt" in model.requests[-1].results[0]


@pytest.mark.skipif(not shutil.which("npx"), reason="needs Node")
def test_a_pasted_npx_entry_names_the_grant_that_it_lacks_and_then_works(site, model):
    data = site.root / "data"
    save(data / "fact.txt", "the sky is blue")
    arguments = ["-y", FILE_SERVER, str(data)]
    server = {"command": "npx", "args": arguments, "env": AS_OF_CUTOFF, "timeout_seconds": 150}
    model.says(call("s__read_file", path=str(data / "fact.txt")))
    lacking = run(site, flow(site, server))
    assert f'"additional_read_paths": ["{data}"]' in logged(site, lacking, "ToolReturned")[0]["content"]
    run(site, flow(site, server | {"additional_read_paths": [str(data)]}, gate=["s:read_file"]))
    assert model.requests[-1].results == ["the sky is blue"]


def test_an_http_server_gets_its_secret_header_and_the_model_does_not(site, model):
    store_token(site)
    model.says(call("header", name="authorization"))
    with kit_over_http() as url:
        run(site, flow(site, {"url": url, "headers": {"Authorization": "Bearer secret:TOKEN"}}, gate=["header"]))
        wrong = run(site, flow(site, {"url": f"{url}/nothing"}), "failed")
    assert model.requests[-1].results == ["Bearer [secret:TOKEN]"]
    assert "HTTP 404" in wrong.error.message


def test_a_program_has_its_own_environment_and_grants(site, model):
    store_token(site)
    names = ["OPENAI_API_KEY", "T", "SECRET_TOKEN", "HOME"]
    model.says(
        [call("variable", name=name) for name in names]
        + [call("s__read_file", path=path) for path in ("granted.txt", "planning/plan.json")]
        + [call("read_file", path=str(site.flows / "flow/granted.txt"))]
    )
    server = kit("granted.txt", env={"T": "secret:TOKEN"}, selected_secrets=["TOKEN"])
    run(site, flow(site, server, files={"granted.txt": "for the server"}))
    key, named, selected, home, granted, closed, for_step = model.requests[-1].results
    assert (key, named, selected, granted) == ("unset", "[secret:TOKEN]", "[secret:TOKEN]", "for the server")
    assert "turnout-" in home
    assert not (site.root / home).exists()
    assert "Permission denied" in closed
    assert "capabilities.mcp_servers.s" in closed
    assert "may not read" in for_step
    assert KEY not in model.requests[-1].text


def test_a_servers_secret_that_was_changed_during_the_run_is_masked_too(site, model):
    store_token(site)

    def reply(request):
        if request.prompts == ["First."]:
            site.cli("secrets", "set", "TOKEN", stdin="a-newer-secret-value")
        return call("variable", name="T") if "variable" in request.tools and not request.turn else "Done."

    model.reply = reply
    steps, configs = [agent("first", "First."), agent("work")], {"work": {"selected_servers": ["s"]}}
    run(site, site.workflow(steps, configs=configs, manifest=declaring(s=kit(env={"T": "secret:TOKEN"}))))
    assert model.requests[-1].results == ["[secret:TOKEN]"]


def test_an_image_in_a_result_reaches_the_model(site, model):
    image = b"\x89PNG\r\n\x1a\n and some pixels"
    model.says(call("picture", path="chart.png"))
    run(site, flow(site, kit("chart.png"), files={"chart.png": image}))
    assert f"data:image/png;base64,{b64encode(image).decode()}" in json.dumps(model.requests[-1].body)


def test_a_server_with_its_network_off_has_no_sockets(site, model):
    server = {"command": "python", "args": ["-c", "import socket; socket.socket()"], "network": False}
    assert '"network": true' in run(site, flow(site, server), "failed").error.message


def test_neither_an_error_nor_a_built_in_of_the_same_name_passes_a_gate(site, model):
    model.says(
        [call("s__read_file", path="absent"), call("write_file", path="a", content="b")], call("read_file", path="a")
    )
    failed = run(site, flow(site, kit(), gate=["s:read_file"]), "failed")
    assert "s:read_file was called successfully 0 times" in failed.error.message
    assert [entry["ok"] for entry in logged(site, failed, "ToolReturned")] == [False, True, True]


def test_one_process_serves_concurrent_sub_agents_and_later_steps(site, model):
    def reply(request):
        if request.turn:
            return "Done."
        if "call_generic_agent" in request.tools:
            return [call("call_generic_agent", task_id=name, instructions="Meet.") for name in "ab"]
        return [call("pid"), *([call("meet")] if "Meet." in request.last else [])]

    model.reply = reply
    configs = {name: {"selected_servers": ["s"]} for name in ("lead", "after")}
    steps = [agent("lead", type="orchestrator"), agent("after")]
    done = run(site, site.workflow(steps, configs=configs, manifest=declaring(s=kit(), unused={"command": "absent"})))
    results = [(entry["name"], entry["content"]) for entry in logged(site, done, "ToolReturned")]
    pids = [content for name, content in results if name == "pid"]
    assert (len(pids), len(set(pids))) == (3, 1)
    assert results.count(("meet", "met")) == 2


def test_a_server_that_never_answers_is_named_with_its_last_words_and_reaped(site, model):
    store_token(site)
    server = {"command": "python", "args": ["-c", SILENT], "env": {"T": "secret:TOKEN"}, "timeout_seconds": 3}
    error = run(site, flow(site, server), "failed").error
    assert 'The MCP server "s" did not answer within 3 seconds' in error.message
    assert "waiting with [secret:TOKEN]" in error.message
    assert model.requests == []


def test_cancelling_reaps_a_server_that_is_still_starting(site, model):
    folder = flow(site, {"command": "python", "args": ["-c", SILENT], "env": {"T": 1}})
    running = site.api.submit("run_full_workflow", workflow=str(folder))
    eventually(lambda: processes_under(folder))
    site.api.cancel(site.api.runs().runs[0].run_id)
    assert running.result().status == "cancelled"
    assert processes_under(folder) == []


def test_a_call_that_hangs_or_kills_its_server_is_an_error_and_the_next_call_works(site, model):
    model.says([call("pid"), call("hang"), call("pid"), call("die"), call("pid")])
    run(site, flow(site, kit(timeout_seconds=15)))
    first, hung, second, died, third = model.requests[-1].results
    assert "did not answer hang within 15 seconds" in hung
    assert "stuck on a lock" in hung
    assert "out of memory" in died
    assert int(first) == int(second) != int(third)


@pytest.mark.parametrize(("name", "told"), [("look", "it is there"), ("act", "outcome is unknown")])
def test_after_a_crash_only_a_read_only_tool_is_repeated(site, model, name, told):
    folder = flow(site, kit())
    model.says(call(name, path=str(site.root / "flag")))
    process = site.start("run", folder)
    eventually(lambda: model.requests and logged(site, site.api.runs().runs[0], "Replied"))
    run_id = site.crash(process)
    save(site.root / "flag", "")
    assert site.api.resume(run_id).status == "completed"
    assert told in model.requests[-1].results[0]
    assert model.requests[0].body["tools"] == model.requests[-1].body["tools"]
    assert processes_under(folder) == []


@pytest.mark.parametrize(
    ("server", "config", "remedy"),
    [
        (kit(), {"selected_tools": ["s:varable"]}, 'Did you mean "s:variable"?'),
        ({"command": "uvx mcp-server-time"}, None, 'put its arguments in "args"'),
        ({"command": "python", "args": [PROGRAM]}, None, f'"additional_read_paths": {json.dumps([PROGRAM])}'),
    ],
)
def test_a_server_that_cannot_be_used_fails_the_step_with_the_remedy(site, model, server, config, remedy):
    assert remedy in run(site, flow(site, server, config=config), "failed").error.message


def test_variables_are_filled_into_arguments(site, model):
    server = {"command": "python", "args": ["-c", "exit('given {{WORD}}')"]}
    folder = flow(site, server, files={"variables/variables.json": {"variables": [{"name": "WORD", "value": "this"}]}})
    assert "given this" in run(site, folder, "failed").error.message


def test_check_reports_a_servers_missing_secret_and_variable(site):
    folder = flow(site, {"command": "x", "args": ["{{WHERE}}"], "env": {"T": "secret:TOKEN"}})
    assert {finding.code for finding in site.api.check(str(folder)).findings} == {"missing-secret", "unknown-variable"}
    store_token(site)
    assert [finding.code for finding in site.api.check(str(folder)).findings] == ["unknown-variable"]


@pytest.mark.parametrize(
    ("server", "problem"),
    [
        ({"command": "x", "args": ["secret:TOKEN"]}, "names a secret"),
        ({"command": "x", "headers": {"A": "b"}}, "does nothing"),
        ({"url": "http://127.0.0.1/mcp", "network": False}, "does nothing"),
        ({"command": "x", "type": "http"}, "do not go together"),
    ],
)
def test_a_setting_that_could_not_work_is_refused(site, server, problem):
    with pytest.raises(Refusal, match=problem):
        site.api.run(str(flow(site, server)))
